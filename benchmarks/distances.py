"""DensityMorph against the fastest neighbour search, and Sinkhorn against POT, on one core.

Name rows to run only those: `python -m benchmarks.distances leukaemia matrix`.
"""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import combinations, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import faiss
import numpy as np
import ot
import xarray as xr
from pykdtree.kdtree import KDTree as FloatTree
from scipy.spatial import KDTree
from scipy.spatial.distance import squareform
from threadpoolctl import threadpool_limits

import cytolake as cl
from benchmarks.harness import Row, best_of, real_data
from cytolake.formats.fcs.write import write_fcs
from cytolake.formats.readers import open_recordings
from cytolake.formats.sources import find_sources
from cytolake.metrics.transport import Sinkhorn

EVENTS = 10_000
ACCURACY = 1e-3
"""Of a Sinkhorn value, relative to a tight solution."""
GROUPS = 4
Search = Callable[[np.ndarray], object]


class Timed(NamedTuple):
    cohort: cl.Cohort
    distances: xr.Dataset
    pair_seconds: float

    def events(self, position: int) -> np.ndarray:
        return self.cohort.members[self._name(position)].open().draw(10 * EVENTS).values

    def sketch(self, position: int) -> tuple[np.ndarray, np.ndarray]:
        metric = Sinkhorn(**{name: self.distances.attrs[name] for name in Sinkhorn.model_fields})
        summary = metric.summarise(self.cohort.members[self._name(position)].open())
        return summary["centres"], summary["weights"]

    def _name(self, position: int) -> str:
        return str(self.distances["sample"].values[position])


def run(names: Sequence[str] = ()) -> Iterator[Row]:
    rows: dict[str, Callable[[str], Iterator[Row]]] = {
        "leukaemia": partial(_densitymorph, "leukaemia", 40, 12),
        "activation": partial(_densitymorph, "activation", 20, 12),
        "flowcyt": partial(_densitymorph, "flowcyt", 10, 12),
        "bcrxl": partial(_densitymorph, "bcrxl", 16, 5),
        "problem": _one_problem,
        "matrix": _sinkhorn_matrix,
    }
    for name in names or rows:
        with tempfile.TemporaryDirectory() as lake, cl.cluster(workers=1), threadpool_limits(1):
            yield from rows[name](lake)


def _lake(folder: str, cohort: str, count: int) -> cl.Lake:
    paths = sorted((real_data() / "cohorts" / cohort).glob("[fc]*/*.*"))
    if count > len(paths):
        paths = [piece for path in paths for piece in _pieces(path, Path(folder))]
    lake = cl.Lake(f"{folder}/lake")
    lake.ingest([paths[i] for i in np.linspace(0, len(paths) - 1, count, dtype=int)])
    return lake


def _pieces(path: Path, folder: Path) -> Iterator[Path]:
    """A long file as several of `EVENTS` events each."""
    recording = open_recordings(find_sources([path])[0][0])[0]
    for number, events in enumerate(recording.chunks(EVENTS)):
        piece = folder / f"{path.stem}_{number}.fcs"
        write_fcs(piece, events, recording.header.channels, spillover=recording.header.spillover)
        yield piece


def _time_pairs(lake: cl.Lake, metric: str, **parameters: Any) -> Timed:
    """Small groups go first and leave their summaries in the lake, as a peer keeps its indexes."""
    ids = set(lake.samples.index)
    large = sorted(lake.samples.index[lake.samples["events"] >= parameters.get("events", 0)])
    cohort = lake.cohort(exclude=ids - set(large))
    for first in range(GROUPS):
        cl.distances(lake.cohort(exclude=ids - set(large[first::GROUPS])), metric, **parameters)
    start = time.perf_counter()
    d = cl.distances(cohort, metric, **parameters)
    return Timed(cohort, d, (time.perf_counter() - start) / d.attrs["pairs_computed"])


def _densitymorph(cohort: str, count: int, target: float, folder: str) -> Iterator[Row]:
    ours = _time_pairs(_lake(folder, cohort, count), "densitymorph", events=EVENTS)
    rng = np.random.default_rng(0)
    draws = [rng.permutation(ours.events(i))[:EVENTS] for i in range(len(ours.cohort))]
    # Queries that come in a tree's order keep the peers' caches warm.
    samples = [x[KDTree(x).indices].astype(np.float32) for x in draws]
    ring = list(pairwise(rng.permutation(len(samples))))

    def pair_seconds(peer: str, pairs: Sequence[tuple[int, int]]) -> float:
        to = {i: _PEERS[peer](samples[i]) for i in np.unique(pairs)}
        seconds = best_of(lambda: [(to[j](samples[i]), to[i](samples[j])) for i, j in pairs], 1)
        return seconds / len(pairs)

    peer = min(_PEERS, key=lambda name: pair_seconds(name, ring[:1]))
    work = f"DensityMorph pair, {cohort}, {EVENTS:,} events, {samples[0].shape[1]} markers"
    note = "the peer's time is for its two searches alone"
    yield Row(work, peer, pair_seconds(peer, ring), ours.pair_seconds, target, note)


