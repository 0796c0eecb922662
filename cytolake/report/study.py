"""Everything that a run found, as the report takes it."""

from dataclasses import dataclass
from typing import Any

import pandas as pd
import xarray as xr

from cytolake.notes import Choice, Omission
from cytolake.settings import Design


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

    def __repr__(self) -> str:
        return f"Study({self.title!r}, samples={len(self.samples)}, metrics={list(self.distances)})"
