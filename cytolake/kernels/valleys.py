"""Where a marker's negative events end and its positive ones begin."""

import numpy as np
from scipy.ndimage import gaussian_filter1d, label

_BINS = 500
_SMOOTHING, _ENOUGH_EVENTS = 8, 100_000
"""The smoothing kernel's standard deviation in bins, and the events below which it must widen."""
_DIP = 0.85
"""A valley is at most this high beside the lower of its two peaks."""
_STANDARD_ERRORS = 4
_MAJOR = 0.4
"""A valley that separates less than this, beside the best possible cut, only clips an edge."""
_TAIL_DEVIATIONS = 3.5
_TAIL_MASS = 0.03


def positivity_threshold(values: np.ndarray) -> tuple[float, str]:
    """The level above which an event is positive, and a few words on how it was found.

    `values` (n,) are one marker's prepared events, pooled over the cohort. The threshold lies in
    the valley that best separates them. Failing that, it cuts off a long tail or a rare bright
    population, and failing that too it is the median.
    """
    values = np.asarray(values, dtype=np.float64)
    values = values[np.isfinite(values)]
    if not len(values):
        return 0.0, "no values"
    low, high = np.quantile(values, [0.0005, 0.9995], method="nearest")
    if high - low <= 1e-9 * abs(high):
        return float(high), "constant, so nothing is positive"
    counts, edges = np.histogram(values, _BINS, (low, high))
    cuts, width = edges[1:], edges[1] - edges[0]
    least = _SMOOTHING * max(1, _ENOUGH_EVENTS / len(values)) ** 0.2
    smoothing = np.clip(_step(values) / width, least, _BINS)
    density = gaussian_filter1d(counts.astype(float), smoothing, mode="constant")
    separation = _separation(counts)
    valleys = sorted(_valleys(density, smoothing), key=lambda at: -separation[at])
    if valleys and separation[valleys[0]] >= _MAJOR * separation.max():
        return float(cuts[valleys[0]]), "the valley between two peaks"

    peak, best = int(density.argmax()), cuts[separation.argmax()]
    reach = _TAIL_DEVIATIONS * _deviation(density, peak) * width
    bright, dim = np.mean(values > cuts[peak] + reach), np.mean(values < cuts[peak] - reach)
    rare = [at for at in valleys if at > peak]
    if bright > max(dim, _TAIL_MASS):
        return float(max(cuts[peak] + reach, best)), "the start of a bright tail"
    if rare:
        return float(cuts[rare[0]]), "the valley below a rare bright peak"
    if dim > _TAIL_MASS:
        return float(min(cuts[peak] - reach, best)), "the end of a dim tail"
    return float(np.median(values)), "the median of a single peak"


def _step(values: np.ndarray) -> float:
    """The spacing of values around the commonest: gaps between whole counts are not valleys."""
    distinct, ties = np.unique(values, return_counts=True)
    start = max(int(ties.argmax()) - 2, 0)
    gaps = np.diff(distinct[start : start + 5])
    return float(np.median(gaps)) if len(gaps) > 2 and ties.max() > 1 else 0.0


def _separation(counts: np.ndarray) -> np.ndarray:
    """The variance between the two sides of a cut after each bin (Otsu's criterion)."""
    below = np.cumsum(counts) / counts.sum()
    moment = np.cumsum(counts * np.arange(len(counts))) / counts.sum()
    return (moment[-1] * below - moment) ** 2 / np.maximum(below * (1 - below), 1e-12)


def _valleys(density: np.ndarray, smoothing: float) -> list[int]:
    """The bin at the bottom of each dip that counting noise cannot explain."""
    rim = np.minimum(np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1])
    # On the scale of square roots, every smoothed count has this standard error.
    error = 0.5 / np.sqrt(2 * np.sqrt(np.pi) * smoothing)
    deep = (density < _DIP * rim) & (np.sqrt(rim) - np.sqrt(density) > _STANDARD_ERRORS * error)
    dips, count = label(deep)
    spans = [np.flatnonzero(dips == number + 1) for number in range(count)]
    return [int(np.median(span[density[span] == density[span].min()])) for span in spans]


def _deviation(density: np.ndarray, peak: int) -> float:
    """The peak's standard deviation in bins, from the half-width of its steeper side."""
    low = np.flatnonzero(density < density[peak] / 2)
    return np.abs(low - peak).min(initial=len(density)) / np.sqrt(2 * np.log(2))
