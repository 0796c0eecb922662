"""Each channel's marker and role, from a header alone."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from types import MappingProxyType

from cytolake.errors import InputError
from cytolake.formats.recording import Header, Spillover
from cytolake.prepare.naming import Named, Stain, bare_marker, name_stains
from cytolake.prepare.roles import REASONS, Role, instrument_role, stain_role
from cytolake.prepare.spelling import channel_key, marker_key, parse_channel

NO_ALIASES: Mapping[str, str] = MappingProxyType({})
ON = " on "
"""What joins a marker to its channel, in the label of a marker that a file has twice."""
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
    written: str = ""
    """The marker that the file names, if an alias gave the channel another."""


def describe_channels(
    header: Header, aliases: Mapping[str, str] = NO_ALIASES, matrix: Spillover | None = None
) -> list[ChannelInfo]:
    """One entry for each channel, in order; then one for each dye that `matrix` unmixes."""
    listed = set(header.spillover.detectors if header.spillover else ())
    named = tuple((c.name, c.marker, bool(c.levels), c.name in listed) for c in header.channels)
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
        lambda info: info.role != "twin" and detector_of(info.channel) == channel_key(name),
    ):
        if found := [place for place, info in enumerate(infos) if matches(info)]:
            return min(found, key=lambda place: parse_channel(infos[place].channel).compensated)
    return None


def detector_of(channel: str) -> str:
    """A key that all readings of one detector share: area and height, linear and log."""
    return channel_key(parse_channel(channel).stem)


Names = tuple[tuple[str, str | None, bool, bool], ...]
Aliases = tuple[tuple[str, str], ...]


@lru_cache(maxsize=1024)
def _describe(names: Names, aliases: Aliases) -> tuple[ChannelInfo, ...]:
    channels = [_named(*fields) for fields in names]
    renamed = {marker_key(spelling): marker for spelling, marker in aliases}
    infos = {c.name: _instrument_channel(c, renamed.get(marker_key(c.name))) for c in channels}
    stained = [channel for channel in channels if infos[channel.name] is None]
    infos |= {info.channel: info for info in _stained_channels(name_stains(stained, renamed))}
    return _with_unique_keys(_prefer_compensated([info for info in infos.values() if info]))


def _named(name: str, description: str | None, is_text: bool, in_matrix: bool) -> Named:
    if max(len(name), len(description or "")) > MAX_NAME:
        raise InputError(
            f"The channel {name[:30]!r} has a name of over {MAX_NAME} characters. Shorten it."
        )
    # FlowJo heads a column `Comp-FITC-A :: CD3`.
    description = (description or name.partition("::")[2]).replace("::", ":").strip()
    return Named(name, description, is_text, in_matrix)


def _info(channel: str, label: str, role: Role, metal: bool = False) -> ChannelInfo:
    return ChannelInfo(channel, label, marker_key(label), role, REASONS[role], metal)


def _twin(channel: str, of: str) -> ChannelInfo:
    label = parse_channel(channel).plain
    if channel_key(channel) == channel_key(of):
        label = f"{label} uncompensated"
    return ChannelInfo(channel, label, marker_key(label), "twin", REASONS["twin"].format(of))


def _instrument_channel(channel: Named, alias: str | None) -> ChannelInfo | None:
    name = parse_channel(channel.name).plain or channel.name
    if channel.is_text:
        return _info(channel.name, name, "label")
    for label in (alias, name):
        if label and (role := instrument_role(label)):
            return _info(channel.name, label, role)
    if not alias and (role := instrument_role(channel.description)) in (
        "scatter",
        "time",
        "length",
    ):
        return _info(channel.name, channel.description, role)
    return None


def _stained_channels(stains: Sequence[Stain]) -> Iterator[ChannelInfo]:
    """One reading of each detector carries its marker; the others are its twins."""
    names = {stain: parse_channel(stain.channel.name) for stain in stains}
    usage = Counter(pulse for _, pulse in {(n.stem, n.pulse) for n in names.values()})

    def preference(stain: Stain) -> tuple[object, ...]:
        name = names[stain]
        return (
            name.pulse == "width",
            not name.compensated,
            not stain.singled_out,
            not stain.channel.in_matrix,
            -usage[name.pulse],  # Height, on an instrument that mostly records height.
            name.pulse != "area",
            name.logarithmic,
            stain.channel.name,
        )

    detectors = defaultdict(list)
    for stain in sorted(stains, key=preference):
        detectors[detector_of(stain.channel.name)].append(stain)
    for first, *others in detectors.values():
        named = next((stain for stain in (first, *others) if stain.marker), first)
        yield _stained_channel(first._replace(marker=named.marker, written=named.written))
        same = {"", marker_key(named.marker), marker_key(named.written)}
        for stain in others:
            if marker_key(stain.marker) in same or names[stain].pulse == "width":
                yield _twin(stain.channel.name, of=first.channel.name)
            else:
                yield _stained_channel(stain)


def _stained_channel(stain: Stain) -> ChannelInfo:
    channel, metal = stain.channel.name, stain.metal is not None
    name = parse_channel(channel)
    if stain.marker:
        role = stain_role(stain.marker)
        info = _info(channel, name.plain if role == "empty" else stain.marker, role, metal)
        return (
            info if marker_key(stain.written) == info.key else replace(info, written=stain.written)
        )
    if name.pulse == "width":
        return _info(channel, name.plain, "length")
    by_element: dict[str, Role] = {"Ir": "dna", "BCKG": "empty"}
    role = by_element.get(stain.metal.element, "unnamed") if stain.metal else "unnamed"
    return _info(channel, name.plain or channel, role, metal)


def _prefer_compensated(infos: Sequence[ChannelInfo]) -> list[ChannelInfo]:
    """Scatter, too, may be stored both before and after compensation."""
    copies = {i.key: i.channel for i in infos if parse_channel(i.channel).compensated}
    return [
        _twin(info.channel, of=copies[info.key])
        if info.role == "scatter" and copies.get(info.key, info.channel) != info.channel
        else info
        for info in infos
    ]


def _with_unique_keys(infos: Sequence[ChannelInfo]) -> tuple[ChannelInfo, ...]:
    """Two channels with one marker stay apart, each labelled with its channel."""
    uses = Counter(info.key for info in infos if info.role != "twin")
    unique, taken = [], set(uses)
    for info in infos:
        if uses[info.key] > (info.role != "twin"):
            label = f"{info.label}{ON}{parse_channel(info.channel).plain}"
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
