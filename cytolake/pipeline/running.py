"""Running a pipeline: ingest, resolve, study and write."""

import logging
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from cytolake.lake import Ingested
from cytolake.pipeline.defaults import Plan
from cytolake.pipeline.ingesting import ingest_sources
from cytolake.pipeline.panels import with_other_panels
from cytolake.pipeline.planning import plan_file
from cytolake.pipeline.reading import read_pipeline
from cytolake.pipeline.results import write_results
from cytolake.pipeline.studying import make_study
from cytolake.report import Study, write_report

log = logging.getLogger("cytolake")


def run(path: str | PathLike[str], *, replace: bool = False) -> Study:
    """Run a `pipeline.yaml`, write its results and its report, and return them.

    Args:
        path: The file. Work that the lake holds already is not repeated.
        replace: Let changed files take the place of the samples that have their ids.
    """
    return run_file(path, replace=replace)[0]


def run_file(path: str | PathLike[str], *, replace: bool) -> list[Study]:
    """The pipeline's study and, if it is the main one that `analyze` wrote, the other panels'."""
    file = Path(path).resolve()
    pipeline = read_pipeline(file)
    ingested = ingest_sources(pipeline, file.parent, earlier=pipeline, replace=replace)
    plan = plan_file(pipeline, file)
    is_main = pipeline.chosen and pipeline.sources
    return carry_out(with_other_panels(plan, refit=False) if is_main else [plan], ingested)


def carry_out(plans: Sequence[Plan], ingested: Ingested) -> list[Study]:
    studies: list[Study] = []
    for plan in plans:
        for choice in plan.fresh:
            told = choice.setting, choice.value, choice.reason
            log.info("%s: %s. %s", *told, extra={"choice": choice})
        studies.append(study := make_study(plan, [] if studies else ingested.omissions))
        out = Path(plan.pipeline.located(plan.folder).out)
        write_results(study, out / "results")
        write_report(study, out / "report.html")
    return studies
