"""The population graphs of a cohort, and all that an analysis draws from them."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from pydantic import NonNegativeFloat

from cytolake.cohort import Cohort
from cytolake.engine.samples import map_samples
from cytolake.errors import counted
from cytolake.graphs import PopulationGraph, PopulationGraphs, Trajectories, trajectories
from cytolake.graphs.visits import NOISE_MULTIPLE
from cytolake.metrics.ged import GED
from cytolake.metrics.matrix import fit_call
from cytolake.notes import Choice, Omission, warn_of
from cytolake.settings import Settings


def population_graphs(
    samples: Cohort | Mapping[Any, Any], labels: str | None = None, **parameters: Any
) -> PopulationGraphs:
    """Each sample's graph of populations, on one layout. A lake keeps them.

    Args:
        samples: A cohort, or `{id: (events, markers) array}` of prepared values.
        labels: A label set's name. By default the lake's only set, else the files' own labels,
            else clusters.
        **parameters: Those of the metric `ged`, such as `populations=["B", "NK"]`,
            `edges="tree"` or `recipe="paper"`.

    Example::

        graphs = cl.population_graphs(lake.cohort(), edges="tree")
        graphs["P01_day0"].edges
        graphs.means("arm")["treated"].write_graphml("treated.graphml")
    """
    cohort, metric = fit_call(samples, GED, {"labels": labels, **parameters})
    viewed = metric.view(cohort)
    graphs = _measure(viewed, metric)
    unlabelled = viewed.omissions[len(cohort.omissions) :]
    warn_of([*unlabelled, *viewed.census.omissions, *_unconverged(graphs)])
    return graphs


class GraphSettings(Settings):
    """How subjects are followed. The graphs themselves are set under `metrics: ged`."""

    baseline: str | None = None
    """The visit that subjects are followed from. By default the earliest that most of them have."""
    noise_multiple: NonNegativeFloat = NOISE_MULTIPLE
    """A subject who stays within this many noise floors of baseline is classed as unchanged."""


@dataclass(frozen=True, eq=False)
class GraphResults:
    graphs: PopulationGraphs
    distances: xr.Dataset
    trajectories: Trajectories | None
    """None unless some subject has a baseline and a later visit."""
    metric: GED
    settings: GraphSettings
    choices: list[Choice]
    omissions: list[Omission]

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {"graph_vertices": self.graphs.vertices, "graph_edges": self.graphs.edges}
        if self.trajectories:
            tables["trajectories"] = self.trajectories.visits
            tables["responders"] = self.trajectories.subjects.reset_index()
        return tables

    def write_graphml(self, folder: Path) -> None:
        """A file for each sample, in place of those of an earlier run."""
        for earlier in folder.glob("*.graphml"):
            earlier.unlink()
        self.graphs.write_graphml(folder)


def analyse_graphs(
    cohort: Cohort, settings: GraphSettings, *, metric: GED, distances: xr.Dataset
) -> GraphResults:
    """The graphs behind a fitted metric's matrix, and each subject's course through that matrix."""
    graphs = _measure(metric.view(cohort), metric)
    courses, choices, omissions = None, [], _unconverged(graphs)
    if cohort.design.subject and cohort.design.visit:
        found = trajectories(distances, cohort, **settings.model_dump())
        if len(found.subjects):
            courses = found
            omissions += [
                Omission("sample", name, f"Left out of the trajectories only. {why}")
                for name, why in found.left_out.items()
            ]
            if settings.baseline is None and found.baseline is not None:
                reason = "The earliest visit that most subjects have."
                choices.append(Choice("graphs.baseline", str(found.baseline), reason))
    return GraphResults(graphs, distances, courses, metric, settings, choices, omissions)


def _measure(cohort: Cohort, metric: GED) -> PopulationGraphs:
    layout, samples = metric.layout(cohort), cohort.usable
    summaries = map_samples("Population graphs", list(samples.values()), metric.graph(cohort))
    graphs = {
        name: PopulationGraph(
            str(name),
            layout,
            percent=found["percent"],
            cells=found["cells"],
            too_small=found["cells"] < metric.fewest_cells,
            weights=found["weights"],
            converged=found["converged"],
        )
        for name, found in zip(samples, summaries, strict=True)
    }
    return PopulationGraphs(graphs, layout, cohort.samples.loc[list(graphs)], metric.costs)


def _unconverged(graphs: PopulationGraphs) -> list[Omission]:
    edges = tuple(graphs.layout.edges.T)
    counts = [int(np.count_nonzero(~graph.converged[edges])) for graph in graphs.values()]
    if not any(counts):
        return []
    samples = counted(sum(map(bool, counts)), "sample")
    reason = (
        f"The solver did not converge on these edges, in {samples}, so their weights are "
        "approximate; `converged` marks them. Raise `epsilon`."
    )
    return [Omission("pairs", "populations", reason, sum(counts), problem=True)]
