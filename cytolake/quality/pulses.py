"""Events that are wrong by themselves: those at a detector's limit, and doublets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from cytolake.formats.recording import Channel
from cytolake.prepare import scale
from cytolake.quality.layout import Inapplicable, Layout

CROWDED = 0.05
"""A limit that holds more of the events than this holds a population, which must not vanish."""
_NEAR_RANGE = 0.95
_MAD_TO_SD = 1.4826
_DOUBLET_MADS = 4
_LEAST_RATIO = 1.25
"""Times the usual ratio. Two cells in line give about 1.5 to 2, and single cells vary by 0.1."""
_WIDEST_SPREAD = 0.5
_STEPS_AN_OCTAVE = 4
_EVENTS_A_STEP = 20
_LEAST_EVENTS = 100


def _median(values: np.ndarray) -> float:
    """Of finite values, several times sooner than `np.median`."""
    ordered = np.sort(values)
    return float(ordered[len(values) // 2] + ordered[(len(values) - 1) // 2]) / 2


def median_and_spread(values: np.ndarray) -> tuple[float, float]:
    """The spread is the MAD, scaled to a normal SD."""
    median = _median(values)
    return median, _MAD_TO_SD * _median(np.abs(values - median))


class Limit(NamedTuple):
    column: int
    value: float
    share: float
    """Of the events, that have this value."""


def upper_limits(stored: np.ndarray, layout: Layout, columns: Sequence[int]) -> list[Limit]:
    """Where each detector clips, judged on some of a sample's events.

    `$PnR` alone does not say: some instruments clip a little below it, and others run far past it.
    """
    layout.require_raw_light()
    limits = []
    for column in columns:
        if (span := layout.channels[column].range) is None:
            continue
        values = np.ascontiguousarray(stored[:, column])
        top = float(values.max())
        top = float(np.fmax.reduce(values)) if np.isnan(top) else top
        ties = np.count_nonzero(values == top)
        if ties > 1 and _NEAR_RANGE * span <= top < np.inf:
            limits.append(Limit(column, top, ties / len(values)))
        elif top <= span - 1:
            limits.append(Limit(column, span - 1, 0.0))
    if not limits:
        raise Inapplicable("The file gives no upper limit that its detectors keep to.")
    return limits


@dataclass(frozen=True)
class Margins:
    limits: list[Limit]

    @classmethod
    def fitted(cls, stored: np.ndarray, layout: Layout, *, everything: bool) -> Self:
        limits = upper_limits(stored, layout, layout.signals if everything else layout.detectors)
        return cls([limit for limit in limits if everything or limit.share <= CROWDED])

    def __call__(self, stored: np.ndarray) -> np.ndarray:
        from cytolake.kernels.ranks import any_equal

        columns = np.array([limit.column for limit in self.limits], np.uintp)
        return any_equal(stored, columns, np.array([x.value for x in self.limits], stored.dtype))


@dataclass(frozen=True)
class Doublets:
    """The highest ratio of area to height that a single cell has, for each height."""

    layout: Layout
    heights: np.ndarray
    ratios: np.ndarray

    @classmethod
    def fitted(cls, stored: np.ndarray, layout: Layout, *, plain: bool) -> Self:
        layout.require_raw_light()
        if not layout.pulse:
            raise Inapplicable("The file lacks the area or the height of forward scatter.")
        area, height = _pulse(stored, layout)
        sound = (height > 0) & np.isfinite(area) & np.isfinite(height)
        if np.count_nonzero(sound) < _LEAST_EVENTS:
            raise Inapplicable(f"Fewer than {_LEAST_EVENTS} events have forward scatter.")
        height = height[sound]
        ratio = area[sound].astype(np.float64) / height
        usual, spread = median_and_spread(ratio)
        if not 0 < spread < _WIDEST_SPREAD * usual:
            raise Inapplicable("The ratio of FSC-A to FSC-H does not single out doublets.")
        limit = usual + _DOUBLET_MADS * spread
        if plain:
            return cls(layout, np.zeros(1), np.array([limit]))
        # A large cell has a long pulse too, but a higher one, so it is judged among its like.
        steps = np.floor(_STEPS_AN_OCTAVE * np.log2(height))
        levels, counts = np.unique(steps[height >= _median(height)], return_counts=True)
        levels = levels[counts >= min(_EVENTS_A_STEP, counts.max())]
        local = np.maximum.accumulate([max(usual, _median(ratio[steps == s])) for s in levels])
        allowance = max(limit / usual, _LEAST_RATIO)
        return cls(layout, 2 ** (levels / _STEPS_AN_OCTAVE), local * allowance)

    def __call__(self, stored: np.ndarray) -> np.ndarray:
        area, height = _pulse(stored, self.layout)
        found = area > float(self.ratios[0]) * height
        rows = np.flatnonzero(found)
        area, height = area[rows], height[rows]
        limit = np.interp(height, self.heights, self.ratios)
        found[rows] = (height > 0) & (area > limit * height)
        return found


def _pulse(stored: np.ndarray, layout: Layout) -> list[np.ndarray]:
    return [_linear(stored[:, column], layout.channels[column]) for column in layout.pulse]


def _linear(values: np.ndarray, channel: Channel) -> np.ndarray:
    """A gain would scale every ratio alike, so only a logarithmic amplifier matters."""
    return scale.linear(values[:, None], [channel])[:, 0] if channel.decades else values
