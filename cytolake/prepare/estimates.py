"""A transform's parameters, estimated from a cohort's pooled values."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cytolake.prepare.transforms import (
    COFACTOR,
    DECADES,
    TOP,
    WIDTH,
    AnyTransform,
    Arcsinh,
    Biexponential,
    Linear,
    Log,
)

MAX_DECADES = 7.0
MIN_WIDTH = 0.25
"""Below this, the noise around zero would split into two false populations."""
ENOUGH_NEGATIVES = 0.001
"""The share of a marker's values that must be negative for their spread to count."""


class Pooled(NamedTuple):
    """One marker's finite, compensated, linear values from all probes."""

    values: np.ndarray
    top: float | None
    """The usual upper end of its channel's range, on the linear scale."""
    metal: bool


def rounded(value: float, digits: int = 2) -> float:
    return float(f"{value:.{digits}g}")


def span(values: np.ndarray) -> float:
    """The width of the range that holds 99% of the finite values."""
    values = values[np.isfinite(values)]
    return float(np.ptp(np.quantile(values, [0.005, 0.995]))) if len(values) else 0.0


def complete(transform: AnyTransform, markers: Sequence[Pooled]) -> tuple[AnyTransform, str]:
    """The transform with every parameter filled in, and sentences on how."""
    if isinstance(transform, Arcsinh) and not transform.in_decades:
        return _with_cofactor(markers)
    given = transform.model_dump()
    reasons = []
    if "t" not in given:
        given["t"], reason = _top(markers)
        reasons.append(reason)
    if "m" not in given and not isinstance(transform, Linear):
        # A wider range gets more decades, so that dim signals keep their resolution.
        decades = min(max(DECADES + math.log10(given["t"] / TOP), DECADES), MAX_DECADES)
        least = transform.widths()[1] if isinstance(transform, Biexponential) else 0
        given["m"] = max(round(decades, 1), least)
        reasons.append("m is the usual number of decades for that range.")
    if "w" not in given and isinstance(transform, Biexponential):
        given["w"], reason = _width(markers, given)
        reasons.append(reason)
    if isinstance(transform, Log) and any((marker.values <= 0).any() for marker in markers):
        reasons.append("Some values are not positive and have no logarithm; logicle keeps them.")
    return type(transform)(**given), " ".join(reasons)


def _top(markers: Sequence[Pooled]) -> tuple[float, str]:
    highest = max((np.quantile(m.values, 0.999) for m in markers if len(m.values)), default=0.0)
    stated = max((marker.top or 0.0 for marker in markers), default=0.0)
    # Exports often state a range that has nothing to do with their values.
    if 0 < highest / 2 <= stated <= highest * 1e4:
        return rounded(stated, 10), "t is the top of the instrument's range."
    top = 2.0 ** math.ceil(math.log2(highest)) if highest > 0 else TOP
    return top, "t is the power of two above the brightest values."


def _negative_reach(markers: Sequence[Pooled]) -> float | None:
    """How far below zero the typical marker reaches: its negative values' 5th percentile."""
    negatives = [(m.values[m.values < 0], len(m.values)) for m in markers]
    reaches = [
        -np.quantile(v, 0.05) for v, n in negatives if len(v) >= max(1, ENOUGH_NEGATIVES * n)
    ]
    return float(np.median(reaches)) if reaches else None


def _width(markers: Sequence[Pooled], given: dict[str, float]) -> tuple[float, str]:
    """The rule of Parks, Roederer and Moore (doi:10.1002/cyto.a.20258)."""
    t, m, a = given["t"], given["m"], given["a"]
    reach = _negative_reach(markers)
    if reach is None:
        estimate, reason = WIDTH, "w is the customary width, as hardly any value is negative"
    else:
        estimate = round((m - math.log10(t / reach)) / 2, 2)
        reason = f"w fits negative values that reach {-rounded(reach):g}"
    width = min(max(estimate, MIN_WIDTH, -a), m / 2, (m - a) / 2)
    clamped = f", and was clamped from {estimate:g} to {width:g}" if width != estimate else ""
    return width, f"{reason}{clamped}."


def _with_cofactor(markers: Sequence[Pooled]) -> tuple[Arcsinh, str]:
    if is_mass(markers):
        return Arcsinh(cofactor=COFACTOR), "5 is the customary cofactor for ion counts."
    if reach := _negative_reach(markers):
        return Arcsinh(cofactor=rounded(reach)), "The cofactor is the reach of negative values."
    cofactor = rounded(150 * _top(markers)[0] / TOP)
    return Arcsinh(cofactor=cofactor), "The cofactor is to this range what 150 is to 262,144."


def is_mass(markers: Sequence[Pooled]) -> bool:
    return 2 * sum(marker.metal for marker in markers) > len(markers)
