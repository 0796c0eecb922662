"""What quality control adds to preparing a sample, and its memory on a long file.

The peer is cytolake without masks, so a ratio of 0.5 means that the time doubles.
"""

import shutil
import tempfile
import tracemalloc
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

import cytolake as cl
from benchmarks.harness import Row, best_of, real_data
from cytolake.cohort.events import Sample
from cytolake.quality import clean
from cytolake.quality.layout import layout_of
from cytolake.quality.scanning import Job, Scan
from cytolake.store.events import CHUNK_ROWS, write_events

EVENTS = (1_000_000, 10_000_000)


def run() -> Iterator[Row]:
    folder = Path(tempfile.mkdtemp())
    try:
        lake = cl.Lake(folder / "lake")
        lake.ingest(next(real_data().glob("cohorts/activation/**/Activation_25.fcs")))
        cohort = lake.cohort()
        yield from _rows(cohort)
        for events in EVENTS:
            yield from _rows(_lengthened(cohort, events))
    finally:
        shutil.rmtree(folder)


def _lengthened(cohort: cl.Cohort, events: int) -> cl.Cohort:
    """The real file's events, drawn again and again under a steady clock."""
    ((name, sample),) = cohort.members.items()
    source, rng = sample.stored.chunk(0), np.random.default_rng(0)
    channels = [channel.name for channel in cohort.headers[name].channels]

    def chunks() -> Iterator[np.ndarray]:
        for start in range(0, events, CHUNK_ROWS):
            rows = np.arange(start, min(events, start + CHUNK_ROWS))
            chunk = source.take(rng.integers(len(source), size=len(rows)), axis=0)
            chunk[:, channels.index("Time")] = rows // 10
            yield chunk

    stored = write_events(cohort.bucket, chunks(), channels)
    return replace(cohort, members={name: replace(sample, stored=stored)})


def _rows(cohort: cl.Cohort) -> Iterator[Row]:
    ((name, sample),) = cohort.members.items()
    layout, masked = layout_of(cohort, name), clean(cohort).cohort.members[name]
    assert layout is not None
    job, repeats = Job(sample, layout), 2 if sample.size > EVENTS[0] else 7
    tracemalloc.start()
    Scan().summarise(job)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    plain = best_of(lambda: _prepare(sample), repeats)
    after = best_of(lambda: _prepare(masked), repeats)
    scan = best_of(lambda: Scan().summarise(job), repeats)
    events, peer = f"{sample.size:,} events", "preparing without masks"
    yield Row(f"Preparing {events} with stored masks", peer, plain, after, 0.5)
    note = f"Finding the masks peaks at {peak / 1e6:.0f} MB"
    yield Row(
        f"Finding the masks of {events}, then preparing", peer, plain, scan + after, 0.5, note
    )


def _prepare(sample: Sample) -> int:
    return sum(len(block.values) for block in sample.open().blocks())
