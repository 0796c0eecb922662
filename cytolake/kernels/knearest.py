"""The exact k nearest points, with the leaves, grid and lower bounds of `search`.

A query scans its nearest leaves on the grid, which limits its k-th distance, and then every leaf
within that limit. The few points left are measured in float64. The grid depends on the targets
alone and ties go to the lower row, so no query affects another.
"""

import math
from typing import NamedTuple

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
    """Points that are ready to be searched."""

    grid: Grid
    placed: Gridded
    order: np.ndarray
    corners: np.ndarray
    """(2, groups, lanes) the leaves' boxes, with a lane for each leaf."""


class _Room(NamedTuple):
    """One query's working memory. Distances are squared, and in cells."""

    bounds: np.ndarray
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
    boxes = placed.boxes.view(np.int32).transpose(1, 2, 0)
    corners = simd.zeros((*boxes.shape[:2], -(-len(placed.boxes) // WIDTH) * WIDTH), np.int32)
    corners[..., : len(placed.boxes)] = boxes
    return Targets(cells, placed, index.order.astype(np.int32), corners.view(np.int16))


def k_nearest(targets: Targets, queries: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """For (m, p) finite queries, the (m, k) rows of their nearest targets, and the distances."""
    n, p = targets.placed.points.shape
    if not 1 <= k <= n or queries.shape[1:] != (p,):
        raise ValueError(f"Cannot find {k} of {n} targets of {p} axes for {queries.shape} queries.")
    rows, squares = np.empty((len(queries), k), np.int32), np.empty((len(queries), k))
    if len(queries):
        leaves = targets.corners.shape[2] // 2
        sizes = leaves, leaves + WIDTH, LEAF, n + 2 * LEAF + WIDTH, n + 2 * LEAF + WIDTH
        room = _Room(*(simd.zeros((size,), np.int32) for size in sizes))
        placed = grid.place(queries, targets.grid)
        _k_nearest(placed, targets.placed, targets.order, targets.corners, room, rows, squares)
    return rows, np.sqrt(squares, out=squares)


@kernel
def _k_nearest(
    queries: Gridded,
    targets: Gridded,
    order: np.ndarray,
    corners: np.ndarray,
    room: _Room,
    rows: np.ndarray,
    squares: np.ndarray,
) -> None:
    k, leaves = rows.shape[1], len(targets.boxes)
    slack = math.sqrt(queries.points.shape[1]) + 0.01  # The most that rounding adds to a distance.
    for query in range(len(rows)):
        _bound_by_boxes(queries.places, query, corners, leaves, room.bounds)
        reach = _above(room.bounds, leaves, k // LEAF + 2)
        found, limit, guessing = 0, _FAR, True
        while True:
            for turn in range(3):
                found = _scan(queries, query, targets, reach, limit, found, room)
                if guessing:
                    kth = _above(room.squares, found, k)
                    limit = min(limit, int((math.sqrt(max(kth, 0) + 2) + 2 * slack) ** 2 + 2))
                    found = _keep_below(limit, found, room)
                reach = int(_NEARER * limit) if turn == 0 else limit
            _measure(
                queries.points[query], targets, order, found, room, rows[query], squares[query]
            )
            needed = min((math.sqrt(squares[query, k - 1]) * targets.scale + slack) ** 2 + 1, _FAR)
            if needed <= limit or not guessing:
                break
            # A query beyond the grid is further from everything than its place on the grid is.
            _bound_by_boxes(queries.places, query, corners, leaves, room.bounds)
            found, limit, reach, guessing = 0, int(needed), 0, False


@step
def _bound_by_boxes(
    places: np.ndarray, query: int, corners: np.ndarray, leaves: int, bounds: np.ndarray
) -> None:
    for leaf in range(0, leaves, WIDTH):
        bound = simd.splat(np.int32(0))
        for group in range(len(places)):
            low, high = load(corners, (0, group, leaf)), load(corners, (1, group, leaf))
            bound = add_gap(bound, broadcast(places, (group, query)), low, high)
        store(bounds, leaf, bound)
    for leaf in range(leaves, len(bounds)):
        bounds[leaf] = _FAR


@step
def _above(values: np.ndarray, count: int, k: int) -> int:
    """A number that at least k of the first values are below, and seldom many more.

    The rest of their last vector must be `_FAR`.
    """
    if count <= k:
        return _FAR
    low, high = 0.0, math.sqrt(_FAR)
    above = _FAR
    while high - low > 1:
        middle = 0.7 * low + 0.3 * high  # The k-th tends to lie near the bottom.
        trial = np.int32(middle * middle)
        lanes = simd.splat(np.int32(0))
        for start in range(0, count, WIDTH):
            lanes = lanes + min(max(simd.splat(trial) - load(values, start), 0), 1)
        below = simd.total(lanes)
        low, high, above = (low, middle, int(trial)) if below >= k else (middle, high, above)
        if k <= below <= k + k // 8 + 1:
            break
    return above


@step
def _scan(
    queries: Gridded, query: int, targets: Gridded, reach: int, limit: int, found: int, room: _Room
) -> int:
    """From the unscanned leaves below `reach`, add the targets below `limit`."""
    bounds, leaves, lanes, near, squares = room
    count = 0
    for start in range(0, len(bounds), WIDTH):
        visits = load(bounds, start) < np.int32(reach)
        if visits:
            count = append_lanes(leaves, count, start, visits)
    for each in range(count):
        first, before = leaves[each] * LEAF, found
        bounds[leaves[each]] = _FAR
        for lane in range(0, LEAF, WIDTH):
            distances = _distances(queries, query, targets, first + lane)
            store(lanes, lane, distances)
            found = append_lanes(near, found, first + lane, distances < np.int32(limit))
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
