"""Where a gate's outline and its label go, in pixels of a square plot."""

from itertools import product
from typing import NamedTuple

import numpy as np

_GAP = 3


class Taken(NamedTuple):
    """What a label should not cover. A box is its lower left and upper right corners."""

    counts: np.ndarray
    lines: np.ndarray
    """(points, 2) along all outlines."""
    other_gates: list[np.ndarray]
    labels: list[np.ndarray]


def free_place(box: np.ndarray, half: np.ndarray, taken: Taken, size: int) -> np.ndarray:
    """The centre of a label, in or beside a gate's box, where it is clearest."""
    (low, high), reach = box, half + _GAP
    xs, ys = np.transpose([(low + high) / 2, high - reach, low + reach])
    places = [(x, y) for y in (high[1] + reach[1], low[1] - reach[1]) for x in xs]
    places += [(x, y) for x in (high[0] + reach[0], low[0] - reach[0]) for y in ys]
    places = [*product(xs[[1, 2, 0]], ys[[1, 2, 0]]), *places]
    shades = np.log1p(taken.counts)

    def cost(centre: np.ndarray) -> float:
        start, end = centre - half, centre + half
        (x0, y0), (x1, y1) = (np.array([start, end]) / size * shades.shape[::-1]).astype(int)
        hidden = shades[y0 : y1 + 1, x0 : x1 + 1].mean() if len(shades) > 1 else 0.0
        crossed = ((taken.lines > start) & (taken.lines < end)).all(axis=1).any()
        astray = any(((a < centre) & (centre < b)).all() for a, b in taken.other_gates)
        outside = not ((low <= centre) & (centre <= high)).all()
        covered = sum(((start < b) & (end > a)).all() for a, b in taken.labels)
        return float(
            hidden + 0.05 * outside + 0.4 * crossed + 10 * (astray and outside) + 20 * covered
        )

    return min(np.clip(places, half + 1, size - half - 1), key=cost)


def within(corners: np.ndarray, size: int) -> np.ndarray:
    """A polygon cut to the plot, one side at a time, so that its edges keep their slopes."""
    corners = corners.clip(-1e9, 1e9)
    for side, sign, limit in ((0, 1, 0), (1, 1, 0), (0, -1, size), (1, -1, size)):
        kept = []
        for before, corner in zip(np.roll(corners, 1, axis=0), corners, strict=True):
            was, now = sign * (before[side] - limit), sign * (corner[side] - limit)
            if was * now < 0:
                kept.append(before + (corner - before) * was / (was - now))
            if now >= 0:
                kept.append(corner)
        corners = np.reshape(kept, (-1, 2))
    return corners
