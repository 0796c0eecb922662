"""The k nearest points, with the leaves, grid and lower bounds of `search`.

A query scans its own leaf on the grid, which limits its k-th distance, and then every leaf within
that limit. A scan only records distances and their running minima, so it never branches on them.
The few points left are measured in float64. The grid depends on the targets alone and ties go to
the lower row, so no query affects another.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from cytolake.kernels import grid, simd
from cytolake.kernels.grid import LEAF, Grid, Gridded
from cytolake.kernels.jit import kernel, step
from cytolake.kernels.masks import append_lanes
from cytolake.kernels.neighbours import build_index
from cytolake.kernels.packed import add_dot, add_gap
from cytolake.kernels.search import FAR
from cytolake.kernels.simd import WIDTH, broadcast, load, store

_NEARER = 0.35
"""Leaves within this share of the limit are scanned before the rest, and tighten it."""
_PART = WIDTH % LEAF
"""A leaf is four vectors this far apart, or one, and then the compiler drops the repeats."""


class Targets(NamedTuple):
    """Points that are ready to be searched. A bough is `WIDTH` consecutive leaves."""

    grid: Grid
    placed: Gridded
    order: np.ndarray
    boxes: np.ndarray
    """(vectors, 2, groups, lanes) the leaves' boxes, a vector a bough, and then the boughs'."""


class _Room(NamedTuple):
    """One query's working memory. Distances are squared, and in cells."""

    minima: np.ndarray
    """Each is the least of other distances, so their k-th least limits the k-th of all."""
    bough_bounds: np.ndarray
    """`FAR` once a bough is opened, as a leaf's bound is once it is scanned."""
    opened: np.ndarray
    leaf_bounds: np.ndarray
    scanned: np.ndarray
    distances: np.ndarray
    """`LEAF` for each scanned leaf."""
    least: np.ndarray
    """A vector for each scanned leaf: the least of its distances in each lane."""
    lanes: np.ndarray
    near: np.ndarray
    """The targets that may be among the nearest."""
    squares: np.ndarray
    """Their true distances."""


def as_targets(points: np.ndarray) -> Targets:
    """Index (n, p) finite points."""
    index = build_index(points)
    cells = grid.spanning(index.extent)
    placed = grid.place(index.points, cells)
    placed.terms[1, len(points) :] -= FAR // 2 + 2  # Puts the last leaf's repeats out of reach.
    leaves = _in_vectors(placed.boxes)
    boughs = np.stack([leaves[:, :, 0].min(axis=1), leaves[:, :, 1].max(axis=1)], axis=1)
    lanes = np.concatenate([leaves, _in_vectors(boughs)]).view(np.int32).transpose(0, 2, 3, 1)
    boxes = simd.zeros(lanes.shape, np.int32)
    boxes[:] = lanes
    return Targets(cells, placed, index.order.astype(np.int32), boxes.view(np.int16))


def _in_vectors(boxes: np.ndarray) -> np.ndarray:
    padded = np.pad(boxes, [(0, -len(boxes) % WIDTH), (0, 0), (0, 0)], "edge")
    return padded.reshape(-1, WIDTH, *boxes.shape[1:])


