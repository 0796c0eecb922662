"""Each channel's marker and role, from a header alone."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from types import MappingProxyType

from cytolake.errors import InputError
from cytolake.formats.recording import Header, Spillover
from cytolake.prepare.naming import Named, Stain, bare_marker, name_stains
from cytolake.prepare.roles import REASONS, Role, instrument_role, stain_role
from cytolake.prepare.spelling import channel_key, marker_key, parse_channel, plain_key

NO_ALIASES: Mapping[str, str] = MappingProxyType({})
MAX_NAME = 300
"""Characters in a channel's name or description. The longest in real files have about 50."""


@dataclass(frozen=True)
class ChannelInfo:
    """What one channel holds."""

    channel: str
    label: str
    """Its marker without dye or metal, or else the channel's own name."""
    key: str
    """Equal across files for one marker, and unique within a file."""
    role: Role
    reason: str
    """Why it has that role, as a sentence."""
    metal: bool = False
    """Whether a mass cytometer measured it."""


def describe_channels(
    header: Header, aliases: Mapping[str, str] = NO_ALIASES, matrix: Spillover | None = None
) -> list[ChannelInfo]:
    """One entry for each channel, in order; then one for each dye that `matrix` unmixes."""
    named = tuple((c.name, c.marker, bool(c.levels)) for c in header.channels)
    spelled = tuple(aliases.items())
    if matrix is None or matrix.dyes == matrix.detectors:
        return list(_describe(named, spelled))
    return list(_describe_unmixed(named, spelled, matrix.dyes, matrix.detectors))


def default_markers(infos: Sequence[ChannelInfo]) -> list[ChannelInfo]:
    """The named markers; without any, every unnamed channel; failing that, DNA and viability."""
    for roles in (("marker",), ("unnamed",), ("dna", "viability")):
        if found := [info for info in infos if info.role in roles]:
            return found
    return []


def find_channel(name: str, infos: Sequence[ChannelInfo]) -> int | None:
    """The place of a name that a matrix uses: a channel in any plain spelling, or a marker.

    Of a compensated channel and its raw twin, this is the raw one.
    """
    for matches in (
        lambda info: info.channel == name and not parse_channel(name).compensated,
        lambda info: channel_key(info.channel) == channel_key(name),
        lambda info: info.key == marker_key(name),
        lambda info: info.role != "twin" and _stem(info.channel) == channel_key(name),
    ):
        if found := [place for place, info in enumerate(infos) if matches(info)]:
            return min(found, key=lambda place: parse_channel(infos[place].channel).compensated)
    return None


def _stem(name: str) -> str:
    return plain_key(parse_channel(name).stem)


Names = tuple[tuple[str, str | None, bool], ...]
Aliases = tuple[tuple[str, str], ...]


@lru_cache(maxsize=1024)
def _describe(names: Names, aliases: Aliases) -> tuple[ChannelInfo, ...]:
    channels = [_named(*fields) for fields in names]
    renamed = {marker_key(spelling): marker for spelling, marker in aliases}
    infos = {c.name: _instrument_channel(c, renamed.get(marker_key(c.name))) for c in channels}
    stained = [channel for channel in channels if infos[channel.name] is None]
    stains = name_stains(stained, dict(aliases))
    infos |= _stained_channels(dict(zip((c.name for c in stained), stains, strict=True)))
    return _with_unique_keys([info for info in infos.values() if info])


def _named(name: str, description: str | None, is_text: bool) -> Named:
    if max(len(name), len(description or "")) > MAX_NAME:
        raise InputError(
            f"The channel {name[:30]!r} has a name of over {MAX_NAME} characters. Shorten it."
        )
    # FlowJo's tables head a column `Comp-FITC-A :: CD3`.
    return Named(name, (description or name.partition("::")[2]).strip(), is_text)


def _info(channel: str, label: str, role: Role, metal: bool = False) -> ChannelInfo:
    return ChannelInfo(channel, label, marker_key(label), role, REASONS[role], metal)


def _instrument_channel(channel: Named, alias: str | None) -> ChannelInfo | None:
    name = parse_channel(channel.name).plain or channel.name
    if channel.is_text:
        return _info(channel.name, name, "label")
    for label in (alias, name, None if alias else channel.description):
        if label and (role := instrument_role(label)):
            return _info(channel.name, label, role)
    return None


