"""Seeded k-means."""

import numpy as np
from scipy.spatial.distance import cdist


def fit_centres(points: np.ndarray, k: int, rng: np.random.Generator) -> np.ndarray:
    """At most `k` centres of (n, p) points."""
    rows = [int(rng.integers(len(points)))]
    gaps = cdist(points, points[rows], "sqeuclidean")[:, 0]
    while len(rows) < k and gaps.any():
        rows.append(int(rng.choice(len(points), p=gaps / gaps.sum())))
        gaps = np.minimum(gaps, cdist(points, points[rows[-1:]], "sqeuclidean")[:, 0])
    centres = points[rows]
    for _ in range(5):
        labels = assign(points, centres)
        counts = np.bincount(labels, minlength=len(centres))[:, None]
        sums = np.stack([np.bincount(labels, column, len(centres)) for column in points.T], 1)
        centres = np.where(counts > 0, sums / np.maximum(counts, 1), centres)
    return centres


def assign(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """The row of each point's nearest centre."""
    return cdist(points, centres, "sqeuclidean").argmin(axis=1)
