"""Beckman Coulter list mode: the same cells twice, coarse and compensated, then raw.

The raw part has the values worth keeping. The coarse one has the marker names, most keywords and,
on older instruments, the only record of compensation; its columns need not line up.
"""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from cytolake.formats.fcs.spillover import subtractions
from cytolake.formats.recording import Channel, Header, Spillover

FirstEvents = Callable[[int], tuple[np.ndarray, np.ndarray]]
"""The first n events of the coarse part and of the raw one."""

_MEASURES = {"A": "A", "INT": "A", "H": "H", "PEAK": "H", "W": "W", "TOF": "W"}
_OF_ONE_PART = re.compile(r"[$@]P\d|\$(BEGIN|END|TIMESTEP|DFC)|\$?SPILL")
_PROBE_EVENTS = 2_000
_FEWEST_BRIGHT = 20


def join_parts(coarse: Header, raw: Header, first_events: FirstEvents) -> Header:
    """The raw part's header, completed from the coarse one."""
    repairs = ["The file holds its events twice (LMD); the full-range, raw copy was read."]
    keywords = {k: v for k, v in coarse.keywords.items() if not _OF_ONE_PART.match(k)}
    twins = _twins(coarse, raw)
    channels = []
    for channel in raw.channels:
        others = (coarse.channels[at] for at in twins[channel.name])
        # A label that only repeats the channel's name is no marker.
        markers = (other.marker for other in others if other.marker not in (None, other.name))
        channels.append(replace(channel, marker=channel.marker or next(markers, None)))

    spillover = raw.spillover
    if not _spills(spillover) and _spills(recorded := _from_subtractions(coarse, raw.channels)):
        spillover = recorded
        repairs.append("The spillover matrix was built from $DFCiTOj of the compensated copy.")
    if spillover and _is_transposed(spillover, coarse, raw, first_events):
        spillover = replace(spillover, values=tuple(zip(*spillover.values, strict=True)))
        repairs.append(f"{spillover.origin} was transposed, as the compensated copy shows it must.")
    repairs.extend(raw.repairs)
    return Header(tuple(channels), raw.events, spillover, keywords | raw.keywords, tuple(repairs))


def _twins(coarse: Header, raw: Header) -> dict[str, list[int]]:
    """For each raw channel, the coarse columns of its signal: by hardware address, then name."""
    columns: dict[object, list[int]] = {}
    for at, channel in enumerate(coarse.channels):
        for key in filter(None, (_address(coarse, at), _signal(channel.name))):
            columns.setdefault(key, []).append(at)
    return {
        channel.name: columns.get(_address(raw, at), [])[:2]
        + columns.get(_signal(channel.name), [])[:2]
        for at, channel in enumerate(raw.channels)
    }


def _address(header: Header, at: int) -> str:
    return header.keywords.get(f"@P{at + 1}ADDRESS", "").strip()


def _signal(name: str) -> tuple[str, str]:
    """`FL1 Log`, `FL1 INT LIN`, `FL1-A` and `FL1` are all the area of detector FL1."""
    detector, *words = re.split(r"[\s-]+", name.upper())
    return detector, next((_MEASURES[word] for word in words if word in _MEASURES), "A")


def _spills(spillover: Spillover | None) -> bool:
    return spillover is not None and int(np.count_nonzero(spillover.values)) > len(spillover.dyes)


def _from_subtractions(coarse: Header, channels: tuple[Channel, ...]) -> Spillover:
    """`$DFCiTOj` counts fluorescence detectors, not channels: i is `FLi`."""
    fractions = subtractions(coarse.keywords)
    detectors = {f"FL{i}": i for pair in fractions for i in pair}
    signals: dict[tuple[int, str], str] = {}
    for channel in channels:
        detector, measure = _signal(channel.name)
        if detector in detectors and measure != "W":
            signals.setdefault((detectors[detector], measure), channel.name)
    fractions |= {(i, i): 1.0 for i in detectors.values()}
    values = tuple(
        tuple(fractions.get((i, j), 0.0) if measure == other else 0.0 for j, other in signals)
        for i, measure in signals
    )
    names = tuple(signals.values())
    return Spillover(names, names, values, "$DFCiTOj")


def _is_transposed(
    spillover: Spillover, coarse: Header, raw: Header, first_events: FirstEvents
) -> bool:
    """Whether the transposed matrix is much the better at giving the compensated copy.

    Instruments need not agree on which of `$DFCiTOj`'s numbers is the dye, and the file can tell.
    """
    matrix = np.array(spillover.values)
    positions = {channel.name: at for at, channel in enumerate(raw.channels)}
    if spillover.dyes != spillover.detectors or not positions.keys() >= set(spillover.dyes):
        return False
    if np.array_equal(matrix, matrix.T) or not raw.events:
        return False
    coarse_events, raw_events = first_events(min(raw.events, _PROBE_EVENTS))
    signals = np.nan_to_num(raw_events[:, [positions[name] for name in spillover.detectors]])
    twins, inverse = _twins(coarse, raw), np.linalg.pinv(matrix)
    straight, transposed = (
        sum(
            _misfit(compensated, coarse_events[:, at], coarse.channels[at])
            for name, compensated in zip(spillover.dyes, (signals @ unmixing).T, strict=True)
            for at in twins[name][:1]
        )
        for unmixing in (inverse, inverse.T)
    )
    return transposed < straight / 2


def _misfit(ours: np.ndarray, stored: np.ndarray, channel: Channel) -> float:
    """How far from proportional two versions of a channel are, where the coarse one is precise."""
    position = stored / (channel.range or np.inf)
    precise = (position > 0.1) & (position < 0.99)
    if np.count_nonzero(precise) < _FEWEST_BRIGHT:
        return 0.0
    theirs = channel.decades * position[precise] if channel.decades else np.log10(position[precise])
    ratios = np.log10(np.maximum(ours[precise], 1)) - theirs
    return float(np.mean(np.abs(ratios - np.median(ratios))))
