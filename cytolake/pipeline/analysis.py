"""`analyze`: from files to a study, writing down a pipeline on the way."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace as with_fields
from os import PathLike
from pathlib import Path
from typing import Any

from cytolake.errors import UsageError, counted
from cytolake.formats.locations import Address, absolute, as_addresses, is_remote
from cytolake.lake import Lake
from cytolake.pipeline.defaults import Plan, make_plan
from cytolake.pipeline.reading import read_pipeline
from cytolake.pipeline.runner import carry_out, ingest_sources, plan_file
from cytolake.pipeline.spec import Pipeline
from cytolake.pipeline.writing import update_pipeline, write_pipeline
from cytolake.prepare import Preparation, group_panels, plan_analyses
from cytolake.report import Study
from cytolake.settings import from_arguments

FILE = "pipeline.yaml"
_FITTED = ("design", "prepare", "metrics", "thresholds", "chosen")

log = logging.getLogger("cytolake")


def analyze(
    sources: Address | Iterable[Address],
    out: str | PathLike[str],
    *,
    samples: Address | None = None,
    panel: Address | None = None,
    pattern: str | None = None,
    keywords: Mapping[str, str] | None = None,
    populations: str | None = None,
    tubes: str | None = None,
    refit: bool = False,
    replace: bool = False,
) -> list[Study]:
    """Ingest files, choose the settings that depend on them, and run the whole analysis.

    `out` gets `lake/`, `pipeline.yaml`, `results/` and `report.html`. A second call keeps that
    pipeline and adds the new sources to it; `refit` chooses its settings again. The other
    arguments are those of `Lake.ingest` and `Lake.cohort`.

    Returns:
        A study for each panel, largest first. All but the first are in `out/panel-N/`.
    """
    if is_remote(out):
        raise UsageError(f"--out must be a local folder, not {out}.")
    folder = Path(absolute(out))
    file = folder / FILE
    given = {
        "samples": samples and _as_written(samples, folder),
        "panel": panel and _as_written(panel, folder),
        "tubes": tubes,
        "pattern": pattern,
        "keywords": keywords,
        "populations": populations,
    }
    saved = read_pipeline(file) if file.exists() else None
    pipeline = _combine(
        _inputs_of(saved) if saved and refit else saved,
        [_as_written(source, folder) for source in as_addresses(sources)],
        {key: value for key, value in given.items() if value},
        folder,
    )
    ingested = ingest_sources(pipeline.located(folder), replace=replace)
    if saved and not refit and pipeline != saved:
        update_pipeline(saved, pipeline, file)

    plans = [_plan(pipeline, file, anew=refit or not saved)]
    plans += _other_panels(plans[0], refit)
    first = _pointing_to(plans[1:], plans[0])
    return [carry_out(first, ingested.omissions), *(carry_out(plan, []) for plan in plans[1:])]


def _as_written(address: Address, folder: Path) -> str:
    """Relative if it lies inside the study, which can then be moved whole."""
    located = absolute(address)
    if not is_remote(located) and Path(located).is_relative_to(folder):
        return Path(located).relative_to(folder).as_posix()
    return located


def _inputs_of(saved: Pipeline) -> Pipeline:
    """The pipeline without what cytolake fits. Markers' names and a user's matrix are no fit."""
    data = {key: value for key, value in saved.as_data().items() if key not in _FITTED}
    kept = {"aliases": saved.prepare.aliases, "compensation": saved.prepare.matrix_address}
    metrics = [metric.name for metric in saved.metrics.wanted]
    return Pipeline.model_validate(data | {"prepare": kept, "metrics": metrics})


def _combine(
    saved: Pipeline | None, sources: Sequence[str], given: dict[str, Any], folder: Path
) -> Pipeline:
    base = saved or Pipeline()
    asked = from_arguments(Pipeline, given).located(folder)
    for option in ("panel", "tubes"):
        differs = getattr(asked, option) not in (None, getattr(base.located(folder), option))
        if base.chosen and differs:
            raise UsageError(
                f"The markers in {folder / FILE} were chosen without this --{option}. "
                "Add --refit to choose them again."
            )
    written = {absolute(source, folder): source for source in (*sources, *base.sources)}
    order = dict.fromkeys(absolute(source, folder) for source in (*base.sources, *sources))
    data = base.as_data() | given | {"sources": [written[source] for source in order]}
    return from_arguments(Pipeline, data)


def _plan(pipeline: Pipeline, file: Path, *, anew: bool) -> Plan:
    if not anew:
        return plan_file(pipeline, file)
    plan = make_plan(pipeline, file.parent, refit=True)
    file.parent.mkdir(parents=True, exist_ok=True)
    if file.exists():
        previous = file.replace(file.with_suffix(".previous.yaml"))
        log.info("The earlier settings are kept in %s.", previous)
    write_pipeline(plan.pipeline, file)
    return plan


def _other_panels(main: Plan, refit: bool) -> list[Plan]:
    """A pipeline for each further panel that has two samples or more, in the same lake."""
    plans: list[Plan] = []
    lake = Lake(main.pipeline.located(main.folder).lake)
    waiting = set(main.cohort.other_panels)
    while len(waiting) > 1:
        file = main.folder / f"panel-{len(plans) + 2}" / FILE
        if file.exists() and not refit:
            plans.append(plan_file(read_pipeline(file), file))
        else:
            entries = lake.snapshot().entries
            headers = {name: entries[name].header for name in waiting}
            analyses = plan_analyses(group_panels(headers, main.cohort.preparation.aliases))
            if not analyses or len(analyses[0].samples) < 2:
                break
            pipeline = _for_panel(main, analyses[0].markers, file.parent)
            plans.append(_plan(pipeline, file, anew=True))
        waiting &= plans[-1].cohort.other_panels
        size = counted(len(plans[-1].cohort), "sample")
        log.info("Another panel, of %s, is analysed by itself in %s.", size, file.parent)
    return plans


def _for_panel(main: Plan, markers: Sequence[str], folder: Path) -> Pipeline:
    located = main.pipeline.located(main.folder)
    inside = not is_remote(located.lake) and Path(located.lake).parent == main.folder
    return Pipeline(
        title=f"{main.pipeline.title or main.folder.name}, {folder.name}",
        lake=f"../{Path(located.lake).name}" if inside else located.lake,
        panel=located.panel,
        where=located.where,
        seed=located.seed,
        prepare=Preparation(markers=tuple(markers), aliases=located.prepare.aliases),
    )


def _pointing_to(others: Sequence[Plan], main: Plan) -> Plan:
    """The main plan, with the samples of other panels told where they are analysed."""
    homes = {name: plan.folder.name for plan in others[::-1] for name in plan.cohort.members}
    omissions = tuple(
        with_fields(o, reason=f"{o.reason} It is analysed in {homes[o.name]}/report.html.")
        if o.kind == "sample" and o.name in homes and o.name in main.cohort.other_panels
        else o
        for o in main.cohort.omissions
    )
    return (
        with_fields(main, cohort=with_fields(main.cohort, omissions=omissions)) if homes else main
    )
