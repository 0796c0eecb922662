"""Monotone curves, one for each cluster and marker, applied to events in one pass.

A curve is tabulated at even steps between its first and last knots, and is straight beyond them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from cytolake.kernels import simd
from cytolake.kernels.jit import kernel, step
from cytolake.kernels.simd import WIDTH, load

STEPS = 256

_LOW, _HIGH, _PER_UNIT, _SLOPE, _FLOOR, _CEILING = range(6)
_TILE = 256
_NARROWEST = 1e-200
_WILD = 1e18


class Clusters:
    """Groups of centres. The nearest is judged in single precision, on the markers at hand."""

    def __init__(self, centres: np.ndarray, owners: Sequence[int]) -> None:
        self.owners = np.array(owners, np.uint32)
        count, markers = centres.shape
        self.columns = simd.zeros((markers, count + -count % WIDTH), np.float32)
        self.columns[:] = np.inf
        self.columns[:, :count] = centres.T

    def of(self, values: np.ndarray) -> np.ndarray:
        found = np.empty(len(values), np.uint64)
        _assign(np.ascontiguousarray(values), self.columns, found)
        return self.owners[found]


@dataclass(frozen=True)
class Curves:
    clusters: Clusters
    shapes: np.ndarray
    """(clusters, markers, 6): each curve's span, its slope beyond that, and its limits."""
    tables: np.ndarray
    """(clusters, markers, STEPS + 2). Single precision makes the gaps between entries exact."""

    @classmethod
    def identity(cls, clusters: Clusters, limits: np.ndarray) -> "Curves":
        """No value is moved past its marker's (floor, ceiling), or further past than it was."""
        sides = clusters.owners.max() + 1, len(limits)
        shapes = np.zeros((*sides, 6))
        shapes[..., _SLOPE], shapes[..., _FLOOR:] = 1, limits
        return cls(clusters, shapes, np.zeros((*sides, STEPS + 2), np.float32))

    def bend(
        self, at: tuple[int, int], source: np.ndarray, target: np.ndarray, slope: float = 1
    ) -> None:
        """Send one (cluster, marker)'s sorted quantiles to their targets by a monotone spline."""
        from scipy.interpolate import PchipInterpolator

        x, y = knots(source, target)
        span = max(x[-1] - x[0], _NARROWEST)
        table = PchipInterpolator(x, y)(np.linspace(x[0], x[-1], STEPS + 1))
        rising = np.maximum.accumulate(np.r_[y[0], table[1:], y[-1]])
        self.tables[at] = rising.clip(*_inward(*self.shapes[at][_FLOOR:]))
        self.shapes[at][:_FLOOR] = x[0], x[-1], STEPS / span, slope

    def apply(self, values: np.ndarray) -> None:
        """Change C-ordered float64 in place. Further columns, NaN and infinities stay."""
        _apply(values, self.clusters.columns, self.clusters.owners, self.shapes, self.tables)


def knots(source: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One target for each distinct quantile, of which there must be two.

    A pile at either end, such as a mass cytometer's zeros, goes to that end of the target.
    """
    x, first, repeats = np.unique(source, return_index=True, return_counts=True)
    chosen = first + repeats // 2
    chosen[0], chosen[-1] = 0, len(source) - 1
    return x, target[chosen]


def _inward(floor: float, ceiling: float) -> tuple[np.float32, np.float32]:
    """The widest limits in single precision that lie within these."""
    low, high = np.float32(floor), np.float32(ceiling)
    return (
        np.nextafter(low, high) if float(low) < floor else low,
        np.nextafter(high, low) if float(high) > ceiling else high,
    )


@kernel
def _assign(values: np.ndarray, columns: np.ndarray, found: np.ndarray) -> None:
    _nearest(values, 0, len(values), columns, found)


@step
def _nearest(
    values: np.ndarray, start: int, stop: int, columns: np.ndarray, found: np.ndarray
) -> None:
    for row in range(start, stop):
        least, nearest = np.float32(np.inf), 0
        for first in range(0, columns.shape[1], WIDTH):
            squares = simd.splat(np.float32(0))
            for marker in range(len(columns)):
                value = np.float32(values[row, marker])
                squares = simd.add_square(squares, load(columns, (marker, first)) - value)
            closest = simd.lowest(squares)
            if closest < least:
                lane: int = trailing_zeros(~(closest < squares))  # type: ignore[call-arg]
                least, nearest = closest, first + lane
        found[row - start] = nearest if least < np.inf else _nearest_by_rest(values[row], columns)


@step
def _nearest_by_rest(event: np.ndarray, columns: np.ndarray) -> int:
    """By the markers that are neither missing nor wild."""
    least, nearest = np.inf, 0
    for cluster in range(columns.shape[1]):
        square = 0.0
        for marker in range(len(columns)):
            if abs(event[marker]) < _WILD:
                square += (event[marker] - columns[marker, cluster]) ** 2
        if square < least:
            least, nearest = square, cluster
    return nearest


@kernel
def _apply(
    values: np.ndarray,
    columns: np.ndarray,
    owners: np.ndarray,
    shapes: np.ndarray,
    tables: np.ndarray,
) -> None:
    found = np.empty(_TILE, np.uint64)
    for start in range(0, len(values), _TILE):
        stop = min(start + _TILE, len(values))
        _nearest(values, start, stop, columns, found)
        for row in range(start, stop):
            cluster, event = owners[found[row - start]], np.uint64(row)
            for marker in range(np.uint64(len(columns))):
                value = values[event, marker]
                low, high = shapes[cluster, marker, _LOW], shapes[cluster, marker, _HIGH]
                if low <= value <= high:
                    position = (value - low) * shapes[cluster, marker, _PER_UNIT]
                    entry = np.uint32(np.int32(position))
                    below = np.float64(tables[cluster, marker, entry])
                    above = np.float64(tables[cluster, marker, entry + np.uint32(1)])
                    values[event, marker] = below + (position - entry) * (above - below)
                elif abs(value) < np.inf:
                    end, last = (low, 0) if value < low else (high, STEPS)
                    moved = (value - end) * shapes[cluster, marker, _SLOPE]
                    moved += tables[cluster, marker, last]
                    floor = min(shapes[cluster, marker, _FLOOR], value)
                    ceiling = max(shapes[cluster, marker, _CEILING], value)
                    values[event, marker] = min(max(moved, floor), ceiling)
