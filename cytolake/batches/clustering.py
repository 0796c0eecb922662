"""Kinds of cell, as groups of k-means centres whose borders lie in valleys of density.

A border through the middle of a population would sort its events by batch, and so hide the very
shift that is to be measured.
"""

from collections.abc import Iterable
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from cytolake.cohort.events import Sample
from cytolake.cohort.pooled import fit_to_pooled
from cytolake.kernels.kmeans import assign, fit_centres

LARGEST = 1e30
"""Beyond it, single precision has no room to work."""

_VALLEY = 0.5
"""A density below this share of that on either side."""
_WINDOW = 0.15
"""Of the way between two centres, to each side of where density is measured."""


class Clustering(NamedTuple):
    centres: list[list[float]]
    clusters: list[int]
    """Of each centre, numbered from 0."""
    limits: list[tuple[float, float]]
    """Each marker's least and greatest value."""


def find_clusters(samples: Iterable[Sample], count: int, seed: int) -> Clustering:
    return fit_to_pooled(samples, partial(_cluster, count, seed))


def joined(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Each centre's cluster. Those on one hill are joined, and one on a slope goes uphill."""
    nearest = assign(points, centres)
    cells = [points[nearest == at] for at in range(len(centres))]
    # ease[i, j]: the density halfway from centre i to centre j, over that at i.
    ease = np.zeros((len(centres), len(centres)))
    for i, j in combinations(range(len(centres)), 2):
        way = centres[j] - centres[i]
        along = ((np.concatenate([cells[i], cells[j]]) - centres[i]) * way).sum(axis=1)
        start, middle, end = ((abs(along / (way @ way) - at) < _WINDOW).sum() for at in (0, 0.5, 1))
        ease[i, j], ease[j, i] = middle / max(start, 1), middle / max(end, 1)
    # Those on a slope get one link and no more, lest scattered events bridge two populations.
    on_top = ~((ease >= _VALLEY) & (ease.T < _VALLEY)).any(axis=1)
    links = (ease >= _VALLEY) & np.outer(on_top, on_top)
    uphill, every = np.where(ease > ease.T, ease, 0), np.arange(len(centres))
    links[every, uphill.argmax(axis=1)] |= uphill.max(axis=1) >= _VALLEY
    return connected_components(links, directed=False)[1]


def shortened(values: np.ndarray) -> list:
    """As single precision would print them, which halves the stored text."""
    return values.astype(np.float32).astype(str).astype(np.float64).tolist()


def _cluster(count: int, seed: int, pool: np.ndarray) -> Clustering:
    pool = pool.clip(-LARGEST, LARGEST)
    limits = np.stack([pool.min(axis=0), pool.max(axis=0)], axis=1)
    tame = pool.clip(*np.percentile(pool, [0.1, 99.9], axis=0, method="nearest"))
    centres = fit_centres(tame, count, np.random.default_rng(seed))
    return Clustering(shortened(centres), joined(tame, centres).tolist(), limits.tolist())
