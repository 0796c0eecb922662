"""The exact k nearest points, with the leaves, grid and lower bounds of `search`.

A query scans its nearest leaves on the grid, which limits its k-th distance, and then every leaf
within that limit. The few points left are measured in float64. The grid depends on the targets
alone and ties go to the lower row, so no query affects another.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from cytolake.kernels import grid, simd
from cytolake.kernels.grid import LEAF, Grid, Gridded
from cytolake.kernels.jit import kernel, step
from cytolake.kernels.masks import append_lanes
from cytolake.kernels.neighbours import build_index
from cytolake.kernels.packed import add_gap
from cytolake.kernels.search import _FAR, _distances
from cytolake.kernels.simd import WIDTH, broadcast, load, store

_NEARER = 0.3
"""Leaves within this share of the limit are scanned before the rest, and tighten it."""


class Targets(NamedTuple):
    """Points that are ready to be searched. A bough is `WIDTH` consecutive leaves."""

    grid: Grid
    placed: Gridded
    order: np.ndarray
    boxes: np.ndarray
    """(vectors, 2, groups, lanes) the leaves' boxes, a vector a bough, and then the boughs'."""


class _Room(NamedTuple):
    """One query's working memory. Distances are squared, and in cells."""

    bough_bounds: np.ndarray
    """`_FAR` once a bough is opened, as a leaf's bound is once it is scanned."""
    opened: np.ndarray
    leaf_bounds: np.ndarray
    """A vector for each opened bough."""
    leaves: np.ndarray
    lanes: np.ndarray
    near: np.ndarray
    """The targets that may be among the nearest."""
    squares: np.ndarray
    """Their distances."""


def as_targets(points: np.ndarray) -> Targets:
    """Index (n, p) finite points."""
    index = build_index(points)
    cells = grid.spanning(index.extent)
    placed = grid.place(index.points, cells)
    leaves = _in_vectors(placed.boxes)
    boughs = np.stack([leaves[:, :, 0].min(axis=1), leaves[:, :, 1].max(axis=1)], axis=1)
    lanes = np.concatenate([leaves, _in_vectors(boughs)]).view(np.int32).transpose(0, 2, 3, 1)
    boxes = simd.zeros(lanes.shape, np.int32)
    boxes[:] = lanes
    return Targets(cells, placed, index.order.astype(np.int32), boxes.view(np.int16))


def _in_vectors(boxes: np.ndarray) -> np.ndarray:
    padded = np.pad(boxes, [(0, -len(boxes) % WIDTH), (0, 0), (0, 0)], "edge")
    return padded.reshape(-1, WIDTH, *boxes.shape[1:])


