"""Breaking the ties of discrete channels, for methods that measure distances between events."""

import numpy as np

HEAVILY_TIED = 0.2
"""The share of values that must repeat an earlier one, unless all are whole numbers."""
EVEN = 1.25
"""The largest ratio between the gaps on either side of a point on a lattice."""
EVEN_BY_CHANCE = (EVEN - 1) / (EVEN + 1)
WINDOW = 4
CROWDED = 8
"""Between two levels with this many events, no level can have been left empty by chance."""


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
            below, above = _half_steps(levels, counts)
            bounded = np.fmax(np.minimum(column, levels[-1]), levels[0])  # Gives gaps a level too.
            _, level = np.unique(bounded, return_inverse=True)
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


def _half_steps(levels: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far each level's cell reaches down and up. Cells never overlap."""
    gaps = np.diff(levels)
    multiples = gaps / gaps.min()
    if np.mean(np.abs(multiples - np.rint(multiples)) < 0.05) > 0.9:
        steps = np.full(len(gaps), gaps.min())
    else:
        # Between sparse levels a gap may span several steps, so the smallest nearby one stands in.
        padded = np.pad(gaps, WINDOW, mode="edge")
        nearby = np.minimum.reduce([padded[i : i + len(gaps)] for i in range(2 * WINDOW + 1)])
        steps = np.where(np.minimum(counts[:-1], counts[1:]) >= CROWDED, gaps, nearby)
    return np.append(steps[0], steps) / 2, np.append(steps, steps[-1]) / 2
