"""Which events lie in a box, a polygon or an ellipsoid.

A verdict is OUTSIDE, UNDEFINED (a coordinate is NaN) or INSIDE. In that order, "and" is the
minimum, "or" the maximum and "not" INSIDE minus the verdict, so NaN never passes a "not".
A shape's kernel takes (axes, events) values, the gate's axes, and the (events,) verdicts to fill.
"""

import numpy as np

from cytolake.kernels.jit import kernel

OUTSIDE, UNDEFINED, INSIDE = 0, 1, 2
ROUNDING = 1e-12
"""A value this close to a boundary, relatively, is on it: scaling rounds 100 to 99.99...9."""
_TOUCH = 1 << 32
_TILE = 256


@kernel
def by_axis(events: np.ndarray, columns: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """The columns of (events, columns) values as rows, each held within its (low, high).

    Where there is a low, NaN goes to it: that is the logarithm of a negative value.
    """
    values = np.empty((columns.size, len(events)))
    for start in range(0, len(events), _TILE):
        tile = events[start : start + _TILE]
        for axis in range(columns.size):
            column, row = np.uint64(columns[axis]), values[axis, start : start + _TILE]
            for i in range(len(tile)):
                row[i] = tile[i, column]
    for axis in range(columns.size):
        row, low, high = values[axis], limits[axis, 0], limits[axis, 1]
        if low > -np.inf:
            for i in range(row.size):
                row[i] = row[i] if row[i] > low else low
        if high < np.inf:
            for i in range(row.size):
                row[i] = high if row[i] > high else row[i]
    return values


@kernel
def in_box(
    values: np.ndarray, axes: np.ndarray, lows: np.ndarray, highs: np.ndarray, out: np.ndarray
) -> None:
    """Lower limits are inside and upper ones outside. An infinite limit is no limit."""
    out[:] = INSIDE
    for side in range(axes.size):
        row, low, high = values[axes[side]], lows[side], highs[side]
        low -= ROUNDING * abs(low)
        # No value is at or above NaN, not even an infinite ratio.
        high = high - ROUNDING * abs(high) if high < np.inf else np.nan
        for i in range(out.size):
            x = row[i]
            verdict = OUTSIDE if (x < low) | (x >= high) else INSIDE if x == x else UNDEFINED
            out[i] = min(out[i], np.uint8(verdict))


@kernel
def in_polygon(values: np.ndarray, axes: np.ndarray, vertices: np.ndarray, out: np.ndarray) -> None:
    """By the even-odd rule, with the outline inside."""
    xs, ys = values[axes[0]], values[axes[1]]
    # Each event's crossings, and in the upper bits the edges whose line it is on.
    tally = np.zeros(out.size, np.int64)
    for edge in range(len(vertices)):
        x0, y0, x1, y1, slack = _edge(vertices, edge)
        for i in range(out.size):
            y = ys[i]
            side = (x1 - x0) * (y - y0) - (y1 - y0) * (xs[i] - x0)
            crosses = (y >= y0) & (y < y1) & (side > 0)
            tally[i] += (1 if crosses else 0) + (_TOUCH if abs(side) <= slack else 0)
    for i in range(out.size):
        defined = (xs[i] == xs[i]) & (ys[i] == ys[i])
        out[i] = INSIDE * (tally[i] & 1) if defined else UNDEFINED
    for i in range(out.size):
        if tally[i] >= _TOUCH and _on_outline(vertices, xs[i], ys[i]):
            out[i] = INSIDE


@kernel
def _edge(vertices: np.ndarray, edge: int) -> tuple[float, float, float, float, float]:
    """Its lower end, its upper end, and the cross product that rounding could explain."""
    low, high = (edge - 1, edge) if vertices[edge - 1, 1] <= vertices[edge, 1] else (edge, edge - 1)
    x0, y0, x1, y1 = vertices[low, 0], vertices[low, 1], vertices[high, 0], vertices[high, 1]
    size = abs(x1 - x0) * max(abs(y0), abs(y1)) + (y1 - y0) * max(abs(x0), abs(x1))
    return x0, y0, x1, y1, ROUNDING * size


@kernel
def _on_outline(vertices: np.ndarray, x: float, y: float) -> bool:
    wide, tall = ROUNDING * abs(x), ROUNDING * abs(y)
    for edge in range(len(vertices)):
        x0, y0, x1, y1, slack = _edge(vertices, edge)
        near = min(x0, x1) - wide <= x <= max(x0, x1) + wide and y0 - tall <= y <= y1 + tall
        if near and abs((x1 - x0) * (y - y0) - (y1 - y0) * (x - x0)) <= slack:
            return True
    return False


@kernel
def in_ellipsoid(
    values: np.ndarray, axes: np.ndarray, centre: np.ndarray, form: np.ndarray, out: np.ndarray
) -> None:
    """Inside where d' form d is at most 1, for the offset d from the centre."""
    totals = np.zeros(out.size)
    for a in range(axes.size):
        for b in range(axes.size):
            first, second, weight = values[axes[a]], values[axes[b]], form[a, b]
            from_a, from_b = centre[a], centre[b]
            for i in range(out.size):
                totals[i] += (first[i] - from_a) * weight * (second[i] - from_b)
    for i in range(out.size):
        out[i] = INSIDE if totals[i] <= 1 + ROUNDING else OUTSIDE
    for axis in axes:
        row = values[axis]
        for i in range(out.size):
            out[i] = out[i] if row[i] == row[i] else UNDEFINED


@kernel
def by_event(verdicts: np.ndarray, members: np.ndarray, undefined: np.ndarray) -> None:
    """From (gates, events) verdicts: (events, gates) booleans, and whom some gate cannot judge."""
    undefined[:] = False
    for gate in range(len(verdicts)):
        row = verdicts[gate]
        for i in range(row.size):
            undefined[i] |= row[i] == UNDEFINED
        for i in range(row.size):
            members[i, gate] = row[i] == INSIDE


@kernel
def count_in_bins(
    values: np.ndarray, axes: np.ndarray, views: np.ndarray, chosen: np.ndarray, out: np.ndarray
) -> None:
    """Add the chosen events to (y, x) counts over two (low, high) views, or (1, x) over one.

    Events beyond a view go to its outermost bin, and NaN to its lowest.
    """
    place = np.zeros(2, np.int64)
    for i in range(chosen.size):
        if chosen[i]:
            for axis in range(axes.size):
                bins, low = out.shape[1 - axis], views[axis, 0]
                along = (values[axes[axis], i] - low) / (views[axis, 1] - low) * bins
                place[axis] = int(min(along, bins - 1)) if along > 0 else 0
            out[place[1], place[0]] += 1
