"""Places for the labels of circles, where they cover no circle and no other label."""

import textwrap
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import count

import numpy as np

FONT, LINE = 11, 13
"""The size of the text and the height of a line, in pixels."""

_NEAR = 3
_ANGLES = np.linspace(0, 2 * np.pi, 24, endpoint=False)
_DIRECTIONS = np.stack([np.sin(_ANGLES), np.cos(_ANGLES)], axis=1)


def wrapped(name: str) -> list[str]:
    return textwrap.wrap(name, 14, max_lines=4, placeholder="…", break_on_hyphens=False) or [""]


def text_width(text: str) -> float:
    """A little more than Helvetica or Arial takes."""
    return FONT * sum(map(_width, text))


def place_labels(
    centres: np.ndarray, radii: np.ndarray, texts: Sequence[Sequence[str]], along: np.ndarray
) -> np.ndarray:
    """(circles, 2, 2) the corners of each label's box: close by, and off the points `along`."""
    halves = np.array([[max(map(text_width, t)) / 2 + 2, len(t) * LINE / 2 + 1] for t in texts])
    along = along[:: len(along) // 2_000 + 1]
    middles = np.full(centres.shape, np.inf)

    def best_spot(own: int) -> np.ndarray:
        half, others = halves[own], np.arange(len(centres)) != own
        spot, lowest = centres[own], np.inf
        for gap in _gaps():
            if gap >= lowest:
                break
            # The box touches a circle around its own, with a side or a corner.
            sides = (2 * _DIRECTIONS).clip(-1, 1)
            tried = centres[own] + _DIRECTIONS * (radii[own] + gap) + sides * half
            room = _outside(tried, half, centres) - radii
            apart = (np.abs(tried[:, None] - middles) >= half + halves).any(axis=2)
            free = (room > 1).all(axis=1) & apart[:, others].all(axis=1)
            crossed = (_outside(tried, half, along) < 2).sum(axis=1)
            # Beside another circle, it could be taken for that one's.
            doubt = (gap + 10 - room[:, others]).clip(0, 14).sum(axis=1)
            costs = gap + 14 * (crossed > 0) + crossed.clip(0, 12) + 2 * doubt
            costs = np.where(free, costs + 2 * np.abs(sides.prod(axis=1)), np.inf)
            if costs.min() < lowest:
                spot, lowest = tried[costs.argmin()], costs.min()
        return spot

    # The middle is the most crowded, so it chooses first. Then each may improve on its choice.
    order = np.argsort(np.linalg.norm(centres - centres.mean(axis=0), axis=1), kind="stable")
    for own in np.tile(order, 2):
        middles[own] = best_spot(own)
    return np.stack([middles - halves, middles + halves], axis=1)


def leaders(centres: np.ndarray, radii: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """(lines, 4) from the rim of a circle to its label, for the labels that had to stand off."""
    nearest = centres.clip(boxes[:, 0], boxes[:, 1])
    lengths = np.linalg.norm(nearest - centres, axis=1)
    rims = centres + (nearest - centres) * (radii / lengths)[:, None]
    return np.hstack([rims, nearest])[lengths - radii > 3 * _NEAR]


def _gaps() -> Iterator[float]:
    return (_NEAR + 8 * step**1.3 for step in count())


def _outside(middles: np.ndarray, half: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(boxes, points) how far each point lies from each box."""
    return np.linalg.norm((np.abs(middles[:, None] - points) - half).clip(0), axis=2)


def _width(letter: str) -> float:
    if letter in "MWmw%@…" or unicodedata.east_asian_width(letter) in "WF":
        return 1.0
    return 0.34 if letter in " -.,:;()/fijlrt" else 0.75 if letter.isupper() else 0.59
