"""Members of zip archives, each of which opens without reading the archive's directory again."""

import io
import struct
import zipfile
import zlib
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from cytolake.errors import InputError
from cytolake.formats.sources.seekable import SeekableFile

MAX_EXPANSION = 200
"""How many times its size an archive may unpack to. Real events reach 2 to 20."""
_ALWAYS_ALLOWED_BYTES = 64 << 20
_LOCAL_HEADER = struct.Struct("<4s22xHH")
_STEP = 1 << 18
_BOOKMARKS = 256
_READ_AHEAD = (1 << 14, 1 << 22)
"""The least and most packed bytes fetched at once; it grows as reading goes on."""


@dataclass(frozen=True)
class Member:
    """What the archive's directory says of one file."""

    path: str
    offset: int
    packed_size: int
    size: int
    crc: int
    method: int
    encrypted: bool


def list_members(file: io.BufferedIOBase, address: str, size: int) -> list[Member]:
    try:
        with zipfile.ZipFile(file) as archive:
            entries = archive.infolist()
    except InputError:
        raise
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OverflowError, struct.error):
        raise _damaged(address) from None
    unpacked = sum(entry.file_size for entry in entries)
    if unpacked > max(_ALWAYS_ALLOWED_BYTES, MAX_EXPANSION * size):
        raise InputError(
            f"{address}: its {size:,} bytes would unpack to {unpacked:,}, past the limit of "
            f"{MAX_EXPANSION} times. Unpack it yourself if you trust it."
        )
    if any(not 0 <= entry.header_offset < size for entry in entries):
        raise _damaged(address)
    return [
        Member(
            path,
            entry.header_offset,
            entry.compress_size,
            entry.file_size,
            entry.CRC,
            entry.compress_type,
            encrypted=bool(entry.flag_bits & 1),
        )
        for entry in entries
        if (path := _tidied(entry.filename)) and not entry.filename.endswith(("/", "\\"))
    ]


def _tidied(path: str) -> str:
    return "/".join(part for part in path.replace("\\", "/").split("/") if part not in ("", "."))


def _damaged(address: str) -> InputError:
    return InputError(f"{address}: the zip archive is damaged or incomplete. Copy it again.")


@dataclass
class _Progress:
    """How far unpacking has come."""

    inflater: Any
    consumed: int = 0
    produced: int = 0
    crc: int = 0

    def copy(self) -> "_Progress":
        return replace(self, inflater=self.inflater.copy())


@lru_cache(maxsize=8)
def _bookmarks(address: str, member: Member) -> dict[int, _Progress]:
    """Points to resume from, so that a plate is not unpacked from its start for every well."""
    return {0: _Progress(zlib.decompressobj(-zlib.MAX_WBITS))}


class MemberFile(SeekableFile):
    """A member, unpacked as it is read. Reading or seeking to its end checks its CRC."""

    def __init__(
        self, open_archive: Callable[[], io.BufferedIOBase], member: Member, address: str
    ) -> None:
        super().__init__(member.size)
        self._resources = ExitStack()
        if member.encrypted or member.method not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            cause = "is encrypted" if member.encrypted else "is not compressed with Deflate"
            raise InputError(f"{address}: this zip member {cause}. Unpack the archive first.")
        with ExitStack() as resources:
            self._archive = resources.enter_context(open_archive())
            self._archive.seek(member.offset)
            local = self._archive.read(_LOCAL_HEADER.size).ljust(_LOCAL_HEADER.size)
            signature, name_bytes, extra_bytes = _LOCAL_HEADER.unpack(local)
            if signature != b"PK\3\4":
                raise _damaged(address)
            self._resources = resources.pop_all()
        self._member, self._address = member, address
        self._begin = member.offset + _LOCAL_HEADER.size + name_bytes + extra_bytes
        self._spacing = max(4 * _STEP, member.size // _BOOKMARKS)
        self._bookmarks = _bookmarks(address, member)
        self._resume(0)

    def close(self) -> None:
        self._resources.close()
        super().close()

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if whence == io.SEEK_END:
            self._move_to(self._size)
        return super().seek(offset, whence)

    def fetch(self, begin: int, size: int) -> bytes | memoryview:
        self._move_to(begin)
        return self._unpack(size)

    def _resume(self, bookmark: int) -> None:
        self._progress = self._bookmarks[bookmark].copy()
        self._packed = memoryview(b"")
        self._read_ahead = _READ_AHEAD[0]

    def _move_to(self, position: int) -> None:
        if position != self._progress.produced:
            nearest = max(at for at in list(self._bookmarks) if at <= position)
            if not nearest <= self._progress.produced <= position:
                self._resume(nearest)
        while self._progress.produced < position:
            self._unpack(position - self._progress.produced)

    def _unpack(self, most: int) -> bytes | memoryview:
        progress, member = self._progress, self._member
        most = min(most, _STEP, self._spacing - progress.produced % self._spacing)
        unpacked: bytes | memoryview = b""
        while not unpacked:
            if not self._packed:
                self._archive.seek(self._begin + progress.consumed)
                size = min(self._read_ahead, member.packed_size - progress.consumed)
                self._packed = memoryview(self._archive.read(size))
                self._read_ahead = min(4 * self._read_ahead, _READ_AHEAD[1])
            unpacked, used = self._inflate(self._packed[:most], most)
            if not unpacked and (not used or progress.inflater.eof):
                raise _damaged(self._address)
            progress.consumed += used
            self._packed = self._packed[used:]
        progress.produced += len(unpacked)
        progress.crc = zlib.crc32(unpacked, progress.crc)
        if progress.produced == member.size and progress.crc != member.crc:
            raise _damaged(self._address)
        if progress.produced % self._spacing == 0:
            self._bookmarks[progress.produced] = progress.copy()
        return unpacked

    def _inflate(self, packed: memoryview, most: int) -> tuple[bytes | memoryview, int]:
        """At most so many unpacked bytes, and how many packed ones they took."""
        if self._member.method == zipfile.ZIP_STORED:
            return packed, len(packed)
        try:
            unpacked = self._progress.inflater.decompress(packed, most)
        except zlib.error:
            raise _damaged(self._address) from None
        return unpacked, len(packed) - len(self._progress.inflater.unconsumed_tail)
