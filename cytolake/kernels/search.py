"""Exact nearest-point search, by lower bounds on a grid.

For a block of queries we bound the distance to each leaf of targets by its box, tighten the
bounds that matter by scanning those leaves on the grid, and measure in float64 the few points
that can still win. Each step goes leaf by leaf, so a leaf is read once for many queries.
"""

import math
from typing import NamedTuple

import numpy as np

from cytolake.kernels import simd
from cytolake.kernels.grid import LEAF, Gridded
from cytolake.kernels.jit import kernel, step
from cytolake.kernels.masks import append_lanes
from cytolake.kernels.packed import add_dot, add_gap
from cytolake.kernels.simd import WIDTH, broadcast, load, store

_BLOCK = 256
FAR = 2**30  # Beyond any distance on a grid, yet differences of bounds fit int32.
_IDLE = -2
"""The limit of a slot with nothing to do. A bound of 0 can round down this far."""
_ROUNDS = (0.0, 0.3, 1.0)
"""Leaves are scanned in rounds, nearer ones first, so that they rule out the farther ones. Each
round takes the bounds up to this share of the way from the lowest to the best distance so far."""


class _Block(NamedTuple):
    """What is known of the queries in hand. Distances are squared, and in cells."""

    bounds: np.ndarray
    """(leaves, block) no point of the leaf is nearer to the query than this."""
    lowest: np.ndarray
    """The lowest bound by a box."""
    best: np.ndarray
    """The least distance that a scan has found."""
    limits: np.ndarray
    """The next step visits the leaves whose bound is below this."""
    chosen: np.ndarray
    """Room for the queries that visit one leaf."""
    lanes: np.ndarray
    """Room for a number for each point of a leaf."""


def search(queries: Gridded, targets: Gridded) -> tuple[np.ndarray, np.ndarray]:
    """For each query, the first row among its nearest targets, and the distance to it.

    Both are on one grid. If they are the same object, no point is its own neighbour.
    """
    rows, squares = np.zeros(len(queries.points), np.int64), np.full(len(queries.points), np.inf)
    bounds = simd.zeros((len(targets.boxes), _BLOCK), np.int32)
    chosen = np.zeros(_BLOCK + WIDTH, np.uint32)
    lowest, best, limits, lanes = simd.zeros((4, _BLOCK), np.int32)
    block = _Block(bounds, lowest, best, limits, chosen, lanes)
    _search(queries, targets, queries is targets, block, rows, squares)
    return rows, np.sqrt(squares, out=squares)


@kernel
def _search(
    queries: Gridded,
    targets: Gridded,
    own: bool,
    block: _Block,
    rows: np.ndarray,
    squares: np.ndarray,
) -> None:
    n, p = queries.points.shape
    _, lowest, best, limits, _, _ = block
    slack = math.sqrt(p) + 0.01  # The most that rounding can add to a distance.
    for first in range(0, n, _BLOCK):
        count = min(_BLOCK, n - first)
        for slot in range(_BLOCK):
            best[slot], limits[slot] = FAR, _IDLE
        _bound_by_boxes(queries.places, first, count, targets.boxes, block)
        if own:
            _scan_own_leaves(queries, first, count, block)
        for share in _ROUNDS:
            for slot in range(count):
                limit = lowest[slot] + 1 + share * (best[slot] - lowest[slot])
                limits[slot] = min(limit, best[slot])
            _scan(queries, targets, first, block)
        # Guess that the true distance is near the grid's, then go again wherever it was not.
        for slot in range(count):
            limits[slot] = (math.sqrt(max(best[slot], 0) + 2) + slack + 1.5) ** 2
        again = True
        while again:
            _measure(queries, targets, own, first, block, rows, squares)
            again = False
            for slot in range(count):
                square = squares[first + slot]
                needed = np.int32(min((math.sqrt(square) * targets.scale + slack) ** 2 + 1, FAR))
                short = (limits[slot] > 0) & (needed > limits[slot])
                limits[slot] = needed if short else _IDLE
                again |= short


@step
def _bound_by_boxes(
    places: np.ndarray, first: int, count: int, boxes: np.ndarray, block: _Block
) -> None:
    for slot in range(0, count, WIDTH):
        lowest = simd.splat(np.int32(FAR))
        for leaf in range(len(boxes)):
            bound = simd.splat(np.int32(0))
            for group in range(len(places)):
                low, high = broadcast(boxes, (leaf, 0, group)), broadcast(boxes, (leaf, 1, group))
                bound = add_gap(bound, load(places, (group, first + slot)), low, high)
            store(block.bounds, (leaf, slot), bound)
            lowest = min(lowest, bound)
        store(block.lowest, slot, lowest)


