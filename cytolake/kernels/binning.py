"""The sums that an audit takes over a chunk. Group 0 is all events, and group k + 1 is class k.

An event of a negative class is passed over.
"""

import numpy as np

from cytolake.kernels.jit import kernel

BINS = 64


@kernel
def power_sums(
    values: np.ndarray,
    columns: np.ndarray,
    classes: np.ndarray,
    centres: np.ndarray,
    sums: np.ndarray,
) -> np.ndarray:
    """Fill (class, power 0 to 4, column) sums about `centres`, each class's first event.

    Returns the classes, with -1 for events that are not finite in every column.
    """
    usable, event = classes.copy(), np.empty(len(columns))
    counts = np.zeros(len(sums))
    for row in range(len(values)):
        k = classes[row]
        if k < 0:
            continue
        finite = True
        for j in range(len(columns)):
            value = values[row, columns[j]]
            event[j] = value
            finite &= abs(value) < np.inf
        if not finite:
            usable[row] = -1
            continue
        if not counts[k]:
            centres[k] = event
        counts[k] += 1
        for j in range(len(columns)):
            step = event[j] - centres[k, j]
            square = step * step
            sums[k, 1, j] += step
            sums[k, 2, j] += square
            sums[k, 3, j] += square * step
            sums[k, 4, j] += square * square
    for k in range(len(sums)):
        sums[k, 0] = counts[k]
    return usable


@kernel
def find_bins(
    values: np.ndarray,
    columns: np.ndarray,
    classes: np.ndarray,
    weights: np.ndarray,
    edges: np.ndarray,
    gaps: np.ndarray,
) -> np.ndarray:
    """(events, 2, columns): each value's bin among all events, and within its class.

    A bin ends with its edge. `gaps` gains each value's distance below that edge.
    """
    bins = np.zeros((len(values), 2, len(columns)), np.uint8)
    for row in range(len(values)):
        k = classes[row]
        if k < 0:
            continue
        for view in range(min(2, len(edges))):
            group, weight = np.uint64(view * (k + 1)), 1.0 if view else weights[k]
            for j in range(len(columns)):
                value = values[row, np.uint64(columns[j])]
                at = np.uint64(0)
                for power in range(5, -1, -1):
                    below = edges[group, j, at + np.uint64((1 << power) - 1)] < value
                    at += np.uint64(below) << np.uint64(power)
                bins[row, view, j] = at
                edge = edges[group, j, min(at, np.uint64(BINS - 2))]
                gaps[group, j, at] += weight * (edge - value)
    return bins


@kernel
def count_rows(
    rows: np.ndarray,
    bins: np.ndarray,
    classes: np.ndarray,
    weights: np.ndarray,
    scores: np.ndarray,
    counts: np.ndarray,
) -> np.ndarray:
    """Add rows to (group, column, bin) counts, and return their scores times root weights."""
    columns = bins.shape[2]
    scored = np.zeros((len(rows), columns), scores.dtype)
    roots = np.sqrt(weights)
    for at in range(len(rows)):
        row = np.uint64(rows[at])
        k = classes[row]
        if k < 0:
            continue
        weight, root, group = weights[k], roots[k], np.uint64(k + 1)
        for j in range(columns):
            found = bins[row, 0, j]
            counts[0, j, found] += weight
            scored[at, j] = root * scores[j, found]
        if len(counts) > 1:
            for j in range(columns):
                counts[group, j, bins[row, 1, j]] += 1
    return scored


@kernel
def _term(seen: float, expected: float) -> float:
    return seen * np.log(seen / expected) if seen > 1e-9 and expected > 0 else 0.0


@kernel
def deviances(drawn: np.ndarray, sizes: np.ndarray, full: np.ndarray, total: float) -> np.ndarray:
    """The G statistic for `drawn[d, c]` of `sizes[d]` events in a cell of `full[c]` of `total`.

    Its root has a normal's tails or lighter however rare the cell, unlike a plain z-score.
    """
    found = np.zeros(drawn.shape)
    for d in range(len(drawn)):
        size = min(sizes[d], total)
        share = size / total
        for c in range(len(full)):
            inside = drawn[d, c]
            cell = min(max(full[c], inside), total - (size - inside))
            rest = total - cell
            found[d, c] = 2 * max(
                0.0,
                _term(inside, cell * share)
                + _term(size - inside, rest * share)
                + _term(cell - inside, cell * (1 - share))
                + _term(rest - size + inside, rest * (1 - share)),
            )
    return found
