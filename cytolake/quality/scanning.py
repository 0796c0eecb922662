"""One pass over a sample's stored values, which leaves its masks in the lake."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from cytolake.cohort.events import Sample, SampleJob
from cytolake.engine.samples import Summary
from cytolake.populations.labelling import store_membership
from cytolake.quality import peacoqc
from cytolake.quality.layout import Inapplicable, Layout
from cytolake.quality.pulses import Doublets, Margins
from cytolake.quality.settings import MASKS
from cytolake.quality.stability import RUN, Timeline
from cytolake.store.derived import Arrays
from cytolake.store.keys import digest

SCANNED = MASKS[:3]
"""The columns of a sample's mask array. True means that the event passes."""
_REFERENCE_CHUNKS = 4
_REFERENCE_EVENTS = 20_000


@dataclass(frozen=True)
class Job(SampleJob):
    layout: Layout

    @property
    def key(self) -> str:
        return digest(self.sample.key, repr(self.layout))


class Scan(Summary):
    """It makes every mask, so that switching one on or off costs nothing."""

    name, version = "masks", 2
    all_margins: bool = False
    plain_doublets: bool = False
    peacoqc: str | None = None
    """Its version, if it is used."""

    def summarise(self, job: Job) -> Arrays:
        stored, layout = job.sample.stored, job.layout
        reference, read = _reference(job.sample)
        skipped = dict.fromkeys(SCANNED, "")

        @contextmanager
        def attempt(mask: str) -> Iterator[None]:
            try:
                yield
            except Inapplicable as why:
                skipped[mask] = str(why)  # type: ignore[index]

        rules: dict[str, Callable[[np.ndarray], np.ndarray]] = {}
        found: Arrays = {}
        timeline = None
        with attempt("margins"):
            margins = Margins.fitted(reference, layout, everything=self.all_margins)
            rules["margins"] = margins
            if margins.limits:
                fullest = max(margins.limits, key=lambda limit: limit.share)
                found["fullest"] = np.array(layout.labels[fullest.column])
        with attempt("doublets"):
            rules["doublets"] = Doublets.fitted(reference, layout, plain=self.plain_doublets)
        with attempt("unstable"):
            timeline = Timeline(reference, layout, stored.rows)

        # A bit for each verdict waits here, since stability is known only at the end.
        failed: dict[str, list[np.ndarray]] = {mask: [] for mask in rules}
        for number in range(len(stored.chunk_sizes) if rules or timeline else 0):
            chunk = read.pop(number) if number in read else stored.chunk(number)
            for mask, rule in rules.items():
                failed[mask].append(np.packbits(rule(chunk)))
            if timeline:
                timeline.add(chunk)
        if timeline:
            with attempt("unstable"):
                failed["unstable"], trace = self._unstable(job.sample, timeline)
                found |= trace
        found["skipped"] = np.array(list(skipped.values()))
        return found | _store(job.sample, failed)

    def _unstable(self, sample: Sample, timeline: Timeline) -> tuple[list[np.ndarray], Arrays]:
        timeline.ticks()  # It refuses a file that is out of order.
        ends = np.cumsum(sample.stored.chunk_sizes)
        if self.peacoqc:
            events = peacoqc.unstable_events(sample)
            runs, chunks = events[::RUN], iter(np.split(events, ends[:-1]))
        else:
            runs = timeline.unstable()
            chunks = (
                runs[start // RUN : stop // RUN + 1].repeat(RUN)[start % RUN :][: stop - start]
                for start, stop in zip([0, *ends[:-1]], ends, strict=True)
            )
        return [np.packbits(chunk) for chunk in chunks], timeline.trace(runs)


def _reference(sample: Sample) -> tuple[np.ndarray, dict[int, np.ndarray]]:
    """Events from all along the file, which say what is usual, and the chunks read for them."""
    last = len(sample.stored.chunk_sizes) - 1
    numbers = np.unique(np.linspace(0, last, _REFERENCE_CHUNKS).round()).astype(int).tolist()
    read = {number: sample.stored.chunk(number) for number in numbers}
    stride = -(-sum(map(len, read.values())) // _REFERENCE_EVENTS)
    return np.concatenate([chunk[::stride] for chunk in read.values()]), read


def _store(sample: Sample, failed: dict[str, list[np.ndarray]]) -> Arrays:
    """`patterns[p]` counts the events that fail just the masks whose bits are set in p."""
    patterns = np.zeros(1 << len(SCANNED), np.int64)

    def chunks() -> Iterator[np.ndarray]:
        for number, size in enumerate(sample.stored.chunk_sizes):
            codes = np.zeros(size, np.uint8)
            for bit, mask in enumerate(SCANNED):
                if mask in failed:
                    codes += np.unpackbits(failed[mask][number], count=size) * np.uint8(1 << bit)
            rows = np.flatnonzero(codes != 0)
            patterns[:] += np.bincount(codes[rows], minlength=len(patterns))
            passes = np.ones((size, len(SCANNED)), bool)
            passes[rows] = (codes[rows, None] >> np.arange(len(SCANNED))) & 1 == 0
            yield passes

    anything = any(bits.any() for chunks in failed.values() for bits in chunks)
    stored = store_membership(sample, chunks(), SCANNED) if anything else {}
    return stored | {"patterns": patterns}
