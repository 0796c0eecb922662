"""The settings that depend on a cohort's events, chosen once from a few of each sample."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cytolake.errors import InputError, counted, some
from cytolake.formats.recording import Channel, Header
from cytolake.notes import Choice
from cytolake.prepare import projection, scale
from cytolake.prepare.compensation import Matrix
from cytolake.prepare.estimates import Pooled, complete, is_mass, rounded, span
from cytolake.prepare.markers import describe
from cytolake.prepare.preparation import Preparation
from cytolake.prepare.rawness import LIMIT, state_of, telling_columns
from cytolake.prepare.recipe import locate, make_recipe, refuse_second_preparation, scale_conflict
from cytolake.prepare.roles import instrument_role
from cytolake.prepare.spelling import parse_channel
from cytolake.prepare.transforms import AnyTransform, Arcsinh, Linear, Logicle, NoTransform


@dataclass(frozen=True, eq=False)
class Probe:
    """A seeded draw of one sample's events."""

    header: Header
    stored: np.ndarray
    """(n, channels)."""
    matrix: Matrix | None = None
    """As for `make_recipe`."""


def resolve(
    preparation: Preparation, probes: Sequence[Probe], *, drop_constant: bool = False
) -> tuple[Preparation, list[Choice]]:
    """Fill every setting that was left out with a literal value, and say why.

    `drop_constant` takes markers that never vary out of `markers`; it suits default markers.
    """
    if preparation.resolved and not (drop_constant and probes):
        return preparation, []
    if not probes:
        raise InputError("No sample has all of the markers. Name fewer of them in `markers`.")
    draft = _Draft(preparation)
    if preparation.stored_values is None:
        _choose_state(draft, probes)
    refuse_second_preparation(draft.preparation)
    if preparation.compensation is None:
        _choose_compensation(draft, probes)
    pool = _pool(draft.preparation, probes)
    pooled = {marker: pool.marker(marker) for marker in pool.values}
    if drop_constant:
        _drop_constant(draft, pooled)
    _choose_transforms(draft, pooled)
    _choose_comparable_scales(draft, pooled)
    if preparation.sma and not preparation.sma.resolved:
        _fit_projection(draft, pool, preparation.sma.dimensions)
    return draft.preparation, draft.choices


class _Draft:
    """A preparation that is being filled in, and the choices so far."""

    def __init__(self, preparation: Preparation) -> None:
        self.preparation = preparation
        self.choices: list[Choice] = []

    def choose(self, setting: str, value: Any, reason: str, shown: str = "") -> None:
        self.preparation = self.preparation.model_copy(update={setting: value})
        self.choices.append(Choice(f"prepare.{setting}", shown or str(value), reason))

    def choose_override(self, marker: str, transform: AnyTransform, reason: str) -> None:
        overrides = self.preparation.marker_transforms | {marker: transform}
        self.preparation = self.preparation.model_copy(update={"marker_transforms": overrides})
        self.choices.append(Choice(f"prepare.marker_transforms.{marker}", str(transform), reason))


