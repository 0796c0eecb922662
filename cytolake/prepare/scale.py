"""Stored values on the linear scale, by the rule that `Channel` states."""

import math
from collections.abc import Sequence

import numpy as np

from cytolake.formats.recording import Channel


def linear(stored: np.ndarray, channels: Sequence[Channel]) -> np.ndarray:
    """(n, channels) stored values as float64 on the linear scale, uncompensated."""
    values = np.array(stored, dtype=np.float64)
    for column, channel in enumerate(channels):
        if channel.decades > 0:
            values[:, column] = channel.offset * np.exp(rate(channel) * values[:, column])
        elif channel.gain != 1:
            values[:, column] /= channel.gain
    return values


def rate(channel: Channel) -> float:
    """The r in a logarithmic amplifier's e^(r x), and 0 for a linear one."""
    if channel.decades > 0 and channel.range:
        return math.log(10) * channel.decades / channel.range
    return 0.0


def factor(channel: Channel) -> float:
    """What takes x, or a logarithmic amplifier's e^(r x), to the linear scale."""
    return channel.offset if channel.decades > 0 else 1 / channel.gain
