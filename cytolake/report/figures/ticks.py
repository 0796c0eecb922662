"""Ticks that show linear values on a transformed axis."""

import math

import numpy as np

from cytolake.prepare.transforms import BaseTransform

_MINUS = "\N{MINUS SIGN}"
_LABEL_ROOM, _TICK_ROOM = 0.11, 0.006
"""As shares of the axis."""


def ticks(transform: BaseTransform, low: float, high: float) -> list[tuple[float, str]]:
    """Coordinates between low and high, rising, each with a label such as `10^3`, or none."""
    return sorted((_decades if transform.compresses else _even)(transform, low, high))


def _even(transform: BaseTransform, low: float, high: float) -> list[tuple[float, str]]:
    zero, unit = transform([0.0, 1.0])
    start, end = (low - zero) / (unit - zero), (high - zero) / (unit - zero)
    power = 10 ** math.floor(math.log10((end - start) / 6))
    step = next(power * n for n in (1, 2, 5, 10) if (end - start) / (power * n) <= 6)
    values = step * np.arange(math.ceil(start / step), math.floor(end / step) + 1)
    size, letter = (1e6, "M") if step >= 5e5 else (1e3, "K") if step >= 1e3 else (1, "")
    labels = [f"{value / size:.10g}{letter}" if value else "0" for value in values]
    return [
        (x, text.replace("-", _MINUS)) for x, text in zip(transform(values), labels, strict=True)
    ]


def _decades(transform: BaseTransform, low: float, high: float) -> list[tuple[float, str]]:
    """Zero first, then from the largest power down, for as long as there is room."""
    powers = [(sign, power) for power in range(12, -7, -1) for sign in (1, -1)]
    major = [(0.0, "0")] + [
        (sign * 10.0**power, f"{_MINUS * (sign < 0)}10^{str(power).replace('-', _MINUS)}")
        for sign, power in powers
    ]
    minor = [(sign * n * 10.0**power, "") for sign, power in powers for n in range(2, 10)]
    values, labels = zip(*major, *minor, strict=True)
    found: list[tuple[float, str]] = []
    for x, label in zip(transform(values).tolist(), labels, strict=True):
        gaps = [(abs(x - other) / (high - low), text) for other, text in found]
        if low <= x <= high and all(gap > _TICK_ROOM for gap, _ in gaps):
            crowded = any(text and gap < _LABEL_ROOM for gap, text in gaps)
            found.append((x, "" if crowded else label))
    return found
