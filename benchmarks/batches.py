"""What masks and normalisation add to preparing a sample, and the time that a diagnosis takes.

The peer of each is cytolake without them, so a target of 0.5 allows twice the time.
"""

import shutil
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

import cytolake as cl
from benchmarks.harness import Row, best_of, real_data
from cytolake.batches import diagnose, normalise
from cytolake.cohort import Cohort
from cytolake.formats.fcs.write import write_fcs
from cytolake.formats.readers import open_recordings
from cytolake.formats.sources import find_sources
from cytolake.quality import clean
from cytolake.quality.scanning import Scan

SIZES = {"small": 1_000_000, "large": 10_000_000}


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        yield from overheads(long_files(Path(folder)))
        yield diagnosis(Path(folder) / "leukaemia")


def long_files(folder: Path) -> Path:
    """A lake of two batches, each with a real control, and two long runs of real events."""
    paths = sorted((real_data() / "cohorts" / "activation" / "fcs").glob("*.fcs"))
    recording = open_recordings(find_sources(paths[:1])[0][0])[0]
    header, stored = recording.header, np.concatenate(list(recording.chunks(65_536)))
    clock = [channel.name for channel in header.channels].index("Time")
    rows = ["file,batch,role", f"{paths[0].name},A,reference", f"{paths[1].name},B,reference"]
    for name, size in SIZES.items():
        events = stored[np.random.default_rng(0).integers(len(stored), size=size)]
        events[:, clock] = np.arange(size) // 50
        write_fcs(folder / f"{name}.fcs", events, header.channels, spillover=header.spillover)
        rows.append(f"{name}.fcs,A,sample")
    (folder / "sheet.csv").write_text("\n".join(rows))
    sources = [*paths[:2], *(folder / f"{name}.fcs" for name in SIZES)]
    cl.Lake(folder / "lake").ingest(sources, samples=folder / "sheet.csv")
    return folder / "lake"


def overheads(lake: Path) -> Iterator[Row]:
    plain = cl.Lake(lake).cohort()
    even = normalise(plain, controls="role == 'reference'")
    alone = {name: cl.Lake(lake).cohort(f"sample == '{name}'") for name in SIZES}

    def first_pass(name: str) -> None:
        for scans in (lake / "derived" / "summaries").glob(f"{Scan.name}-*"):
            shutil.rmtree(scans)
        _read(clean(alone[name]).cohort.then(even.steps[-1]), name)

    first_pass("small")  # Compiling is no part of the peak.
    peaks = {name: _peak_megabytes(partial(first_pass, name)) for name in SIZES}
    memory = "peak " + ", ".join(f"{peaks[n]:.0f} MB at {size:,}" for n, size in SIZES.items())
    both = clean(alone["large"]).cohort.then(even.steps[-1])
    size = f"{SIZES['large']:,} events of {len(plain.markers)} markers"
    base = best_of(lambda: _read(plain, "large"), 2)
    works: dict[str, Callable[[], None]] = {
        "normalised": lambda: _read(even, "large"),
        "masked and normalised": lambda: _read(both, "large"),
        "masked and normalised, with finding the masks": lambda: first_pass("large"),
    }
    for what, work in works.items():
        note = memory if "finding" in what else ""
        yield Row(f"Prepare {size}, {what}", "plain", base, best_of(work, 2), 0.5, note)


def diagnosis(folder: Path) -> Row:
    files = real_data() / "cohorts" / "leukaemia"
    lake = cl.Lake(folder)
    lake.ingest(files / "fcs", samples=files / "Annotation.xlsx")
    cohort = lake.cohort()
    start = time.perf_counter()
    distances = cl.distances(cohort, "emd")
    matrix = time.perf_counter() - start
    seconds = best_of(lambda: diagnose(cohort, distances))
    return Row(f"Batch diagnosis, {len(cohort)} samples", "their EMD matrix", matrix, seconds)


def _read(cohort: Cohort, name: str) -> None:
    for _ in cohort.members[name].open().blocks():
        pass


def _peak_megabytes(work: Callable[[], None]) -> float:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6