@dataclass(frozen=True)
class _Pool:
    """The probes' compensated, linear values, by marker."""

    values: dict[str, np.ndarray]
    tops: dict[str, list[float]]
    metals: set[str]

    def marker(self, name: str) -> Pooled:
        values, tops = self.values[name], sorted(self.tops[name])
        top = tops[len(tops) // 2] if tops else None
        return Pooled(values[np.isfinite(values)], top, name in self.metals)


def _choose_state(draft: _Draft, probes: Sequence[Probe]) -> None:
    states: Counter[str | None] = Counter()
    plainly = draft.preparation.needs_raw_values  # Only plain evidence overrules the user.
    for probe in probes:
        infos = describe(probe.header, draft.preparation, probe.matrix)
        places = locate(draft.preparation.chosen_markers(), infos)
        columns = telling_columns(probe.header, infos, places)
        states[state_of(probe.stored, columns, plainly=plainly)] += 1
    state, count, sign = "raw", len(probes) - states["transformed"], "show no sign of a transform"
    if states["transformed"] > states["raw"]:
        state, count = "transformed", states["transformed"]
        sign = f"are fractions, and 99% of every marker's lie between -{LIMIT:g} and {LIMIT:g}"
    probed = counted(len(probes), "probed sample")
    draft.choose("stored_values", state, f"In {count:,} of {probed}, the values {sign}.")


def _choose_compensation(draft: _Draft, probes: Sequence[Probe]) -> None:
    if draft.preparation.stored_values == "transformed":
        draft.choose("compensation", "none", "Transformed values cannot be compensated.")
        return
    headers = [probe.header for probe in probes if probe.matrix is None]
    matrices = [header.spillover for header in headers if header.spillover]
    exported = sum(any(parse_channel(c.name).compensated for c in h.channels) for h in headers)
    spills = sum(any(np.count_nonzero(row) > 1 for row in m.values) for m in matrices)
    if not headers:
        draft.choose("compensation", "file", "The sample sheet says how to compensate each sample.")
    elif spills or exported or len(matrices) == len(headers):
        reason = f"{len(matrices):,} of {counted(len(headers), 'probed sample')} carry a matrix."
        if spills < len(matrices):
            reason += f" In {len(matrices) - spills:,} it has no spillover, and changes nothing."
        if exported:
            reason += f" The Comp- channels of {exported:,} are not compensated again."
        draft.choose("compensation", "file", reason)
    else:
        reason = "No probed sample carries a matrix with spillover. A file that does will use it."
        draft.choose("compensation", "if-present", reason)


def _pool(preparation: Preparation, probes: Sequence[Probe]) -> _Pool:
    """Samples that cannot be prepared are passed over here, and named when their turn comes."""
    markers = preparation.chosen_markers()
    untransformed = preparation.model_copy(
        update={"marker_transforms": dict.fromkeys(markers, NoTransform()), "sma": None}
    )
    blocks, metals, failures = [], set(), []
    tops: dict[str, list[float]] = {marker: [] for marker in markers}
    for probe in probes:
        try:
            recipe = make_recipe(probe.header, untransformed, probe.matrix)
        except InputError as error:
            failures.append(str(error))
            continue
        if conflict := scale_conflict(recipe, probe.stored):
            failures.append(conflict)
            continue
        blocks.append(recipe.apply(probe.stored))
        infos = describe(probe.header, preparation, probe.matrix)
        for marker, place in zip(markers, locate(markers, infos), strict=True):
            if infos[place].metal:
                metals.add(marker)
            if place < len(probe.header.channels):
                tops[marker] += _top(probe.header.channels[place])
    if not blocks:
        raise InputError(f"No sample can be prepared. Of the first: {failures[0]}")
    values = dict(zip(markers, np.concatenate(blocks).T, strict=True))
    return _Pool(values, tops, metals)


def _top(channel: Channel) -> list[float]:
    return [scale.linear(np.array([[channel.range]]), [channel]).item()] if channel.range else []


def _drop_constant(draft: _Draft, pooled: dict[str, Pooled]) -> None:
    kept = tuple(m for m, marker in pooled.items() if len(marker.values) and np.ptp(marker.values))
    if not kept:
        raise InputError("No marker varies between events, so there is nothing to compare.")
    if dropped := [marker for marker in pooled if marker not in kept]:
        reason = (
            f"Left out for being constant or empty in every probed sample: {some(dropped, 50)}."
        )
        draft.choose("markers", kept, reason, f"{counted(len(kept), 'marker')}: {some(kept, 50)}")
        for marker in dropped:
            del pooled[marker]


def _choose_transforms(draft: _Draft, pooled: dict[str, Pooled]) -> None:
    preparation = draft.preparation
    stains = [marker for marker in pooled if not instrument_role(marker)]
    served = [pooled[m] for m in [m for m in stains if not preparation.override_of(m)] or stains]
    transform, reason = preparation.transform, ""
    if transform is None:
        if preparation.stored_values == "transformed":
            transform, reason = NoTransform(), "The values are transformed already."
        elif is_mass(served):
            transform, reason = Arcsinh(), "The channels are a mass cytometer's."
        else:
            transform, reason = Logicle(), "The values are fluorescence on a linear scale."
    how = ""
    if not transform.resolved:
        transform, how = complete(transform, served)
    if reason or how:
        draft.choose("transform", transform, f"{reason} {how}".strip())
    for marker, values in pooled.items():
        if (override := preparation.override_of(marker)) and not override.resolved:
            draft.choose_override(marker, *complete(override, [values]))


def _choose_comparable_scales(draft: _Draft, pooled: dict[str, Pooled]) -> None:
    """Scatter stays linear, and is given the spread of a typical marker."""
    transforms = {marker: draft.preparation.transform_of(marker) for marker in pooled}
    unscaled = [marker for marker, transform in transforms.items() if transform is None]
    if not unscaled:
        return
    spans = [span(transform(pooled[m].values)) for m, transform in transforms.items() if transform]
    typical = (float(np.median(spans)) if spans else 0.0) or 1.0
    for marker in unscaled:
        ratio = span(pooled[marker].values) / typical
        if ratio == 0 or 0.5 <= ratio <= 2:
            draft.choose_override(marker, NoTransform(), "It is on the markers' scale already.")
        else:
            reason = "This gives it the spread of a typical marker."
            draft.choose_override(marker, Linear(t=rounded(ratio)), reason)


def _fit_projection(draft: _Draft, pool: _Pool, dimensions: int) -> None:
    markers = draft.preparation.chosen_markers()
    columns = [t(pool.values[m]) for m in markers if (t := draft.preparation.transform_of(m))]
    fitted, share = projection.fit(np.column_stack(columns), markers, dimensions)
    events = counted(len(columns[0]), "pooled event")
    reason = f"Fitted on {events}, of whose variance it keeps {share:.0%}."
    draft.choose("sma", fitted, reason, counted(dimensions, "dimension"))
