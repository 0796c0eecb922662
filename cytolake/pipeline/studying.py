"""From a plan to a study: measure, map, explain, and add each method's chapter."""

import logging
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd
import xarray as xr

from cytolake.atlas import monitor
from cytolake.audit import Audited, audit_study
from cytolake.batches import diagnose
from cytolake.errors import CytolakeWarning, counted
from cytolake.metrics.matrix import measure
from cytolake.metrics.population_graphs import GraphResults, analyse_graphs
from cytolake.notes import Omission
from cytolake.ordination import components, outliers, pcoa
from cytolake.ordination.quantities import quantities
from cytolake.pipeline.defaults import Plan
from cytolake.pipeline.provenance import describe_run
from cytolake.populations.results import describe_populations
from cytolake.populations.sets import narrowed
from cytolake.populations.table import frequencies
from cytolake.quality import assess
from cytolake.report import Study
from cytolake.report.gating import GateCheck, check_gates
from cytolake.stats import run_statistics
from cytolake.store.entries import OWN_COLUMNS

log = logging.getLogger("cytolake")


def make_study(plan: Plan, earlier: Sequence[Omission]) -> Study:
    """`earlier` is what the ingest left out."""
    study = _with_chapters(_mapped(plan, earlier), plan)
    choices = [*study.choices, *(c for chapter in study.chapters for c in chapter.choices)]
    omissions = [*study.omissions, *(o for chapter in study.chapters for o in chapter.omissions)]
    return replace(study, choices=list(dict.fromkeys(choices)), omissions=_told_once(omissions))


def _mapped(plan: Plan, earlier: Sequence[Omission]) -> Study:
    pipeline, cohort = plan.pipeline, plan.cohort
    omissions = [*earlier, *cohort.omissions, *cohort.census.omissions, *plan.labelled.omissions]
    distances = {}
    for metric in pipeline.metrics.wanted:
        measured = measure(cohort, metric)
        distances[metric.name] = d = measured.distances
        omissions += measured.omissions
        computed, reused = counted(d.attrs["pairs_computed"], "pair"), d.attrs["pairs_reused"]
        log.info("%s: %s computed, %s reused.", metric.title, computed, f"{reused:,}")
    with warnings.catch_warnings(category=CytolakeWarning, action="ignore"):  # told as omissions
        maps = {name: pcoa(d) for name, d in distances.items() if (d["distance"] > 0).any()}

    samples, table = cohort.samples.loc[list(cohort.usable)], _quantities(plan)
    subjects = samples[cohort.design.subject] if cohort.design.subject else None
    settings = {"seed": cohort.seed, **dict(pipeline.explain)}
    flagged = {name: outliers(d, distances.get("emd")) for name, d in distances.items()}
    return Study(
        title=pipeline.title or Path(pipeline.located(plan.folder).out).name,
        samples=samples.drop(columns=[own for own in OWN_COLUMNS if own != "events"]),
        design=cohort.design,
        markers=list(cohort.markers),
        population=pipeline.population,
        choices=plan.choices,
        omissions=omissions,
        distances=distances,
        maps=maps,
        components={
            name: components(space, table, subjects=subjects, design=cohort.design, **settings)
            for name, space in maps.items()
        },
        quantities=table,
        outliers=pd.concat(flagged, names=["metric"]).reset_index("metric").reset_index(drop=True),
        pipeline={key: value for key, value in pipeline.as_data().items() if key != "chosen"},
        provenance=describe_run(plan, distances).model_dump(mode="json"),
    )


def _quantities(plan: Plan) -> pd.DataFrame:
    table = quantities(plan.cohort, thresholds=plan.pipeline.thresholds)
    if plan.labelled.main is None:
        return table
    shares = frequencies(plan.cohort.with_labels(plan.labelled.main))  # which may lack samples
    return table.join(pd.concat({"population": shares}, axis=1, names=table.columns.names))


def _with_chapters(study: Study, plan: Plan) -> Study:
    pipeline, cohort, labels = plan.pipeline, plan.cohort, plan.labelled.main
    distances = study.distances
    populations = describe_populations(cohort, labels.name, pipeline.thresholds) if labels else None
    table = populations.table if populations else None
    atlases = [name for name, entry in pipeline.labels.items() if entry.atlas]
    # EMD has every sample, where DensityMorph leaves out the small ones.
    matrix = distances.get("emd", next(iter(distances.values())))
    return replace(
        study,
        quality=assess(plan.cleaning, matrix, cohort=cohort),
        batches=diagnose(cohort, distances),
        gates=_gates(plan),
        populations=populations,
        graphs=_graphs(plan, distances),
        monitoring=monitor(plan.labelled.whole, atlases[-1]) if atlases else None,
        comparisons=run_statistics(cohort, table, distances, pipeline.statistics),
        audit=_audit(plan),
    )


def _gates(plan: Plan) -> dict[str, GateCheck]:
    checks, done = {}, plan.labelled
    for name, entry in plan.pipeline.located(plan.folder).labels.items():
        if entry.gates:
            scope = narrowed(done.whole, entry.within, done.sets) if entry.within else done.whole
            checks[name] = check_gates(scope, entry.gates, done.sets[name])
    return checks


def _graphs(plan: Plan, distances: dict[str, xr.Dataset]) -> GraphResults | None:
    ged, settings = plan.pipeline.metrics.ged, plan.pipeline.graphs
    if ged is None:
        return None
    return analyse_graphs(plan.cohort, settings, metric=ged, distances=distances["ged"])


def _audit(plan: Plan) -> Audited:
    cohort, settings = plan.cohort, plan.pipeline.audit
    if settings.bounded and plan.labelled.main:
        cohort = cohort.with_labels(plan.labelled.main)
    draws = dict(metric.draw for metric in plan.pipeline.metrics.wanted if metric.draw)
    return audit_study(cohort, settings, draws)


def _told_once(omissions: Sequence[Omission]) -> list[Omission]:
    """A sample's first problem is the cause of those that later steps have with it."""
    told: dict[object, Omission] = {}
    for one in omissions:
        told.setdefault(one.name if one.kind == "sample" and one.problem else one, one)
    return list(told.values())
