"""Reading FCS: floats against the disk and FlowIO, integers against floats, and small files."""

import tempfile
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import flowio
import numpy as np

from benchmarks.harness import Row, best_of, real_data
from cytolake.formats.readers import open_recordings
from cytolake.formats.sources import find_sources

CHUNK_ROWS = 65_536
SMALL_FILES = 5_000
EVENTS = 1_000_000
CHANNELS = 16


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        yield from large_files(Path(folder))
        yield from small_files(Path(folder))


def large_files(folder: Path) -> Iterator[Row]:
    """Simulated files of equal shape, in the page cache."""
    floats = _simulate(folder / "floats.fcs", "F", [32], "1,2,3,4")
    seconds = best_of(partial(_read, floats), 5)
    speed = f"{floats.stat().st_size / seconds / 1e6:,.0f} MB/s"
    yield Row(
        "FCS floats", "reading the bytes", best_of(partial(_copy, floats), 5), seconds, note=speed
    )
    yield Row("FCS floats", "FlowIO", best_of(partial(flowio.FlowData, str(floats))), seconds)
    for work, kind, bits, order, target in [
        ("big-endian floats", "F", [32], "4,3,2,1", None),
        ("masked 16-bit integers", "I", [16], "4,3,2,1", 1 / 3),
        ("masked 32-bit integers", "I", [32], "1,2,3,4", 1 / 3),
        ("masked 24-bit integers", "I", [24], "4,3,2,1", 1 / 3),
        ("mixed 16- and 32-bit integers", "I", [16] * (CHANNELS - 1) + [32], "1,2,3,4", None),
    ]:
        path = _simulate(folder / "other.fcs", kind, bits, order)
        yield Row(f"FCS {work}", "our floats", seconds, best_of(partial(_read, path), 5), target)


def small_files(folder: Path) -> Iterator[Row]:
    """Copies of one real file of 1,589 events, found, opened and read."""
    content = (real_data() / "fcs" / "bd-accuri-c6plus_b01.fcs").read_bytes()
    loose, packed = folder / "loose", folder / "packed.zip"
    loose.mkdir()
    (first := loose / "0.fcs").write_bytes(content)
    with zipfile.ZipFile(packed, "w") as archive:
        for number in range(SMALL_FILES):
            archive.writestr(f"{number}.fcs", content)
            if number:
                (loose / f"{number}.fcs").hardlink_to(first)
    theirs = SMALL_FILES * best_of(partial(flowio.FlowData, str(first)), 20)
    for where, path in [("folder", loose), ("zip archive", packed)]:
        ours = best_of(partial(_read, path), 1)
        note = f"{1e3 * ours / SMALL_FILES:.2f} ms a file; FlowIO's time is one file's, scaled up"
        yield Row(f"{SMALL_FILES:,} small files in a {where}", "FlowIO", theirs, ours, note=note)


def _read(path: Path) -> None:
    for source in find_sources([path])[0]:
        for recording in open_recordings(source):
            for _ in recording.chunks(CHUNK_ROWS):
                pass


def _copy(path: Path) -> None:
    with path.open("rb") as file:
        while file.read(4 * CHANNELS * CHUNK_ROWS):
            pass


def _simulate(path: Path, kind: str, bits: list[int], order: str) -> Path:
    """Random bytes, so that nearly every integer has bits to mask."""
    widths = bits * (CHANNELS // len(bits))
    text = f"/$MODE/L/$DATATYPE/{kind}/$BYTEORD/{order}/$PAR/{CHANNELS}/$TOT/{EVENTS}/$NEXTDATA/0/"
    for n, width in enumerate(widths, 1):
        text += f"$P{n}N/FL{n}/$P{n}B/{width}/$P{n}R/1024/$P{n}E/0,0/"
    data = np.random.default_rng(0).bytes(EVENTS * sum(widths) // 8)
    begin = 58 + len(text)
    offsets = "".join(f"{at:>8}" for at in (58, begin - 1, begin, begin + len(data) - 1, 0, 0))
    path.write_bytes(f"FCS2.0    {offsets}{text}".encode() + data)
    return path
