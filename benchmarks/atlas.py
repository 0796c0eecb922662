"""Atlas labels beside umap-learn's `transform` and scikit-learn's SVC, and the paper's workload."""

import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import cytolake as cl
from benchmarks.harness import Row, real_data
from cytolake.atlas import Atlas, FrozenAtlas, Level, fit
from cytolake.atlas.embedding import cluster
from cytolake.atlas.placing import LevelMap
from cytolake.simulate.marrow import simulate_marrow

PEER = "umap-learn transform and SVC"
FIRST_SIX = f"sample in {[f'Case_{case}' for case in range(1, 7)]}"
PAPER = Atlas(
    reference="group == 'recovered'",
    markers=("CD10", "CD19", "CD20", "CD34", "CD45", "SSC-A"),
    levels=(
        Level(
            standardise=True,
            names={
                "B": "high CD19",
                "myeloid": "highest CD66",
                "erythroblast": "lowest CD45",
                "monocyte/T": "rest",
            },
        ),
        Level(
            within="B",
            neighbours=200,
            eps=0.6,
            min_samples=70,
            names=dict.fromkeys(["mature", "transition", "pro-B/pre-B"], "falling CD45"),
        ),
    ),
)
PEER_SAMPLES = 2
Labeller = Callable[[np.ndarray], np.ndarray]


def reducer_of(level: LevelMap, **options: Any) -> Any:
    """umap-learn's own model of a level, given the level's map so that labels can be compared."""
    from umap import UMAP

    own = level.fitted.settings
    fixed = {"random_state": 0, "n_jobs": 1, "n_epochs": 0, "init": level.places}
    reducer = UMAP(own.neighbours, min_dist=own.min_dist, **fixed, **options).fit(level.values)
    reducer.embedding_, reducer.n_epochs = level.places, None
    return reducer


def peer_of(level: LevelMap, reducer: Any) -> Labeller:
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    settings = level.fitted.settings
    scale = StandardScaler(with_std=settings.standardise).fit(level.places).transform
    clustered = cluster(level.places, settings, 0) >= 0
    svc = SVC().fit(scale(level.places[clustered]), level.populations[clustered])
    return lambda values: svc.predict(scale(reducer.transform(values)))


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        yield from flowcyt(Path(folder))
        yield from paper(Path(folder))


def flowcyt(folder: Path) -> Iterator[Row]:
    lake = cl.Lake(folder / "flowcyt")
    lake.ingest(real_data() / "cohorts/flowcyt/csv")
    atlas = fit(lake.cohort(), reference=FIRST_SIX)
    samples = [_values(lake.cohort(), f"Case_{case}", atlas) for case in range(7, 11)]
    ours = np.concatenate([atlas.place(one)["population_1"].cat.codes for one in samples])
    for optimiser, classic in ("its default optimiser", True), ("its Adam optimiser", False):
        peer = peer_of(atlas.levels[0], reducer_of(atlas.levels[0], compatibility_layout=classic))
        peer(samples[0][:100])
        seconds, theirs = _each(peer, samples)
        yield Row(
            "Atlas labels for 10,000 cells, 10 markers, 60,000 reference cells",
            f"{PEER}, with {optimiser}",
            seconds,
            min(_each(atlas.place, samples)[0] for _ in range(3)),
            target=40,
            note=f"CPU time; {np.mean(ours == np.concatenate(theirs)):.2%} agreement",
        )


def _each(work: Callable[[np.ndarray], Any], samples: list[np.ndarray]) -> tuple[float, list[Any]]:
    """The CPU time for a sample, which counts every thread, and the results."""
    start = time.process_time()
    results = [work(one) for one in samples]
    return (time.process_time() - start) / len(samples), results


def paper(folder: Path) -> Iterator[Row]:
    """Simulated. The peer's apply step is timed on a few samples, and scaled to all."""
    marrow = simulate_marrow(folder / "marrow", patients=75, references=9, events=10_000)
    lake = cl.Lake(folder / "marrow/lake")
    lake.ingest(marrow.fcs, samples=marrow.sheet)
    cohort = lake.cohort(markers=PAPER.markers)
    start = time.process_time()
    atlas = PAPER.atlas(cohort)
    our_fit = time.process_time() - start
    their_fit, label = plain_recipe(atlas)
    work = f"The paper's {len(cohort)} samples of 10,000 cells, two levels"
    yield Row(f"{work}: fit", "umap-learn, DBSCAN, SVC", their_fit, our_fit, note="CPU time")

    names = list(cohort.members)[:: len(cohort) // PEER_SAMPLES + 1]
    samples = [_values(cohort, name, atlas) for name in names]
    label(samples[0][:200])
    each, _ = _each(label, samples)
    start = time.process_time()
    cl.label(cohort, PAPER)
    ours = time.process_time() - start
    note = f"CPU time; peer scaled from {len(samples)} samples in memory; ours reads and stores all"
    yield Row(f"{work}: apply", PEER, each * len(cohort), ours, note=note)


def plain_recipe(atlas: FrozenAtlas) -> tuple[float, Labeller]:
    """The CPU time to fit the same levels to the same cells, and what then labels a sample."""
    from sklearn.cluster import DBSCAN
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC
    from umap import UMAP

    start, fitted = time.process_time(), list[tuple[Any, Any, Any]]()
    for level in atlas.levels:
        own = level.fitted.settings
        reducer = UMAP(
            own.neighbours, min_dist=own.min_dist, random_state=0, compatibility_layout=False
        )
        places = reducer.fit_transform(level.values)
        clusters = DBSCAN(own.eps, min_samples=own.min_samples).fit_predict(places)
        scaler = StandardScaler(with_std=own.standardise).fit(places)
        svc = SVC().fit(scaler.transform(places[clusters >= 0]), clusters[clusters >= 0])
        fitted.append((reducer, scaler, svc))
        if level is atlas.levels[0]:
            b_clusters = np.unique(clusters[(level.populations == 0) & (clusters >= 0)])

    def zones(level: int, values: np.ndarray) -> np.ndarray:
        reducer, scaler, svc = fitted[level]
        return svc.predict(scaler.transform(reducer.transform(values)))

    def label(values: np.ndarray) -> np.ndarray:
        return zones(1, values[np.isin(zones(0, values), b_clusters)])

    return time.process_time() - start, label


def _values(cohort: cl.Cohort, name: str, atlas: FrozenAtlas) -> np.ndarray:
    values = np.concatenate([block.values for block in cohort.members[name].open().blocks()])
    return values[:, atlas.columns_in(cohort.markers)]