def _stained_channels(stains: Mapping[str, Stain]) -> dict[str, ChannelInfo]:
    """One reading of each detector carries its marker; the others are its twins."""
    names = {channel: parse_channel(channel) for channel in stains}
    usage = Counter(pulse for _, pulse in {(n.stem, n.pulse) for n in names.values()})

    def preference(channel: str) -> tuple[object, ...]:
        name = names[channel]
        return (
            name.pulse == "width",
            not stains[channel].aliased,
            not name.compensated,
            -usage[name.pulse],  # Height, on an instrument that mostly records height.
            name.pulse != "area",
            name.logarithmic,
            channel,
        )

    readings = defaultdict(list)
    for channel in sorted(stains, key=preference):
        readings[_stem(channel)].append(channel)
    infos = {}
    for first, *others in readings.values():
        marker = next((stains[c].marker for c in (first, *others) if stains[c].marker), "")
        infos[first] = _stained_channel(first, stains[first]._replace(marker=marker))
        for channel in others:
            own = stains[channel].marker
            if own and marker_key(own) != marker_key(marker) and names[channel].pulse != "width":
                infos[channel] = _stained_channel(channel, stains[channel])
            else:
                twin = _info(channel, names[channel].plain, "twin")
                infos[channel] = replace(twin, reason=twin.reason.format(first))
    return infos


def _stained_channel(channel: str, stain: Stain) -> ChannelInfo:
    name, metal = parse_channel(channel), stain.metal is not None
    if name.pulse == "width" and not stain.marker:
        return _info(channel, name.plain, "length")
    if stain.marker:
        role = stain_role(stain.marker)
        return _info(channel, name.plain if role == "empty" else stain.marker, role, metal)
    by_element: dict[str, Role] = {"Ir": "dna", "BCKG": "empty"}
    role = by_element.get(stain.metal.element, "unnamed") if stain.metal else "unnamed"
    return _info(channel, name.plain or channel, role, metal)


def _with_unique_keys(infos: Sequence[ChannelInfo]) -> tuple[ChannelInfo, ...]:
    """Two channels with one marker stay apart, each labelled with its channel."""
    uses = Counter(info.key for info in infos if info.role != "twin")
    unique, taken = [], set(uses)
    for info in infos:
        if uses[info.key] > (info.role != "twin"):
            label = f"{info.label} ({info.channel})"
            while marker_key(label) in taken:
                label += "+"
            info = replace(info, label=label, key=marker_key(label))
        taken.add(info.key)
        unique.append(info)
    return tuple(unique)


@lru_cache(maxsize=256)
def _describe_unmixed(
    names: Names, aliases: Aliases, dyes: tuple[str, ...], detectors: tuple[str, ...]
) -> tuple[ChannelInfo, ...]:
    infos = list(_describe(names, aliases))
    places = dye_places(dyes, detectors, infos)
    for detector in detectors:
        place = find_channel(detector, infos)
        if place is None or place in places or parse_channel(infos[place].channel).compensated:
            continue
        # A stained mass channel that only receives spill still has a signal of its own.
        if not (infos[place].metal and infos[place].role != "unnamed"):
            infos[place] = _info(infos[place].channel, infos[place].channel, "detector")
    renamed = {marker_key(spelling): marker for spelling, marker in aliases}
    for dye, place in zip(dyes, places, strict=True):
        if place is None:
            text = renamed.get(marker_key(dye), dye)
            label = bare_marker(text, None) or text
            infos.append(_info(dye, label, stain_role(label)))
    return _with_unique_keys(infos)


def dye_places(
    dyes: Sequence[str], detectors: Sequence[str], infos: Sequence[ChannelInfo]
) -> list[int | None]:
    """The channel that each dye's signal replaces, or None for a dye that is no channel."""
    places = [find_channel(dye, infos) for dye in dyes]
    if len(dyes) == len(detectors) and all(place is None for place in places):
        # Rows named by dye and columns by detector pair up along the diagonal.
        paired = [find_channel(detector, infos) for detector in detectors]
        if any(place is not None and infos[place].role == "marker" for place in paired):
            return paired
    return places
