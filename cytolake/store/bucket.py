"""The objects under one folder or `s3://` prefix. All lake I/O passes through here."""

import os
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TypeVar
from weakref import WeakValueDictionary

from obstore.exceptions import BaseError
from obstore.store import LocalStore, MemoryStore, ObjectStore, from_url

from cytolake.errors import StorageError
from cytolake.formats.locations import is_remote

Item = TypeVar("Item")
Result = TypeVar("Result")

REQUESTS_IN_FLIGHT = 16
_MEMORY = "memory://"
_open_buckets: WeakValueDictionary[str, "Bucket"] = WeakValueDictionary()


class Bucket:
    """Atomic reads and writes by key. It travels to workers as its address alone."""

    def __init__(self, address: str) -> None:
        self.address = address
        _open_buckets.setdefault(address, self)

    @classmethod
    def in_memory(cls) -> "Bucket":
        """A scratch bucket that only this process can reach, for as long as it is held."""
        return cls(_MEMORY + uuid.uuid4().hex)

    @property
    def is_in_memory(self) -> bool:
        return self.address.startswith(_MEMORY)

    def __reduce__(self) -> tuple[Callable[[str], "Bucket"], tuple[str]]:
        return _reopen, (self.address,)

    @cached_property
    def _store(self) -> ObjectStore:
        if self.is_in_memory:
            return MemoryStore()
        if is_remote(self.address):
            return from_url(self.address)
        if not Path(self.address).is_dir():
            raise FileNotFoundError(self.address)
        return LocalStore(self.address)

    def create(self) -> None:
        if not is_remote(self.address):
            with self.failures("create the folder"):
                Path(self.address).mkdir(parents=True, exist_ok=True)

    def get(self, key: str) -> memoryview | None:
        """The object's bytes, or None if there is no such object."""
        with self.failures(f"read {key}"):
            try:
                return memoryview(self._store.get(key).bytes())
            except FileNotFoundError:
                return None

    def put(self, key: str, data: bytes | memoryview) -> None:
        with self.failures(f"write {key}"):
            self._store.put(key, data, use_multipart=False)

    def move(self, key: str, new_key: str) -> None:
        with self.failures(f"move {key}"):
            self._store.rename(key, new_key)

    def delete(self, key: str) -> None:
        with self.failures(f"delete {key}"):
            try:
                self._store.delete(key)
            except FileNotFoundError:
                return

    def names(self, folder: str = "") -> list[str]:
        """The sorted names of the objects and folders directly inside a folder."""
        with self.failures(f"list {folder or 'its contents'}"):
            listing = self._store.list_with_delimiter(folder or None)
        paths = [item["path"] for item in listing["objects"]] + list(listing["common_prefixes"])
        return sorted(path.rpartition("/")[2] for path in paths)

    def flush(self, keys: Iterable[str]) -> None:
        """Make objects survive a power cut. Object stores do that before they answer."""
        if is_remote(self.address):
            return
        files = {Path(key) for key in keys}
        # Windows cannot open a folder, and journals its entries anyway.
        folders = {folder for file in files for folder in file.parents if os.name == "posix"}
        with self.failures("flush to disk"):
            list(concurrently(_fsync, [self.address / path for path in (*files, *folders)]))

    @contextmanager
    def failures(self, action: str, *kinds: type[Exception]) -> Iterator[None]:
        """Turn the errors of a storage library into one that says where and what."""
        caught: tuple[type[Exception], ...] = (BaseError, OSError, *kinds)
        try:
            yield
        except caught as error:
            cause = str(error).partition("\n")[0]
            if isinstance(error, FileNotFoundError):
                cause = f"not found ({cause})"
            raise StorageError(
                f"Could not {action} in the lake at {self.address}: {cause}. Check that every "
                "worker can reach the lake, may write to it, and has room."
            ) from error


def concurrently(request: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Results in order, with the waits for storage overlapped."""
    with ThreadPoolExecutor(REQUESTS_IN_FLIGHT) as threads:
        yield from threads.map(request, items)


def _reopen(address: str) -> Bucket:
    # Tasks in one process share the bucket, and so its connections.
    return _open_buckets.get(address) or Bucket(address)


def _fsync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY if os.name == "posix" else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
