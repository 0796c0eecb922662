"""Frequencies and intensities compared between groups, between visits, and between both."""

import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from typing import Literal, Unpack

import numpy as np
import pandas as pd

from cytolake.errors import CytolakeWarning, InputError, UsageError, counted
from cytolake.kernels.discoveries import q_values
from cytolake.settings import Settings, from_arguments
from cytolake.stats import columns
from cytolake.stats.contrasts import Side, Test, by_subject, contrast
from cytolake.stats.observations import (
    Data,
    Observations,
    Roles,
    Values,
    covariates_of,
    observe,
    with_hidden_visits,
)
from cytolake.stats.switching import across_periods, switching

Scale = Literal["auto", "linear", "log"]
Kind = Literal["groups", "visits", "changes"]

_FREQUENCY = re.compile(r"percent|%|(?<![a-z])(pct|freq\w*|counts?)(?![a-z])|per_microl", re.I)


class Recipe(Settings):
    test: Test = "regression"
    scale: Scale = "auto"
    reference: str | None = None
    baseline: str | None = None


def compare(
    data: Data,
    values: Values = None,
    *,
    test: Test = "regression",
    scale: Scale = "auto",
    reference: object = None,
    **roles: Unpack[Roles],
) -> pd.DataFrame:
    """Compare groups two at a time, at each visit. Groups of the same subjects are paired.

    Args:
        data: A table with a row for each sample, or a cohort.
        values: Columns of the table, by default all its numbers; for a cohort, columns of its
            `population_table`, by default `percent`. Or a table of values, indexed by sample.
        test: All allow for the batch, and "regression" for covariates too. "welch" is the paired
            t test on pairs. Either rank test is Mann-Whitney on groups and Wilcoxon on pairs.
        scale: "auto" is "log" for the regression of percentages and counts, and else "linear".
        reference: The group that the others are compared with. By default, every pair is.
        **roles: The columns `subject`, `visit`, `group`, `batch` and `covariates`, or a `design`.

    Returns:
        A row for each quantity and comparison. `estimate`, `low` and `high` are a difference or,
        on the log scale, a ratio. `q` is over all rows. Where `p` is missing, `note` says why.
        With three or more groups, `p_omnibus` asks whether any of the pairs differ.

    Example::

        cl.stats.compare(cohort, "median pS6", group="condition", subject="patient")
    """
    return _public("groups", data, values, roles, test=test, scale=scale, reference=reference)


def compare_visits(
    data: Data,
    values: Values = None,
    *,
    test: Test = "regression",
    scale: Scale = "auto",
    baseline: object = None,
    **roles: Unpack[Roles],
) -> pd.DataFrame:
    """Compare each visit with the baseline (by default the first) in each group, as `compare`."""
    return _public("visits", data, values, roles, test=test, scale=scale, baseline=baseline)


def compare_changes(
    data: Data,
    values: Values = None,
    *,
    test: Test = "regression",
    scale: Scale = "auto",
    reference: object = None,
    baseline: object = None,
    **roles: Unpack[Roles],
) -> pd.DataFrame:
    """The group-by-visit interaction: `compare` on each subject's change from baseline."""
    asked = {"test": test, "scale": scale, "reference": reference, "baseline": baseline}
    return _public("changes", data, values, roles, **asked)


def _public(kind: Kind, data: Data, values: Values, roles: Roles, **asked: object) -> pd.DataFrame:
    recipe = from_arguments(Recipe, {key: columns.text(value) for key, value in asked.items()})
    if recipe.test != "regression" and covariates_of(roles):
        raise UsageError(f'{recipe.test} cannot adjust for covariates. Use test="regression".')
    seen = observe(data, values, roles)
    replace(seen, notes=seen.notes + switching(seen).notes).warn()
    return announced(comparisons(kind, seen, recipe))


def announced(table: pd.DataFrame) -> pd.DataFrame:
    """The table, with a warning if some of its rows have no test, or an error if none has."""
    if len(reasons := table.loc[table["p"].isna(), "note"]):
        message = " ".join(reasons.value_counts().index[:2])
        if len(reasons) == len(table):
            raise InputError(f"Nothing was tested. {message}")
        count = f"{len(reasons):,} of {counted(len(table), 'row')}"
        warnings.warn(f"No test for {count}. {message}", CytolakeWarning, stacklevel=4)
    return table


