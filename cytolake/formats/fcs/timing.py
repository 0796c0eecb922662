"""The time channel, which is stored in ticks, and the length of a tick."""

import re

from cytolake.formats.fcs.text import number
from cytolake.formats.recording import Header

_TIME_NAMES = ("time", "hdr-t")
_CLOCK = re.compile(r"(\d{1,2}):(\d\d):(\d\d)")
_DAY = 86_400
_CLOCK_SLACK = 5
"""Seconds by which the wall clock may differ anyway: it is rounded, and starts early."""


def is_time(keywords: dict[str, str], n: int) -> bool:
    """Whether the name, label or FCS 3.2 type of channel `n`, counted from 1, says it is time."""
    labels = (keywords.get(f"$P{n}{key}", "") for key in ("N", "S", "TYPE"))
    return any(label.strip().casefold() in _TIME_NAMES for label in labels)


def time_channel(header: Header) -> int | None:
    """The position of the first time channel."""
    positions = range(len(header.channels))
    return next((at for at in positions if is_time(header.keywords, at + 1)), None)


def time_step(header: Header) -> float | None:
    """Seconds in one tick of the time channel; None if `$TIMESTEP` does not say."""
    step = number(header.keywords.get("$TIMESTEP"))
    return step if step and step > 0 else None


def check_time_step(header: Header, ticks: float) -> list[str]:
    """A sentence if the ticks from first event to last disagree twofold with the wall clock."""
    step = time_step(header)
    began, ended = (_clock(header.keywords.get(name, "")) for name in ("$BTIM", "$ETIM"))
    if step is None or began is None or ended is None or began == ended or not ticks > 0:
        return []
    seconds, elapsed = ticks * step, (ended - began) % _DAY
    if max(seconds, elapsed) <= 2 * min(seconds, elapsed) + _CLOCK_SLACK:
        return []
    return [
        f"By $TIMESTEP the events span {seconds:,.1f} s, but $BTIM to $ETIM is {elapsed:,} s; "
        "time is kept in ticks, and their length is in doubt."
    ]


def _clock(written: str) -> int | None:
    if found := _CLOCK.match(written.strip()):
        hours, minutes, seconds = map(int, found.groups())
        return 3600 * hours + 60 * minutes + seconds
    return None
