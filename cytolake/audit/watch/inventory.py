"""All that a lake should hold, according to its catalogue and its frozen objects."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import numpy as np

from cytolake.audit.bounded.parts import RESTORED
from cytolake.audit.splits import splits
from cytolake.audit.watch.records import Finding, LakeAudit, history
from cytolake.errors import StorageError, UsageError, some
from cytolake.store.bounded import BOUNDED_FOLDER, ORIGIN_COLUMNS, Manifest, manifests
from cytolake.store.bucket import Bucket
from cytolake.store.catalogue import Catalogue, Snapshot
from cytolake.store.events import StoredEvents
from cytolake.store.labels import MEMBERSHIP_FOLDER, LabelStore
from cytolake.store.sealed import Document, Shelf, unsealed
from cytolake.store.stamp import is_lake

Read = TypeVar("Read")


@dataclass
class Expected:
    array: StoredEvents
    names: Sequence[str] | None
    """Of its columns. None if nothing refers to it any more, so that it must describe itself."""
    owners: list[str] = field(default_factory=list)

    @property
    def owner(self) -> str:
        return some(self.owners, 3) or f"An earlier version's array {self.array.content[:12]}"


class Inventory:
    """A document that cannot be read is a finding, and stops nothing else."""

    def __init__(self, bucket: Bucket) -> None:
        self.bucket = bucket
        self.findings: list[Finding] = []
        self.arrays: dict[tuple[str, str], Expected] = {}
        is_lake(bucket)  # An unreachable lake or a newer format is an error, and no finding.
        self.snapshot: Snapshot | None = self._read("The catalogue", self._catalogue)
        self.entries = self.snapshot.entries if self.snapshot else {}
        self.manifests: list[Manifest] = sorted(
            self._documents("A bounded sample", manifests(bucket)), key=lambda found: found.name
        )
        self.splits = list(self._documents("A split", splits(bucket)))
        self.last_audit = self._last_audit()
        for sample, entry in self.entries.items():
            self._expect(entry.stored_in(bucket), [c.name for c in entry.header.channels], sample)
        self._expect_labels()
        for manifest in self.manifests:
            self._expect_bounded(manifest)
        for folder in ("events", MEMBERSHIP_FOLDER, BOUNDED_FOLDER):
            for name in bucket.names(folder):
                if (content := name.removesuffix(".zarr")) != name:
                    unknown = StoredEvents(bucket, content, 0, 0, "bool", folder)
                    self.arrays.setdefault((folder, content), Expected(unknown, None))

    def _read(self, name: str, read: Callable[[], Read]) -> Read | None:
        try:
            return read()
        except StorageError as error:
            self.findings.append(Finding(kind="damaged", name=name, detail=str(error)))
            return None

    def _catalogue(self) -> Snapshot:
        """With every field parsed, since a flipped bit can leave a Parquet file readable."""
        catalogue = Catalogue(self.bucket)
        try:
            snapshot = catalogue.read()
            for entry in snapshot.entries.values():
                _ = entry.header, entry.values, np.dtype(entry.dtype), int(entry.content, 16)
        except UsageError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise StorageError(
                f"{self.bucket.address}/catalogue is damaged. Restore it from a backup."
            ) from error
        return snapshot

    def _documents(self, name: str, shelf: Shelf[Document]) -> Iterator[Document]:
        for key in shelf.files():
            if document := self._read(name, partial(shelf.read, key)):
                yield document

    def _last_audit(self) -> LakeAudit | None:
        """The older records are only checked against their digests, which is far quicker."""
        shelf, last = history(self.bucket), None
        for key in reversed(shelf.files()):
            if last is None or unsealed(bytes(self.bucket.get(key) or b"")) is None:
                found = self._read("The audit history", partial(shelf.read, key))
                last = last or found
        return last

    def _expect(self, array: StoredEvents, names: Sequence[str], owner: str) -> None:
        key = array.folder, array.content
        self.arrays.setdefault(key, Expected(array, names)).owners.append(owner)

    def _expect_labels(self) -> None:
        sets = self._read("A label set", LabelStore(self.bucket).all) or {}
        for labels in sets.values():
            for sample, entry in self.entries.items():
                if array := labels.membership(self.bucket, entry.content, entry.events):
                    self._expect(array, labels.names, f"Labels {labels.name!r} of {sample}")

    def _expect_bounded(self, manifest: Manifest) -> None:
        for sample, part in manifest.parts.items():
            channels = [channel.name for channel in part.origin.entry.header.channels]
            arrays = part.events, part.rows, part.members, part.chances
            columns = channels, ORIGIN_COLUMNS, manifest.classes, [RESTORED]
            owner = f"Bounded sample {manifest.name!r} of {sample}"
            for array, names in zip(arrays, columns, strict=True):
                if array:
                    self._expect(array.at(self.bucket), names, owner)
