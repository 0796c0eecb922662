"""A positivity threshold for each marker, fitted once to a cohort's pooled events."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from numbers import Real

import numpy as np

from cytolake.cohort import Cohort
from cytolake.cohort.pooled import fit_to_pooled, tidy
from cytolake.errors import UsageError
from cytolake.kernels.valleys import positivity_threshold
from cytolake.notes import Choice
from cytolake.store.pins import Fitted


def fit_thresholds(
    cohort: Cohort, given: Mapping[str, float]
) -> tuple[dict[str, float], list[Choice]]:
    """A positivity threshold for each marker: as given, or else from pooled events."""
    if wrong := [name for name, at in given.items() if not isinstance(at, Real) or at != at]:
        raise UsageError(f"The threshold of {wrong[0]} is {given[wrong[0]]!r}. Give a number.")
    cohort = _before_narrowing(cohort).unprojected
    choices: list[Choice] = []

    def fitted() -> dict[str, float]:
        fit = partial(fit_to_pooled, cohort.usable.values(), partial(_thresholds, cohort.markers))
        thresholds, reasons = cohort.pinned("thresholds", fit)
        choices.extend(reasons)
        return thresholds

    return cohort.by_column("thresholds", given, fitted), choices


def _before_narrowing(cohort: Cohort) -> Cohort:
    """Among T cells alone, the threshold of CD3 would cut the positive events in two."""
    if not cohort.narrowed:
        return cohort
    members = {
        name: replace(member, gates=tuple(g for g in member.gates if g.mask), labels=None)
        for name, member in cohort.members.items()
    }
    return replace(cohort, members=members, narrowed=(), labels=None)


def edited_thresholds(cohort: Cohort, given: Mapping[str, float] | None) -> dict[str, float]:
    """Those that differ from the fitted ones, so that writing a default down changes nothing."""
    if not given:
        return {}
    fitted = fit_thresholds(cohort, {})[0]
    return {name: at for name, at in fit_thresholds(cohort, given)[0].items() if at != fitted[name]}


def readable(threshold: float, values: np.ndarray) -> float:
    """Rounded for people to read, on a scale that a few wild values cannot stretch."""
    spread = values.clip(*np.quantile(values, [0.01, 0.99], method="nearest")).std()
    return tidy(threshold, spread) if spread > 1e-9 * abs(threshold) else threshold


def _thresholds(markers: tuple[str, ...], pool: np.ndarray) -> Fitted:
    thresholds: dict[str, float] = {}
    by_method: dict[str, list[str]] = {}
    for marker, values in zip(markers, pool.T, strict=True):
        threshold, method = positivity_threshold(values)
        thresholds[marker] = readable(threshold, values)
        by_method.setdefault(method, []).append(marker)
    how = "; ".join(f"{method} for {', '.join(names)}" for method, names in by_method.items())
    reason = f"From pooled events: {how}."
    return thresholds, [Choice("thresholds", "a positivity threshold for each marker", reason)]
