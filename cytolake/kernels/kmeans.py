"""Seeded k-means, for sketches of samples."""

import numpy as np

from cytolake.kernels import grid, simd
from cytolake.kernels.jit import kernel, step
from cytolake.kernels.search import search
from cytolake.kernels.simd import WIDTH, load, store

_LLOYD_STEPS = 10
_MOST_MEASURED = 2_000_000
"""Points times centres times markers, up to which measuring every pair beats a search."""


def fit_centres(points: np.ndarray, k: int, rng: np.random.Generator) -> np.ndarray:
    """(at most k, p) centres of (n, p) points, by k-means++ and a few steps of Lloyd's method.

    There are fewer than `k` where there are fewer distinct points, or a centre loses all its own.
    """
    points = _plain(points)
    n, p = points.shape
    columns = simd.zeros((p, n + -n % WIDTH), np.float64)
    columns[:, :n] = points.T
    gaps = simd.zeros((columns.shape[1],), np.float64)
    gaps[:n] = np.inf
    seeds = np.zeros(k, np.int64)
    seeds[0] = rng.integers(n)
    centres = points[seeds[: _spread_seeds(columns, gaps, rng.random(k), seeds)]]
    if n * centres.size <= _MOST_MEASURED:
        return _settled(points, centres)
    shared = grid.spanning(grid.extent(points))
    placed = grid.place(points, shared)
    for _ in range(_LLOYD_STEPS):
        centres = _means(points, centres, search(placed, grid.place(centres, shared))[0])
    return centres


def assign(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """(n,) the row of each point's nearest centre, the first where there is a tie."""
    if len(points) * centres.size <= _MOST_MEASURED:
        return _nearest(_plain(points), _plain(centres))
    shared = grid.spanning(grid.extent(points), grid.extent(centres))
    return search(grid.place(points, shared), grid.place(centres, shared))[0]


def _plain(points: np.ndarray) -> np.ndarray:
    """In the one layout that the kernels are compiled for."""
    return np.require(points, np.float64, ["C", "A", "W", "E"])


@kernel
def _settled(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Lloyd's steps, until one moves no point to another centre."""
    earlier = np.full(len(points), -1)
    for _ in range(_LLOYD_STEPS):
        labels, changes = _nearest(points, centres), 0
        for i in range(len(labels)):
            changes += labels[i] != earlier[i]
        if changes == 0:
            break
        centres, earlier = _means(points, centres, labels), labels
    return centres


@kernel
def _nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """By measuring every pair, with the same roundings as `search`."""
    k, p = centres.shape
    columns, labels = np.empty((p, k + -k % WIDTH)), np.empty(len(points), np.int64)
    squares = np.empty(columns.shape[1])
    for j in range(len(squares)):
        for axis in range(p):
            columns[axis, j] = centres[min(j, k - 1), axis]
    for i in range(len(points)):
        least = simd.splat(np.inf)
        for j in range(0, len(squares), WIDTH):
            square = simd.splat(0.0)
            for axis in range(p):
                gap = load(columns, (axis, j)) - simd.broadcast(points, (i, axis))
                square += gap * gap
            store(squares, j, square)
            least = min(square, least)
        best, label = simd.lowest(least), 0
        for j in range(k):
            label = max(label, (k - j) * (squares[j] == best))  # Unlike a break, this vectorises.
        labels[i] = (k - label) % k
    return labels


@kernel
def _spread_seeds(
    columns: np.ndarray, gaps: np.ndarray, draws: np.ndarray, seeds: np.ndarray
) -> int:
    """Draw each seed in proportion to its squared gap from the earlier ones, and count them."""
    totals = np.empty(len(gaps) // WIDTH)
    for count in range(1, len(seeds)):
        last, remaining = seeds[count - 1], 0.0
        for group in range(len(totals)):
            j, square = group * WIDTH, simd.splat(0.0)
            for axis in range(len(columns)):
                seed = simd.broadcast(columns, (axis, last))
                square = simd.add_square(square, load(columns, (axis, j)) - seed)
            square = min(square, load(gaps, j))
            store(gaps, j, square)
            totals[group] = simd.total(square)
            remaining += totals[group]
        if remaining == 0:
            return count
        group, rest = _locate(totals, draws[count] * remaining)
        seeds[count] = group * WIDTH + _locate(gaps[group * WIDTH : (group + 1) * WIDTH], rest)[0]
    return len(seeds)


@step
def _locate(lengths: np.ndarray, position: float) -> tuple[int, float]:
    """Which of some lengths, laid end to end, holds a position, and how far in. Never a 0."""
    found = 0
    for i in range(len(lengths)):
        if lengths[i] > 0:
            found = i
            if position < lengths[i]:
                break
            position -= lengths[i]
    return found, position


@kernel
def _means(points: np.ndarray, centres: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Of the clusters that have points, summed from their centres so that no offset blurs them."""
    moves, counts, kept = np.zeros(centres.shape), np.zeros(len(centres)), 0
    for i in range(len(points)):
        label = labels[i]
        counts[label] += 1
        for axis in range(points.shape[1]):
            moves[label, axis] += points[i, axis] - centres[label, axis]
    for label in range(len(centres)):
        if counts[label]:
            for axis in range(points.shape[1]):
                moves[kept, axis] = centres[label, axis] + moves[label, axis] / counts[label]
            kept += 1
    return moves[:kept]
