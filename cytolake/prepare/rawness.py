"""Whether stored values are raw intensities, or were transformed before they reached us."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from cytolake.formats.recording import Header
from cytolake.prepare.channels import ChannelInfo, default_markers
from cytolake.prepare.roles import instrument_role

State = Literal["raw", "transformed"]

LIMIT = 20.0
"""Transformed markers have a 99th percentile of |x| below this, and some raw one exceeds it."""
MARGIN = 2.5
"""How far past the limit a sample must reach to be plainly raw."""
ROWS = 1000
ENOUGH_EVENTS = 20
"""Fewer small values than this may be a few dim cells."""


def telling_columns(
    header: Header, infos: Sequence[ChannelInfo], places: Sequence[int]
) -> tuple[int, ...]:
    """The channels to judge by. A few chosen markers may all be dim, so the rest then count."""
    stored = infos[: len(header.channels)]
    detectors = [place for place, info in enumerate(stored) if info.role == "detector"]
    panel = {info.channel for info in default_markers(stored)}
    chosen = {p for p in places if p < len(stored) and not instrument_role(stored[p].label)}
    if 2 * len(chosen) < len(panel):
        chosen |= {place for place, info in enumerate(stored) if info.channel in panel}
    return tuple(sorted(chosen.union(detectors)))


def state_of(stored: np.ndarray, columns: Sequence[int], *, plainly: bool = False) -> State | None:
    """What (n, channels) values are, or None where they do not tell (`plainly`: beyond doubt)."""
    values = np.abs(stored[:: max(1, len(stored) // ROWS), list(columns)], dtype=np.float64)
    finite = np.isfinite(values)
    values[~finite] = 0.0
    if not values.any():
        return None
    if _exceeds(values, finite, LIMIT * MARGIN if plainly else LIMIT):
        return "raw"
    if (values == np.rint(values)).all():
        return None if plainly else "raw"
    if plainly and (len(values) < ENOUGH_EVENTS or _exceeds(values, finite, LIMIT)):
        return None
    return "transformed"


def _exceeds(values: np.ndarray, finite: np.ndarray, limit: float) -> bool:
    """Whether any column's 99th percentile reaches the limit."""
    return bool(((values >= limit).sum(axis=0) > 0.01 * finite.sum(axis=0)).any())
