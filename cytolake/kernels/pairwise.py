"""Euclidean distances between all points of two clouds, in float32 and a few rows at a time."""

import math
from typing import Any

import numpy as np

from cytolake.kernels import simd
from cytolake.kernels.jit import kernel, step
from cytolake.kernels.simd import WIDTH, broadcast, load, multiply_add, store

BAND = 4
"""Rows handled together, so that they share each load of the columns' data."""
_SCOUTS = 32
_ROUNDING = 1e-4  # More than float32 errs by, as a share of the greatest squared length.


@kernel
def as_rows(points: np.ndarray, unit: float) -> np.ndarray:
    """(n, p + 1) in this unit, with each squared length last. Point 0 pads n to whole vectors."""
    n, p = points.shape
    rows, scale = np.empty((n + -n % WIDTH, p + 1), np.float32), 1 / unit
    for i in range(len(rows)):
        square = 0.0
        for axis in range(p):
            rows[i, axis] = value = points[i if i < n else 0, axis] * scale
            square += value * value
        rows[i, p] = square
    return rows


def as_columns(rows: np.ndarray) -> np.ndarray:
    """(m / WIDTH, p + 1, WIDTH), with the coordinates times -2."""
    columns = simd.zeros((len(rows) // WIDTH, rows.shape[1], WIDTH), np.float32)
    columns[:] = rows.reshape(len(columns), WIDTH, -1).swapaxes(1, 2)
    columns[:, :-1] *= -2
    return columns


def cost_range(x: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """The least and the greatest distance between two clouds of rows.

    Each point's place along and beside the line between the clouds bounds its distances. A few
    promising points then rule out most of the others.
    """
    (along, _), (other_along, _) = places = _places(x, y)
    slack = _ROUNDING * max(x[:, -1].max(), y[:, -1].max())

    def least_of(scores: np.ndarray) -> np.ndarray:
        return np.argpartition(scores, min(_SCOUTS, len(scores) - 1))[:_SCOUTS]

    gaps = other_along.min() - along, other_along - along.max()
    near, _ = _extreme_squares(x, y, *map(least_of, gaps))
    near, _ = _extreme_squares(x, y, *(np.flatnonzero(g <= math.sqrt(near + slack)) for g in gaps))
    reaches = _reach(*places), _reach(*places[::-1])
    _, far = _extreme_squares(x, y, *(least_of(-reach) for reach in reaches))
    _, far = _extreme_squares(x, y, *(np.flatnonzero(reach >= far - slack) for reach in reaches))
    return math.sqrt(near), math.sqrt(far)


def _places(x: np.ndarray, y: np.ndarray) -> list[np.ndarray]:
    """For each cloud, (2, n): how far along a line from x to y each point is, and how far off."""
    start, end = (rows[:: len(rows) // 64 + 1, :-1].mean(axis=0, dtype=float) for rows in (x, y))
    length = math.dist(start, end)
    direction = (end - start) / length if length else end * 0
    return [_place(rows, start, direction) for rows in (x, y)]


@kernel
def _place(rows: np.ndarray, start: np.ndarray, direction: np.ndarray) -> np.ndarray:
    places = np.empty((2, len(rows)))
    for i in range(len(rows)):
        along = square = 0.0
        for axis in range(len(start)):
            offset = rows[i, axis] - start[axis]
            along, square = along + offset * direction[axis], square + offset * offset
        places[0, i], places[1, i] = along, math.sqrt(max(square - along * along, 0.0))
    return places


@kernel
def _reach(own: np.ndarray, other: np.ndarray) -> np.ndarray:
    """For each of `own` places, a bound on its greatest squared distance to the `other` cloud."""
    low, high = other[0].min(), other[0].max()
    width, widest = (high - low) / _SCOUTS + 1e-300, np.full(_SCOUTS, -1.0)
    for j in range(other.shape[1]):
        at = min(int((other[0, j] - low) / width), _SCOUTS - 1)
        widest[at] = max(widest[at], other[1, j])
    reach = np.zeros(own.shape[1])
    for at in range(_SCOUTS):  # The other cloud lies within a stack of discs.
        middle, radius = low + (at + 0.5) * width, widest[at]
        for i in range(len(reach) if radius >= 0 else 0):
            bound = (abs(own[0, i] - middle) + width / 2) ** 2 + (own[1, i] + radius) ** 2
            reach[i] = max(reach[i], bound)
    return reach


@step
def _squares(rows: np.ndarray, columns: np.ndarray, first: int, group: int) -> tuple[Any, ...]:
    """From the rows that start at `first` to one vector of columns."""
    last = columns.shape[1] - 1
    lengths = load(columns, (group, last, 0))
    s0, s1 = lengths + rows[first, last], lengths + rows[first + 1, last]
    s2, s3 = lengths + rows[first + 2, last], lengths + rows[first + 3, last]
    for axis in range(last):
        simd.keep_rolled()
        column = load(columns, (group, axis, 0))
        s0 = multiply_add(broadcast(rows, (first, axis)), column, s0)
        s1 = multiply_add(broadcast(rows, (first + 1, axis)), column, s1)
        s2 = multiply_add(broadcast(rows, (first + 2, axis)), column, s2)
        s3 = multiply_add(broadcast(rows, (first + 3, axis)), column, s3)
    return s0, s1, s2, s3


@step
def fill_band(rows: np.ndarray, columns: np.ndarray, first: int, band: np.ndarray) -> None:
    """The squared distances from the rows that start at `first` to every column."""
    zero = simd.splat(np.float32(0))
    for group in range(len(columns)):
        s0, s1, s2, s3 = _squares(rows, columns, first, group)
        store(band, (0, group * WIDTH), max(s0, zero))
        store(band, (1, group * WIDTH), max(s1, zero))
        store(band, (2, group * WIDTH), max(s2, zero))
        store(band, (3, group * WIDTH), max(s3, zero))


@kernel
def _extreme_squares(
    x: np.ndarray, y: np.ndarray, of_x: np.ndarray, of_y: np.ndarray
) -> tuple[float, float]:
    """Between the chosen rows of each cloud. Repeating a row changes neither extreme."""
    last = x.shape[1] - 1
    rows = np.empty((len(of_x) + -len(of_x) % BAND, last + 1), np.float32)
    columns = np.empty((-(-len(of_y) // WIDTH), last + 1, WIDTH), np.float32)
    for i in range(len(rows)):
        row = of_x[min(i, len(of_x) - 1)]
        for axis in range(last + 1):
            rows[i, axis] = x[row, axis]
    for j in range(len(columns) * WIDTH):
        row = of_y[min(j, len(of_y) - 1)]
        for axis in range(last + 1):
            columns[j // WIDTH, axis, j % WIDTH] = y[row, axis] * (-2 if axis < last else 1)
    least, greatest = simd.splat(np.float32(np.inf)), simd.splat(np.float32(0))
    for first in range(0, len(rows), BAND):
        for group in range(len(columns)):
            s0, s1, s2, s3 = _squares(rows, columns, first, group)
            least = min(least, min(min(s0, s1), min(s2, s3)))
            greatest = max(greatest, max(max(s0, s1), max(s2, s3)))
    return max(simd.lowest(least), 0.0), simd.highest(greatest)
