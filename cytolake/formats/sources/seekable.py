"""What files without a descriptor have in common."""

import io
from abc import abstractmethod
from typing import Any


class SeekableFile(io.RawIOBase):
    """A read-only file of known size, given a way to fetch bytes from an offset."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._position = 0

    @abstractmethod
    def fetch(self, begin: int, size: int) -> bytes | memoryview:
        """Between 1 and `size` bytes, all of which lie inside the file."""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        target = memoryview(buffer).cast("B")
        size = min(len(target), self._size - self._position)
        if size <= 0:
            return 0
        fetched = self.fetch(self._position, size)
        target[: len(fetched)] = fetched
        self._position += len(fetched)
        return len(fetched)

    def readall(self) -> bytes:
        """In as few fetches as possible; the default would take 8 kB at a time."""
        return b"".join(iter(lambda: self.read(max(0, self._size - self._position)), b""))
