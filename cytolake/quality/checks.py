"""Checks of whole samples. They flag a sample, and never leave one out."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from cytolake.cohort import Cohort
from cytolake.errors import UsageError, counted
from cytolake.prepare.roles import instrument_role
from cytolake.quality.isolation import far_from_batch, far_from_subject
from cytolake.quality.layout import Inapplicable
from cytolake.quality.profiles import profiles
from cytolake.quality.pulses import CROWDED
from cytolake.store.derived import Arrays

_ENOUGH_EVENTS, _FEWEST_EVENTS = 1_000, 100
_LEAST_PEERS = 6
_NEARLY_ALL = 0.9
_SMALLEST_SLOPE = 0.03
_CLEAR_OF_NOISE = 5
_TIGHT = 0.3
"""The range of a ratio, over its median, below which two markers rise as one."""
_TIMES_USUAL = 2


class Flag(NamedTuple):
    sample: str
    marker: str
    detail: str


@dataclass(frozen=True, repr=False, eq=False)
class SampleChecks:
    flags: pd.DataFrame
    """`sample`, `check`, `marker` and `detail`, with a row for each thing that looks wrong."""
    skipped: dict[str, str]
    """Why a check could be made on no sample."""

    def __repr__(self) -> str:
        flagged = counted(self.flags["sample"].nunique(), "sample")
        return f"<SampleChecks: {flagged} flagged, {counted(len(self.skipped), 'check')} skipped>"


def check_samples(cohort: Cohort, distances: xr.Dataset | None = None) -> SampleChecks:
    """Flag samples with few events, a dead or saturated channel, a likely compensation error, or
    a large distance from their batch or their subject's other visits.

    Args:
        cohort: Usually with its masks applied.
        distances: A result of `cytolake.distances`, which the last two checks need.

    Example::

        cl.quality.check_samples(cohort, cl.distances(cohort)).flags
    """
    if not isinstance(cohort, Cohort) or not isinstance(distances, xr.Dataset | None):
        raise UsageError("Give a cohort and, if you have it, the result of `cl.distances`.")
    counts = cohort.census.usable
    found = {name: own for name, own in profiles(cohort).items() if counts[name] >= _FEWEST_EVENTS}
    checks: dict[str, Iterator[Flag]] = {
        "few events": _few_events(cohort),
        "dead channel": _dead_channels(found, cohort.markers),
        "saturated channel": _saturated(found),
        "compensation": _compensation(found, cohort.markers),
        "far from its batch": _far(cohort, distances, "batch"),
        "far from its subject": _far(cohort, distances, "subject"),
    }
    rows, skipped = [], {}
    for check, flags in checks.items():
        try:
            rows += [(flag.sample, check, flag.marker, flag.detail) for flag in flags]
        except Inapplicable as why:
            skipped[check] = str(why)
    table = pd.DataFrame(rows, columns=["sample", "check", "marker", "detail"])
    return SampleChecks(table.sort_values("sample", kind="stable", ignore_index=True), skipped)


def _few_events(cohort: Cohort) -> Iterator[Flag]:
    counts = cohort.census.usable
    usual = int(np.median(list(counts.values())))
    for name, count in counts.items():
        if count < max(_FEWEST_EVENTS, min(_ENOUGH_EVENTS, usual / 2)):
            yield Flag(name, "", f"It has {counted(count, 'event')}, where {usual:,} is usual.")


def _dead_channels(found: Mapping[str, Arrays], markers: Sequence[str]) -> Iterator[Flag]:
    if len(found) < 2:
        raise Inapplicable("It takes other samples to tell a dead channel from a negative one.")
    lowest, _, upper, highest = np.stack([p["quantiles"] for p in found.values()], axis=1)
    flat = lowest == highest
    flat &= np.median(upper > lowest, axis=0) >= 0.5
    # What a fifth of the cells exceed in nearly every other sample.
    bar = np.sort(upper, axis=0)[int(np.ceil((1 - _NEARLY_ALL) * len(found)))]
    width = np.median(highest - lowest, axis=0)
    dark = (highest < bar - width / 10) & (len(found) >= _LEAST_PEERS)
    names = list(found)
    for row, column in np.argwhere(flat | dark):
        marker = markers[column]
        detail = (
            f"{marker} has one value in nearly every event, as from a detector that is off."
            if flat[row, column]
            else f"Hardly a cell shows {marker}, which nearly all other samples have. Its "
            "antibody may have been left out, unless this subject lacks those cells."
        )
        yield Flag(names[row], marker, detail)


def _having(found: Mapping[str, Arrays], field: str) -> dict[str, Arrays]:
    if having := {name: profile for name, profile in found.items() if field in profile}:
        return having
    reasons = sorted(
        {str(profile["skipped"]) for profile in found.values() if "skipped" in profile}
    )
    raise Inapplicable(" ".join(reasons) or "It needs a thousand events on stored channels.")


def _saturated(found: Mapping[str, Arrays]) -> Iterator[Flag]:
    for name, profile in _having(found, "saturated").items():
        for detector, share in zip(
            profile["detectors"].tolist(), profile["saturated"], strict=True
        ):
            if share > CROWDED / 2:
                detail = (
                    f"{share:.0%} of its events are at the upper limit of {detector}. They are "
                    "not masked, and their values are too low."
                )
                yield Flag(name, detector, detail)


def _compensation(found: Mapping[str, Arrays], markers: Sequence[str]) -> Iterator[Flag]:
    found = _having(found, "slopes")
    usual = np.median([profile["slopes"][2] for profile in found.values()], axis=0)
    is_dye = np.array([instrument_role(marker) is None for marker in markers])
    pairs = np.outer(is_dye, is_dye) & ~np.eye(len(markers), dtype=bool)
    for name, profile in found.items():
        (low, slope, high), heights = profile["slopes"], profile["heights"]
        bright = heights.diagonal()[:, None] > _CLEAR_OF_NOISE
        # No biology takes a signal below zero, whereas a diagonal must also be unusual.
        over = (high < -_SMALLEST_SLOPE) & (heights < -_CLEAR_OF_NOISE)
        under = (high - low < _TIGHT * slope) & (heights > _CLEAR_OF_NOISE)
        under &= low > np.maximum(_TIMES_USUAL * usual, _SMALLEST_SLOPE)
        wrong = (over | under) & bright & pairs
        if wrong.any():
            a, b = divmod(int(np.where(wrong, np.abs(heights), 0).argmax()), len(markers))
            detail = (
                f"In the cells brightest for {markers[a]}, {markers[b]} reads {slope[a, b]:+.0%} "
                f"of {markers[a]}, which suggests {'over' if over[a, b] else 'under'}compensation."
            )
            if more := int(wrong.sum()) - 1:
                detail += f" So it is for {counted(more, 'more pair')}."
            yield Flag(name, markers[b], detail)


def _far(cohort: Cohort, d: xr.Dataset | None, role: str) -> Iterator[Flag]:
    column = getattr(cohort.design, role)
    if d is None or column is None:
        raise Inapplicable(f"The design names no {role}." if d else "No distances were given.")
    names = d["sample"].values.tolist()
    sheet, matrix = cohort.samples.reindex(names), d["distance"].sel(other=names).values
    groups = pd.factorize(sheet[column])[0]
    if role == "batch":
        found = far_from_batch(matrix, groups, names)
    else:
        visits = pd.factorize(sheet[visit])[0] if (visit := cohort.design.visit) else None
        found = far_from_subject(matrix, groups, names, visits)
    for place, detail in found:
        yield Flag(names[place], "", detail)
