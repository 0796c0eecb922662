"""Merging many small clusters into the few that gaps in the data keep apart."""

from typing import NamedTuple

import numpy as np

from cytolake.kernels.jit import kernel

_DISTANCE_POWER, _SIZE_POWER = 0.5, 0.1
"""By separation alone, a broad cluster would absorb its neighbours one after another."""


class Merge(NamedTuple):
    kept: int
    absorbed: int
    separation: float
    """The least between any two clusters just before this merge.

    It is the gap between their means over the sum of their deviations, along the best direction.
    The halves of a normal distribution score 1.3, and those of a uniform one 1.7.
    """


def merge_order(points: np.ndarray, nearest: np.ndarray, fewest: int) -> list[Merge]:
    """Merges down to one cluster: poorly separated, close and small pairs first.

    `nearest` (n,) numbers the clusters of (n, p) `points` from 0 without a gap. A cluster of
    under `fewest` points counts as less separated in proportion, so that strays are absorbed.
    """
    shapes = _Shapes(points, nearest)
    k, counts = len(shapes.counts), shapes.counts
    alive, merges = np.ones(k, bool), []
    tables = separations, costs = np.full((2, k, k), np.inf)

    def score(one: int, others: np.ndarray) -> None:
        apart, distances = shapes.separations(one, others)
        apart *= np.minimum(counts[others], min(counts[one], fewest)) / fewest
        sizes = 1 / (1 / counts[one] + 1 / counts[others])
        cost = apart * distances**_DISTANCE_POWER * sizes**_SIZE_POWER
        tables[:, one, others] = tables[:, others, one] = apart, cost

    for one in range(k - 1):
        score(one, np.arange(one + 1, k))
    for _ in range(k - 1):
        kept, absorbed = divmod(int(costs.argmin()), k)
        merges.append(Merge(kept, absorbed, float(separations.min())))
        shapes.merge(kept, absorbed)
        alive[absorbed], tables[:, absorbed], tables[:, :, absorbed] = False, np.inf, np.inf
        score(kept, np.flatnonzero(alive & (np.arange(k) != kept)))
    return merges


def groups_after(merges: list[Merge], count: int) -> np.ndarray:
    """Each small cluster's group, numbered from 0, when merging stops at `count` groups."""
    groups = np.arange(len(merges) + 1)
    for merge in merges[: max(len(groups) - count, 0)]:
        groups[groups == merge.absorbed] = merge.kept
    return np.unique(groups, return_inverse=True)[1]


class _Shapes:
    """The size, mean and covariance of each cluster."""

    def __init__(self, points: np.ndarray, nearest: np.ndarray) -> None:
        k, p = nearest.max() + 1, points.shape[1]
        self.counts, self.sums, self.products = np.zeros(k), np.zeros((k, p)), np.zeros((k, p, p))
        _add_moments(points - points.mean(axis=0), nearest, self.counts, self.sums, self.products)
        within = self._scatter(np.arange(k)).sum(axis=0) / len(points)
        ridge = 0.05 * np.trace(within) / p + 1e-6 * points.var(axis=0).mean() + 1e-100
        # A few points cannot show a shape, so each cluster borrows p points' worth of the usual.
        self.usual = within + ridge * np.eye(p)
        self.covariances = self._covariances(np.arange(k))

    def merge(self, kept: int, absorbed: int) -> None:
        for moments in (self.counts, self.sums, self.products):
            moments[kept] += moments[absorbed]
        self.covariances[kept] = self._covariances(np.array([kept]))[0]

    def separations(self, one: int, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """And the distances between the means."""
        means = self.sums / self.counts[:, None]
        gaps, own, theirs = (
            means[others] - means[one],
            self.covariances[one],
            self.covariances[others],
        )
        axes = np.linalg.solve(own + theirs + 0.1 * self.usual, gaps[..., None])[..., 0]
        deviations = np.sqrt(np.einsum("ki,kij,kj->k", axes, theirs, axes))
        deviations += np.sqrt(np.einsum("ki,ij,kj->k", axes, own, axes))
        return (axes * gaps).sum(axis=1) / np.maximum(deviations, 1e-300), np.linalg.norm(
            gaps, axis=1
        )

    def _scatter(self, at: np.ndarray) -> np.ndarray:
        sums = self.sums[at]
        return self.products[at] - np.einsum("ki,kj->kij", sums, sums / self.counts[at, None])

    def _covariances(self, at: np.ndarray) -> np.ndarray:
        p = len(self.usual)
        return (self._scatter(at) + p * self.usual) / (self.counts[at, None, None] + p)


@kernel
def _add_moments(
    points: np.ndarray,
    nearest: np.ndarray,
    counts: np.ndarray,
    sums: np.ndarray,
    products: np.ndarray,
) -> None:
    for row in range(len(points)):
        cluster = nearest[row]
        counts[cluster] += 1
        for i in range(points.shape[1]):
            sums[cluster, i] += points[row, i]
            for j in range(points.shape[1]):
                products[cluster, i, j] += points[row, i] * points[row, j]
