"""Breaking the ties of discrete channels, for methods that measure distances between events."""

import numpy as np

HEAVILY_TIED = 0.2
"""The share of values that must repeat an earlier one, unless all are whole numbers."""
EVEN = 1.25
"""The largest ratio between the gaps on either side of a point on a lattice."""
EVEN_BY_CHANCE = (EVEN - 1) / (EVEN + 1)
WINDOW = 4


def jitter(stored: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A float64 copy of (n, channels) values, each discrete channel spread within its steps.

    Continuous channels stay exactly as they are, even with repeats or a pile-up at one value.
    """
    values = np.array(stored, dtype=np.float64, order="C")
    for column, ordered in zip(values.T, np.sort(np.ascontiguousarray(values.T)), strict=True):
        levels, counts = _distinct(ordered[np.isfinite(ordered)])
        if len(levels) < 2:
            continue
        if (levels == np.rint(levels)).all() and np.abs(levels).max() < 2**53:
            column += _whole_step(levels) * (rng.random(len(column)) - 0.5)
        elif _is_lattice(levels, counts):
            below, above = _half_steps(levels)
            level = np.searchsorted(levels, column).clip(max=len(levels) - 1)
            column += (below + above)[level] * rng.random(len(column)) - below[level]
    return values


def _distinct(ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    starts = np.flatnonzero(np.diff(ordered, prepend=-np.inf))
    return ordered[starts], np.diff(starts, append=len(ordered))


def _whole_step(levels: np.ndarray) -> int:
    # The ends may be limits that values were clipped to, off the lattice.
    inner = levels[1:-1] if len(levels) > 4 else levels
    return int(np.gcd.reduce(np.diff(inner).astype(np.int64)))


def _is_lattice(levels: np.ndarray, counts: np.ndarray) -> bool:
    """Repeated values lie evenly between their neighbours on a lattice, and anywhere if copied."""
    if len(levels) > (1 - HEAVILY_TIED) * counts.sum():
        return False
    repeated = counts > 1
    if len(levels) <= 2 * WINDOW:
        return 2 * int(repeated.sum()) > len(levels)
    gaps = np.diff(levels)
    ratios = (gaps[1:] / gaps[:-1])[repeated[1:-1]]
    if len(ratios) < 3:
        return False
    doubt = 4 * np.sqrt(EVEN_BY_CHANCE * (1 - EVEN_BY_CHANCE) / len(ratios))
    even = np.mean((ratios < EVEN) & (ratios > 1 / EVEN))
    return bool(even > max(3 * EVEN_BY_CHANCE, EVEN_BY_CHANCE + doubt))


def _half_steps(levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far each level's cell reaches down and up. Cells never overlap."""
    gaps = np.diff(levels)
    padded = np.pad(gaps, WINDOW, mode="edge")
    nearby = [padded[shift : shift + len(gaps)] for shift in range(2 * WINDOW + 1)]
    # A gap of twice its neighbour skips a level that no event took: it is no single step.
    skips = gaps > 1.8 * np.minimum(nearby[WINDOW - 1], nearby[WINDOW + 1])
    halves = np.where(skips, np.minimum.reduce(nearby), gaps) / 2
    return np.append(halves[0], halves), np.append(halves, halves[-1])
