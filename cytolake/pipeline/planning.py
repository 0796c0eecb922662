"""Plans for files on disk, which are kept up to date with what is chosen."""

import logging
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from cytolake.pipeline.defaults import Plan, make_plan
from cytolake.pipeline.spec import Pipeline
from cytolake.pipeline.writing import update_pipeline, write_pipeline

FILE = "pipeline.yaml"

log = logging.getLogger("cytolake")


def plan_file(pipeline: Pipeline, file: Path, exclude: Sequence[str] = ()) -> Plan:
    """Resolve a file's defaults. Only one that cytolake wrote is changed."""
    plan = make_plan(pipeline, file.parent, exclude=exclude)
    if pipeline.chosen and plan.pipeline.as_data() != pipeline.as_data():
        update_pipeline(pipeline, plan.pipeline, file)
    return plan


def plan_anew(pipeline: Pipeline, file: Path, exclude: Sequence[str] = ()) -> Plan:
    """Fit every default to the present samples, and write the file."""
    plan = make_plan(pipeline, file.parent, refit=True, exclude=exclude)
    file.parent.mkdir(parents=True, exist_ok=True)
    if file.exists():
        backups = (file.with_suffix(f".previous-{number}.yaml") for number in count(1))
        kept = file.replace(next(backup for backup in backups if not backup.exists()))
        log.info("The earlier settings are kept in %s.", kept)
    write_pipeline(plan.pipeline, file)
    return plan
