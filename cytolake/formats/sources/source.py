"""One file, wherever it is."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from cytolake.errors import InputError
from cytolake.formats.locations import is_remote
from cytolake.formats.sources.archive import Member, MemberFile

FCS_MAGIC = re.compile(rb"FCS\d\.\d")
_BUFFER_BYTES = 1 << 16
"""Enough that one request usually fetches both HEADER and TEXT."""


@dataclass(frozen=True)
class Source:
    """A file or a member of a zip archive. Small, and safe to send to a worker."""

    address: str
    """An absolute path or a URL, without credentials or query; `archive.zip/inner/x.fcs`."""
    size: int
    stamp: str
    """Changes when the file does."""
    url: str = field(default="", repr=False)
    """An HTTP address as it was given, with any credentials and query. Never shown or stored."""
    ranges: bool = True
    """False if its server sends only whole files."""
    archive: "Source | None" = None
    member: Member | None = None

    @property
    def name(self) -> str:
        return self.address.replace(os.sep, "/").rpartition("/")[2]

    @property
    def suffix(self) -> str:
        """In lower case, with its dot."""
        _, dot, ending = self.name.rpartition(".")
        return dot + ending.lower() if dot else ""

    @contextmanager
    def open(self) -> Iterator[io.BufferedReader]:
        """A seekable binary file. A failure to open or read it raises `InputError`."""
        if self.archive and self.member:
            with (
                self.archive.open() as outer,
                io.BufferedReader(MemberFile(outer, self.member, self.address)) as file,
            ):
                yield file
        elif is_remote(self.address):
            from cytolake.formats.sources.remote import RemoteFile

            with io.BufferedReader(RemoteFile(self), _BUFFER_BYTES) as file:
                yield file
        else:
            try:
                with Path(self.address).open("rb") as file:
                    if os.fstat(file.fileno()).st_size != self.size:
                        raise self.changed()
                    yield file
            except OSError as error:
                raise InputError(f"{self.address}: {unreadable(error)}") from None

    def starts_as_fcs(self) -> bool:
        with self.open() as file:
            return FCS_MAGIC.match(file.read(6)) is not None

    def changed(self) -> InputError:
        return InputError(
            f"{self.address}: the file changed after it was listed. "
            "Run again when nothing is writing to it."
        )


def unreadable(error: OSError) -> str:
    return f"cannot be read ({error.strerror or error}). Check that it exists and may be read."
