"""The record of a run: its inputs, its parameters and the software's versions."""

import platform
from collections.abc import Mapping
from datetime import UTC, datetime
from importlib.metadata import version

import xarray as xr

from cytolake.cohort.events import Sample
from cytolake.cohort.tubes import MergedEvents
from cytolake.pipeline.defaults import Plan
from cytolake.pipeline.spec import Pipeline
from cytolake.settings import Settings
from cytolake.version import __version__

_LIBRARIES = ("numpy", "scipy", "pandas", "numba", "llvmlite", "pot", "dask", "deltalake")


class Input(Settings):
    sample: str
    source: str
    """The file that it was ingested from."""
    content: str
    """SHA-256 of its stored values and channel names."""
    events: int
    compensation: str
    """How it was compensated."""
    key: str
    """A digest of its content, preparation and seed, under which its results are stored."""
    repairs: str
    """Departures from the file format that the reader resolved."""


class Work(Settings):
    algorithm: int
    """The version of the metric's algorithm."""
    pairs_computed: int
    pairs_reused: int


class Provenance(Settings):
    """Where a set of cytolake results came from."""

    finished: datetime
    versions: dict[str, str]
    platform: str
    lake: str
    lake_version: int
    report: str
    """The path of the report."""
    pipeline: Pipeline
    """With every default resolved."""
    metrics: dict[str, Work]
    inputs: list[Input]


def describe_run(plan: Plan, distances: Mapping[str, xr.Dataset]) -> Provenance:
    cohort, located = plan.cohort, plan.pipeline.located(plan.folder)
    rows = cohort.samples[["source", "content", "events", "repairs"]].to_dict("index")
    return Provenance(
        finished=datetime.now(UTC).replace(microsecond=0),
        versions={"cytolake": __version__, "python": platform.python_version()}
        | {library: version(library) for library in _LIBRARIES},
        platform=f"{platform.system()} {platform.machine()}",
        lake=located.lake,
        lake_version=cohort.version,
        report=f"{located.out}/report.html",
        pipeline=plan.pipeline,
        metrics={
            metric.name: Work(
                algorithm=metric.version,
                pairs_computed=distances[metric.name].attrs["pairs_computed"],
                pairs_reused=distances[metric.name].attrs["pairs_reused"],
            )
            for metric in plan.pipeline.metrics.wanted
        },
        inputs=[
            Input(sample=name, compensation=_compensation(member), key=member.key, **rows[name])
            for name, member in cohort.usable.items()
        ],
    )


def _compensation(sample: Sample) -> str:
    tubes = sample.stored.tubes if isinstance(sample.stored, MergedEvents) else [sample]
    return "; ".join(dict.fromkeys(tube.recipe.compensated for tube in tubes if tube.recipe))
