"""A file of gates, of either kind."""

import hashlib
from dataclasses import dataclass
from functools import lru_cache

from cytolake.errors import InputError
from cytolake.formats.recording import Header
from cytolake.formats.sources.discovery import source_at
from cytolake.formats.sources.source import Source
from cytolake.gating.flowjo import Workspace
from cytolake.gating.gatingml import read_gatingml
from cytolake.gating.hierarchy import Hierarchy, concerning
from cytolake.gating.markup import read_xml


@dataclass(frozen=True)
class GateFile:
    name: str
    digest: str
    content: Hierarchy | Workspace

    def gates_for(self, address: str, header: Header) -> Hierarchy:
        """The gates of the sample that came from `address`."""
        if isinstance(self.content, Workspace):
            return self.content.gates_for(address, header)
        return self.content


def read_gates(address: str, group: str | None = None) -> GateFile:
    """Read Gating-ML 2.0 or a FlowJo 10 workspace, whichever the file holds."""
    return _read(source_at(address), group)


@lru_cache(maxsize=1)  # A source's stamp changes when its file does.
def _read(source: Source, group: str | None) -> GateFile:
    with concerning(source.address):
        root = read_xml(source)
        with source.open() as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        if root.tag == "Workspace" and root.find("SampleList/Sample/DataSet") is not None:
            return GateFile(source.name, digest, Workspace(root, group))
        if root.tag == "Workspace":
            raise InputError("It lists no FlowJo 10 sample. Save it from FlowJo 10, with samples.")
        if root.tag != "Gating-ML":
            raise InputError(
                f"It starts with <{root.tag}>. Give Gating-ML 2.0 or a FlowJo 10 workspace."
            )
        if group is not None:
            raise InputError("Gating-ML has no groups. Leave `group` out.")
        return GateFile(source.name, digest, read_gatingml(root))