def k_nearest(targets: Targets, queries: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """For (m, p) finite queries, the (m, k) rows of their nearest targets, and the distances."""
    n, p = targets.placed.points.shape
    if not 1 <= k <= n or queries.shape[1:] != (p,):
        raise ValueError(f"Cannot find {k} of {n} targets of {p} axes for {queries.shape} queries.")
    rows, squares = np.empty((len(queries), k), np.int32), np.empty((len(queries), k))
    if len(queries):
        boughs = -(-len(targets.placed.boxes) // WIDTH)
        sizes = boughs, boughs, WIDTH * boughs, WIDTH * boughs, LEAF, n + LEAF, n + LEAF
        room = _Room(*(simd.zeros((size + 2 * WIDTH,), np.int32) for size in sizes))
        placed = grid.place(queries, targets.grid)
        _k_nearest(placed, targets.placed, targets.order, targets.boxes, room, rows, squares)
    return rows, np.sqrt(squares, out=squares)


@kernel
def _k_nearest(
    queries: Gridded,
    targets: Gridded,
    order: np.ndarray,
    boxes: np.ndarray,
    room: _Room,
    rows: np.ndarray,
    squares: np.ndarray,
) -> None:
    k, leaves = rows.shape[1], len(targets.boxes)
    boughs = -(-leaves // WIDTH)
    slack = math.sqrt(queries.points.shape[1]) + 0.01  # The most that rounding adds to a distance.
    for query in range(len(rows)):
        limit, guessing = _FAR, True
        while True:
            for first in range(0, boughs, WIDTH):
                bounds = _bounds(queries.places, query, boxes, boughs + first // WIDTH)
                store(room.bough_bounds, first, bounds)
            store(room.bough_bounds, boughs, simd.splat(np.int32(_FAR)))
            opened = found = 0
            while guessing and found < k:
                reach = _lowest(room.bough_bounds, boughs) + 1
                opened = _open(queries, query, boxes, leaves, min(reach, _FAR), opened, room)
                reach = _lowest(room.leaf_bounds, opened * WIDTH) + 1
                found = _scan(queries, query, targets, min(reach, _FAR), limit, opened, found, room)
            for turn in range(3):
                if turn:
                    reach = int(_NEARER * limit) if turn == 1 else limit
                    opened = _open(queries, query, boxes, leaves, reach, opened, room)
                    found = _scan(queries, query, targets, reach, limit, opened, found, room)
                if guessing:
                    kth = _above(room.squares, found, k)
                    limit = min(limit, int((math.sqrt(kth + 2) + 2 * slack) ** 2 + 2))
                    found = _keep_below(limit, found, room)
            point = queries.points[query]
            _measure(point, targets, order, found, room, rows[query], squares[query])
            needed = min((math.sqrt(squares[query, k - 1]) * targets.scale + slack) ** 2 + 1, _FAR)
            if needed <= limit or not guessing:
                break
            # A query beyond the grid is further from everything than its place on the grid is.
            limit, guessing = int(needed), False


@step
def _bounds(places: np.ndarray, query: int, boxes: np.ndarray, vector: int) -> object:
    bounds = simd.splat(np.int32(0))
    for group in range(len(places)):
        low, high = load(boxes, (vector, 0, group, 0)), load(boxes, (vector, 1, group, 0))
        bounds = add_gap(bounds, broadcast(places, (group, query)), low, high)
    return bounds


@step
def _lowest(values: np.ndarray, count: int) -> int:
    lanes = simd.splat(np.int32(_FAR))
    for start in range(0, count, WIDTH):
        lanes = min(lanes, load(values, start))
    return simd.lowest(lanes)


@step
def _open(
    queries: Gridded,
    query: int,
    boxes: np.ndarray,
    leaves: int,
    reach: int,
    opened: int,
    room: _Room,
) -> int:
    """Bound the leaves of the unopened boughs below `reach`."""
    count = opened
    for start in range(0, -(-leaves // WIDTH), WIDTH):
        visits = load(room.bough_bounds, start) < np.int32(reach)
        count = append_lanes(room.opened, count, start, visits)
    for at in range(opened, count):
        bough = room.opened[at]
        room.bough_bounds[bough] = _FAR
        store(room.leaf_bounds, at * WIDTH, _bounds(queries.places, query, boxes, bough))
        for lane in range(leaves - bough * WIDTH, WIDTH):
            room.leaf_bounds[at * WIDTH + lane] = _FAR
    return count


@step
def _above(values: np.ndarray, count: int, k: int) -> int:
    """A number that at least k of the first values are below, and seldom many more.

    The rest of their last vector must be `_FAR`.
    """
    low = high = 0
    for at in range(count):
        high = max(high, values[np.uint64(at)] + 1)
    below = count
    while high - low > 1 and below > k + k // 8 + 1:
        trial = (low + high) // 2
        lanes = simd.splat(np.int32(0))
        for start in range(0, count, WIDTH):
            lanes = lanes + min(max(simd.splat(np.int32(trial)) - load(values, start), 0), 1)
        under = simd.total(lanes)
        low, high, below = (low, trial, under) if under >= k else (trial, high, below)
    return high


@step
def _scan(
    queries: Gridded,
    query: int,
    targets: Gridded,
    reach: int,
    limit: int,
    opened: int,
    found: int,
    room: _Room,
) -> int:
    """From the unscanned leaves below `reach`, add the targets below `limit`."""
    _, boughs, bounds, leaves, lanes, near, squares = room
    count = 0
    for start in range(0, opened * WIDTH, WIDTH):
        count = append_lanes(leaves, count, start, load(bounds, start) < np.int32(reach))
    for each in range(count):
        slot = np.uint64(leaves[each])
        bounds[slot] = _FAR
        first = (boughs[leaves[each] // WIDTH] * WIDTH + leaves[each] % WIDTH) * LEAF
        least = simd.splat(np.int32(_FAR))
        for lane in range(0, LEAF, WIDTH):
            distances: Any = _distances(queries, query, targets, first + lane)
            store(lanes, lane, distances)
            least = min(least, distances)
        if least < np.int32(limit):
            before = found
            for lane in range(0, LEAF, WIDTH):
                found = append_lanes(near, found, first + lane, load(lanes, lane) < np.int32(limit))
            while found > before and near[found - 1] >= len(targets.points):
                found -= 1  # The last leaf is filled with repeats.
            for at in range(before, found):
                squares[np.uint64(at)] = lanes[np.uint64(near[np.uint64(at)] - first)]
    store(squares, found, simd.splat(np.int32(_FAR)))
    return found


@step
def _keep_below(limit: int, found: int, room: _Room) -> int:
    kept = np.uint64(0)
    for at in range(found):
        square = room.squares[np.uint64(at)]
        room.near[kept], room.squares[kept] = room.near[np.uint64(at)], square
        kept += np.uint64(square < limit)
    return np.int64(kept)  # type: ignore[return-value]


@step
def _measure(
    query: np.ndarray,
    targets: Gridded,
    order: np.ndarray,
    found: int,
    room: _Room,
    rows: np.ndarray,
    squares: np.ndarray,
) -> None:
    """Fill `rows` and `squares` with the nearest of the targets found, in order."""
    k = len(rows)
    for each in range(found):
        target, square = np.uint64(room.near[each]), 0.0
        for axis in range(len(query)):
            square += (query[axis] - targets.points[target, axis]) ** 2
        row, at = order[target], min(each, k)
        while at and (
            square < squares[at - 1] or (square == squares[at - 1] and row < rows[at - 1])
        ):
            if at < k:
                rows[at], squares[at] = rows[at - 1], squares[at - 1]
            at -= 1
        if at < k:
            rows[at], squares[at] = row, square
