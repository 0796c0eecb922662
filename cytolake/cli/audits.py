"""The commands for bounded samples, audits and verification."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from cyclopts import Parameter

from cytolake.cli.commands import Source, app
from cytolake.cli.options import Running


@Parameter(name="*")
@dataclass
class Drawing:
    budget: int = 20_000
    """Events from each sample. By default, 20,000."""
    minimum: int = 0
    """The fewest events from each class. Weights then restore the composition."""
    blind: bool = False
    """Draw without regard to classes."""
    strata: int | None = None
    """Read one contiguous run from each of this many parts of a class. For acquire, 16."""
    seed: int = 0
    """Seeds the draw."""
    licence: str | None = None
    """The terms of the source data, for the manifest and every export."""
    replace: bool = False
    """Let it take the place of a different bounded sample of that name."""

    def settings(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name != "replace"}


@app.command(sort_key=10)
def verify(lake: str, /, *, running: Running | None = None) -> int:
    """Check every stored event, label and other frozen object against its digest.

    Args:
        lake: The lake's folder or s3:// prefix. Nothing is written to it.
    """
    from cytolake.audit import verify
    from cytolake.cli.audit_display import show_verification
    from cytolake.lake import Lake

    running = running or Running()
    with running.started():
        verification = verify(Lake(lake))
    return show_verification(verification, as_json=running.json)


@app.command(sort_key=11)
def audit(
    lake: str,
    /,
    *,
    false_alarms: float = 0.01,
    accept_drift: bool = False,
    metrics: Path | None = None,
    table: Path | None = None,
    running: Running | None = None,
) -> int:
    """Verify a lake, audit its bounded samples, and look for drift in new batches.

    Args:
        lake: The lake's folder or s3:// prefix. It keeps the history of its audits.
        false_alarms: The chance that an honest bounded sample fails. By default, 0.01.
        accept_drift: Make all samples the baseline that later batches are compared with.
        metrics: A file to write Prometheus metrics to.
        table: A CSV file to write the errors of each bounded sample, sample and class to.
    """
    from cytolake.audit import audit_lake, write_metrics
    from cytolake.cli.audit_display import show_audit, write_table
    from cytolake.errors import UsageError
    from cytolake.lake import Lake

    for file in filter(None, (metrics, table)):
        if file.is_dir() or not file.parent.is_dir():
            raise UsageError(f"Cannot write {file}. Name a file in a folder that exists.")
    running = running or Running()
    with running.started():
        outcome = audit_lake(Lake(lake), accept_drift=accept_drift, false_alarms=false_alarms)
    if metrics:
        write_metrics(outcome, metrics)
    if table:
        write_table(outcome, table)
    return show_audit(outcome, as_json=running.json)


@app.command(sort_key=12)
def draw(
    lake: str,
    name: str,
    /,
    *,
    labels: str | None = None,
    where: str | None = None,
    population: str | None = None,
    drawing: Drawing | None = None,
    running: Running | None = None,
) -> int:
    """Draw a bounded sample from each of a lake's samples, and freeze it there.

    Args:
        lake: The lake's folder or s3:// prefix.
        name: Of the bounded sample.
        labels: The label set that gives the classes. By default the lake's only one, else the
            files' own labels, else clusters.
        where: A filter on the samples, such as "arm == 'treated'".
        population: Draw only from this population.
    """
    from dataclasses import replace

    from cytolake.audit.bounded.drawing import draw_bounded
    from cytolake.cli.audit_display import show_bounded
    from cytolake.cohort.selection import Request
    from cytolake.lake import Lake
    from cytolake.prepare import Preparation
    from cytolake.settings import from_arguments
    from cytolake.store.bounded import Sampling

    running, drawing = running or Running(), drawing or Drawing()
    sampling = from_arguments(Sampling, drawing.settings() | {"labels": labels})
    with running.started():
        cohort = Lake(lake).select(Request(Preparation(), where=where))
        cohort = cohort.within(population) if population else cohort
        bounded = draw_bounded(cohort, name, sampling, replace=drawing.replace)
    left_out = (omission for omission in cohort.omissions if omission.kind == "sample")
    bounded = replace(bounded, omissions=(*left_out, *bounded.omissions))
    return show_bounded(bounded, as_json=running.json)


@app.command(sort_key=13)
def acquire(
    lake: str,
    name: str,
    /,
    *sources: Source,
    populations: str | None = None,
    drawing: Drawing | None = None,
    running: Running | None = None,
) -> int:
    """Freeze a bounded sample of FCS files in a lake, reading only short runs of each.

    Args:
        lake: The lake's folder or s3:// prefix. It is created if need be.
        name: Of the bounded sample.
        sources: URLs, s3:// prefixes, files, folders or globs.
        populations: The pattern of files that hold one class each: '{sample}_{population}'.
    """
    from cytolake.audit.bounded.acquiring import acquire_bounded
    from cytolake.cli.audit_display import show_bounded
    from cytolake.lake import Lake

    running, drawing = running or Running(), drawing or Drawing()
    with running.started():
        bounded = acquire_bounded(
            Lake(lake), name, sources, populations, drawing.settings(), drawing.replace
        )
    return show_bounded(bounded, as_json=running.json)


@app.command(sort_key=14)
def export(lake: str, name: str, file: Path, /, *, json: bool = False) -> int:
    """Write a bounded sample and its manifest to one file.

    Args:
        lake: The lake's folder or s3:// prefix.
        name: Of the bounded sample.
        file: Ends with .parquet or .npz.
        json: Print the outcome as JSON, and nothing else on standard output.
    """
    from cytolake.audit import load
    from cytolake.cli.audit_display import show_bounded
    from cytolake.lake import Lake

    bounded = load(Lake(lake), name)
    bounded.export(file)
    return show_bounded(bounded, as_json=json, file=file)
