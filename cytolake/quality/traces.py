"""A sample's signal against time."""

from dataclasses import dataclass

import numpy as np

from cytolake.cohort import Cohort
from cytolake.formats.fcs.timing import time_step
from cytolake.quality.layout import layout_of
from cytolake.store.derived import Arrays


@dataclass(frozen=True, repr=False, eq=False)
class Trace:
    """In up to 200 bins of equally many events."""

    sample: str
    channels: list[str]
    percentiles: np.ndarray
    """(bins, channels): the mean percentile of a bin's events within the sample."""
    edges: np.ndarray
    """(bins + 1,) times since the first event."""
    counts: np.ndarray
    """(bins,) events."""
    spans: np.ndarray
    """(spans, 2): when each masked stretch began and ended."""
    unit: str
    """`s`, or `ticks` where the file does not say how long those are."""

    def __repr__(self) -> str:
        return f"<Trace of {self.sample}: {len(self.counts)} bins, {len(self.spans)} masked spans>"


def trace_of(cohort: Cohort, name: str, scan: Arrays, *, masked: bool) -> Trace:
    layout = layout_of(cohort, name)
    assert layout is not None
    step = time_step(cohort.headers[name]) if len(layout.clocks) == 1 else None
    return Trace(
        sample=name,
        channels=[layout.labels[place] for place in layout.signals],
        percentiles=scan["percentiles"],
        edges=scan["edges"] * (step or 1),
        counts=scan["counts"],
        spans=scan["spans"][: None if masked else 0] * (step or 1),
        unit="s" if step else "ticks",
    )
