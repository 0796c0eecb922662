"""Exact Euclidean nearest neighbours, within a sample and between two."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cytolake.kernels import grid
from cytolake.kernels.grid import LEAF
from cytolake.kernels.search import search

_MANY_MARKERS = 17  # Between 11 and 24, where each way of cutting was measured to be the faster.


class Index(NamedTuple):
    """A sample's points, ordered so that each run of `LEAF` lies close together.

    It holds only arrays, and serves on any CPU.
    """

    points: np.ndarray
    """(n, p) float64, in index order."""
    order: np.ndarray
    """(n,) the original row of each."""
    extent: np.ndarray
    """(2, p) the corners of a box around all but the wild points."""
    spacing: np.ndarray
    """A scalar: the radius of the tighter leaves, which with many markers is about the distance
    between neighbours."""


def build_index(points: np.ndarray) -> Index:
    """Index (n, p) finite points."""
    points = np.asarray(points, np.float64)
    columns = np.ascontiguousarray(points.T)
    order = np.concatenate(list(_leaves(columns, np.arange(len(points), dtype=np.int32))))
    ordered = np.ascontiguousarray(points[order])
    size = min(LEAF, len(points))
    leaves = ordered[: len(points) // size * size].reshape(-1, size, points.shape[1])
    radii = np.sort(np.sqrt(leaves.var(axis=1).sum(axis=1)))
    return Index(ordered, order, grid.extent(points), np.asarray(radii[len(radii) // 10]))


def own_distances(index: Index) -> np.ndarray:
    """(n,) the distance from each point to its nearest other point, in index order."""
    placed = grid.place(index.points, grid.spanning(index.extent, spacing=float(index.spacing)))
    return search(placed, placed)[1]


def cross_distances(a: Index, b: Index) -> tuple[np.ndarray, np.ndarray]:
    """The distances from the points of `a` to the nearest of `b`, and back, in index order."""
    shared = grid.spanning(a.extent, b.extent, spacing=float(min(a.spacing, b.spacing)))
    first, second = grid.place(a.points, shared), grid.place(b.points, shared)
    return search(first, second)[1], search(second, first)[1]


def nearest(index: Index, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each of (m, p) queries, the original row of its nearest point and the distance to it."""
    if len(queries) == 0:
        return np.zeros(0, index.order.dtype), np.zeros(0)
    shared = grid.spanning(index.extent, grid.extent(queries), spacing=float(index.spacing))
    positions, distances = search(grid.place(queries, shared), grid.place(index.points, shared))
    return index.order[positions], distances


def _leaves(columns: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray]:
    """Cut (p, n) points in two across one marker, again and again."""
    p, n = columns.shape
    if n <= LEAF:
        yield rows
        return
    # Whole leaves go left, and enough go each way to keep the tree shallow.
    margin = LEAF * math.ceil(n / LEAF / 16)
    cuts = np.arange(margin, n - margin + LEAF, LEAF)
    marker, cut = (_farthest_faces if p >= _MANY_MARKERS else _between_populations)(columns, cuts)
    order = np.argsort(columns[marker], kind="stable")
    for side in order[:cut], order[cut:]:
        yield from _leaves(columns.take(side, axis=1), rows[side])


def _between_populations(columns: np.ndarray, cuts: np.ndarray) -> tuple[int, int]:
    """The widest marker, and the cut that explains the most of its variance."""
    n = columns.shape[1]
    marker = int(columns[:, :: n // 512 + 1].var(axis=1).argmax())
    excess = np.cumsum(np.sort(columns[marker]) - columns[marker].mean())[cuts - 1]
    return marker, cuts[np.argmax(excess**2 / (cuts * (n - cuts)))]


def _farthest_faces(columns: np.ndarray, cuts: np.ndarray) -> tuple[int, int]:
    """The marker and cut that put the most squared distance between points and the other side.

    With many markers neighbours are far apart, and only long distances rule out a leaf.
    """
    ordered = np.sort(columns, axis=1)
    ordered -= ordered.mean(axis=1, keepdims=True)
    left, right = cuts, columns.shape[1] - cuts
    low, high = ordered[:, cuts - 1], ordered[:, cuts]
    sums, squares = ordered.cumsum(axis=1)[:, cuts - 1], (ordered**2).cumsum(axis=1)
    from_left = left * high**2 - 2 * high * sums + squares[:, cuts - 1]
    from_right = right * low**2 + 2 * low * sums + squares[:, -1:] - squares[:, cuts - 1]
    marker, best = divmod(int(np.argmax(from_left * right + from_right * left)), len(cuts))
    return marker, cuts[best]
