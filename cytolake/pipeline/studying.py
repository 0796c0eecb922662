"""From a plan to a study: measure, map and explain."""

import logging
import warnings
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import xarray as xr

from cytolake.atlas import monitor
from cytolake.audit import audit_study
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
from cytolake.report import Study
from cytolake.report.gating import GateCheck, check_gates
from cytolake.stats import run_statistics
from cytolake.store.entries import OWN_COLUMNS

log = logging.getLogger("cytolake")


def make_study(plan: Plan, earlier: Sequence[Omission]) -> Study:
    """`earlier` is what the ingest left out."""
    pipeline, cohort, labels = plan.pipeline, plan.cohort, plan.labelled.main
    omissions = [*earlier, *cohort.omissions, *cohort.census.omissions, *plan.labelled.omissions]
    distances = _measure(plan, omissions)
    with warnings.catch_warnings(category=CytolakeWarning, action="ignore"):  # told as omissions
        maps = {name: pcoa(d) for name, d in distances.items() if (d["distance"] > 0).any()}

    samples = cohort.samples.loc[list(cohort.usable)]
    table = quantities(cohort, thresholds=pipeline.thresholds)
    populations = describe_populations(cohort, labels.name) if labels else None
    if labels:
        shares = frequencies(cohort.with_labels(labels))  # joined, since it may lack samples
        table = table.join(pd.concat({"population": shares}, axis=1, names=table.columns.names))
    subjects = samples[cohort.design.subject] if cohort.design.subject else None
    settings = {"seed": cohort.seed, **dict(pipeline.explain)}
    explained = {
        name: components(space, table, subjects=subjects, design=cohort.design, **settings)
        for name, space in maps.items()
    }
    flagged = {name: outliers(d, distances.get("emd")) for name, d in distances.items()}
    graphs = _graphs(plan, distances)
    draws = dict(metric.draw for metric in pipeline.metrics.wanted if metric.draw)
    audit = audit_study(
        cohort.with_labels(labels) if pipeline.audit.bounded and labels else cohort,
        pipeline.audit,
        draws,
    )
    measured = populations.table if populations else None
    comparisons = run_statistics(cohort, measured, distances, pipeline.statistics)
    atlases = [name for name, entry in pipeline.labels.items() if entry.atlas]
    monitoring = monitor(plan.labelled.whole, atlases[-1]) if atlases else None
    made = [one for one in (populations, graphs, audit, comparisons, monitoring) if one]
    return Study(
        title=pipeline.title or Path(pipeline.located(plan.folder).out).name,
        samples=samples.drop(columns=[own for own in OWN_COLUMNS if own != "events"]),
        design=cohort.design,
        markers=list(cohort.markers),
        choices=[*plan.choices, *(choice for chapter in made for choice in chapter.choices)],
        omissions=_told_once([*omissions, *(o for chapter in made for o in chapter.omissions)]),
        distances=distances,
        maps=maps,
        components=explained,
        quantities=table,
        outliers=pd.concat(flagged, names=["metric"]).reset_index("metric").reset_index(drop=True),
        pipeline={key: value for key, value in pipeline.as_data().items() if key != "chosen"},
        provenance=describe_run(plan, distances).model_dump(mode="json"),
        population=pipeline.population,
        gates=_gates(plan),
        populations=populations,
        graphs=graphs,
        audit=audit,
        monitoring=monitoring,
        comparisons=comparisons,
    )


def _told_once(omissions: Sequence[Omission]) -> list[Omission]:
    """A sample's first problem is the cause of those that later steps have with it."""
    told: dict[object, Omission] = {}
    for one in omissions:
        told.setdefault(one.name if one.kind == "sample" and one.problem else one, one)
    return list(told.values())


def _measure(plan: Plan, omissions: list[Omission]) -> dict[str, xr.Dataset]:
    distances = {}
    for metric in plan.pipeline.metrics.wanted:
        measured = measure(plan.cohort, metric)
        distances[metric.name] = d = measured.distances
        omissions += measured.omissions
        computed, reused = counted(d.attrs["pairs_computed"], "pair"), d.attrs["pairs_reused"]
        log.info("%s: %s computed, %s reused.", metric.title, computed, f"{reused:,}")
    return distances


def _graphs(plan: Plan, distances: dict[str, xr.Dataset]) -> GraphResults | None:
    ged, settings = plan.pipeline.metrics.ged, plan.pipeline.graphs
    if ged is None:
        return None
    return analyse_graphs(plan.cohort, settings, metric=ged, distances=distances["ged"])


def _gates(plan: Plan) -> dict[str, GateCheck]:
    checks, done = {}, plan.labelled
    for name, entry in plan.pipeline.located(plan.folder).labels.items():
        if entry.gates:
            scope = narrowed(done.whole, entry.within, done.sets) if entry.within else done.whole
            checks[name] = check_gates(scope, entry.gates, done.sets[name])
    return checks
