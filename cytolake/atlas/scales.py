"""Bringing a cohort to the scale on which an atlas was fitted, or refusing to."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from cytolake.atlas.frozen import FrozenAtlas
from cytolake.cohort import Cohort
from cytolake.cohort.events import Events
from cytolake.engine.samples import Summary, map_samples
from cytolake.errors import InputError, some
from cytolake.prepare import Preparation
from cytolake.prepare.spelling import marker_key
from cytolake.store.derived import Arrays

_TIMES = 2
"""A sample whose typical marker reaches this many times further, or less far, is on another
scale. Biology moves some markers so much, but not most of them."""
_OVERRIDE = "If you know that the scales agree, set `check_scale: false`."


@dataclass(frozen=True)
class Scaled:
    cohort: Cohort
    columns: tuple[int, ...]
    """The atlas's markers among the cohort's."""
    remade: bool
    """Whether the cohort had to be prepared anew."""


def scale_of(cohort: Cohort, markers: Sequence[str]) -> Preparation | None:
    """What decides these markers' values, without what only suits this cohort's files."""
    own = cohort.preparation
    if not own.resolved:
        return None
    return Preparation(
        markers=tuple(markers),
        stored_values=own.stored_values,
        compensation="file" if own.matrix_address else own.compensation,
        marker_transforms={m: transform for m in markers if (transform := own.transform_of(m))},
    )


def on_scale(cohort: Cohort, atlas: FrozenAtlas) -> Scaled:
    """The cohort with the atlas's markers, under the atlas's transforms."""
    cohort, scale, own = (
        cohort.unprojected,
        atlas.manifest.reference.preparation,
        cohort.preparation,
    )
    if scale is None or not own.resolved:
        cohort = cohort if scale else cohort.with_markers(atlas.markers)
        return Scaled(cohort, atlas.columns_in(cohort.markers), cohort.preparation != own)
    if len({_state(scale), _state(own)} - {None}) > 1:
        raise InputError(
            f"The atlas was fitted on files of {_state(scale)} values, and these hold "
            f"{_state(own)} ones, so their scales cannot be matched. Fit an atlas on files like "
            "these, or export them as its reference was."
        )
    wanted = {marker: scale.transform_of(marker) for marker in atlas.markers}
    present = set(map(marker_key, cohort.markers))
    agreed = [m for m, t in wanted.items() if marker_key(m) in present and own.transform_of(m) == t]
    if len(agreed) == len(wanted):
        return Scaled(cohort, atlas.columns_in(cohort.markers), remade=False)
    if cohort.remake is None or not all(member.recipe for member in cohort.members.values()):
        raise InputError(
            "Merged tubes cannot be brought to the atlas's scale. Prepare them with its markers "
            f"and transforms: {some((f'{m}: {t}' for m, t in wanted.items()), 50)}."
        )
    markers, transforms = atlas.markers, wanted
    if is_normalised(cohort):  # Its corrections are for its own columns, under its own transforms.
        if other := [m for m in markers if marker_key(m) in present and m not in agreed]:
            raise InputError(
                "The cohort was normalised under other transforms than the atlas's. Prepare it "
                f"with those first: {some((f'{m}: {wanted[m]}' for m in other), 50)}."
            )
        more = {m: wanted[m] for m in markers if marker_key(m) not in present}
        markers = (*cohort.markers, *more)
        transforms = {m: own.transform_of(m) for m in cohort.markers} | more
    changes = {"markers": markers, "marker_transforms": transforms, "sma": None}
    remade = reduce(Cohort.then, cohort.steps, cohort.remake(own.model_copy(update=changes)))
    return Scaled(remade, atlas.columns_in(remade.markers), remade=True)


def is_normalised(cohort: Cohort) -> bool:
    return any(step.adjusts for step in cohort.steps)


def misfits(scaled: Scaled, atlas: FrozenAtlas, names: Sequence[str]) -> dict[str, str]:
    """The samples that transforms alone do not bring to the atlas's scale, with the reasons."""
    cohort, scale = scaled.cohort, atlas.manifest.reference.preparation
    own = cohort.preparation
    if scale is None and own.resolved:
        raise InputError(
            "The atlas was fitted on arrays, so it has no record of their scale. Fit it on a "
            f"lake's cohort. {_OVERRIDE}"
        )
    reasons = {}
    if scale and own.resolved and (scale.compensation == "none") != (own.compensation == "none"):
        reasons = {
            name: f"The atlas was fitted with `compensation: {scale.compensation}`, and this "
            f"cohort has `compensation: {own.compensation}`. Use the same. {_OVERRIDE}"
            for name in names
            if own.matrix_address or ((head := cohort.headers.get(name)) and head.spillover)
            if "transformed" not in (scale.stored_values, own.stored_values)
        }
    expected = _reach(atlas.cells[list(atlas.markers)].to_numpy()[:: len(atlas.cells) // 9973 + 1])
    samples = [cohort.members[name] for name in names]
    found = map_samples("Checking the scale", samples, _Reach(columns=scaled.columns))
    for name, one in zip(names, found, strict=True):
        ratios = (one["reach"] + 1e-12) / (expected + 1e-12)
        if not 1 / _TIMES <= (ratio := np.median(ratios)) <= _TIMES:
            reasons[name] = (
                f"Its markers typically reach {ratio:.2g} times as far as the atlas's, so it is on "
                f"another scale. Prepare it as the reference was. {_OVERRIDE}"
            )
    return reasons


def _state(preparation: Preparation) -> str | None:
    if preparation.stored_values in ("raw", "transformed"):
        return preparation.stored_values
    transforms = map(preparation.transform_of, preparation.chosen_markers())
    return "raw" if any(transform and transform.compresses for transform in transforms) else None


def _reach(values: np.ndarray) -> np.ndarray:
    return np.quantile(abs(values), 0.995, axis=0)


class _Reach(Summary):
    name, version = "reach", 1
    columns: tuple[int, ...]

    def summarise(self, events: Events) -> Arrays:
        return {"reach": _reach(events.draw(2_000).values.take(self.columns, axis=1))}
