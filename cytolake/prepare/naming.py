"""The marker that each channel of a file stands for."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cytolake.prepare.roles import is_well_known
from cytolake.prepare.spelling import (
    Metal,
    channel_key,
    find_metal,
    is_detector,
    marker_key,
    parse_channel,
    plain_key,
    without_dye,
    without_metal,
)


class Named(NamedTuple):
    """The part of a channel that bears on its meaning, and is shared by a panel's files."""

    name: str
    description: str = ""
    """`$PnS`."""
    is_text: bool = False


class Stain(NamedTuple):
    marker: str
    """Empty when nothing names it."""
    metal: Metal | None
    aliased: bool
    """Whether the user named this very channel."""


def name_stains(channels: Sequence[Named], aliases: Mapping[str, str]) -> list[Stain]:
    """Read a file's fluorescence or mass channels together, as its habits settle their doubts."""
    metals = [find_metal(c.name) or find_metal(c.description) for c in channels]
    if 2 * sum(metal is not None for metal in metals) <= len(channels):
        metals = [None] * len(channels)
    by_spelling = {marker_key(spelling): marker for spelling, marker in aliases.items()}
    stains = []
    for channel, metal, found in zip(channels, metals, _markers(channels, metals), strict=True):
        own = by_spelling.get(marker_key(channel.name))
        spellings = [marker_key(text) for text in (channel.description, found) if text]
        given = own or next((by_spelling[s] for s in spellings if s in by_spelling), "")
        if given:
            found = bare_marker(given, metal) or given
            found = by_spelling.get(marker_key(found), found) if own else found
        stains.append(Stain(found, metal, bool(own)))
    return stains


def bare_marker(text: str, metal: Metal | None) -> str:
    """A text without its tag. In mass cytometry a dye is itself an antibody's target."""
    text = " ".join(text.split())
    return without_metal(text, metal) if metal else without_dye(text)


def _markers(channels: Sequence[Named], metals: Sequence[Metal | None]) -> list[str]:
    names = [parse_channel(channel.name) for channel in channels]
    # `CD3-A` has a pulse suffix and `HLA-A` has none: only the rest of the file can tell.
    echoes = [
        parse_channel(channel.description).pulse == name.pulse
        for channel, name in zip(channels, names, strict=True)
        if name.pulse and channel.description and not _repeats_name(channel)
    ]
    suffixed_descriptions = len(echoes) > 1 and all(echoes)
    suffixed_names = 2 * sum(name.stem != name.plain for name in names) > len(names)

    described, implied = [], []
    for channel, name, metal in zip(channels, names, metals, strict=True):
        described.append(_from_description(channel, metal, suffixed_descriptions))
        own = name.stem if suffixed_names or is_detector(name.stem, numbered=True) else name.plain
        own = bare_marker(own, metal)
        implied.append("" if is_detector(own, numbered=True) and not metal else own)
    # An unknown word among the names of dyes is one more dye, and among markers one more marker.
    names_are_markers = 2 * sum(map(bool, implied)) > len(channels)
    return [
        text or (own if names_are_markers or is_well_known(own) else "")
        for text, own in zip(described, implied, strict=True)
    ]


def _repeats_name(channel: Named) -> bool:
    name = parse_channel(channel.name)
    return channel_key(channel.description) in (channel_key(name.plain), plain_key(name.stem))


def _from_description(channel: Named, metal: Metal | None, suffixed: bool) -> str:
    if not channel.description or _repeats_name(channel):
        return ""
    name, description = parse_channel(channel.name), parse_channel(channel.description)
    text = description.stem if suffixed else description.plain
    if metal:
        return bare_marker(text, metal)
    marker = bare_marker(text, None)
    if not is_well_known(name.stem):
        own = f"{re.escape(name.plain)}|{re.escape(name.stem)}"
        marker = re.sub(rf"\s*\((?:{own})\)$|[-_ ](?:{own})$", "", marker, flags=re.IGNORECASE)
    return "" if is_detector(marker) else marker
