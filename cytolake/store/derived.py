"""Derived results, each under a key of all that it depends on.

They are always safe to delete, and a damaged one is deleted when it is met.
"""

import hashlib
import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from cytolake.store.bucket import Bucket, concurrently

Arrays = dict[str, np.ndarray]

_NPY_HEADER = re.compile(
    rb"\{'descr': '(?P<type>[^']+)', 'fortran_order': (?P<fortran>True|False), "
    rb"'shape': \((?P<shape>[\d, ]*)\), \} *\n"
)


@dataclass(frozen=True)
class SummaryStore:
    """One method's summaries: an NPZ file for each sample."""

    bucket: Bucket
    method: str

    @property
    def _folder(self) -> str:
        return f"derived/summaries/{self.method}"

    def samples(self) -> set[str]:
        return {name.removesuffix(".npz") for name in self.bucket.names(self._folder)}

    def load(self, sample: str) -> Arrays | None:
        key = f"{self._folder}/{sample}.npz"
        stored = self.bucket.get(key)
        if stored is None:
            return None
        try:
            with zipfile.ZipFile(io.BytesIO(stored)) as file:
                names = file.namelist()
                return {name.removesuffix(".npy"): _array(file.read(name)) for name in names}
        except (zipfile.BadZipFile, ValueError, EOFError, OSError, RuntimeError, KeyError):
            self.bucket.delete(key)
            return None

    def save(self, sample: str, arrays: Arrays) -> None:
        file = io.BytesIO()
        np.savez(file, allow_pickle=False, **arrays)
        self.bucket.put(f"{self._folder}/{sample}.npz", file.getbuffer())


@dataclass(frozen=True)
class PairStore:
    """One metric's values: a Parquet file of `(hash_a, hash_b, value, ...)` rows for each tile."""

    bucket: Bucket
    method: str

    @property
    def _folder(self) -> str:
        return f"derived/pairs/{self.method}"

    def tiles(self) -> Iterator[pa.Table]:
        loaded = concurrently(self._load, self.bucket.names(self._folder))
        return (tile for tile in loaded if tile is not None)

    def save(self, tile: pa.Table) -> None:
        file = io.BytesIO()
        pq.write_table(tile, file, write_statistics=False)
        self.bucket.put(f"{self._folder}/{_name(file.getbuffer())}", file.getbuffer())

    def _load(self, name: str) -> pa.Table | None:
        stored = self.bucket.get(f"{self._folder}/{name}")
        if stored is None or not name.endswith(".parquet"):
            return None
        if name != _name(stored):
            self.bucket.delete(f"{self._folder}/{name}")
            return None
        file = pq.ParquetFile(pa.BufferReader(stored), read_dictionary=["hash_a", "hash_b"])
        return file.read(use_threads=False)


def _array(npy: bytes) -> np.ndarray:
    """NumPy's own reader calls `ast.parse`, which fails at random among Python 3.11's threads."""
    header = _NPY_HEADER.match(npy, pos=10)
    if header is None:
        raise ValueError("not a plain array")
    shape = [int(side) for side in header["shape"].split(b",") if side]
    values = np.frombuffer(npy, header["type"].decode(), offset=header.end()).copy()
    return values.reshape(shape, order="F" if header["fortran"] == b"True" else "C")


def _name(file: memoryview) -> str:
    """A file named by its own bytes shows any damage to them."""
    return f"{hashlib.sha256(file).hexdigest()[:32]}.parquet"
