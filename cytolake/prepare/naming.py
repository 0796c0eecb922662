"""The marker that each channel of a file stands for."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cytolake.prepare.roles import is_well_known
from cytolake.prepare.spelling import channel_key, marker_key, parse_channel
from cytolake.prepare.tags import Metal, find_metal, is_detector, without_dye, without_metal


class Named(NamedTuple):
    """The part of a channel that bears on its meaning, and is shared by a panel's files."""

    name: str
    description: str
    """`$PnS`, or empty."""
    is_text: bool
    in_matrix: bool
    """Whether the file's own spillover matrix lists it."""


class Stain(NamedTuple):
    """A fluorescence or mass channel."""

    channel: Named
    marker: str
    """Empty when nothing names it."""
    written: str
    """The marker as the file has it, before any alias."""
    metal: Metal | None
    singled_out: bool
    """Whether an alias names this very channel."""


def name_stains(channels: Sequence[Named], renamed: Mapping[str, str]) -> list[Stain]:
    """Read a file's channels together, as its habits settle what one name leaves in doubt.

    `renamed` holds the aliases by their `marker_key`.
    """
    metals = [find_metal(c.name) or find_metal(c.description) for c in channels]
    # Cadmium does not vote: in a flow file, Cd112 is how a mouse antigen is written.
    votes = [metal is not None for metal in metals if not metal or metal.element != "Cd"]
    if 2 * sum(votes) <= len(votes) and not all(find_metal(c.name) for c in channels):
        metals = [None] * len(channels)
    stains = []
    for channel, metal, written in zip(channels, metals, _markers(channels, metals), strict=True):
        spellings = [channel.name, channel.description, written]
        if not written:
            spellings.append(parse_channel(channel.name).stem)
        aliases = (renamed.get(marker_key(spelling)) for spelling in spellings if spelling)
        alias = next(filter(None, aliases), "")
        marker = bare_marker(alias, metal) or alias or written
        stains.append(Stain(channel, marker, written, metal, marker_key(channel.name) in renamed))
    return stains


def bare_marker(text: str, metal: Metal | None) -> str:
    """A text without its tag. In mass cytometry a dye is itself an antibody's target."""
    text = " ".join(text.split())
    marker = without_metal(text, metal) if metal else without_dye(text)
    # Once the tag is gone, Cd112 can only be the antigen, which is keyed apart from cadmium.
    return re.sub(r"^Cd(?=1[01]\d$)", "CD", marker)


def _markers(channels: Sequence[Named], metals: Sequence[Metal | None]) -> list[str]:
    names = [parse_channel(channel.name) for channel in channels]
    # `CD3-A` has a pulse suffix and `HLA-A` has none: only the rest of the file can tell.
    echoes = [
        parse_channel(channel.description).pulse == name.pulse
        for channel, name in zip(channels, names, strict=True)
        if name.pulse and _adds_to_name(channel)
    ]
    suffixed_descriptions = len(echoes) > 1 and all(echoes)
    suffixed_names = 2 * sum(name.stem != name.plain for name in names) > len(names)

    described, implied = [], []
    for channel, name, metal in zip(channels, names, metals, strict=True):
        described.append(_from_description(channel, metal, suffixed_descriptions))
        own = name.stem if suffixed_names or is_detector(name.stem, numbered=True) else name.plain
        own = bare_marker(own, metal)
        implied.append("" if not metal and is_detector(own, numbered=True) else own)
    # An unknown word among the names of dyes is one more dye, and among markers one more marker.
    names_are_markers = 2 * sum(map(bool, implied)) > len(channels)
    return [
        text or (own if names_are_markers or is_well_known(own) else "")
        for text, own in zip(described, implied, strict=True)
    ]


def _adds_to_name(channel: Named) -> bool:
    name = parse_channel(channel.name)
    repeats = (channel_key(name.plain), channel_key(name.stem), "")
    return channel_key(channel.description) not in repeats


def _from_description(channel: Named, metal: Metal | None, suffixed: bool) -> str:
    if not _adds_to_name(channel):
        return ""
    name, description = parse_channel(channel.name), parse_channel(channel.description)
    marker = bare_marker(description.stem if suffixed else description.plain, metal)
    if metal:
        return marker
    if not is_well_known(name.stem):
        own = f"(?:{re.escape(name.plain)}|{re.escape(name.stem)})"
        marker = re.sub(rf"\s*\({own}\)$|[-_: ]+{own}$|^{own}[_: ]+", "", marker)
    return "" if is_detector(marker) else marker
