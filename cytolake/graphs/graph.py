"""One graph: a sample's populations, or their mean over a group."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from cytolake.errors import StorageError, UsageError, counted
from cytolake.graphs.layout import Layout

if TYPE_CHECKING:
    import networkx as nx

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True, eq=False, repr=False)
class PopulationGraph:
    """Vertices are populations, and an edge's weight is the Sinkhorn distance between two."""

    name: str
    layout: Layout
    percent: np.ndarray
    """(populations,) of the sample's analysed events."""
    cells: np.ndarray
    """(populations,) fractional where labels are probabilities."""
    too_small: np.ndarray
    """(populations,) those with too few cells for their distances to be trusted."""
    weights: np.ndarray
    """(populations, populations) whatever the edge set; NaN where one has no cell."""
    converged: np.ndarray
    """(populations, populations)"""

    def __repr__(self) -> str:
        sizes = counted(len(self.percent), "population"), counted(len(self.layout.edges), "edge")
        return f"<Graph of {self.name}: {', '.join(sizes)}>"

    @property
    def vertices(self) -> pd.DataFrame:
        index = pd.Index(self.layout.populations, name="population")
        return pd.DataFrame(self.vertex_columns(), index)

    @property
    def edges(self) -> pd.DataFrame:
        ends = pd.DataFrame(self.layout.edge_names, columns=["population", "other"])
        return ends.assign(**self.edge_columns())

    def vertex_columns(self) -> dict[str, np.ndarray]:
        return {"percent": self.percent, "cells": self.cells, "too_small": self.too_small}

    def edge_columns(self) -> dict[str, np.ndarray]:
        i, j = self.layout.edges.T
        return {
            "weight": self.weights[i, j],
            "converged": self.converged[i, j],
            "too_small": self.too_small[i] | self.too_small[j],
        }

    def to_networkx(self) -> "nx.Graph":
        """With the columns of `vertices` and `edges` as attributes, and `x`, `y`, `phenotype`.

        A population without cells is a vertex without edges.
        """
        import networkx as nx

        layout = self.layout
        x, y = layout.positions.T
        phenotypes = [" ".join(map("".join, levels.items())) for levels in layout.phenotypes]
        vertices = _rows(**self.vertex_columns(), x=x, y=y, phenotype=np.array(phenotypes))
        graph = nx.Graph(name=self.name)
        graph.add_nodes_from(zip(layout.populations, vertices, strict=True))
        graph.add_edges_from(
            (*ends, row)
            for ends, row in zip(layout.edge_names, _rows(**self.edge_columns()), strict=True)
            if not np.isnan(row["weight"])
        )
        return graph

    def write_graphml(self, path: str | PathLike[str]) -> None:
        """For Cytoscape, Gephi, igraph and NetworkX."""
        import networkx as nx

        lines = nx.generate_graphml(self.to_networkx(), prettyprint=False)
        text = _NOT_XML.sub("\ufffd", "\n".join(lines))
        try:
            Path(path).write_text(f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n', "utf-8")
        except OSError as error:
            raise StorageError(
                f"Cannot write {path}: {error.strerror}. Choose a folder that you can write to."
            ) from error


def mean_graph(graphs: Iterable[PopulationGraph], name: str = "mean") -> PopulationGraph:
    """Each graph counts once. An edge is averaged over those where neither end is too small.

    If there are none, it is averaged over all that have it. A population is too small in the
    mean if it is in most of the graphs.
    """
    graphs = list(graphs)
    layout = shared_layout(graphs)
    percent, cells, small, weights, converged = (
        np.stack([getattr(graph, field) for graph in graphs])
        for field in ("percent", "cells", "too_small", "weights", "converged")
    )
    sound = ~(small[:, :, None] | small[:, None, :])
    used = ~np.isnan(weights) & (sound | ~sound.any(axis=0))
    with np.errstate(invalid="ignore"):
        mean_weights = _total(np.where(used, weights, 0)) / used.sum(axis=0)
    return PopulationGraph(
        name,
        layout,
        percent=_total(percent) / len(graphs),
        cells=_total(cells) / len(graphs),
        too_small=small.mean(axis=0) > 0.5,
        weights=mean_weights,
        converged=(converged | ~used).all(axis=0),
    )


def shared_layout(graphs: Iterable[PopulationGraph]) -> Layout:
    graphs = list(graphs)
    if not graphs or not all(isinstance(graph, PopulationGraph) for graph in graphs):
        raise UsageError("Give one graph or more, such as `cl.population_graphs(cohort)[sample]`.")
    first = graphs[0].layout
    for graph in graphs:
        layout = graph.layout
        if layout.populations != first.populations or not np.array_equal(layout.edges, first.edges):
            raise UsageError(
                f"The graphs of {graphs[0].name} and {graph.name} differ in their populations or "
                "edges. Make both in one call, or compare them with `general_edit_distance`."
            )
    return first


def _total(values: np.ndarray) -> np.ndarray:
    """Summed in order of size, so that the order of the samples cannot change a digit."""
    return np.sort(values, axis=0).sum(axis=0)


def _rows(**columns: np.ndarray) -> list[dict[str, float]]:
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]
