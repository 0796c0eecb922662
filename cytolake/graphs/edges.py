"""The four edge sets. They follow phenotypes and never a sample, so a whole study shares one."""

from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import BeforeValidator

from cytolake.errors import UsageError, suggest

RULES = ("complete", "tree", "threshold")


def _checked(edges: object) -> object:
    """One clear message, in place of one for each member of the union."""
    if isinstance(edges, str) and edges not in RULES:
        raise ValueError(f"there is no edge set {edges!r}. {suggest(edges, RULES)}")
    if isinstance(edges, list | tuple):
        for pair in edges:
            if not isinstance(pair, list | tuple) or len(pair) != 2:
                raise ValueError(f"{pair!r} is not a pair of populations. Write [NK, NKT]")
    return edges


EdgeSet = Annotated[
    Literal["complete", "tree", "threshold"] | Sequence[tuple[str, str]], BeforeValidator(_checked)
]


def all_pairs(count: int) -> np.ndarray:
    return np.transpose(np.triu_indices(count, 1))


def choose_edges(
    edges: EdgeSet, names: Sequence[str], distances: np.ndarray, threshold: float | None = None
) -> np.ndarray:
    """(edges, 2) positions in `names`, in order and with the lower first."""
    pairs = all_pairs(len(names))
    if not isinstance(edges, str):
        return _listed(edges, list(names))
    if edges not in RULES:
        raise UsageError(f"There is no edge set {edges!r}. {suggest(edges, RULES)}")
    if edges == "complete" or not len(pairs):
        return pairs
    if edges == "tree":
        return _spanning_tree(names, distances)
    lengths = distances[tuple(pairs.T)]
    limit = lengths.mean() if threshold is None else threshold
    return pairs[(lengths <= limit) | np.isclose(lengths, limit)]


def _listed(edges: Sequence[Sequence[str]], names: list[str]) -> np.ndarray:
    for pair in edges:
        if isinstance(pair, str) or len(pair) != 2 or pair[0] == pair[1]:
            raise UsageError(f"The edge {pair!r} must name two different populations.")
        for name in pair:
            if name not in names:
                raise UsageError(
                    f"`edges` names {name!r}, which is not in the graph. "
                    + suggest(str(name), names)
                )
    return _in_order([(names.index(first), names.index(second)) for first, second in edges])


def _spanning_tree(names: Sequence[str], distances: np.ndarray) -> np.ndarray:
    import networkx as nx

    # Hamming distances tie often. Going by name makes the order of the populations irrelevant.
    order = np.argsort(np.array(names))
    graph = nx.Graph()
    graph.add_weighted_edges_from((i, j, distances[i, j]) for i, j in order[all_pairs(len(names))])
    return _in_order(list(nx.minimum_spanning_edges(graph, data=False)))


def _in_order(pairs: Sequence[tuple[int, int]]) -> np.ndarray:
    return np.unique(np.sort(np.array(pairs, np.int64).reshape(-1, 2)), axis=0)
