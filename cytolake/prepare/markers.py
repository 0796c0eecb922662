"""Which markers a cohort is analysed on, and what that leaves out."""

from collections import Counter
from collections.abc import Mapping, Sequence

from cytolake.errors import InputError, UsageError, counted, some, suggest
from cytolake.formats.recording import Header
from cytolake.notes import Choice, Omission
from cytolake.prepare.channels import ON, ChannelInfo, default_markers, describe_channels
from cytolake.prepare.compensation import Matrices, Matrix, matrix_for, matrix_of
from cytolake.prepare.naming import bare_marker
from cytolake.prepare.panels import commonest, group_panels, plan_analyses
from cytolake.prepare.preparation import Preparation
from cytolake.prepare.spelling import channel_key, marker_key, natural_order, parse_channel
from cytolake.prepare.tags import find_metal

Described = Counter[ChannelInfo]
"""Each distinct channel of a cohort, with the number of samples that have it."""


def describe(header: Header, preparation: Preparation, matrix: Matrix | None) -> list[ChannelInfo]:
    spillover = matrix_for(header, matrix or preparation.compensation)
    return describe_channels(header, preparation.aliases, spillover)


def choose_markers(
    headers: Mapping[str, Header], preparation: Preparation, matrix: Matrices = None
) -> tuple[Preparation, list[Choice]]:
    """Fill in `markers`, or check the given ones and put each channel name's marker in its place.

    `matrix` is the user's, whose dyes can be markers although they are no channels.
    """
    described = _describe_all(headers, preparation, matrix)
    choices = _review_aliases(preparation.aliases, described)
    if preparation.markers is None:
        panels = group_panels(headers, preparation.aliases, matrix, preparation.compensation)
        analyses = plan_analyses(panels)
        if not analyses:
            raise InputError(
                "No sample has a fluorescence or mass channel. Name the channels to analyse in "
                f"`markers`; there are: {some(dict.fromkeys(i.channel for i in described), 30)}."
            )
        markers = analyses[0].markers
        choices.append(_explain(markers, analyses[0].reason, described))
    else:
        markers = tuple(_identify(name, described, preparation) for name in preparation.markers)
        keys = [marker_key(marker) for marker in markers]
        if twice := [
            m for m, key in zip(preparation.markers, keys, strict=True) if keys.count(key) > 1
        ]:
            raise UsageError(f"`markers` names a marker twice: {some(twice)}. Keep one of them.")
    overrides = {
        _identify(name, described, preparation): transform
        for name, transform in preparation.marker_transforms.items()
    }
    update = {"markers": markers, "marker_transforms": overrides}
    return preparation.model_copy(update=update), choices


def missing_markers(
    header: Header, preparation: Preparation, matrix: Matrix | None = None
) -> list[str]:
    """The chosen markers that a sample lacks."""
    keys = {info.key for info in describe(header, preparation, matrix) if info.role != "detector"}
    return [marker for marker in preparation.chosen_markers() if marker_key(marker) not in keys]


def unused_channels(
    headers: Mapping[str, Header], preparation: Preparation, matrix: Matrices = None
) -> list[Omission]:
    """Every channel that is not analysed, with the number of samples that have it."""
    chosen = set(map(marker_key, preparation.chosen_markers()))
    described = _describe_all(headers, preparation, matrix)
    holders: Counter[str] = Counter()
    for info, samples in described.items():
        holders[info.key] += samples
    unused: Counter[tuple[str, str]] = Counter()
    for info, samples in described.items():
        if info.key in chosen:
            continue
        reason = info.reason
        if info.role == "marker":
            reason = "It is not among the chosen markers."
            if holders[info.key] < len(headers):
                reason = f"It is in only {holders[info.key]:,} of {len(headers):,} samples."
        unused[_display(info), reason] += samples
    ordered = sorted(unused, key=lambda entry: (natural_order(entry[0]), entry[1]))
    return [Omission("channel", name, reason, unused[name, reason]) for name, reason in ordered]


def _display(info: ChannelInfo) -> str:
    if info.role == "twin" or info.label in info.channel:
        return info.channel
    return info.label if ON in info.label else f"{info.label}{ON}{info.channel}"


def _describe_all(
    headers: Mapping[str, Header], preparation: Preparation, matrix: Matrices
) -> Described:
    return Counter(
        info
        for sample, header in headers.items()
        for info in describe(header, preparation, matrix_of(sample, matrix))
    )


def _review_aliases(aliases: Mapping[str, str], described: Described) -> list[Choice]:
    """An alias outranks the file, so say where the two differ, and where an alias found nothing."""
    overruled = {f"{info.written} as {info.label}" for info in described if info.written}
    reached = {marker_key(i.label.partition(ON)[0]) for i in described}
    reached |= {marker_key(info.channel) for info in described}
    idle = [
        spelling
        for spelling, marker in aliases.items()
        if reached.isdisjoint(map(marker_key, (spelling, marker, _bare(marker))))
    ]
    reviews = [
        (overruled, "Markers that files name otherwise are read as the aliases say."),
        (idle, "These aliases match no channel or marker, and have no effect."),
    ]
    return [Choice("prepare.aliases", some(sorted(n), 50), reason) for n, reason in reviews if n]


def _bare(name: str) -> str:
    return bare_marker(name, find_metal(name)) or bare_marker(name, None) or name


def _explain(markers: Sequence[str], reason: str, described: Described) -> Choice:
    keys = set(map(marker_key, markers))
    chosen = default_markers([info for info in described if info.key in keys])
    if chosen[0].role == "marker":
        value, basis = counted(len(markers), "marker"), "These channels have a marker name."
    else:
        value = counted(len(markers), "channel")
        basis = (
            "No channel has a marker name, so all that measure a stain are used; "
            "a panel sheet (--panel) can name them."
        )
    return Choice("prepare.markers", f"{value}: {some(markers, 50)}", f"{basis} {reason}")


def _is_raw_copy(info: ChannelInfo) -> bool:
    return info.role == "twin" and info.label != parse_channel(info.channel).plain


def _identify(name: str, described: Described, preparation: Preparation) -> str:
    """The label that a user's name for a marker or a channel stands for."""
    usable = Counter({info: n for info, n in described.items() if info.role != "detector"})
    aliases = {marker_key(spelling): marker for spelling, marker in preparation.aliases.items()}
    for matches in (
        lambda info: info.key == marker_key(name),
        lambda info: channel_key(info.channel) == channel_key(name) and not _is_raw_copy(info),
        lambda info: info.key == marker_key(_bare(aliases.get(marker_key(name), name))),
    ):
        labels: Counter[str] = Counter()
        for info in filter(matches, usable):
            labels[info.label] += usable[info]
        if len(set(map(marker_key, labels))) > 1:
            raise UsageError(
                f"The channel {name!r} holds different markers: {some(sorted(labels))}. "
                "Name the marker instead."
            )
        if labels:
            return name if name in labels else commonest(labels)
    known = sorted({info.label for info in usable}, key=natural_order)
    if several := [
        label for label in known if marker_key(label.partition(ON)[0]) == marker_key(name)
    ]:
        raise UsageError(f"Several channels hold {name!r}. Choose from: {some(several)}.")
    raise UsageError(f"No sample has a marker or channel {name!r}. {suggest(name, known)}")
