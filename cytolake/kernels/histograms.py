"""Mergeable histograms from which 1-D Wasserstein distances follow.

That distance is the area between two cumulative distributions. A *profile* holds the exact
area under one distribution in each bin, so the sum of absolute differences between two profiles
is exact except in the few bins where the curves cross, and is itself a metric.
"""

import numpy as np

from cytolake.kernels.jit import kernel

EVEN_BINS = 512
TAIL_BINS = 32
_TAIL_GROWTH = 1.4


def bin_edges(ranges: np.ndarray) -> np.ndarray:
    """(markers, edges): even over each (low, high) range, then widening far beyond it."""
    low, span = ranges[:, :1], np.diff(ranges, axis=1)
    width = np.where(span > 0, span, 1.0) / EVEN_BINS
    tail = np.cumsum(_TAIL_GROWTH ** np.arange(1, TAIL_BINS + 1))
    steps = np.concatenate([-tail[::-1], np.arange(EVEN_BINS + 1), EVEN_BINS + tail])
    return low + width * steps


def histogram(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """(markers, bins, 2): the events in each bin, and their summed distance to its upper edge.

    The first and last bins are unbounded, so no event is out of range.
    """
    sums = np.zeros((edges.shape[0], edges.shape[1] + 1, 2))
    _accumulate(values, edges, sums)
    return sums


def profile(sums: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """(bins, markers) from a histogram, or from a sum of several."""
    counts, areas = sums[..., 0], sums[..., 1].copy()
    areas[:, 1:-1] += np.diff(edges, axis=1) * np.cumsum(counts, axis=1)[:, :-2]
    return np.ascontiguousarray((areas / counts.sum(axis=1, keepdims=True)).T)


def marker_distances(profiles: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """(pairs, markers) distances between (samples, bins, markers) profiles."""
    distances = np.zeros((len(pairs), profiles.shape[2]))
    _differences(profiles, pairs, distances)
    return distances


@kernel
def _accumulate(values: np.ndarray, edges: np.ndarray, sums: np.ndarray) -> None:
    last = edges.shape[1] - 1
    for marker in range(values.shape[1]):
        low, high = edges[marker, TAIL_BINS], edges[marker, last - TAIL_BINS]
        per_unit = EVEN_BINS / (high - low)
        for event in range(values.shape[0]):
            value = values[event, marker]
            if low <= value < high:
                upper = TAIL_BINS + 1 + int((value - low) * per_unit)
            else:
                upper = 0 if value < low else last - TAIL_BINS
                while upper <= last and value > edges[marker, upper]:
                    upper += 1
            sums[marker, upper, 0] += 1
            sums[marker, upper, 1] += edges[marker, min(upper, last)] - value


@kernel
def _differences(profiles: np.ndarray, pairs: np.ndarray, distances: np.ndarray) -> None:
    for pair in range(len(pairs)):
        a, b, total = profiles[pairs[pair, 0]], profiles[pairs[pair, 1]], distances[pair]
        for position in range(a.shape[0]):
            for marker in range(a.shape[1]):
                total[marker] += abs(a[position, marker] - b[position, marker])
