"""Weighted means and quartiles of many populations in one pass, from histograms."""

import numpy as np

from cytolake.kernels.jit import kernel

BINS = 1_024
"""Between the limits. One more on each side takes whatever lies beyond."""


class Histograms:
    """For each marker, a histogram of each population and of all events."""

    def __init__(self, populations: int, low: np.ndarray, high: np.ndarray) -> None:
        markers = len(low)
        self.low, self.per_unit = low, BINS / np.where(high > low, high - low, 1e-100)
        self.counts = np.zeros((populations + 1, markers, BINS + 2))
        self.sums = np.zeros((populations, markers))
        # The least and greatest value in each bin, which make the quartiles of ties exact.
        self.extremes = np.tile([np.inf, -np.inf], (markers, BINS + 2, 1))

    def add(self, values: np.ndarray, weights: np.ndarray) -> None:
        """(n, markers) finite values, and (n, populations) booleans or weights."""
        _add(values, weights, self.low, self.per_unit, self.counts, self.sums, self.extremes)

    @property
    def sizes(self) -> np.ndarray:
        """(populations + 1,), the last for all events."""
        return self.counts[:, 0].sum(axis=1)

    def needed_limits(self) -> np.ndarray:
        """(2, markers): the least and the greatest value so far."""
        return np.array([self.extremes[..., 0].min(axis=1), self.extremes[..., 1].max(axis=1)])

    def quartiles(self) -> tuple[np.ndarray, bool]:
        """(2, populations, markers, 3): of each population, then of the events outside it.

        Each is within a bin's width of `numpy.quantile`, unless the flag says that one lies
        beyond the limits. Weights count as repeats of an event.
        """
        found = np.full((2, *self.sums.shape, 3), np.nan)
        return found, _quartiles(self.counts, self.sizes, self.extremes, found)


@kernel
def _add(
    values: np.ndarray,
    weights: np.ndarray,
    low: np.ndarray,
    per_unit: np.ndarray,
    counts: np.ndarray,
    sums: np.ndarray,
    extremes: np.ndarray,
) -> None:
    populations, markers = sums.shape
    bins = np.empty(markers, np.uint64)
    for row in range(len(values)):
        for marker in range(markers):
            value = values[row, marker]
            at = np.uint64(min(max((value - low[marker]) * per_unit[marker] + 1, 0), BINS + 1))
            bins[marker] = at
            counts[populations, marker, at] += 1
            extremes[marker, at, 0] = min(extremes[marker, at, 0], value)
            extremes[marker, at, 1] = max(extremes[marker, at, 1], value)
        for population in range(populations):
            if weights[row, population]:
                weight = np.float64(weights[row, population])
                for marker in range(markers):
                    counts[population, marker, bins[marker]] += weight
                    sums[population, marker] += weight * values[row, marker]


@kernel
def _quartiles(
    counts: np.ndarray, sizes: np.ndarray, extremes: np.ndarray, found: np.ndarray
) -> bool:
    beyond, below = False, np.zeros(BINS + 3)
    for side, population, marker in np.ndindex(found.shape[:3]):
        size = sizes[-1] - sizes[population] if side else sizes[population]
        if size < 1:
            continue
        own, every, total = counts[population, marker], counts[-1, marker], 0.0
        for at in range(BINS + 2):
            total += max(every[at] - own[at], 0.0) if side else own[at]
            below[at + 1] = total
        for quartile in range(3):
            rank = (size - 1) * (quartile + 1) / 4
            value = 0.0
            for step, share in enumerate((1 - rank % 1, rank % 1)):
                # The event of rank k fills the weight from k to k + 1.
                middle = min(rank // 1 + step + 0.5, total - 0.5)
                at = int(np.searchsorted(below, middle)) - 1
                least, greatest = extremes[marker, at]
                within = (middle - below[at]) / (below[at + 1] - below[at])
                value += share * (least + within * (greatest - least))
                beyond |= (at == 0 or at == BINS + 1) and greatest > least
            found[side, population, marker, quartile] = value
    return beyond
