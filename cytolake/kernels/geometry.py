"""Which events lie in a box, a polygon or an ellipsoid.

A verdict is OUTSIDE, UNDEFINED (a coordinate is NaN) or INSIDE. In that order, "and" is the
minimum, "or" the maximum and "not" INSIDE minus the verdict, so NaN never passes a "not".
Each kernel takes (events, axes) values, the gate's columns, and the (events,) verdicts to fill.
"""

import numpy as np

from cytolake.kernels.jit import kernel

OUTSIDE, UNDEFINED, INSIDE = 0, 1, 2
ROUNDING = 1e-12
"""A value this close to a boundary, relatively, is on it: scaling rounds 100 to 99.99...9."""


@kernel
def in_box(
    values: np.ndarray, columns: np.ndarray, lows: np.ndarray, highs: np.ndarray, out: np.ndarray
) -> None:
    """Lower limits are inside and upper ones outside. An infinite limit is no limit."""
    out[:] = INSIDE
    for axis in range(columns.size):
        column, low, high = np.uint64(columns[axis]), lows[axis], highs[axis]
        low -= ROUNDING * abs(low)
        # No value is at or above NaN, not even an infinite ratio.
        high = high - ROUNDING * abs(high) if high < np.inf else np.nan
        for i in range(out.size):
            x = values[i, column]
            beyond = (x < low) | (x >= high)
            out[i] = min(out[i], np.uint8((INSIDE - (x != x)) * (not beyond)))


@kernel
def in_polygon(
    values: np.ndarray, columns: np.ndarray, vertices: np.ndarray, out: np.ndarray
) -> None:
    """By the even-odd rule, with the outline inside."""
    xs, ys = values[:, columns[0]].copy(), values[:, columns[1]].copy()
    odd, on_edge = np.zeros(out.size, np.bool_), np.zeros(out.size, np.bool_)
    for end in range(len(vertices)):
        x0, y0 = vertices[end - 1, 0], vertices[end - 1, 1]
        x1, y1 = vertices[end, 0], vertices[end, 1]
        if y1 < y0:
            x0, y0, x1, y1 = x1, y1, x0, y0
        slack_x, slack_y = ROUNDING * max(abs(x0), abs(x1)), ROUNDING * max(abs(y0), abs(y1))
        left, right = min(x0, x1) - slack_x, max(x0, x1) + slack_x
        bottom, top = y0 - slack_y, y1 + slack_y
        run, rise = x1 - x0, y1 - y0
        slack = abs(run) * slack_y + rise * slack_x
        for i in range(out.size):
            x, y = xs[i], ys[i]
            side = run * (y - y0) - rise * (x - x0)
            odd[i] ^= (y >= y0) & (y < y1) & (side > 0)
            near = (x >= left) & (x <= right) & (y >= bottom) & (y <= top)
            on_edge[i] |= near & (abs(side) <= slack)
    for i in range(out.size):
        undefined = (xs[i] != xs[i]) | (ys[i] != ys[i])
        out[i] = UNDEFINED if undefined else INSIDE * (odd[i] | on_edge[i])


@kernel
def in_ellipsoid(
    values: np.ndarray, columns: np.ndarray, centre: np.ndarray, form: np.ndarray, out: np.ndarray
) -> None:
    """Inside where d' form d is at most 1, for the offset d from the centre."""
    for i in range(out.size):
        total, undefined = 0.0, False
        for a in range(columns.size):
            offset = values[i, columns[a]] - centre[a]
            undefined |= offset != offset
            for b in range(columns.size):
                total += offset * form[a, b] * (values[i, columns[b]] - centre[b])
        out[i] = UNDEFINED if undefined else INSIDE * (total <= 1 + ROUNDING)


@kernel
def clamp(values: np.ndarray, columns: np.ndarray, limits: np.ndarray) -> None:
    """Hold columns within their (low, high). NaN, the logarithm of a negative, goes to low."""
    for i in range(values.shape[0]):
        for axis in range(columns.size):
            column, low = np.uint64(columns[axis]), limits[axis, 0]
            x = values[i, column]
            raised = low if (x < low) | ((x != x) & (low > -np.inf)) else x
            values[i, column] = limits[axis, 1] if raised > limits[axis, 1] else raised


@kernel
def count_in_bins(
    values: np.ndarray, columns: np.ndarray, views: np.ndarray, chosen: np.ndarray, out: np.ndarray
) -> None:
    """Add the chosen events to (y, x) counts over two (low, high) views, or (1, x) over one.

    Events beyond a view go to its outermost bin, and NaN to its lowest.
    """
    place = np.zeros(2, np.int64)
    for i in range(chosen.size):
        if chosen[i]:
            for axis in range(columns.size):
                bins, low = out.shape[1 - axis], views[axis, 0]
                along = (values[i, columns[axis]] - low) / (views[axis, 1] - low) * bins
                place[axis] = int(min(along, bins - 1)) if along > 0 else 0
            out[place[1], place[0]] += 1
