"""`analyze`: from files to a study, writing down a pipeline on the way."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from cytolake.errors import UsageError
from cytolake.formats.locations import Address, absolute, as_addresses, is_remote
from cytolake.pipeline.ingesting import ingest_sources
from cytolake.pipeline.panels import with_other_panels
from cytolake.pipeline.planning import FILE, plan_anew, plan_file
from cytolake.pipeline.reading import read_pipeline
from cytolake.pipeline.record import reopened
from cytolake.pipeline.running import carry_out
from cytolake.pipeline.spec import Pipeline
from cytolake.pipeline.writing import update_pipeline
from cytolake.report import Study
from cytolake.settings import from_arguments

_FITTED = ("prepare", "thresholds", "chosen")
_FITTED_FOR_METRICS = ("events", "epsilon", "clip", "ranges")


def analyze(
    sources: Address | Iterable[Address],
    out: str | PathLike[str],
    *,
    samples: Address | Iterable[Address] | None = None,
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
        "samples": [_as_written(sheet, folder) for sheet in as_addresses(samples)],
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
    ingested = ingest_sources(pipeline, folder, earlier=saved, replace=replace)
    if saved and not refit and pipeline != saved:
        update_pipeline(saved, pipeline, file)

    plan = plan_anew(pipeline, file) if refit or not saved else plan_file(pipeline, file)
    return carry_out(with_other_panels(plan, refit=refit), ingested)


def _as_written(address: Address, folder: Path) -> str:
    """Relative if it lies inside the study, which can then be moved whole."""
    located = absolute(address)
    if not is_remote(located) and Path(located).is_relative_to(folder):
        return Path(located).relative_to(folder).as_posix()
    return located


def _inputs_of(saved: Pipeline) -> Pipeline:
    """The pipeline without what cytolake fits. Markers' names and a user's matrix are no fit."""
    data = reopened(saved, ("design", "labels", "metrics")).as_data()
    data = {key: value for key, value in data.items() if key not in _FITTED}
    kept = {"aliases": saved.prepare.aliases, "compensation": saved.prepare.matrix_address}
    metrics = {
        name: {key: value for key, value in own.items() if key not in _FITTED_FOR_METRICS}
        for name, own in data["metrics"].items()
    }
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
    data = base.as_data() | given | {"sources": _joined(base.sources, sources, folder)}
    sheets = _joined(base.samples, given.get("samples", ()), folder)
    # A new sheet that comes with new files is theirs; by itself, it replaces the earlier ones.
    if len(data["sources"]) > len(base.sources) or len(sheets) == len(base.samples):
        data["samples"] = sheets
    return from_arguments(Pipeline, data)


def _joined(known: Sequence[str], more: Sequence[str], folder: Path) -> list[str]:
    """Each address once, as it was first written."""
    written: dict[str, str] = {}
    for address in (*known, *more):
        written.setdefault(absolute(address, folder), address)
    return list(written.values())
