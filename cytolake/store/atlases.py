"""Frozen atlases. Each is one ZIP file of a JSON manifest and Parquet tables, named by its hash."""

import hashlib
import io
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq

from cytolake.errors import StorageError
from cytolake.settings import Settings
from cytolake.store.bucket import Bucket
from cytolake.store.sealed import Shelf

LARGEST = 2**30
"""Bytes in an atlas, packed or not."""
DAMAGE = (zipfile.BadZipFile, zlib.error, pa.ArrowException, OSError, EOFError, RuntimeError)
"""What `unpack` may raise, apart from `ValueError` and `LookupError`."""

_FOLDER, _MANIFEST = "frozen/atlases", "atlas.json"


def pack(manifest: str, tables: Mapping[str, pa.Table]) -> bytes:
    """The same contents give the same bytes, because no member is dated."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_MANIFEST), manifest)
        for name, table in tables.items():
            file = io.BytesIO()
            pq.write_table(table, file, use_dictionary=False, compression="zstd")
            archive.writestr(zipfile.ZipInfo(f"{name}.parquet"), file.getvalue())
    return packed.getvalue()


def unpack(packed: bytes) -> tuple[bytes, dict[str, pq.ParquetFile]]:
    """The manifest, and the tables, which are not yet decoded."""
    with zipfile.ZipFile(io.BytesIO(packed)) as archive:
        if sum(member.file_size for member in archive.infolist()) > LARGEST:
            raise ValueError(f"it unpacks to more than {LARGEST:,} bytes")
        if _MANIFEST not in archive.namelist():
            raise ValueError(f"it holds no {_MANIFEST}")
        return archive.read(_MANIFEST), {
            name.removesuffix(".parquet"): pq.ParquetFile(pa.BufferReader(archive.read(name)))
            for name in archive.namelist()
            if name.endswith(".parquet") and "/" not in name
        }


def content_of(packed: bytes) -> str:
    return hashlib.sha256(packed).hexdigest()[:32]


class AtlasName(Settings):
    name: str
    content: str


@dataclass(frozen=True)
class AtlasStore:
    bucket: Bucket

    @property
    def names(self) -> Shelf[AtlasName]:
        return Shelf(self.bucket, f"{_FOLDER}/names", AtlasName, "atlas")

    def put(self, packed: bytes) -> str:
        """Keep an atlas, and return the hash by which it is found."""
        content = content_of(packed)
        key = _key(content)
        if self.bucket.get(key) != packed:
            self.bucket.put(key, packed)
            self.bucket.flush([key])
        return content

    def get(self, content: str) -> bytes:
        packed = bytes(self.bucket.get(_key(content)) or b"")
        if content_of(packed) != content:
            raise StorageError(
                f"The atlas {self.bucket.address}/{_key(content)} is missing or damaged. "
                "Restore it, or fit it again with --refit (refit=True)."
            )
        return packed


def _key(content: str) -> str:
    return f"{_FOLDER}/{content}.zip"
