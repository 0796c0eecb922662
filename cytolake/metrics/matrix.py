"""The matrix of distances between all samples of a cohort."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import xarray as xr

from cytolake.cohort import Cohort
from cytolake.cohort.arrays import as_cohort
from cytolake.cohort.events import Sample
from cytolake.engine.samples import map_samples
from cytolake.engine.tiles import compare_samples, tile_side
from cytolake.errors import InputError, UsageError, suggest
from cytolake.metrics.densitymorph import DensityMorph
from cytolake.metrics.emd import EMD
from cytolake.metrics.ged import GED
from cytolake.metrics.metric import Metric, Survey
from cytolake.metrics.transport import Sinkhorn, Wasserstein
from cytolake.notes import Omission, warn_of
from cytolake.settings import from_arguments

METRICS: dict[str, type[Metric]] = {
    metric.name: metric for metric in (DensityMorph, Sinkhorn, EMD, Wasserstein, GED)
}
Kind = TypeVar("Kind", bound=Metric)


@dataclass(frozen=True)
class Measurement:
    distances: xr.Dataset
    omissions: list[Omission]
    """What this metric left out or marked, beyond what the cohort did."""


def distances(
    samples: Cohort | Mapping[Any, Any],
    metric: str = "densitymorph",
    *,
    tile: int | None = None,
    **parameters: Any,
) -> xr.Dataset:
    """The distance between every two samples. A lake keeps each pair, and never repeats one.

    Args:
        samples: A cohort, or `{id: (events, markers) array}` of prepared values.
        metric: "densitymorph", "sinkhorn", "emd", "wasserstein" or "ged".
        tile: Samples along one side of a task. It changes the time taken, never the result.
        **parameters: The metric's, such as `events=2_000` or `epsilon=0.5`; others are fitted
            to the data. With arrays, `seed` seeds the draws.

    Returns:
        `distance` (sample, other), and `noise_floor` (sample), the distance between two halves
        of each sample. Transport metrics add `converged`, EMD adds `by_marker`, and GED adds
        `vertex_term` and `edge_term`. `attrs` has the parameters, and under `left_out` each sample
        that is missing, with the reason.

    Example::

        d = cl.distances(lake.cohort(), "sinkhorn")
        d["distance"].sel(sample="P01_day0").to_series().nsmallest(5)
    """
    if not isinstance(metric, str) or metric.casefold() not in METRICS:
        raise UsageError(f"There is no metric {metric!r}. {suggest(str(metric), METRICS)}")
    cohort, fitted = fit_call(samples, METRICS[metric.casefold()], parameters)
    measurement = measure(cohort, fitted, tile=tile)
    omissions = *cohort.census.omissions, *measurement.omissions
    warn_of(o for o in omissions if o.reason not in fitted.tallies.values())  # the result has those
    return measurement.distances


def fit_call(
    samples: Cohort | Mapping[Any, Any], kind: type[Kind], parameters: dict[str, Any]
) -> tuple[Cohort, Kind]:
    """The cohort and the fitted metric that a public function's arguments ask for."""
    if isinstance(samples, Cohort) and "seed" in parameters:
        raise UsageError("A cohort has its own seed: use `lake.cohort(seed=...)`.")
    cohort = as_cohort(samples, seed=parameters.pop("seed", 0))
    asked = from_arguments(kind, parameters)
    return cohort, asked.fitted(asked.view(cohort))[0]


def measure(cohort: Cohort, metric: Metric, *, tile: int | None = None) -> Measurement:
    """The matrix of a fitted metric."""
    if tile is not None and tile < 1:
        raise UsageError(f"`tile` must be at least 1, not {tile}.")
    known, cohort = len(cohort.omissions), metric.view(cohort)
    omissions = list(cohort.omissions[known:])
    parameters, metric = metric.model_dump(mode="json"), metric.bound(cohort)

    def without(reasons: Mapping[str, str | None]) -> dict[str, Sample]:
        omissions.extend(Omission("sample", name, why) for name, why in reasons.items() if why)
        if all(reasons.values()):
            raise InputError(f"No sample is left. {omissions[0].name}: {omissions[0].reason}")
        return {name: cohort.members[name] for name, why in reasons.items() if not why}

    members = without({name: metric.unfit(n) for name, n in cohort.census.usable.items()})
    survey = Survey(metric=metric)
    surveyed = map_samples(f"{metric.title}: samples", list(members.values()), survey)
    surveys = dict(zip(members, surveyed, strict=True))
    members = without({name: metric.spoilt(found) for name, found in surveys.items()})
    names, samples = list(members), list(members.values())

    side = tile or tile_side(metric.pair_seconds(len(cohort.columns)))
    matrices = compare_samples(metric.title, samples, metric, side=side)
    variables: dict[str, Any] = {
        "distance" if name == "value" else name: (("sample", "other"), matrix)
        for name, matrix in matrices.columns.items()
    }
    for variable in ("noise_floor", *metric.tallies):
        variables[variable] = "sample", np.array([surveys[name][variable] for name in names])
    omissions += [
        Omission("events", name, reason, int(surveys[name][tally]))
        for tally, reason in metric.tallies.items()
        for name in names
        if surveys[name][tally]
    ]
    if "converged" in variables:
        omissions += _unconverged(metric, matrices.columns["converged"])

    left_out = [*cohort.omissions, *cohort.census.omissions, *omissions]
    dataset = xr.Dataset(
        variables | metric.details(samples),
        coords={
            "sample": names,
            "other": names,
            "content": ("sample", [sample.stored.content for sample in samples]),
        },
        attrs={
            "metric": metric.name,
            **parameters,
            "markers": list(cohort.columns),
            "seed": cohort.seed,
            "map_power": metric.map_power,
            "pairs_computed": matrices.computed,
            "pairs_reused": matrices.reused,
            "left_out": {str(o.name): o.reason for o in left_out if o.kind == "sample"},
        },
    )
    return Measurement(dataset, omissions)


def _unconverged(metric: Metric, converged: np.ndarray) -> list[Omission]:
    pairs = int(np.count_nonzero(~converged)) // 2
    reason = (
        "The solver did not converge, so these distances are approximate; `converged` marks "
        "them. For Sinkhorn, raise `epsilon`."
    )
    return [Omission("pairs", metric.name, reason, pairs, problem=True)] if pairs else []
