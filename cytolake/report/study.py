"""Everything that a run found, as the report takes it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

import pandas as pd
import xarray as xr

from cytolake.notes import Choice, Omission
from cytolake.settings import Design

if TYPE_CHECKING:
    from cytolake.atlas.monitoring import Monitoring
    from cytolake.audit import Audited
    from cytolake.batches import Diagnosis
    from cytolake.metrics.population_graphs import GraphResults
    from cytolake.populations.results import PopulationResults
    from cytolake.quality import QualityResults
    from cytolake.report.gating import GateCheck
    from cytolake.stats import StatisticsResults


@runtime_checkable
class Chapter(Protocol):
    """The results of one method that a study may or may not include."""

    @property
    def choices(self) -> Sequence[Choice]: ...

    @property
    def omissions(self) -> Sequence[Omission]: ...

    def tables(self) -> dict[str, pd.DataFrame]: ...


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """The results of one pipeline. The dictionaries of results are keyed by metric."""

    title: str
    samples: pd.DataFrame
    """The analysed samples by id: `events`, and the sheet's columns."""
    design: Design
    markers: list[str]
    choices: list[Choice]
    omissions: list[Omission]
    distances: dict[str, xr.Dataset]
    maps: dict[str, xr.Dataset]
    """Lacks a metric that had too few samples, as does `components`."""
    components: dict[str, pd.DataFrame]
    quantities: pd.DataFrame
    """By sample, with columns (kind, quantity)."""
    outliers: pd.DataFrame
    """`metric`, `sample`, `score` and `markers`."""
    pipeline: dict[str, Any]
    """The resolved `pipeline.yaml`."""
    provenance: dict[str, Any]
    """Holds `versions` and `finished`."""
    population: str | None = None
    """What every sample was narrowed to."""
    quality: "QualityResults | None" = None
    batches: "Diagnosis | None" = None
    gates: "dict[str, GateCheck]" = field(default_factory=dict)
    """For each label set that was made by gates."""
    populations: "PopulationResults | None" = None
    graphs: "GraphResults | None" = None
    monitoring: "Monitoring | None" = None
    audit: "Audited | None" = None
    comparisons: "StatisticsResults | None" = None

    @property
    def chapters(self) -> list[Chapter]:
        return [value for value in vars(self).values() if isinstance(value, Chapter)]

    def __repr__(self) -> str:
        return f"Study({self.title!r}, samples={len(self.samples)}, metrics={list(self.distances)})"
