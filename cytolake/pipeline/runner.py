"""Running a pipeline: ingest, resolve, measure, map, explain and write."""

import logging
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import pandas as pd

from cytolake.errors import UsageError, counted
from cytolake.formats.locations import is_remote
from cytolake.lake import Ingested, Lake
from cytolake.metrics.matrix import measure
from cytolake.notes import Omission
from cytolake.ordination import components, outliers, pcoa
from cytolake.ordination.quantities import quantities
from cytolake.pipeline.defaults import Plan, make_plan
from cytolake.pipeline.provenance import describe_run
from cytolake.pipeline.reading import read_pipeline
from cytolake.pipeline.results import check_folder, write_results
from cytolake.pipeline.spec import Pipeline
from cytolake.pipeline.writing import update_pipeline
from cytolake.report import Study, write_report
from cytolake.store.entries import OWN_COLUMNS

log = logging.getLogger("cytolake")


def run(path: str | PathLike[str], *, replace: bool = False) -> Study:
    """Run a `pipeline.yaml`, write its results and its report, and return them.

    Args:
        path: The file. Work that the lake holds already is not repeated.
        replace: Let changed files take the place of the samples that have their ids.
    """
    file = Path(path).resolve()
    pipeline = read_pipeline(file)
    ingested = ingest_sources(pipeline.located(file.parent), replace=replace)
    return carry_out(plan_file(pipeline, file), ingested.omissions)


def ingest_sources(located: Pipeline, *, replace: bool) -> Ingested:
    if is_remote(located.out):
        raise UsageError(
            f"`out` must be a local folder, not {located.out}. The lake may be remote."
        )
    check_folder(Path(located.out) / "results")
    if not (located.sources or located.samples or located.pattern):
        return Ingested()
    ingested = Lake(located.lake).ingest(
        located.sources,
        samples=located.samples,
        pattern=located.pattern,
        keywords=located.keywords,
        populations=located.populations,
        replace=replace,
    )
    for line in ingested.lines():
        log.info("%s", line)
    return ingested


def plan_file(pipeline: Pipeline, file: Path) -> Plan:
    """Resolve a file's defaults. One that cytolake wrote is kept up to date with them."""
    plan = make_plan(pipeline, file.parent)
    if pipeline.chosen and plan.fresh:
        update_pipeline(pipeline, plan.pipeline, file)
    return plan


def carry_out(plan: Plan, earlier: Sequence[Omission]) -> Study:
    """`earlier` is what the ingest left out."""
    for choice in plan.fresh:
        log.info(
            "%s: %s. %s", choice.setting, choice.value, choice.reason, extra={"choice": choice}
        )
    study = _study(plan, earlier)
    out = Path(plan.pipeline.located(plan.folder).out)
    write_results(study, out / "results")
    write_report(study, out / "report.html")
    return study


def _study(plan: Plan, earlier: Sequence[Omission]) -> Study:
    pipeline, cohort = plan.pipeline, plan.cohort
    located = pipeline.located(plan.folder)
    omissions = [*earlier, *cohort.omissions, *cohort.census.omissions]
    distances, maps = {}, {}
    for metric in pipeline.metrics.wanted:
        measured = measure(cohort, metric)
        distances[metric.name] = d = measured.distances
        omissions += measured.omissions
        computed, reused = counted(d.attrs["pairs_computed"], "pair"), d.attrs["pairs_reused"]
        log.info("%s: %s computed, %s reused.", metric.title, computed, f"{reused:,}")
        if (d["distance"] > 0).any():
            maps[metric.name] = pcoa(d)

    samples = cohort.samples.loc[list(cohort.usable)]
    table = quantities(cohort, thresholds=pipeline.thresholds)
    subjects = samples[cohort.design.subject] if cohort.design.subject else None
    explained = {
        name: components(
            space, table, subjects=subjects, seed=cohort.seed, **dict(pipeline.explain)
        )
        for name, space in maps.items()
    }
    flagged = {name: outliers(d, distances.get("emd")) for name, d in distances.items()}
    return Study(
        title=pipeline.title or Path(located.out).name,
        samples=samples.drop(columns=[own for own in OWN_COLUMNS if own != "events"]),
        design=cohort.design,
        markers=list(cohort.markers),
        choices=plan.choices,
        omissions=omissions,
        distances=distances,
        maps=maps,
        components=explained,
        quantities=table,
        outliers=pd.concat(flagged, names=["metric"]).reset_index("metric").reset_index(drop=True),
        pipeline={key: value for key, value in pipeline.as_data().items() if key != "chosen"},
        provenance=describe_run(plan, distances).model_dump(mode="json"),
    )
