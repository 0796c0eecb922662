"""Graph edit distance without shared names: a search for the cheapest matching of populations."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import TYPE_CHECKING

import numpy as np

from cytolake.errors import UsageError
from cytolake.graphs.editing import DEFAULT_COSTS, EditCosts
from cytolake.graphs.graph import PopulationGraph, shared_layout

if TYPE_CHECKING:
    import networkx as nx

MOST_EDGES = 500
"""NetworkX compares every edge with every other before its time limit applies."""

Pairs = Sequence[tuple[str | None, str | None]]


@dataclass(frozen=True)
class Matching:
    distance: float
    exact: bool
    """If not, time ran out, and the distance is an upper bound."""
    pairs: Pairs
    """A population of each graph; None where one is deleted or inserted."""


def general_edit_distance(
    first: PopulationGraph,
    second: PopulationGraph,
    costs: EditCosts = DEFAULT_COSTS,
    *,
    seconds: float = 10.0,
) -> Matching:
    """The cheapest edit that ignores names, for populations that were found sample by sample.

    The search grows exponentially, and beyond about eight populations it seldom ends in time.
    """
    import networkx as nx

    if not 0 < seconds < math.inf:
        raise UsageError(f"`seconds` is {seconds!r}. Give a finite number above 0.")
    a, b = _sized(first, costs), _sized(second, costs)
    # Pairing by size is best for the vertices alone, and is an answer however short the time.
    pairs: Pairs = list(zip_longest(_largest_first(a), _largest_first(b)))
    distance = _cost(a, b, pairs)
    prices = {
        f"{part}_{edit}_cost": price
        for part in ("node", "edge")
        for edit, price in [("subst", _change), ("del", _size), ("ins", _size)]
    }
    start = time.perf_counter()
    for path, _, cost in nx.optimize_edit_paths(
        a, b, **prices, upper_bound=distance, timeout=seconds
    ):
        if cost < distance:
            pairs, distance = path, float(cost)
    return Matching(distance, time.perf_counter() - start < seconds, pairs)


def _sized(graph: PopulationGraph, costs: EditCosts) -> "nx.Graph":
    import networkx as nx

    layout = shared_layout([graph])
    if len(layout.edges) > MOST_EDGES:
        raise UsageError(
            f"The graph of {graph.name} has {len(layout.edges):,} edges, and the search takes at "
            f'most {MOST_EDGES}. Use fewer populations, or `edges="tree"`.'
        )
    sizes = costs.sizes_of(graph)
    sized = nx.Graph()
    for name, size in zip(layout.populations, sizes.vertices, strict=True):
        sized.add_node(name, size=size)
    for ends, size in zip(layout.edge_names, sizes.edges, strict=True):
        sized.add_edge(*ends, size=size)
    sized.remove_nodes_from(np.array(layout.populations)[graph.percent == 0].tolist())
    return sized


def _largest_first(graph: "nx.Graph") -> list[str]:
    return sorted(graph, key=lambda name: -_size(graph.nodes[name]))


def _cost(a: "nx.Graph", b: "nx.Graph", pairs: Pairs) -> float:
    def matrix(graph: "nx.Graph", side: int) -> np.ndarray:
        """Edges above the diagonal and vertices on it, in the order of the pairs."""
        place = {pair[side]: at for at, pair in enumerate(pairs)}
        sizes = np.zeros((len(pairs), len(pairs)))
        for u, v, size in graph.edges(data="size"):
            sizes[min(place[u], place[v]), max(place[u], place[v])] = size
        for u, size in graph.nodes(data="size"):
            sizes[place[u], place[u]] = size
        return sizes

    return float(np.abs(matrix(a, 0) - matrix(b, 1)).sum())


def _size(part: dict[str, float]) -> float:
    return part["size"]


def _change(first: dict[str, float], second: dict[str, float]) -> float:
    return abs(first["size"] - second["size"])
