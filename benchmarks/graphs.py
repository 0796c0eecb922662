"""Graph edit distance against NetworkX, and distances between populations against POT."""

import tempfile
import time
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

import networkx as nx
import numpy as np
import ot

import cytolake as cl
from benchmarks.harness import Row, best_of
from cytolake.cohort import Cohort
from cytolake.graphs import PopulationGraph
from cytolake.graphs.edges import all_pairs
from cytolake.metrics.ged import GED
from cytolake.metrics.population_graphs import population_graphs
from cytolake.populations.phenotypes import Phenotypes
from cytolake.simulate import simulate_cohort
from cytolake.simulate.phenotypes import T_CELLS

CELLS = 2_000
"""A population. At the paper's 10,000, POT takes minutes for each sample."""


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder, cl.cluster(workers=1):
        yield from _edit_distances(_gated(Path(folder, "small"), subjects=334, events=500))
        yield from _between_populations(_gated(Path(folder, "large"), subjects=1, events=60_000))


def _gated(folder: Path, *, subjects: int, events: int) -> Cohort:
    simulated = simulate_cohort(folder, subjects=subjects, events=(events, events))
    lake = cl.Lake(folder / "lake")
    lake.ingest(simulated.fcs, samples=simulated.sheet)
    return lake.cohort().with_labels(cl.label(lake.cohort(), Phenotypes(table=T_CELLS)).labels)


def _edit_distances(cohort: Cohort) -> Iterator[Row]:
    """NetworkX always starts from finished graphs, of 13 vertices and 78 edges."""
    from_events = best_of(lambda: cl.distances(cohort, "ged"), 1)
    from_lake = best_of(lambda: cl.distances(cohort, "ged", edge_cost=2), 1)
    graphs = population_graphs(cohort)
    in_memory = best_of(graphs.edit_distances)
    pairs = list(combinations([_sized(graph) for graph in list(graphs.values())[:5]], 2))
    prices = {
        f"{part}_{edit}_cost": price
        for part in ("node", "edge")
        for edit, price in [("subst", _change), ("del", _size), ("ins", _size)]
    }
    peer = best_of(lambda: [next(nx.optimize_graph_edit_distance(*p, **prices)) for p in pairs], 1)
    note, matrix = f"per pair, of {len(graphs):,} simulated samples", len(all_pairs(len(graphs)))
    for route, seconds, target in (
        ("from graphs in memory", in_memory, 1000),
        ("`distances`, from graphs in the lake", from_lake, 1000),
        ("`distances`, from events, with noise floors", from_events, None),
    ):
        work = f"GED, 13 populations: {route}"
        yield Row(work, "NetworkX's first bound", peer / len(pairs), seconds / matrix, target, note)


def _sized(graph: PopulationGraph) -> nx.Graph:
    sized = graph.to_networkx()
    for _, vertex in sized.nodes(data=True):
        vertex["size"] = vertex["percent"]
    for *_, edge in sized.edges(data=True):
        edge["size"] = edge["weight"]
    return sized


def _size(part: dict[str, float]) -> float:
    return part["size"]


def _change(first: dict[str, float], second: dict[str, float]) -> float:
    return abs(first["size"] - second["size"])


def _between_populations(cohort: Cohort) -> Iterator[Row]:
    """One sample, read already. Our time includes drawing the cells, and POT is given them."""
    events = next(iter(cohort.members.values())).open()
    paper = GED(recipe="paper", cells=CELLS).graph(cohort)
    clouds = [cloud.points for cloud in paper.draw(events)[2]]
    pairs = all_pairs(len(clouds))
    found = paper.summarise(events)["weights"][tuple(pairs.T)]
    seconds = best_of(lambda: paper.summarise(events))
    work = f"{len(pairs)} distances between populations, of up to {CELLS:,} cells"
    # Float32 is safe on rescaled costs, and a loose tolerance is all that 0.1% needs.
    for peer, dtype, tolerance in ("as it comes", np.float64, 1e-9), ("tuned", np.float32, 1e-4):
        start = time.perf_counter()
        expected = [_by_pot(clouds[i].astype(dtype), clouds[j], tolerance) for i, j in pairs]
        slow = time.perf_counter() - start
        error = np.abs(found / expected - 1).max()
        note = f"{dtype.__name__}, tolerance {tolerance:g}; within {error:.3%}"
        yield Row(f"{work}: paper's recipe", f"POT, {peer}", slow, seconds, 10, note)

    default = GED(cells=CELLS).fitted(cohort)[0].graph(cohort)
    seconds = best_of(lambda: default.summarise(events))
    yield Row(f"{work}: default", "POT, tuned", slow, seconds, 10, "POT runs the paper's recipe")


def _by_pot(x: np.ndarray, y: np.ndarray, tolerance: float) -> float:
    costs = ot.dist(x, y.astype(x.dtype), "euclidean")
    least = costs.min()
    a, b = (np.full(len(points), 1 / len(points), x.dtype) for points in (x, y))
    plan = ot.sinkhorn(a, b, (costs - least) / (costs.max() - least), 0.1, stopThr=tolerance)
    return float(np.einsum("ij,ij->i", plan, costs).sum(dtype=np.float64))