def k_nearest(
    targets: Targets, queries: np.ndarray, k: int, *, within: float = 1.0
) -> tuple[np.ndarray, np.ndarray]:
    """For (m, p) finite queries, the (m, k) rows of their nearest targets, and the distances.

    With `within` below 1, a target may be missed if it is beyond that share of the k-th distance.
    """
    n, p = targets.placed.points.shape
    if not 1 <= k <= n or queries.shape[1:] != (p,):
        raise ValueError(f"Cannot find {k} of {n} targets of {p} axes for {queries.shape} queries.")
    rows, squares = np.empty((len(queries), k), np.int32), np.empty((len(queries), k))
    if len(queries):
        leaves = len(targets.placed.boxes)
        boughs, lanes = -(-leaves // WIDTH), leaves * WIDTH
        sizes = boughs, boughs, leaves, leaves, leaves * LEAF, lanes, lanes, n
        room = _Room(
            simd.zeros((LEAF * min(-(-4 * k // LEAF), leaves),), np.int32),
            *(simd.zeros((size + 2 * WIDTH,), np.int32) for size in sizes),
            np.empty(n),  # type: ignore[call-arg]
        )
        placed = grid.place(queries, targets.grid)
        homes = _homes(placed.places, len(queries), targets.boxes, leaves, room)
        turns = np.argsort(homes)  # Queries that read the same leaves then find them in the cache.
        _k_nearest(placed, homes, turns, *targets[1:], within**2, room, rows, squares)
    return rows, np.sqrt(squares, out=squares)


@kernel
def _homes(
    places: np.ndarray, count: int, boxes: np.ndarray, leaves: int, room: _Room
) -> np.ndarray:
    """For each query, the first of its nearest leaves, which is the same for any `WIDTH`."""
    homes, boughs = np.empty(count, np.int32), -(-leaves // WIDTH)
    for query in range(count):
        reach = _bound_boughs(places, query, boxes, boughs, room) + 1
        opened, home, best = 0, 0, FAR
        for _ in range(2):  # The nearest leaf may lie outside the nearest bough.
            before = opened
            opened = _open(places, query, boxes, boughs, reach, opened, room)
            for at in range(before, opened):
                start = room.opened[at] * WIDTH
                bounds = load(room.leaf_bounds, start)
                least = simd.lowest(bounds)
                append_lanes(room.lanes, 0, start, bounds < np.int32(least + 1))
                if least < best or (least == best and room.lanes[0] < home):
                    best, home = least, room.lanes[0]
            reach = best + 1
        homes[query] = home
    return homes


@kernel
def _k_nearest(
    queries: Gridded,
    homes: np.ndarray,
    turns: np.ndarray,
    targets: Gridded,
    order: np.ndarray,
    boxes: np.ndarray,
    share: float,
    room: _Room,
    rows: np.ndarray,
    squares: np.ndarray,
) -> None:
    places, minima = queries.places, room.minima
    leaf_bounds, scanned = room.leaf_bounds, room.scanned
    k, leaves, seeds = rows.shape[1], len(targets.boxes), len(minima) // LEAF
    boughs, far = -(-leaves // WIDTH), simd.splat(np.int32(FAR))
    slack = math.sqrt(queries.points.shape[1]) + 0.01  # The most that rounding adds to a distance.
    for query in turns:
        _bound_boughs(places, query, boxes, boughs, room)
        for at in range(0, len(minima), WIDTH):
            store(minima, at, far)
        # Full leaves, where there are enough, so that the first scan finds k targets.
        first = max(min(homes[query] - seeds // 2, len(order) // LEAF - seeds), 0)
        for at in range(seeds):
            scanned[at] = first + at
        turn, opened, done, chosen, kth, limit = 0, 0, 0, seeds, FAR, FAR
        while True:
            _scan(queries, query, targets, done, chosen, room)
            if turn < 3:
                kth = _above(minima, k, kth)
                limit = min(int((math.sqrt(kth + 2) + 2 * slack) ** 2 + 2), FAR)
            if turn >= 2:
                found = _gather(chosen, limit, room)
                _measure(queries.points, query, targets.points, order, found, room, rows, squares)
                radius = math.sqrt(squares[query, k - 1]) * targets.scale + slack
                needed = np.int64(min(radius**2 + 1, FAR))
                if needed <= limit:
                    break
                # A query beyond the grid is further from everything than its place on it is.
                limit = int(needed)
            reach = limit if turn > 1 else int(limit * share * (1.0 if turn else _NEARER))
            opened = _open(places, query, boxes, boughs, reach, opened, room)
            store(leaf_bounds, leaves, far)
            for at in range(seeds):
                leaf_bounds[first + at] = FAR
            turn += 1
            done = chosen
            for at in range(opened):
                start = room.opened[at] * WIDTH
                visits = load(leaf_bounds, start) < np.int32(reach)
                chosen = append_lanes(scanned, chosen, start, visits)


@step
def _bounds(places: np.ndarray, query: int, boxes: np.ndarray, vector: int) -> object:
    bounds = simd.splat(np.int32(0))
    for group in range(len(places)):
        low, high = load(boxes, (vector, 0, group, 0)), load(boxes, (vector, 1, group, 0))
        bounds = add_gap(bounds, broadcast(places, (group, query)), low, high)
    return bounds


@step
def _bound_boughs(
    places: np.ndarray, query: int, boxes: np.ndarray, boughs: int, room: _Room
) -> int:
    """Bound every bough, and return the lowest bound."""
    lowest = far = simd.splat(np.int32(FAR))
    for at in range(0, boughs, WIDTH):
        bounds: Any = _bounds(places, query, boxes, boughs + at // WIDTH)
        store(room.bough_bounds, at, bounds)
        lowest = min(lowest, bounds)
    store(room.bough_bounds, boughs, far)
    return simd.lowest(lowest)


@step
def _open(
    places: np.ndarray,
    query: int,
    boxes: np.ndarray,
    boughs: int,
    reach: int,
    opened: int,
    room: _Room,
) -> int:
    """Bound the leaves of the unopened boughs below `reach`."""
    count = opened
    for start in range(0, boughs, WIDTH):
        visits = load(room.bough_bounds, start) < np.int32(reach)
        count = append_lanes(room.opened, count, start, visits)
    for at in range(opened, count):
        bough = room.opened[at]
        room.bough_bounds[np.uint64(bough)] = FAR
        store(room.leaf_bounds, bough * WIDTH, _bounds(places, query, boxes, bough))
    return count


@step
def _above(values: np.ndarray, k: int, high: int) -> int:
    """A number up to `high` that at least k values are below, and seldom many more."""
    top = simd.splat(np.int32(0))
    for start in range(0, len(values), WIDTH):
        top = max(top, load(values, start))
    low, high, below = 0, min(high, simd.highest(top) + 1), len(values)
    while high - low > 1 and below > k + k // 4 + 1:
        trial = (low + high) // 2
        lanes = simd.splat(np.int32(0))
        for start in range(0, len(values), WIDTH):
            lanes = lanes + min(max(simd.splat(np.int32(trial)) - load(values, start), 0), 1)
        under = simd.total(lanes)
        low, high, below = (low, trial, under) if under >= k else (trial, high, below)
    return high


@step
def _scan(
    queries: Gridded, query: int, targets: Gridded, done: int, chosen: int, room: _Room
) -> None:
    """Record the distances on the grid to the leaves that are chosen and not yet done."""
    own, places = done * LEAF % len(room.minima), targets.places
    for at in range(done, chosen):
        leaf = room.scanned[np.uint64(at)]
        room.leaf_bounds[np.uint64(leaf)] = FAR
        a = b = c = d = broadcast(queries.terms, (0, query))
        for group in range(len(places)):
            simd.keep_rolled()
            place = broadcast(queries.places, (group, query))
            a = add_dot(a, load(places, (group, leaf * LEAF)), place)
            b = add_dot(b, load(places, (group, leaf * LEAF + _PART)), place)
            c = add_dot(c, load(places, (group, leaf * LEAF + 2 * _PART)), place)
            d = add_dot(d, load(places, (group, leaf * LEAF + 3 * _PART)), place)
        least, scores = simd.splat(np.int32(FAR)), (a, b, c, d)
        for part in range(LEAF // WIDTH):
            lane = part * WIDTH
            distances = (scores[part] + load(targets.terms, (1, leaf * LEAF + lane))) * -2
            store(room.distances, at * LEAF + lane, distances)
            store(room.minima, own + lane, min(load(room.minima, own + lane), distances))
            least = min(least, distances)
        store(room.least, at * WIDTH, least)
        own = own + LEAF if own + LEAF < len(room.minima) else 0


@step
def _gather(scanned: int, limit: int, room: _Room) -> int:
    """List the scanned targets below `limit`."""
    count = found = 0
    for start in range(0, scanned * WIDTH, WIDTH):
        count = append_lanes(room.lanes, count, start, load(room.least, start) < np.int32(limit))
    for each in range(count):
        at, first = divmod(np.int64(np.uint32(room.lanes[each])), WIDTH)
        for skip in range(0, LEAF, WIDTH):
            room.near[np.uint64(found)] = room.scanned[at] * LEAF + first + skip
            found += room.distances[np.uint64(at * LEAF + first + skip)] < limit
    return found


@step
def _measure(
    queries: np.ndarray,
    query: int,
    targets: np.ndarray,
    order: np.ndarray,
    found: int,
    room: _Room,
    all_rows: np.ndarray,
    all_squares: np.ndarray,
) -> None:
    """Fill the query's rows and squares with the nearest of the targets found, in order."""
    point, rows, squares = queries[query], all_rows[query], all_squares[query]
    for each in range(found):  # Apart from the sorting, so that the reads overlap.
        target, square = np.uint64(room.near[each]), 0.0
        for axis in range(len(point)):
            square += (point[axis] - targets[target, axis]) ** 2
        room.near[each], room.squares[each] = order[target], square
    k = len(rows)
    for each in range(found):
        row, square, at = room.near[each], room.squares[each], min(each, k)
        while at:
            before = np.uint64(at - 1)
            if square > squares[before] or (square == squares[before] and row > rows[before]):
                break
            if at < k:
                rows[np.uint64(at)], squares[np.uint64(at)] = rows[before], squares[before]
            at -= 1
        if at < k:
            rows[np.uint64(at)], squares[np.uint64(at)] = row, square
