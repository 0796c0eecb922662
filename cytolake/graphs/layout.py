"""Where populations are drawn: Kamada-Kawai on the Hamming distances between their phenotypes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np

from cytolake.errors import UsageError, suggest
from cytolake.graphs.edges import EdgeSet, all_pairs, choose_edges

Level = Literal["-", "low", "+", "++"]
LevelCosts = Sequence[tuple[Level, Level, float]]
Phenotype = Mapping[str, str]

MOST_VERTICES = 100
_LEVELS = (*get_args(Level), "DC")
_STARTS = 8
_ROOM = 0.7
"""The least gap between vertices, as a share of the gap in an even grid over the same span."""


@dataclass(frozen=True, eq=False)
class Layout:
    """What all the graphs of a study share."""

    populations: tuple[str, ...]
    phenotypes: tuple[Phenotype, ...]
    distances: np.ndarray
    """(populations, populations) between phenotypes."""
    positions: np.ndarray
    """(populations, 2), centred, with the longer direction along x and spanning 1."""
    edges: np.ndarray
    """(edges, 2) positions in `populations`."""

    @property
    def edge_names(self) -> list[tuple[str, str]]:
        return [(self.populations[i], self.populations[j]) for i, j in self.edges]

    def with_edges(self, edges: EdgeSet, threshold: float | None = None) -> "Layout":
        return replace(self, edges=choose_edges(edges, self.populations, self.distances, threshold))


def phenotype_layout(
    phenotypes: Mapping[str, Phenotype],
    *,
    edges: EdgeSet = "complete",
    threshold: float | None = None,
    level_costs: LevelCosts = (),
) -> Layout:
    """Place populations so that similar phenotypes lie close. No two ever coincide.

    Args:
        phenotypes: For each population, `-`, `low`, `+` or `++` by marker. A marker that is left
            out, or is `DC`, is not compared.
        edges: "complete", "tree" (a minimum spanning tree), "threshold", or pairs of names.
        threshold: The largest phenotype distance that "threshold" keeps; by default the mean.
        level_costs: Such as `[("+", "++", 0.6)]`. Any other two levels are 1 apart.
    """
    check_size(len(phenotypes))
    names = tuple(phenotypes)
    distances = phenotype_distances(list(phenotypes.values()), level_costs)
    order = np.argsort(np.array(names))  # so that the order they are listed in changes nothing
    positions = np.empty((len(names), 2))
    positions[order] = _place(distances[np.ix_(order, order)])
    chosen = choose_edges(edges, names, distances, threshold)
    return Layout(names, tuple(phenotypes.values()), distances, positions, chosen)


def check_size(populations: int) -> None:
    if not 0 < populations <= MOST_VERTICES:
        raise UsageError(
            f"A graph takes 1 to {MOST_VERTICES} populations, not {populations:,}. "
            "List those that you want in `populations`."
        )


def phenotype_distances(
    phenotypes: Sequence[Phenotype], level_costs: LevelCosts = ()
) -> np.ndarray:
    """Hamming distances, skipping each marker that either population does not care about."""
    costs = 1 - np.eye(len(_LEVELS))
    for first, second, cost in level_costs:
        if first == second or not 0 <= cost < math.inf:
            raise UsageError(
                f"`level_costs` has {[first, second, cost]}. Give two different levels and a "
                "cost of 0 or more."
            )
        costs[_code(first), _code(second)] = costs[_code(second), _code(first)] = cost
    costs[-1] = costs[:, -1] = 0
    distances = np.zeros((len(phenotypes), len(phenotypes)))
    for marker in sorted({marker for phenotype in phenotypes for marker in phenotype}):
        codes = [_code(phenotype.get(marker, "DC")) for phenotype in phenotypes]
        distances += costs[np.ix_(codes, codes)]
    return distances


def gaps(positions: np.ndarray) -> np.ndarray:
    """Distances between vertices, with infinity on the diagonal."""
    between = np.linalg.norm(positions[:, None] - positions, axis=2)
    np.fill_diagonal(between, np.inf)
    return between


def _code(level: str) -> int:
    if level not in _LEVELS:
        raise UsageError(f"There is no level {level!r}. {suggest(str(level), _LEVELS)}")
    return _LEVELS.index(level)


def _place(distances: np.ndarray) -> np.ndarray:
    count = len(distances)
    if count <= 2:
        return np.array([[0.0, 0.0]] if count == 1 else [[-0.5, 0.0], [0.5, 0.0]])
    unit = distances[distances > 0].min() if distances.any() else 1.0
    # A spring of no length would be infinitely stiff, and put two populations on one spot.
    lengths = np.maximum(distances / unit, 0.6)
    # The method finds only a local minimum, so take the best of a few fixed starts.
    starts = np.random.default_rng(0).normal(0, lengths.mean(), (_STARTS, count, 2))
    tried = [_kamada_kawai(lengths, start) for start in starts]
    best = min(tried, key=lambda positions: round(_stress(positions, lengths), 4))
    return _spread(_upright(best))


def _kamada_kawai(lengths: np.ndarray, start: np.ndarray) -> np.ndarray:
    import networkx as nx

    springs = {i: dict(enumerate(row)) for i, row in enumerate(lengths)}
    placed = nx.kamada_kawai_layout(nx.empty_graph(len(start)), springs, dict(enumerate(start)))
    return np.array(list(placed.values()))


def _stress(positions: np.ndarray, lengths: np.ndarray) -> float:
    """The springs' energy, at the best scale."""
    ratios = (gaps(positions) / lengths)[tuple(all_pairs(len(lengths)).T)]
    return float(1 - ratios.mean() ** 2 / (ratios**2).mean())


def _upright(positions: np.ndarray) -> np.ndarray:
    centred = positions - positions.mean(axis=0)
    turned = centred @ np.linalg.svd(centred, full_matrices=False)[2].T
    return turned * np.where((turned**3).sum(axis=0) < 0, -1, 1)


def _spread(positions: np.ndarray) -> np.ndarray:
    """Push apart the vertices that are too close to draw."""
    room = _ROOM / math.sqrt(len(positions))
    positions = positions / np.ptp(positions[:, 0])
    for _ in range(500):
        between = gaps(positions)
        if between.min() > 0.98 * room:
            break
        push = (room / between - 1).clip(0) / 4
        positions = positions + (push[..., None] * (positions[:, None] - positions)).sum(axis=1)
    middle = (positions.min(axis=0) + positions.max(axis=0)) / 2
    return ((positions - middle) / np.ptp(positions[:, 0])).round(4)
