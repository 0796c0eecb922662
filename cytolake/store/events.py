"""A sample's events: one immutable Zarr v3 group, named by the hash of its contents.

Chunks are coded here and not by zarr-python, which would read a missing chunk as zeros and
spends milliseconds of Python on each array. The tests read the result with plain xarray.
"""

import hashlib
import json
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import google_crc32c
import numpy as np
from numcodecs import blosc

from cytolake.errors import StorageError
from cytolake.store.bucket import Bucket

CHUNK_ROWS = 65_536
"""Also the block over which sums and draws run, so changing it would change results."""

_CHECKSUM_BYTES = 4
_COMPRESSOR, _LEVEL = "lz4", 1
_REMEDIES = (
    "Ingest the sample's file again with --replace, or restore a backup. `lake.samples` gives the "
    "file for each `content`.",
    "Restore a backup, or delete the lake's `derived` folder and make the object again.",
)


@dataclass(frozen=True)
class StoredEvents:
    """Where a sample's stored values are, and their shape: all that reading them needs."""

    bucket: Bucket
    content: str
    """SHA-256 of the values, their type and the channel names."""
    rows: int
    columns: int
    dtype: str
    folder: str = "events"

    @property
    def chunk_sizes(self) -> tuple[int, ...]:
        return tuple(min(CHUNK_ROWS, self.rows - row) for row in range(0, self.rows, CHUNK_ROWS))

    @property
    def keys(self) -> list[str]:
        chunks = (_chunk_name(number) for number in range(len(self.chunk_sizes)))
        return [self.key(name) for name in ("zarr.json", "values/zarr.json", *chunks)]

    def key(self, name: str) -> str:
        return f"{self.folder}/{self.content}.zarr/{name}"

    def chunk(self, number: int) -> np.ndarray:
        """One (rows, channels) chunk, checked against its checksum."""
        key = self.key(_chunk_name(number))
        stored = self.bucket.get(key)
        body = bytes(stored[:-_CHECKSUM_BYTES]) if stored else b""
        if not stored or not body or stored[-_CHECKSUM_BYTES:] != _checksum(body):
            fault = "missing" if stored is None else "damaged"
            remedy = _REMEDIES[self.folder != "events"]
            raise StorageError(f"{self.bucket.address}/{key} is {fault}. {remedy}")
        values = np.empty((min(CHUNK_ROWS, self.rows), self.columns), self.dtype)
        blosc.decompress(body, values)
        return values[: self.rows - number * CHUNK_ROWS]

    def between(self, start: int, stop: int) -> np.ndarray:
        """The rows from `start` up to `stop`, of which there must be some."""
        first, last = start // CHUNK_ROWS, (stop - 1) // CHUNK_ROWS
        chunks = [self.chunk(number) for number in range(first, last + 1)]
        joined = chunks[0] if first == last else np.concatenate(chunks)
        return joined[start - first * CHUNK_ROWS : stop - first * CHUNK_ROWS]


def write_events(
    bucket: Bucket, chunks: Iterable[np.ndarray], channels: Sequence[str], folder: str = "events"
) -> StoredEvents:
    """Stream chunks of `CHUNK_ROWS` rows into the lake.

    The name is known only at the end, so all chunks but the last wait in `staging/`.
    """
    hashed = hashlib.sha256()
    staged: list[str] = []
    ticket = uuid.uuid4().hex
    rows, last = 0, np.empty((0, len(channels)), np.float32)
    try:
        for chunk in chunks:
            if rows:
                staged.append(f"staging/{ticket}-{len(staged)}")
                bucket.put(staged[-1], _encode(last))
            last = np.ascontiguousarray(chunk)
            hashed.update(last.data)
            rows += len(last)
    except BaseException:
        for key in staged:
            bucket.delete(key)
        raise
    hashed.update(json.dumps([last.dtype.name, list(channels)]).encode())
    events = StoredEvents(bucket, hashed.hexdigest(), rows, len(channels), last.dtype.name, folder)

    for number, key in enumerate(staged):
        bucket.move(key, events.key(_chunk_name(number)))
    if staged:
        last = np.pad(last, [(0, CHUNK_ROWS - len(last)), (0, 0)])  # Zarr's chunks are all whole
    if rows:
        bucket.put(events.key(_chunk_name(len(staged))), _encode(last))
    bucket.put(events.key("values/zarr.json"), _array_metadata(events))
    bucket.put(events.key("zarr.json"), _metadata("group", attributes={"channels": list(channels)}))
    return events


def _chunk_name(number: int) -> str:
    return f"values/c.{number}.0"


def _checksum(body: bytes) -> bytes:
    return google_crc32c.value(body).to_bytes(_CHECKSUM_BYTES, "little")


def _shuffle(dtype: str) -> str:
    """Booleans use one bit in eight, and compress twice as fast with those bits gathered."""
    return "bitshuffle" if dtype == "bool" else "shuffle"


def _encode(chunk: np.ndarray) -> bytes:
    shuffle = getattr(blosc, _shuffle(chunk.dtype.name).upper())
    body = blosc.compress(chunk, _COMPRESSOR.encode(), _LEVEL, shuffle)
    return body + _checksum(body)


def _metadata(node_type: str, **fields: object) -> bytes:
    return json.dumps({"zarr_format": 3, "node_type": node_type, **fields}).encode()


def _array_metadata(events: StoredEvents) -> bytes:
    def named(name: str, **configuration: object) -> dict[str, object]:
        return {"name": name, "configuration": configuration}

    chunk_rows = max(1, min(CHUNK_ROWS, events.rows))
    typesize = np.dtype(events.dtype).itemsize
    compression = {"cname": _COMPRESSOR, "clevel": _LEVEL, "blocksize": 0}
    return _metadata(
        "array",
        shape=[events.rows, events.columns],
        dimension_names=["event", "channel"],
        data_type=events.dtype,
        fill_value={"f": "NaN", "b": False}.get(np.dtype(events.dtype).kind, 0),
        chunk_grid=named("regular", chunk_shape=[chunk_rows, events.columns]),
        chunk_key_encoding=named("default", separator="."),
        codecs=[
            named("bytes", endian="little"),
            named("blosc", typesize=typesize, shuffle=_shuffle(events.dtype), **compression),
            {"name": "crc32c"},
        ],
    )
