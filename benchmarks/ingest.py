"""Ingest on one thread against its limit, SHA-256 plus a Zarr write; and its memory."""

import hashlib
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import numpy as np
import zarr
from zarr.codecs import BloscCodec, Crc32cCodec

import cytolake as cl
from benchmarks.harness import Row, best_of, real_data
from cytolake.formats.fcs import open_fcs
from cytolake.formats.sources import find_sources
from cytolake.store.events import CHUNK_ROWS

SMALL_FILES = 5_000
_LIMIT = "SHA-256 and a Zarr write"
_MEASURED = (
    "import resource, sys, cytolake as cl; cl.Lake(sys.argv[1]).ingest(sys.argv[2]); "
    "print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)"
)


def run() -> Iterator[Row]:
    for measure in (large_file, small_files, huge_file):
        with tempfile.TemporaryDirectory() as folder:
            yield measure(Path(folder))


def large_file(folder: Path) -> Row:
    events, lakes = np.tile(_real_events(), (100, 1)), count()
    file = _write(folder / "large.fcs", events)
    limit = best_of(lambda: _hash_and_write(events, folder / f"{next(lakes)}.zarr"))
    with cl.cluster(workers=1):
        ours = best_of(lambda: cl.Lake(folder / f"{next(lakes)}.lake").ingest(file))
    note = f"{events.nbytes / ours / 1e6:,.0f} MB/s; ours also reads the file, syncs and commits"
    return Row(f"Ingest of {events.nbytes / 1e6:.0f} MB", _LIMIT, limit, ours, 0.8, note)


def small_files(folder: Path) -> Row:
    events, files = _real_events(), folder / "fcs"
    files.mkdir()
    samples = [events[number : number + 2_000] for number in range(SMALL_FILES)]
    for number, sample in enumerate(samples):
        _write(files / f"{number}.fcs", sample)
    names = (folder / f"{number}.zarr" for number in count())
    limit = best_of(lambda: [_hash_and_write(one, next(names)) for one in samples[:100]], 1)
    with cl.cluster(workers=1):
        ours = best_of(lambda: cl.Lake(folder / "lake").ingest(files), 1)
    work = f"Ingest of {SMALL_FILES:,} files of 2,000 events"
    note = f"{1e3 * ours / SMALL_FILES:.1f} ms a file; the limit is that of 100 files, scaled up"
    return Row(work, _LIMIT, limit * SMALL_FILES / 100, ours, 0.8, note)


def huge_file(folder: Path) -> Row:
    events = _real_events()
    file = _write(folder / "huge.fcs", events, copies=-(-(4 * 10**9) // events.nbytes))
    start = time.perf_counter()
    command = [sys.executable, "-c", _MEASURED, str(folder / "lake"), str(file)]
    peak = int(subprocess.run(command, check=True, capture_output=True).stdout) * 1024
    ours = time.perf_counter() - start
    with file.open("rb") as stream:
        hashing = best_of(lambda: hashlib.file_digest(stream, "sha256"), 1)
    note = f"peak memory of the whole process {peak / 1e6:.0f} MB; start-up included"
    return Row("Ingest of one 4 GB file", "SHA-256 alone", hashing, ours, note=note)


def _real_events() -> np.ndarray:
    [source], _ = find_sources([real_data() / "cohorts/activation/fcs/Activation_25.fcs"])
    return open_fcs(source)[0].read(0, 50_000)


def _hash_and_write(events: np.ndarray, path: Path) -> bytes:
    codecs = [BloscCodec(cname="lz4", clevel=1, shuffle="shuffle"), Crc32cCodec()]
    chunks = min(CHUNK_ROWS, len(events)), events.shape[1]
    with zarr.config.set({"async.concurrency": 1}):
        zarr.create_array(path, data=events, chunks=chunks, compressors=codecs)
    return hashlib.sha256(events.data).digest()


def _write(path: Path, events: np.ndarray, copies: int = 1) -> Path:
    """Streamed, which FlowIO's writer cannot do."""
    rows, channels = events.shape
    begin, end = 4_096, 4_096 + copies * events.nbytes - 1
    text = f"/$MODE/L/$DATATYPE/F/$BYTEORD/1,2,3,4/$PAR/{channels}/$TOT/{copies * rows}/"
    text += f"$NEXTDATA/0/$BEGINDATA/{begin}/$ENDDATA/{end}/"
    for n in range(1, channels + 1):
        text += f"$P{n}N/FL{n}/$P{n}B/32/$P{n}R/262144/$P{n}E/0,0/"
    offsets = "".join(f"{at:>8}" for at in (58, 57 + len(text), 0, 0, 0, 0))
    with path.open("wb") as file:
        file.write(f"FCS3.1    {offsets}{text}".ljust(begin).encode())
        for _ in range(copies):
            file.write(events.data)
    return path
