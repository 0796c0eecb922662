"""One file, wherever it is."""

import io
import os
import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from cytolake.errors import InputError
from cytolake.formats.locations import Address, is_remote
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

    def open(self) -> io.BufferedIOBase:
        """A seekable binary file. A failure to open or read it raises `InputError`."""
        if self.archive and self.member:
            return io.BufferedReader(MemberFile(self.archive.open, self.member, self.address))
        if is_remote(self.address):
            from cytolake.formats.sources.remote import RemoteFile

            return io.BufferedReader(RemoteFile(self), _BUFFER_BYTES)
        return io.BufferedReader(_LocalFile(self))

    def starts_as_fcs(self) -> bool:
        with self.open() as file:
            return FCS_MAGIC.match(file.read(6)) is not None

    def changed(self) -> InputError:
        return InputError(
            f"{self.address}: the file changed after it was listed. "
            "Run again when nothing is writing to it."
        )


class _LocalFile(io.FileIO):
    def __init__(self, source: Source) -> None:
        try:
            super().__init__(source.address)
        except OSError as error:
            raise InputError(f"{source.address}: {unreadable(error)}") from None
        if os.fstat(self.fileno()).st_size != source.size:
            self.close()
            raise source.changed()

    def readinto(self, buffer: Any) -> int | None:
        try:
            return super().readinto(buffer)
        except OSError as error:
            raise InputError(f"{self.name}: {unreadable(error)}") from None


def public_address(address: Address) -> str:
    """An address as it may be shown and stored: a URL loses its credentials and query."""
    if not is_remote(address):
        return os.fspath(address)
    scheme, _, rest = os.fspath(address).partition("://")
    is_s3 = scheme.lower() == "s3"  # where ? is a wildcard, and # and % are ordinary characters
    host, slash, path = (rest if is_s3 else re.split("[?#]", rest)[0]).partition("/")
    return f"{scheme.lower()}://{host.rpartition('@')[2]}{slash}{path if is_s3 else unquote(path)}"


def unreadable(error: OSError) -> str:
    return f"cannot be read ({error.strerror or error}). Check that it exists and may be read."