def _faiss(points: np.ndarray) -> Search:
    index = faiss.IndexFlatL2(points.shape[1])
    index.add(points)
    return partial(index.search, k=1)


_PEERS: dict[str, Callable[[np.ndarray], Search]] = {
    "pykdtree": lambda points: FloatTree(points, leafsize=32).query,
    "SciPy": lambda points: KDTree(points, leafsize=32, balanced_tree=False).query,
    "faiss": _faiss,
}


def _pot(x: np.ndarray, y: np.ndarray, epsilon: float, stop: float, *weights: Any) -> np.ndarray:
    """<P, C> and the dual value, by POT's plain iteration in float64, which is its fastest."""
    a, b = weights or (ot.unif(len(x)), ot.unif(len(y)))
    costs = ot.dist(x, y)
    plan, log = ot.sinkhorn(a, b, costs, epsilon, stopThr=stop, numItermax=10**5, log=True)
    dual = epsilon * (a @ np.log(log["u"] / a) + b @ np.log(log["v"] / b))
    return np.array([np.vdot(plan, costs), dual])


def _loosest(solve: Callable[[float], float]) -> tuple[float, float]:
    """A tight value, and the loosest stopping threshold at which POT comes close enough to it."""
    tight = solve(1e-7)
    stops = np.geomspace(1e-2, 1e-7, 11)
    return tight, next(stop for stop in stops if abs(solve(stop) / tight - 1) < ACCURACY)


def _one_problem(folder: str) -> Iterator[Row]:
    for cohort, points, share in ("leukaemia", 1_000, 0.05), ("flowcyt", 2_000, 0.02):
        members = _lake(f"{folder}/{cohort}", cohort, 2).cohort().members.values()
        x, y = (sample.open().draw(points).values for sample in members)
        work = f"One Sinkhorn problem, {cohort}, {points:,} points, epsilon {share} of mean cost"
        yield _problem(work, x, y, share * ot.dist(x, y).mean())


def _problem(work: str, x: np.ndarray, y: np.ndarray, epsilon: float) -> Row:
    tight, stop = _loosest(lambda stop: _pot(x, y, epsilon, stop)[0])
    ours = partial(cl.sinkhorn, x, y, epsilon=epsilon)
    error = abs(ours().cost / tight - 1)
    if not error < ACCURACY:
        raise SystemExit(f"cytolake and POT differ by {error:.1e}, more than {ACCURACY:g}.")
    peer = best_of(partial(_pot, x, y, epsilon, stop))
    return Row(work, "POT", peer, best_of(ours, 7), 10, f"error {error:.0e}")


def _sinkhorn_matrix(folder: str) -> Iterator[Row]:
    ours = _time_pairs(_lake(folder, "leukaemia", 60), "sinkhorn")
    epsilon, chosen = ours.distances.attrs["epsilon"], list(range(5, 60, 10))
    events = [np.random.default_rng(0).permutation(ours.events(i)) for i in chosen]
    draws, sketches = [x[:2_000] for x in events], [ours.sketch(i) for i in chosen]
    on_draws = [_pot_seconds(x, y, epsilon) for x, y in pairwise(draws[::2] + draws[:1])]
    on_sketches = [_pot_seconds(x, y, epsilon, a, b) for (x, a), (y, b) in pairwise(sketches)]
    reference = _divergences([x[-8_000:] for x in events], epsilon)
    found = squareform(ours.distances["distance"][chosen, chosen]), _divergences(draws, epsilon)
    sketched, drawn = np.median(np.abs(found / reference - 1), axis=1)
    work = "Sinkhorn matrix, leukaemia, a pair"
    note = f"median error against 8,000 events: {sketched:.1%}, and {drawn:.1%} for the peer"
    yield Row(work, "POT, 2,000 events", float(np.mean(on_draws)), ours.pair_seconds, 200, note)
    yield Row(work, "POT, the same sketches", float(np.mean(on_sketches)), ours.pair_seconds)


def _pot_seconds(x: np.ndarray, y: np.ndarray, epsilon: float, *weights: np.ndarray) -> float:
    _, stop = _loosest(lambda stop: _pot(x, y, epsilon, stop, *weights)[1])
    return best_of(partial(_pot, x, y, epsilon, stop, *weights), 2)


def _divergences(samples: Sequence[np.ndarray], epsilon: float) -> np.ndarray:
    """The Sinkhorn distance of each pair, from the events themselves."""
    own = [cl.sinkhorn(x, x, epsilon=epsilon).dual for x in samples]
    between = [cl.sinkhorn(x, y, epsilon=epsilon).dual for x, y in combinations(samples, 2)]
    return np.sqrt(between - np.mean(list(combinations(own, 2)), axis=1))


if __name__ == "__main__":
    for row in run(sys.argv[1:]):
        print(f"{row.peer_seconds / row.our_seconds:.1f}x", row, flush=True)
