"""A data lake and cohort-scale analysis for flow and mass cytometry."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cytolake.errors import CytolakeError, CytolakeWarning
from cytolake.version import __version__

if TYPE_CHECKING:
    from cytolake.cohort import Cohort
    from cytolake.engine.cluster import cluster
    from cytolake.kernels.sinkhorn import sinkhorn
    from cytolake.lake import Lake
    from cytolake.lake.inspection import inspect
    from cytolake.metrics import distances
    from cytolake.metrics.population_graphs import population_graphs
    from cytolake.ordination import outliers, pcoa, place
    from cytolake.ordination.explanation import explain
    from cytolake.ordination.quantities import quantities
    from cytolake.pipeline import analyze, run
    from cytolake.populations import label, population_table

__all__ = [
    "Cohort",
    "CytolakeError",
    "CytolakeWarning",
    "Lake",
    "__version__",
    "analyze",
    "cluster",
    "distances",
    "explain",
    "inspect",
    "label",
    "outliers",
    "pcoa",
    "place",
    "population_graphs",
    "population_table",
    "quantities",
    "run",
    "sinkhorn",
]

# Imported on first use, which keeps `import cytolake` and `cytolake --help` instant.
_HOMES = {
    "Cohort": "cohort",
    "Lake": "lake",
    "analyze": "pipeline",
    "cluster": "engine.cluster",
    "distances": "metrics",
    "explain": "ordination.explanation",
    "inspect": "lake.inspection",
    "label": "populations",
    "outliers": "ordination",
    "pcoa": "ordination",
    "place": "ordination",
    "population_graphs": "metrics.population_graphs",
    "population_table": "populations",
    "quantities": "ordination.quantities",
    "run": "pipeline",
    "sinkhorn": "kernels.sinkhorn",
}
_PUBLIC_PACKAGES = (
    "atlas",
    "audit",
    "batches",
    "graphs",
    "populations",
    "prepare",
    "quality",
    "report",
    "simulate",
    "stats",
)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"cytolake.{_HOMES[name]}"), name)
    if name in _PUBLIC_PACKAGES:
        return import_module(f"cytolake.{name}")
    raise AttributeError(f"module 'cytolake' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_PUBLIC_PACKAGES]