def comparisons(kind: Kind, seen: Observations, recipe: Recipe) -> pd.DataFrame:
    name = str(seen.role("visit" if kind == "visits" else "group").name)
    if kind == "changes" and len(set(seen.subject)) == len(seen.subject):
        raise InputError("No subject has two samples, so no change is known. Name the `subject`.")
    if seen.values.columns.empty:
        raise UsageError("There is nothing to test. Name some columns as `values`.")
    if switching(seen).crossover:
        if kind == "changes":
            raise InputError(f"Subjects cross over between levels of {name}. Use `compare`.")
        seen = across_periods(seen) if kind == "groups" else seen.without("group")
    sides = _Sides(with_hidden_visits(seen), recipe)
    quantities = seen.values.columns.to_frame(index=False)
    parts = []
    for labels, side, reference in getattr(sides, kind)():
        found = contrast(name, side, reference, recipe.test)
        for key in ("estimate", "low", "high"):
            found[key][sides.logged] = np.exp(found[key][sides.logged].clip(max=700))
        scales = np.where(sides.logged, "log", "linear")
        parts.append(pd.DataFrame({**quantities, **labels, "scale": scales, **found}))
    if not parts:
        wanted = f"both {name} and {seen.design.visit}" if kind == "changes" else name
        raise InputError(f"No two samples to compare differ in {wanted}. Name another column.")
    table = pd.concat(parts, ignore_index=True)
    table.insert(table.columns.get_loc("p") + 1, "q", q_values(table["p"]))
    if kind != "visits" and seen.role("group").nunique() > 2:
        pairs = table["p"].groupby([table.index % len(quantities), table["visit"].fillna("")])
        omnibus = (pairs.transform("min") * pairs.transform("count")).clip(upper=1)
        table.insert(table.columns.get_loc("q") + 1, "p_omnibus", omnibus + 0 * table["p"])
    table.insert(table.shape[1] - 1, "adjusted_for", ", ".join(sides.seen.adjusted_for))
    return tidied(table)


def tidied(table: pd.DataFrame) -> pd.DataFrame:
    """Without the columns of roles that nothing has."""
    roles = table.columns.intersection(["population", "group", "visit"])
    unused = [name for name in roles if (table[name].fillna("") == "").all()]
    return table.drop(columns=unused).infer_objects()


def _is_frequency(measure: str) -> bool:
    return bool(_FREQUENCY.search(measure))


Pairing = Iterator[tuple[dict[str, str | None], Side, Side]]


class _Sides:
    """For each kind of comparison, the two sides of each of its contrasts."""

    def __init__(self, seen: Observations, recipe: Recipe) -> None:
        self.recipe, self.raw = recipe, seen.values.to_numpy()
        negative, measures = (self.raw < 0).any(axis=0), seen.values.columns.get_level_values(1)
        if recipe.scale == "log" and negative.any():
            raise InputError(f'{measures[negative][0]} has negative values. Use scale="linear".')
        self.logged = np.full(len(measures), recipe.scale == "log")
        if recipe.scale == "auto" and recipe.test == "regression":
            self.logged = np.array(list(map(_is_frequency, measures)), bool) & ~negative
        self.scaled = self.raw.copy()
        self.scaled[:, self.logged] = _logarithms(self.raw[:, self.logged])
        self.nuisance = {name: columns.coded(seen.sheet[name]) for name in seen.adjusted_for}
        self.seen = replace(seen, sheet=seen.sheet.reset_index(drop=True))

    def groups(self) -> Pairing:
        for visit, then in self.seen.split("visit").items():
            sides = {group: self._side(group, own) for group, own in then.split("group").items()}
            yield from self._paired_off(sides, {"visit": visit})

    def visits(self) -> Pairing:
        baseline = self.seen.baseline(self.recipe.baseline)
        switches = switching(self.seen).subjects
        for group, own in self.seen.split("group").items():
            origin = self.seen.where(np.isin(self.seen.subject, own.subject)) if switches else own
            before = self._side(baseline, origin.where(origin.role("visit") == baseline))
            for visit, then in own.split("visit").items():
                if visit != baseline:
                    labels = {"group": group, "visit": visit, "baseline": baseline}
                    yield labels, self._side(visit, then), before

    def changes(self) -> Pairing:
        changes: dict[str | None, dict[str | None, Side]] = {}
        for labels, after, before in self.visits():
            change = replace(after.since(before), label=str(labels["group"]))
            changes.setdefault(labels["visit"], {})[labels["group"]] = change
        for visit in self.seen.split("visit"):
            labels = {"visit": visit, "baseline": self.seen.baseline(self.recipe.baseline)}
            yield from self._paired_off(changes.get(visit, {}), labels)

    def _paired_off(self, sides: dict[str | None, Side], labels: dict[str, str | None]) -> Pairing:
        pairs = list(combinations(sides, 2))
        if self.recipe.reference is not None:
            chosen = columns.level_named(self.seen.role("group"), self.recipe.reference)
            pairs = [(chosen, other) for other in sides if other != chosen and chosen in sides]
        for reference, group in pairs:
            yield {"group": group, "reference": reference, **labels}, sides[group], sides[reference]

    def _side(self, label: str | None, own: Observations) -> Side:
        def means(values: np.ndarray) -> np.ndarray:
            return by_subject(own.subject, values[own.sheet.index])

        nuisance = {name: means(x) for name, x in self.nuisance.items()}
        subjects = np.unique(own.subject)
        return Side(str(label), subjects, means(self.raw), means(self.scaled), nuisance)


def _logarithms(values: np.ndarray) -> np.ndarray:
    """A zero counts as half of the smallest value that was seen."""
    smallest = np.min(values, axis=0, where=values > 0, initial=np.inf)
    return np.log(np.maximum(values, np.where(np.isfinite(smallest), smallest / 2, 1)))
