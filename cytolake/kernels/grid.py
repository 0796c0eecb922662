"""Points rounded to a grid of small integers, on which distances are cheap and have no error.

Rounding moves a distance by at most the diagonal of a cell, and clamping an outlier to the grid
only shortens its distances. So any grid gives lower bounds on true distances, and the choice of
one decides only how tight they are.
"""

import math
from typing import NamedTuple

import numpy as np

from cytolake.kernels import packed, simd
from cytolake.kernels.jit import kernel

LEAF = 64
"""Consecutive points that share a bounding box."""
_DIAGONAL = 32_000  # Of an int16 grid, in cells: differences fit int16, and their squares int32.
_FEWEST_FOR_BYTES = 17  # Markers. With fewer, int8 saves too little to pay for its loose bounds.
_BLUR_FOR_BYTES = 0.1  # The longest diagonal of an int8 cell, as a share of the points' spacing.
_SMALLEST = 1e-150  # A grid's least size, which keeps its scale finite.


class Grid(NamedTuple):
    """Cubic cells around a centre."""

    centre: np.ndarray
    reach: np.ndarray
    """(p,) cells from the centre to the edge."""
    scale: float
    """Cells to a unit of length."""
    dtype: type


class Gridded(NamedTuple):
    """Points and their places on a grid. The last point repeats to fill the last leaf."""

    points: np.ndarray
    """(n, p) float64."""
    places: np.ndarray
    """(groups, lanes) with a lane for each point, which packs a group of its coordinates."""
    boxes: np.ndarray
    """(leaves, 2, lanes) the lowest and highest corner of each leaf, with a lane a group."""
    terms: np.ndarray
    """(2, leaves * LEAF) what each point adds, as a query and as a target, to the dot product
    of two places to make it minus half their squared distance, rounded up."""
    scale: float


def extent(points: np.ndarray) -> np.ndarray:
    """(2, p) the corners of a box around most points, which a few wild ones do not stretch."""
    ordered = np.sort(points[:: len(points) // 4096 + 1].T.astype(np.float64, order="C"))
    tail = ordered.shape[1] // 50
    low, high = ordered[:, tail], ordered[:, -1 - tail]
    margin = 3 * (high - low).max()
    return np.stack(
        [np.maximum(ordered[:, 0], low - margin), np.minimum(ordered[:, -1], high + margin)]
    )


def spanning(*extents: np.ndarray, spacing: float = 0.0) -> Grid:
    """A grid over some extents, as coarse as suits points that lie about `spacing` apart."""
    corners = np.concatenate(extents)
    low, high = corners.min(axis=0), corners.max(axis=0)
    centre, half, p = (low + high) / 2, (high - low) / 2, len(low)
    scale = 127 / max(half.max(), _SMALLEST)
    # Coarser cells would leave many targets within rounding of the nearest, each to be measured.
    fine_enough = math.sqrt(p) / scale < _BLUR_FOR_BYTES * spacing
    if packed.HAS_BYTES and p >= _FEWEST_FOR_BYTES and fine_enough:
        return Grid(centre, np.full(p, 127.0), scale, np.int8)
    half *= 1.5  # There are cells to spare for the points that the extents missed.
    scale = _DIAGONAL / max(2 * math.hypot(*half), _SMALLEST)
    return Grid(centre, half * scale, scale, np.int16)


def place(points: np.ndarray, grid: Grid) -> Gridded:
    """Round (n, p) points to a grid."""
    points = np.require(points, np.float64, ["C", "A", "W", "E"])
    size = 4 // np.dtype(grid.dtype).itemsize
    leaves, groups = -(-len(points) // LEAF), -(-points.shape[1] // size)
    # An odd number of leaves a row keeps the rows from competing for the same cache sets.
    places = simd.zeros((groups, (leaves | 1) * LEAF * size), grid.dtype)
    boxes = simd.zeros((leaves, 2, groups * size), grid.dtype)
    gridded = Gridded(points, places, boxes, simd.zeros((2, leaves * LEAF), np.int32), grid.scale)
    bias = packed.BYTE_BIAS if grid.dtype is np.int8 else 0
    _place(gridded, grid.centre, grid.reach, bias)
    return gridded


@kernel
def _place(gridded: Gridded, centre: np.ndarray, reach: np.ndarray, bias: int) -> None:
    points, places, boxes, terms, scale = gridded
    (n, p), size = points.shape, 4 // places.itemsize
    cells = np.empty(LEAF, np.int32)
    for leaf in range(len(boxes)):
        first = leaf * LEAF
        for axis in range(p):
            middle, edge, group, slot = centre[axis], reach[axis], axis // size, axis % size
            for lane in range(LEAF):
                cell = (points[np.uint64(min(first + lane, n - 1)), axis] - middle) * scale
                cells[lane] = np.rint(min(max(cell, -edge), edge))
            low = high = cells[0]
            for lane in range(LEAF):
                low, high = min(low, cells[lane]), max(high, cells[lane])
                terms[0, np.uint64(first + lane)] += cells[lane]
                terms[1, np.uint64(first + lane)] += cells[lane] * cells[lane]
            for lane in range(LEAF):
                places[group, np.uint64((first + lane) * size + slot)] = cells[lane]
            boxes[leaf, 0, axis], boxes[leaf, 1, axis] = low, high
    for i in range(terms.shape[1]):
        terms[1, i] = -(terms[1, i] >> 1)
        terms[0, i] = terms[1, i] - bias * terms[0, i]