@step
def _choose(bounds: np.ndarray, leaf: int, limits: np.ndarray, chosen: np.ndarray) -> int:
    """List the queries whose bound for a leaf is below their limit."""
    found = 0
    for start in range(0, _BLOCK, LEAF):
        # Queries from one leaf lie together, so that most such runs have none to list.
        room = simd.splat(np.int32(0))
        for slot in range(start, start + LEAF, WIDTH):
            room = min(room, load(bounds, (leaf, slot)) - load(limits, slot))
        if room < 0:
            for slot in range(start, start + LEAF, WIDTH):
                visits = load(bounds, (leaf, slot)) < load(limits, slot)
                found = append_lanes(chosen, found, slot, visits)
    return found


@step
def _scan(queries: Gridded, targets: Gridded, first: int, block: _Block) -> None:
    """Raise each bound that matters to the least distance on the grid, four queries at a time."""
    bounds, _, best, limits, chosen, _ = block
    mine, theirs = queries.places, targets.places
    size = targets.terms.shape[1] // len(bounds)
    for leaf in range(len(bounds)):
        found = _choose(bounds, leaf, limits, chosen)
        if found:
            chosen[found] = chosen[found + 1] = chosen[found + 2] = chosen[found - 1]
        for tile in range((found + 3) // 4):
            k = 4 * tile
            slots = chosen[k], chosen[k + 1], chosen[k + 2], chosen[k + 3]
            t0 = t1 = t2 = t3 = simd.splat(np.int32(-FAR))
            for lane in range(0, size, WIDTH):
                s0 = s1 = s2 = s3 = load(targets.terms, (1, leaf * LEAF + lane))
                for group in range(len(theirs)):
                    simd.keep_rolled()
                    place = load(theirs, (group, leaf * LEAF + lane))
                    s0 = add_dot(s0, place, broadcast(mine, (group, first + slots[0])))
                    s1 = add_dot(s1, place, broadcast(mine, (group, first + slots[1])))
                    s2 = add_dot(s2, place, broadcast(mine, (group, first + slots[2])))
                    s3 = add_dot(s3, place, broadcast(mine, (group, first + slots[3])))
                t0, t1, t2, t3 = max(t0, s0), max(t1, s1), max(t2, s2), max(t3, s3)
            tops = simd.highest((t0, t1, t2, t3))
            for each in range(4):
                slot = slots[each]
                square = np.int32(-2 * (tops[each] + queries.terms[0, np.uint64(first + slot)]))
                bounds[leaf, slot], best[slot] = square, min(best[slot], square)
                limits[slot] = min(limits[slot], square)


@step
def grid_distances(queries: Gridded, query: int, targets: Gridded, start: int) -> object:
    """A vector of squared distances on the grid, from a query to the targets from `start` on."""
    score = load(targets.terms, (1, start)) + broadcast(queries.terms, (0, query))
    for group in range(len(targets.places)):
        simd.keep_rolled()
        place = broadcast(queries.places, (group, query))
        score = add_dot(score, load(targets.places, (group, start)), place)
    return score * -2


@step
def _scan_own_leaves(points: Gridded, first: int, count: int, block: _Block) -> None:
    for slot in range(count):
        leaf, own_lane = divmod(first + slot, LEAF)
        for lane in range(0, LEAF, WIDTH):
            store(
                block.lanes, lane, grid_distances(points, first + slot, points, leaf * LEAF + lane)
            )
        block.lanes[own_lane] = FAR
        for lane in range(LEAF):
            block.best[slot] = min(block.best[slot], block.lanes[lane])
        block.bounds[leaf, slot] = block.best[slot]


@step
def _measure(
    queries: Gridded,
    targets: Gridded,
    own: bool,
    first: int,
    block: _Block,
    rows: np.ndarray,
    squares: np.ndarray,
) -> None:
    """Try in float64 every target whose distance on the grid is below the query's limit."""
    n, p = targets.points.shape
    bounds, _, _, limits, chosen, lanes = block
    for leaf in range(len(bounds)):
        for k in range(_choose(bounds, leaf, limits, chosen)):
            slot = chosen[k]
            query, found = np.uint64(first + slot), 0
            for lane in range(0, LEAF, WIDTH):
                near = (
                    grid_distances(queries, first + slot, targets, leaf * LEAF + lane)
                    < limits[slot]
                )
                found = append_lanes(lanes, found, leaf * LEAF + lane, near)
            for each in range(found):
                row = np.uint32(lanes[each])
                if row >= n or (own and row == query):
                    continue
                square = 0.0
                for axis in range(p):
                    square += (queries.points[query, axis] - targets.points[row, axis]) ** 2
                if square < squares[query] or (square == squares[query] and row < rows[query]):
                    squares[query], rows[query] = square, row
                if square == 0:
                    limits[slot] = _IDLE  # Or every duplicate would be tried against every other.
                    break
