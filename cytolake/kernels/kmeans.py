"""Seeded k-means, for sketches of samples."""

import numpy as np

from cytolake.kernels import grid, simd
from cytolake.kernels.jit import kernel, step
from cytolake.kernels.search import search
from cytolake.kernels.simd import WIDTH, load, store

_LLOYD_STEPS = 10


def fit_centres(points: np.ndarray, k: int, rng: np.random.Generator) -> np.ndarray:
    """(at most k, p) centres of (n, p) points, by k-means++ and a few steps of Lloyd's method.

    There are fewer than `k` where there are fewer distinct points, or a centre loses all its own.
    """
    shared = grid.spanning(grid.extent(points))
    placed = grid.place(points, shared)
    n, p = points.shape
    columns = simd.zeros((p, n + -n % WIDTH), np.float64)
    columns[:, :n] = points.T
    gaps = simd.zeros((columns.shape[1],), np.float64)
    gaps[:n] = np.inf
    seeds = np.zeros(k, np.int64)
    seeds[0] = rng.integers(n)
    centres = placed.points[seeds[: _spread_seeds(columns, gaps, rng.random(k), seeds)]]
    for _ in range(_LLOYD_STEPS):
        labels, _ = search(placed, grid.place(centres, shared))
        moves, counts = np.zeros(centres.shape), np.zeros(len(centres))
        _add_up(placed.points, centres, labels, moves, counts)
        kept = counts > 0
        centres = centres[kept] + moves[kept] / counts[kept, None]
    return centres


def assign(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """(n,) the row of each point's nearest centre, the first where there is a tie."""
    if len(points) == 0:
        return np.zeros(0, np.int64)
    shared = grid.spanning(grid.extent(points), grid.extent(centres))
    return search(grid.place(points, shared), grid.place(centres, shared))[0]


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
def _add_up(
    points: np.ndarray,
    centres: np.ndarray,
    labels: np.ndarray,
    moves: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Sum each cluster relative to its centre, which large offsets then cannot blur."""
    for i in range(len(points)):
        label = labels[i]
        counts[label] += 1
        for axis in range(points.shape[1]):
            moves[label, axis] += points[i, axis] - centres[label, axis]
