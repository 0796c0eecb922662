"""The zones of one level, and the distances beyond which a cell is novel."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cytolake.atlas.levels import Level
from cytolake.atlas.manifest import Cluster, FittedLevel
from cytolake.atlas.placing import WITHIN, LevelMap, Support

NEIGHBOURS = 10
_FOLDS = 5
_TRAINING_CELLS, _KEPT_OF_EACH = 60_000, 200
"""An SVM's time grows with the square of its cells, so it gets a draw that spares rare ones."""
_COST = {"map": 1.0, "markers": 10.0}
"""The paper's on a map. On markers, 10 did better than 1 in folds of FlowCyt's patients 1-6."""


class Labelled(NamedTuple):
    names: list[str]
    positions: np.ndarray
    """Each cell's population, or -1 for a cell that its zone will label."""
    clusters: tuple[Cluster, ...] = ()


def zone(
    level: Level,
    labelled: Labelled,
    values: np.ndarray,
    places: np.ndarray,
    donors: np.ndarray,
    novel_share: float,
    seed: int,
) -> LevelMap:
    """Zones are drawn on the map if it was clustered, and otherwise on the markers."""
    names, positions, clusters = labelled
    rng = np.random.default_rng(seed)
    points = places.astype(np.float64) if clusters else values
    centre, spread = points.mean(axis=0), np.ones(points.shape[1])
    if level.standardise:
        spread = np.where(points.std(axis=0) > 0, points.std(axis=0), 1)
    # scikit-learn's default, which it takes from the variance of all values together.
    gamma = 1 / (points.shape[1] * (points / spread - level.standardise * centre / spread).var())
    chosen = _training_rows(positions, rng)
    support, intercepts = _machine(
        (points[chosen] - centre) / spread,
        positions[chosen],
        gamma,
        _COST["map" if clusters else "markers"],
    )
    fitted = FittedLevel(
        settings=level,
        markers=level.markers,
        populations=tuple(names),
        clusters=clusters,
        zones_on="map" if clusters else "markers",
        centre=centre.tolist(),
        spread=spread.tolist(),
        gamma=gamma,
        intercepts=intercepts.tolist(),
        neighbours=NEIGHBOURS,
        limits=(1.0,) * len(names),
    )
    positions = positions.astype(np.int16)
    made = LevelMap(fitted, np.arange(len(values)), values, places, positions, support)
    noise = positions < 0
    positions[noise] = made.zones(values[noise], places[noise])
    limits = _limits(_held_out_distances(values, donors, rng), positions, novel_share)
    return replace(made, fitted=fitted.model_copy(update={"limits": limits}))


def _training_rows(positions: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    known = np.flatnonzero(positions >= 0)
    chances = np.maximum(
        _TRAINING_CELLS / len(known), _KEPT_OF_EACH / np.bincount(positions[known])
    )
    return known[rng.random(len(known)) < chances[positions[known]]]


def _machine(
    points: np.ndarray, positions: np.ndarray, gamma: float, cost: float
) -> tuple[Support, np.ndarray]:
    from sklearn.svm import SVC

    if not positions.any():
        return Support(points[:0], positions[:0], np.empty((0, 0))), np.empty(0)
    svc = SVC(C=cost, gamma=gamma).fit(points, positions)
    sign = -1 if len(svc.classes_) == 2 else 1  # For two classes, scikit-learn flips LIBSVM's.
    support = Support(svc.support_vectors_, positions[svc.support_], sign * svc.dual_coef_.T)
    return support, sign * svc.intercept_


def _held_out_distances(
    values: np.ndarray, donors: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Each cell's mean distance to its nearest cells of other donors, as a new donor's would be."""
    from cytolake.kernels.knearest import as_targets, k_nearest

    folds = np.unique(donors, return_inverse=True)[1] % _FOLDS
    if len(folds) - np.bincount(folds).max() < max(NEIGHBOURS, len(folds) // 10):
        folds = rng.permutation(len(values)) % _FOLDS  # One donor gave nearly all of these cells.
    distances = np.empty(len(values))
    for fold in np.unique(folds):
        others, own = as_targets(values[folds != fold]), folds == fold
        distances[own] = k_nearest(others, values[own], NEIGHBOURS, within=WITHIN)[1].mean(1)
    return distances


def _limits(distances: np.ndarray, positions: np.ndarray, share: float) -> tuple[float, ...]:
    """A limit for each population, since some are far tighter than others."""
    limits = []
    for position in range(positions.max() + 1):
        own = distances[positions == position]
        limit = np.quantile(own, 1 - share)
        if len(own) * share < 2:  # Too few to show their own tail.
            limit = max(limit, np.quantile(distances, 1 - share))
        limits.append(max(float(limit), 1e-9))
    return tuple(limits)
