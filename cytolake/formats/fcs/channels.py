"""Channel names and scales from the `$Pn` keywords."""

from collections import defaultdict
from collections.abc import Iterable

from cytolake.errors import some
from cytolake.formats.fcs.faults import FormatError, shown
from cytolake.formats.fcs.layout import Column, Layout
from cytolake.formats.fcs.text import number
from cytolake.formats.fcs.timing import is_time
from cytolake.formats.recording import Channel

_MAX_DECADES = 20


def read_channels(
    keywords: dict[str, str], layout: Layout, repairs: list[str]
) -> tuple[Channel, ...]:
    """Channels with unique names, for which the scaling rule of `Channel` holds as it stands."""
    affected: defaultdict[str, list[str]] = defaultdict(list)
    numbers = range(1, len(layout.columns) + 1)
    labels = [keywords.get(f"$P{n}N", "").strip() for n in numbers]
    markers = [keywords.get(f"$P{n}S", "").strip() or None for n in numbers]
    wanted = [labels[n - 1] or markers[n - 1] or f"P{n}" for n in numbers]
    channels = []
    for n, name in zip(numbers, _unique(wanted), strict=True):
        fixes = []
        if not labels[n - 1]:
            fixes.append("Channels without $PnN were named by their $PnS or number")
        if name != wanted[n - 1]:
            fixes.append("Channels with a repeated $PnN were numbered")
        channels.append(_channel(keywords, n, name, markers[n - 1], layout.columns[n - 1], fixes))
        for fix in fixes:
            affected[fix].append(name)
    repairs.extend(f"{fix}: {some(names)}." for fix, names in affected.items())
    return tuple(channels)


def _unique(names: list[str]) -> Iterable[str]:
    taken = set(names)
    copies: dict[str, int] = {}
    for name in names:
        unique = name
        while name in copies and unique in taken:
            copies[name] += 1
            unique = f"{name} ({copies[name]})"
        copies.setdefault(name, 1)
        taken.add(unique)
        yield unique


def _channel(
    keywords: dict[str, str],
    n: int,
    name: str,
    marker: str | None,
    column: Column,
    fixes: list[str],
) -> Channel:
    span = number(keywords.get(f"$P{n}R"))
    if span is None or span <= 0:
        fixes.append("$PnR is not a positive number, so the range is unknown")
        span = None
    written = keywords.get(f"$P{n}E", "").strip()
    amplifier = _amplifier(written)
    if column.kind in "FD":
        if amplifier is None or amplifier[0] > 0:
            fixes.append("A log $PnE does not apply to floats, which were left as stored")
            return Channel(name, marker, span)
    elif amplifier is None:
        raise FormatError(f"$P{n}E is {shown(written)}, which is not a clear pair of log settings")
    elif amplifier[0] > 0:
        if span is None:
            raise FormatError(f"{name} is on a log scale, but $P{n}R does not give its range")
        if not amplifier[1]:
            fixes.append("A log $PnE with an offset of 0 was read as having 1")
        return Channel(name, marker, span, decades=amplifier[0], offset=amplifier[1] or 1.0)

    gain = number(keywords.get(f"$P{n}G", "").strip() or "1")
    if gain is None or gain <= 0:
        fixes.append("$PnG is not a positive number, and was read as no gain")
        gain = 1.0
    elif gain != 1 and is_time(keywords, n):
        fixes.append("$PnG was ignored for time, which is kept in ticks")
        gain = 1.0
    return Channel(name, marker, span, gain=gain)


def _amplifier(written: str) -> tuple[float, float] | None:
    """`$PnE` as decades and offset. With decimal commas, every reading of it must agree."""
    if not written.strip("0,. "):
        return 0.0, 0.0
    parts = written.split(",") if "," in written else [written, "0"]
    if len(parts) > 4:
        return None
    readings = set()
    for cut in range(1, len(parts)):
        decades, offset = number(",".join(parts[:cut])), number(",".join(parts[cut:]))
        if decades is not None and offset is not None:
            readings.add((decades, offset if decades else 0.0))
    if len(readings) != 1:
        return None
    decades, offset = readings.pop()
    return (decades, offset) if 0 <= decades <= _MAX_DECADES and offset >= 0 else None
