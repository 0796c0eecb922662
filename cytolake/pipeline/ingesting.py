"""Bringing a pipeline's lake up to date with its sources and sheets."""

import logging
import re
from pathlib import Path

from cytolake.errors import UsageError, some
from cytolake.formats.locations import absolute, is_remote
from cytolake.lake import Ingested, Lake
from cytolake.pipeline.results import check_folder
from cytolake.pipeline.spec import Pipeline

log = logging.getLogger("cytolake")


def ingest_sources(
    pipeline: Pipeline, folder: Path, *, earlier: Pipeline | None, replace: bool
) -> Ingested:
    """`earlier` is the file as it was saved, whose record names the sheets of the last run."""
    located = pipeline.located(folder)
    if is_remote(located.out):
        raise UsageError(
            f"`out` must be a local folder, not {located.out}. The lake may be remote."
        )
    check_folder(Path(located.out) / "results")
    read = earlier.chosen.sheets if earlier and earlier.chosen else ()
    forget = {absolute(sheet, folder) for sheet in read}.difference(located.samples)
    if not (located.sources or located.samples or located.pattern or forget):
        return Ingested()

    lake = Lake(located.lake)
    gone = [source for source in located.sources if _is_only_in_lake(source, lake)]
    ingested = lake.ingest(
        [source for source in located.sources if source not in gone],
        samples=located.samples,
        pattern=located.pattern,
        keywords=located.keywords,
        populations=located.populations,
        replace=replace,
        forget=forget,
    )
    ingested.notes += [f"{source} is gone; the lake has its samples." for source in gone]
    seen = {*ingested.added, *ingested.skipped, *ingested.replaced, *located.exclude}
    if located.sources and (others := [name for name in lake.samples.index if name not in seen]):
        ingested.notes.append(
            f"Analysed from the lake, though no source gave them this time ({len(others):,}): "
            f"{some(others)}. To leave any out, list them under `exclude`."
        )
    for line in ingested.lines():
        log.info("%s", line)
    return ingested


def _is_only_in_lake(source: str, lake: Lake) -> bool:
    """Whether a source has been moved or deleted since it was ingested."""
    root = re.split(r"[^/\\]*[*?\[]|(?<=\.zip)[/\\]", source, maxsplit=1)[0]
    if is_remote(source) or Path(source).exists() or Path(root).exists() or not lake.exists:
        return False
    files = (Path(known.partition("#")[0]) for known in lake.samples["source"])
    return any(file.is_relative_to(root) for file in files)
