"""Exact nearest neighbours."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree


class Index(NamedTuple):
    """A sample's points, arranged for search."""

    points: np.ndarray
    order: np.ndarray


def build_index(points: np.ndarray) -> Index:
    """Index (n, p) points."""
    order = KDTree(points).indices
    return Index(points[order], order)


def own_distances(index: Index) -> np.ndarray:
    """The distance from each point to its nearest other point, in index order."""
    return KDTree(index.points).query(index.points, k=2)[0][:, 1]


def cross_distances(a: Index, b: Index) -> tuple[np.ndarray, np.ndarray]:
    """The distance from each point to the nearest of the other index, both ways."""
    return KDTree(b.points).query(a.points)[0], KDTree(a.points).query(b.points)[0]


def nearest(index: Index, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The original row of each query's nearest indexed point, and the distance to it."""
    distances, positions = KDTree(index.points).query(queries)
    return index.order[positions], distances
