"""Graph edit distance between graphs of the same named populations, where it is an L1 distance."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from pydantic import NonNegativeFloat

from cytolake.graphs.graph import PopulationGraph, shared_layout
from cytolake.kernels.changes import summed_changes
from cytolake.settings import Settings


class Sizes(NamedTuple):
    """What it costs to insert or delete each part of a graph. To change one costs the change."""

    vertices: np.ndarray
    edges: np.ndarray


class EditCosts(Settings):
    vertex_cost: NonNegativeFloat = 1.0
    """Of a change of one percentage point in a population."""
    edge_cost: NonNegativeFloat = 1.0
    """Of a change of 1 in the distance between two populations."""
    fade_below: NonNegativeFloat = 1.0
    """Edges fade as a population falls below this percent, so a stray cell counts for little."""

    def sizes(self, percent: np.ndarray, weights: np.ndarray, edges: np.ndarray) -> Sizes:
        i, j = edges.T
        lengths = np.nan_to_num(weights[i, j])
        if self.fade_below:
            lengths = lengths * np.minimum(1, np.minimum(percent[i], percent[j]) / self.fade_below)
        return Sizes(self.vertex_cost * percent, self.edge_cost * lengths)

    def sizes_of(self, graph: PopulationGraph) -> Sizes:
        return self.sizes(graph.percent, graph.weights, graph.layout.edges)


DEFAULT_COSTS = EditCosts()


@dataclass(frozen=True)
class EditDistance:
    distance: float
    """The sum of the two terms."""
    vertex_term: float
    """From changes in the populations' sizes."""
    edge_term: float
    """From changes in the distances between them."""


def edit_distance(
    first: PopulationGraph, second: PopulationGraph, costs: EditCosts = DEFAULT_COSTS
) -> EditDistance:
    """The cost of turning one graph into the other, matching populations by name."""
    shared_layout([first, second])
    terms = edit_terms([costs.sizes_of(first), costs.sizes_of(second)], np.array([[0, 1]]))
    vertex_term, edge_term = (term.item() for term in terms)
    return EditDistance(vertex_term + edge_term, vertex_term, edge_term)


def edit_terms(sizes: Sequence[Sizes], pairs: np.ndarray) -> list[np.ndarray]:
    """The vertex term and the edge term for (m, 2) positions in `sizes`."""
    return [summed_changes(np.stack(part), pairs) for part in zip(*sizes, strict=True)]
