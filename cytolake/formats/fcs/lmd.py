"""Beckman Coulter list mode: the same cells twice, coarse and compensated, then raw.

The raw part has the values worth keeping. The coarse one has the marker names, most keywords and,
on older instruments, the only record of compensation; its columns need not line up.
"""

import re
from dataclasses import replace

import numpy as np

from cytolake.formats.fcs.spillover import subtractions
from cytolake.formats.recording import Channel, Header, Spillover

_MEASURES = {"A": "A", "INT": "A", "H": "H", "PEAK": "H", "W": "W", "TOF": "W"}
_OF_ONE_PART = re.compile(r"[$@]P\d|\$(BEGIN|END|TIMESTEP|DFC)")


def join_parts(coarse: Header, raw: Header) -> Header:
    """The raw part's header, completed from the coarse one."""
    repairs = ["The file holds its events twice (LMD); the full-range, raw copy was read."]
    keywords = {k: v for k, v in coarse.keywords.items() if not _OF_ONE_PART.match(k)}
    keywords |= raw.keywords
    markers = _markers(coarse)
    channels = []
    for n, channel in enumerate(raw.channels, 1):
        found = (markers.get(signal) for signal in _signals(raw, n))
        channels.append(replace(channel, marker=channel.marker or next(filter(None, found), None)))
    spillover = raw.spillover
    if spillover is None and (spillover := _from_subtractions(coarse, raw.channels)):
        repairs.append("The spillover matrix was built from $DFCiTOj of the compensated copy.")
    return Header(tuple(channels), raw.events, spillover, keywords, (*repairs, *raw.repairs))


def _markers(header: Header) -> dict[tuple[str, str], str]:
    """Each signal's marker. A label that only repeats the channel's name is none."""
    markers: dict[tuple[str, str], str] = {}
    for n, channel in enumerate(header.channels, 1):
        if channel.marker and channel.marker != channel.name:
            for signal in _signals(header, n):
                markers.setdefault(signal, channel.marker)
    return markers


def _signals(header: Header, n: int) -> list[tuple[str, str]]:
    """What identifies channel `n` in both parts: its hardware address, or else its name."""
    address = header.keywords.get(f"@P{n}ADDRESS", "").strip()
    named = _signal(header.channels[n - 1].name)
    return [("address", address), named] if address else [named]


def _signal(name: str) -> tuple[str, str]:
    """`FL1 Log`, `FL1 INT LIN`, `FL1-A` and `FL1` are all the area of detector FL1."""
    detector, *words = re.split(r"[\s-]+", name.upper())
    return detector, next((_MEASURES[word] for word in words if word in _MEASURES), "A")


def _from_subtractions(coarse: Header, channels: tuple[Channel, ...]) -> Spillover | None:
    """`$DFCiTOj` counts fluorescence detectors, not channels: i is `FLi`."""
    fractions = subtractions(coarse.keywords)
    detectors = {f"FL{i}": i for pair in fractions for i in pair}
    signals = {}
    for channel in channels:
        detector, measure = _signal(channel.name)
        if detector in detectors and measure != "W":
            signals.setdefault((detectors[detector], measure), channel.name)
    values = np.eye(len(signals))
    for row, (dye, measure) in enumerate(signals):
        for column, (receiver, other) in enumerate(signals):
            if measure == other and row != column:
                values[row, column] = fractions.get((dye, receiver), 0.0)
    if np.count_nonzero(values) == len(signals):
        return None
    names = tuple(signals.values())
    return Spillover(names, names, tuple(map(tuple, values.tolist())), "$DFCiTOj")
