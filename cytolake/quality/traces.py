"""A sample's signal against time."""

from dataclasses import dataclass

import numpy as np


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
