"""How much of a cohort's variation is technical, and whether it can be told from the groups."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from cytolake.batches.confounding import confounding
from cytolake.batches.distributions import Distributions
from cytolake.batches.explaining import DISTANCE_COLUMNS, MOST_SAMPLES, drawn, explain_distances
from cytolake.batches.factors import Factor, find_factors
from cytolake.batches.normalising import Normalised, normalisation_of, unnormalised
from cytolake.cohort import Cohort
from cytolake.errors import UsageError
from cytolake.metrics.emd import EMD
from cytolake.notes import Choice, Omission
from cytolake.settings import from_arguments
from cytolake.stats import columns
from cytolake.stats.partition import Shuffling

AS_ANALYSED, BEFORE = "as analysed", "before normalisation"

_COLUMNS = {
    "distances": ["stage", "factor", "metric", *DISTANCE_COLUMNS],
    "markers": ["stage", "factor", "marker", "r2", "r2_chance"],
    "confounding": ["factor", "column", "subjects", "overlap", "p", "verdict"],
    "distributions": ["stage", "batch", "marker", "value", "share"],
}


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis:
    """Tables have a `stage`: `as analysed`, and for a normalised cohort `before normalisation`."""

    factors: list[Factor]
    distances: pd.DataFrame
    """By factor and metric: PERMANOVA, and how often nearest neighbours share the factor."""
    markers: pd.DataFrame
    """By factor and marker: the share of variation, and what chance would give."""
    confounding: pd.DataFrame
    """By factor and column of the design."""
    distributions: pd.DataFrame
    """Each marker's mean histogram at each level of the first factor."""
    normalisation: Normalised | None
    choices: tuple[Choice, ...] = ()
    omissions: tuple[Omission, ...] = ()

    def __repr__(self) -> str:
        if not self.factors:
            return "<Diagnosis: no site, instrument or date is known to divide the samples>"
        shown = ["stage", "factor", "metric", "r2", "r2_chance", "p", "neighbours"]
        tables = self.distances[shown], self.confounding
        return "\n\n".join(t.round(3).to_string(index=False) for t in tables if len(t))

    def tables(self) -> dict[str, pd.DataFrame]:
        found = {f"batch_{name}": getattr(self, name) for name in list(_COLUMNS)[:3]}
        if self.normalisation and self.normalisation.model:
            found["normalisation"] = self.normalisation.model.table()
        return {name: table for name, table in found.items() if len(table)}


def diagnose(
    cohort: Cohort,
    distances: xr.Dataset | Iterable[xr.Dataset] | Mapping[str, xr.Dataset] = (),
    *,
    permutations: int = 499,
) -> Diagnosis:
    """What site, instrument and date explain of each distance and marker, by subject.

    Args:
        distances: From `cl.distances`. Marker-wise EMD is always included.

    Example::

        found = cl.batches.diagnose(cohort, cl.distances(cohort, "sinkhorn"))
        found.distances, found.markers, found.confounding
    """
    if not isinstance(cohort, Cohort):
        raise UsageError(f"Give a cohort from `lake.cohort()`, not a {type(cohort).__name__}.")
    shuffling = from_arguments(Shuffling, {"permutations": permutations, "seed": cohort.seed})
    given, cohort, step = _by_metric(distances), cohort.unprojected, normalisation_of(cohort)
    subjects = _subjects(cohort)
    factors = find_factors(cohort, (step and step.settings.batch) or cohort.design.batch, subjects)
    rows: dict[str, list[dict[str, Any]]] = {name: [] for name in _COLUMNS}
    rows["confounding"] = _confounded(cohort, factors, subjects)

    names = drawn(cohort, subjects)
    stages = [cohort, *([unnormalised(cohort)] if step else [])] if factors else []
    for stage, seen in zip((AS_ANALYSED, BEFORE), stages, strict=False):
        known = given if seen is cohort else {}
        shapes = Distributions.of(seen, names, _emd(seen, known))
        matrices = known if "emd" in known else {**known, "emd": shapes.distances()}
        for factor in factors:
            keys = {"stage": stage, "factor": factor.name}
            tests, markers = explain_distances(cohort, factor, matrices, shapes, shuffling)
            rows["distances"] += [keys | test for test in tests]
            rows["markers"] += [keys | marker for marker in markers]
        histograms = shapes.by_batch(factors[0].levels).assign(stage=stage)
        rows["distributions"] += histograms.to_dict("records")

    choices = []
    if factors and len(names) < len(subjects):
        reason = f"Whole subjects were drawn at random, up to {MOST_SAMPLES:,} samples."
        choices.append(Choice("batches", f"{len(names):,} of {len(subjects):,} samples", reason))
    tables = {name: pd.DataFrame(rows[name], columns=_COLUMNS[name]) for name in _COLUMNS}
    return Diagnosis(factors, **tables, normalisation=step, choices=tuple(choices))


def _by_metric(distances: Any) -> dict[str, Any]:
    if isinstance(distances, xr.Dataset):
        distances = [distances]
    listed = list(distances.values() if isinstance(distances, Mapping) else distances)
    if not all(isinstance(d, xr.Dataset) and "metric" in d.attrs for d in listed):
        raise UsageError("Give `distances` as `cl.distances` returns them, or a list of those.")
    if isinstance(distances, Mapping):
        return dict(distances)
    return {d.attrs["metric"]: d for d in listed}


def _subjects(cohort: Cohort) -> pd.Series:
    """A number for each usable sample's subject. A sample of nobody is its own."""
    sheet, name = cohort.samples.loc[list(cohort.usable)], cohort.design.subject
    own = -1 - np.arange(len(sheet))
    known = pd.factorize(sheet[name].map(columns.text))[0] if name else own
    return pd.Series(np.where(known < 0, own, known), sheet.index)


def _confounded(cohort: Cohort, factors: list[Factor], subjects: pd.Series) -> list[dict[str, Any]]:
    sheet, design = cohort.samples.loc[subjects.index], cohort.design
    return [
        {"factor": factor.name, "column": name, **found}
        for factor in factors
        # Later visits have later dates in any study.
        for name in filter(None, [design.group, None if factor.is_date else design.visit])
        if (found := confounding(subjects, sheet[name].map(columns.text), factor.levels))
    ]


def _emd(cohort: Cohort, known: Mapping[str, Any]) -> EMD:
    """With the bins of the matrix that is known, if one is, so that its summaries serve again."""
    ranges = known["emd"].attrs.get("ranges", {}) if "emd" in known else {}
    own = {marker: ranges[marker] for marker in cohort.markers if marker in ranges}
    return EMD(ranges=own).fitted(cohort)[0]
