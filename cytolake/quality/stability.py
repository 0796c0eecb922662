"""Stretches of an acquisition in which the signal jumps, as in a clog or a burst."""

import math

import numpy as np

from cytolake.quality.layout import Inapplicable, Layout
from cytolake.quality.pulses import median_and_spread
from cytolake.store.derived import Arrays

RUN = 125
"""Events that are kept or masked together. A bin is two runs, so bins overlap by half."""
LEAST_EVENTS = 16 * RUN
_DEVIATIONS = 6
_DEVIATIONS_BESIDE = 3
"""Enough for a bin that adjoins an unstable one."""
_SAMPLING_ERROR = math.sqrt(1 / 12 / (2 * RUN))
_MOST_MASKED = 0.5
_JITTER = 0.01
"""The share of the whole acquisition by which a clock may step back."""
_TRACE_POINTS = 200


def unstable_runs(ranks: np.ndarray) -> np.ndarray:
    """Which runs to mask, given their (runs, channels) mean ranks from 0 to 1."""
    departure = np.zeros(len(ranks) - 1)
    for channel in ranks.T:
        bins = (channel[1:] + channel[:-1]) / 2
        usual, spread = median_and_spread(bins)
        np.maximum(departure, np.abs(bins - usual) / max(spread, _SAMPLING_ERROR), out=departure)
    doubtful = departure > _DEVIATIONS_BESIDE
    stretch = np.cumsum(~doubtful)
    unstable = doubtful & np.isin(stretch, stretch[departure > _DEVIATIONS])
    # A bin's own two runs, and those of the bins on either side.
    return np.convolve(unstable, np.ones(4))[1:-1] > 0


class Timeline:
    """Gathers mean ranks and times, a chunk at a time, in the order of the file."""

    def __init__(self, reference: np.ndarray, layout: Layout, events: int) -> None:
        from cytolake.kernels.ranks import as_bits, rank_tables

        if not layout.clocks:
            raise Inapplicable("The file has no time channel.")
        layout.require_steady_assay()
        if events < LEAST_EVENTS:
            raise Inapplicable(f"It takes {LEAST_EVENTS:,} events to tell what is steady.")
        self.events, self._seen = events, 0
        self._columns = np.array(layout.signals, np.uintp)
        self._tables = rank_tables(as_bits(reference), self._columns)
        self._sums = np.zeros((-(-events // RUN), len(self._columns)), np.int32)
        self._clocks = [_Clock(n, layout.channels[n].range) for n in layout.clocks]

    def add(self, stored: np.ndarray) -> None:
        from cytolake.kernels.ranks import add_ranks, as_bits

        add_ranks(as_bits(stored), self._columns, self._tables, self._seen, RUN, self._sums)
        for clock in self._clocks:
            clock.add(stored, -self._seen % RUN)
        self._seen += len(stored)

    def ticks(self) -> np.ndarray:
        """When each run began, and when the last ended."""
        sound = [ticks for clock in self._clocks if (ticks := clock.ticks()) is not None]
        if not sound:
            # Its blocks may be populations or files, and a rare one would pass for a clog.
            raise Inapplicable(
                "Time stands still or runs backwards, as in a sorted, subsampled or joined file."
            )
        return max(sound, key=lambda ticks: len(np.unique(ticks)))

    def ranks(self) -> np.ndarray:
        """Of the whole runs."""
        from cytolake.kernels.ranks import TOP

        return np.divide(self._sums[: self.events // RUN], RUN * TOP, dtype=np.float32)

    def unstable(self) -> np.ndarray:
        """For each run. The last few events go with the run before them."""
        masked = unstable_runs(self.ranks())
        if masked.mean() > _MOST_MASKED:
            raise Inapplicable("The signal never settles, so no part can be called the right one.")
        return np.pad(masked, (0, len(self._sums) - len(masked)), mode="edge")

    def trace(self, masked: np.ndarray) -> Arrays:
        """Enough to draw: percentiles against ticks, and the spans of the masked runs."""
        ranks, ticks = self.ranks(), self.ticks()
        starts = np.arange(0, len(ranks) - 1, max(2, -(-len(ranks) // _TRACE_POINTS)))
        edges = np.append(starts, len(ranks))
        means = np.add.reduceat(ranks, starts) / np.diff(edges)[:, None]
        return {
            "percentiles": (100 * means).astype(np.float16),
            "edges": ticks[np.append(starts, -1)],
            "counts": np.diff(starts * RUN, append=self.events),
            "spans": ticks[np.flatnonzero(np.diff(masked, prepend=0, append=0))].reshape(-1, 2),
        }


class _Clock:
    """One time channel, which may overflow and start again."""

    def __init__(self, column: int, span: float | None) -> None:
        self._column = column
        self._period = span if span and math.log2(span).is_integer() else math.inf
        self._marks: list[np.ndarray] = []
        self._last, self._carried, self._setback = math.nan, 0.0, 0.0

    def add(self, stored: np.ndarray, first_mark: int) -> None:
        times = np.empty(len(stored) + 1)
        times[0], times[1:] = self._last, stored[:, self._column]
        marks = np.arange(first_mark, len(stored), RUN)
        back = np.flatnonzero(times[1:] < times[:-1])
        drops = times[back] - times[back + 1]
        overflows = drops > (1 - _JITTER) * self._period
        carried = np.cumsum([self._carried, *[self._period] * int(overflows.sum())])
        self._marks.append(times[marks + 1] + carried[back[overflows].searchsorted(marks, "right")])
        self._last, self._carried = times[-1], carried[-1]
        self._setback = drops[~overflows].max(initial=self._setback)

    def ticks(self) -> np.ndarray | None:
        marks = np.concatenate([*self._marks, [self._last + self._carried]])
        if not np.isfinite(marks).all() or self._setback >= _JITTER * (marks[-1] - marks[0]):
            return None
        return np.maximum.accumulate(marks - marks[0])
