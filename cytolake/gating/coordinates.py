"""From one sample's values to coordinates on the axes of gates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np

from cytolake.errors import InputError, suggest
from cytolake.formats.fcs.spillover import SPELLINGS
from cytolake.formats.recording import Header
from cytolake.gating.hierarchy import Axis, Hierarchy, concerning
from cytolake.prepare import ChannelInfo, NoTransform, Recipe, describe_channels, scale
from cytolake.prepare.channels import dye_places
from cytolake.prepare.compensation import matrix_for, mixing
from cytolake.prepare.spelling import channel_key, marker_key, parse_channel
from cytolake.prepare.transforms import BaseTransform


@dataclass(frozen=True, eq=False)
class Coordinates:
    """Without a recipe, the axes are columns of the cohort's prepared values."""

    columns: Mapping[Axis, int]
    titles: Mapping[Axis, str]
    recipe: Recipe | None = None
    compensates: bool = False

    def gaps(self, stored: np.ndarray, prepared: np.ndarray) -> np.ndarray:
        """The rows that lack a finite value in something that an axis is made from."""
        values = stored if self.recipe else prepared
        if (finite := np.isfinite(values)).all():
            return np.empty(0, int)
        used = self.recipe.sources if self.recipe else list(self.columns.values())
        return np.flatnonzero(~finite[:, used].all(axis=1))

    @cached_property
    def rows(self) -> dict[Axis, int]:
        """Where each axis is in the result of a call."""
        return {axis: row for row, axis in enumerate(self.columns)}

    def __call__(self, stored: np.ndarray, prepared: np.ndarray) -> np.ndarray:
        """(axes, events) float64."""
        from cytolake.kernels.geometry import by_axis

        events = self.recipe.apply(stored) if self.recipe else np.ascontiguousarray(prepared)
        for axis, column in self.columns.items():
            if axis.ratio:
                _, a, b, c = axis.ratio
                with np.errstate(all="ignore"):
                    ratio = a * (events[:, column] - b) / (events[:, column + 1] - c)
                events[:, column] = axis.transform(ratio)
        clamps = np.array([axis.clamp for axis in self.columns])
        return by_axis(events, np.array([*self.columns.values()]), clamps)


def on_stored(gates: Hierarchy, header: Header, aliases: Mapping[str, str]) -> Coordinates:
    """The gates' own compensation and transforms, applied to a sample's stored channels."""
    columns: dict[Axis, int] = {}
    titles: dict[Axis, str] = {}
    transforms: list[BaseTransform] = []
    signals: list[_Signal] = []
    for gate in gates:
        for axis in gate.axes:
            if axis in columns:
                continue
            parts = [axis, replace(axis, channel=axis.ratio.denominator)] if axis.ratio else [axis]
            with concerning(f"Gate {gate.name!r}"):
                found = [_signal(part, header, aliases) for part in parts]
            columns[axis], titles[axis] = len(signals), " / ".join(s.title for s in found)
            signals += found
            transforms += [NoTransform()] * 2 if axis.ratio else [axis.transform]
    weights = np.array([signal.weights for signal in signals])
    sources = np.flatnonzero(weights.any(axis=0))
    channels = [header.channels[source] for source in sources]
    recipe = Recipe(
        markers=tuple(signal.title for signal in signals),
        compensated="as the gates say",
        channels=len(header.channels),
        sources=sources,
        rates=np.array([scale.rate(channel) for channel in channels]),
        weights=weights[:, sources] * [scale.factor(channel) for channel in channels],
        transforms=cast(Any, tuple(transforms)),  # FlowJo's scales are not among the user's.
        projection=None,
        expects=None,
        telling=(),
    )
    return Coordinates(columns, titles, recipe, any(signal.compensates for signal in signals))


class _Signal(NamedTuple):
    weights: np.ndarray
    """On each stored channel's linear value."""
    title: str
    compensates: bool


def _signal(axis: Axis, header: Header, aliases: Mapping[str, str]) -> _Signal:
    name, matrix = axis.channel, axis.matrix
    marked = parse_channel(name).compensated
    if marked and matrix == "none":
        matrix = "file"
    spillover = matrix_for(header, matrix)
    written = any(header.keywords.get(keyword, "").strip("0 ") for keyword in SPELLINGS)
    if matrix == "file" and written and not spillover:
        raise InputError(
            "It is drawn with the sample's own matrix, which cannot be read: see the sample's "
            "`repairs`. Put a matrix into the file of gates."
        )
    infos = describe_channels(header, aliases, spillover)
    stored = infos[: len(header.channels)]
    if spillover and spillover.dyes != spillover.detectors and name in spillover.dyes:
        unmixed = {info.channel: n for n, info in enumerate(infos) if n >= len(stored)}
        places = dye_places(spillover.dyes, spillover.detectors, stored)
        place = unmixed.get(name, places[spillover.dyes.index(name)])
    else:
        place = find_place(name, infos)
    if place is None:
        raise missing_channel(name, infos)

    info = infos[place]
    exported = parse_channel(info.channel).compensated
    if exported and matrix == "none" and channel_key(name) == channel_key(info.channel):
        raise InputError(
            f"It is drawn on {name} before compensation, but the sample has only {info.channel}. "
            "Ingest the raw file, or draw the gate on the compensated channel."
        )
    if marked and not exported and spillover is None:
        raise InputError(
            f"It is drawn on {name}, but the sample has no matrix to compensate with. "
            "Add the sample to the workspace, and give it a matrix there."
        )
    mixed = mixing(header, infos, [place], "none" if exported or not spillover else matrix)
    channel = parse_channel(info.channel).plain
    title = info.label if marker_key(channel) == info.key else f"{info.label} ({channel})"
    return _Signal(mixed.weights[0] * axis.gain, title, mixed.compensates)


def missing_channel(name: str, infos: Sequence[ChannelInfo]) -> InputError:
    known = [text for info in infos for text in (info.channel, info.label)]
    return InputError(f"The sample has no channel or marker {name!r}. {suggest(name, known)}")


def find_place(name: str, infos: Sequence[ChannelInfo]) -> int | None:
    """A channel in any plain spelling, or a marker. An area never stands in for a height."""
    spelled = [n for n, info in enumerate(infos) if channel_key(info.channel) == channel_key(name)]
    marked = parse_channel(name).compensated

    def unlikeness(place: int) -> tuple[bool, bool]:
        channel = infos[place].channel
        return channel != name, parse_channel(channel).compensated != marked

    by_marker = (n for n, info in enumerate(infos) if info.key == marker_key(name))
    return min(spelled, key=unlikeness) if spelled else next(by_marker, None)
