"""FlowJo's axes. Each maps the part of a channel that is on the screen to 0..1."""

import math
from typing import TYPE_CHECKING, Literal, Self
from xml.etree.ElementTree import Element

import numpy as np
from pydantic import Field, model_validator

from cytolake.gating.gatingml import read_transform
from cytolake.gating.hierarchy import Axis
from cytolake.gating.markup import number
from cytolake.prepare.compensation import Matrix
from cytolake.prepare.roles import instrument_role
from cytolake.prepare.transforms import LN10, BaseTransform, Log, Logicle

if TYPE_CHECKING:
    from cytolake.kernels.transforms import Curve

STEPS = 4096
"""Of FlowJo's table for a biex axis. Zero falls on a whole step."""
SCREEN = (0.0, 1.0)


class Span(BaseTransform):
    """Linear, from low to high."""

    compresses = False
    name: Literal["span"] = "span"
    low: float
    high: float

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.low >= self.high:
            raise ValueError("the axis must end above its start")
        return self

    def curve(self) -> "Curve":
        from cytolake.kernels.transforms import LINEAR, Curve

        return Curve(LINEAR, self.high - self.low, 1.0, self.low / (self.low - self.high))


class Biex(BaseTransform):
    """FlowJo's biex, which is a logicle with other parameters."""

    name: Literal["biex"] = "biex"
    top: float = Field(gt=0)
    width: float = Field(le=-1, ge=-1e9)
    """The width basis."""
    positive: float = Field(gt=0, le=20)
    negative: float = Field(le=20)
    """Further decades below zero."""

    def curve(self) -> "Curve":
        from cytolake.kernels.transforms import TABULATED, Curve

        w = math.log10(-self.width) / 2
        below = max(self.negative, 0) + w
        zero = min(int(STEPS * below / (self.positive + below - w)), STEPS // 2)
        span = LN10 * (below * STEPS / zero if zero else self.positive - w)
        step = span / (STEPS + 1)
        shape = Logicle(w=w, m=20).curve().shape
        unit = self.top * math.exp(zero * step - span)
        return Curve(TABULATED, unit, 1 / (STEPS * step), zero / STEPS, shape)


def read_axis(channel: str, matrix: Matrix, scale: Element) -> Axis:
    """Biex and log axes pile the events that lie beyond them on their ends."""
    match scale.tag:
        case "linear":
            span = Span(low=number(scale, "minRange"), high=number(scale, "maxRange"))
            # Time is stored in ticks and gated in seconds. Other gains are the file's own $PnG.
            gain = number(scale, "gain", 1.0) if instrument_role(channel) == "time" else 1.0
            return Axis(channel, matrix, span, gain=gain, view=SCREEN)
        case "log":
            decades = number(scale, "decades")
            log = Log(t=number(scale, "offset") * 10 ** min(decades, 99), m=decades)
            return Axis(channel, matrix, log, clamp=(0.0, math.inf), view=SCREEN)
        case "biex":
            top, width, positive, negative = (
                number(scale, name) for name in ("maxRange", "width", "pos", "neg")
            )
            biex = Biex(top=top, width=width, positive=positive, negative=negative)
            return Axis(channel, matrix, biex, clamp=SCREEN, view=SCREEN)
    return Axis(channel, matrix, read_transform(scale), view=SCREEN)


def on_screen(axis: Axis, coordinates: list[float]) -> np.ndarray:
    """A gate's linear coordinates on its axis. A gate that reaches an end takes the pile there."""
    linear, (low, high) = np.array(coordinates), axis.clamp
    places = np.where(np.isinf(linear), linear, axis.transform(linear))
    step = 1 / STEPS
    places[np.isfinite(linear) & ~np.isfinite(places)] = low  # The logarithm of zero or less.
    places[(places > low - step) & (places < low + step)] = low - step
    places[(places > high - step) & (places < high + step)] = high + step
    return places
