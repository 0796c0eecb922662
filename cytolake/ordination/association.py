"""How strongly columns of values follow the map, judged with the subject as the unit."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

MIN_SUBJECTS = 5
"""With fewer subjects, neither a p-value nor a cross-validation means anything."""
_FOLDS = 10
_BLOCK = 100
_TINY = np.finfo(np.float64).tiny


@dataclass(frozen=True)
class Association:
    """Complete observations of several quantities on the same samples."""

    x: np.ndarray
    """Centred coordinates (sample, axis)."""
    u: np.ndarray
    """Values (sample, column): a column a number, or a 0/1 column a level of one category."""
    subject: np.ndarray
    """Each sample's subject, numbered from 0."""
    categorical: bool

    @property
    def subjects(self) -> int:
        return int(self.subject.max()) + 1

    def directions(self) -> np.ndarray:
        """Unit vectors (axis, column) along which the columns grow."""
        products = self.x.T @ self.u
        return products / np.maximum(np.linalg.norm(products, axis=0), _TINY)

    def r2(self) -> np.ndarray:
        """One R² for each number, or one for the category."""
        return self.r2_of(self.x.T @ self.u, self.u.mean(axis=0), len(self.u) * self.u.var(axis=0))

    def cross_validated_r2(self, rng: np.random.Generator) -> np.ndarray:
        """R² of predictions for held-out subjects, against predicting the others' mean."""
        fold = (rng.permutation(self.subjects) % _FOLDS)[self.subject]
        errors = sum(self._held_out_errors(fold == number) for number in np.unique(fold))
        model, baseline = np.asarray(errors)
        return 1 - model / np.maximum(baseline, _TINY)

    def permuted(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The mean R² by chance and the p-value, from `count` rearrangements.

        A rearrangement deals the subjects' mean values to other subjects, and reverses at random
        each subject's departures from its mean. Shuffling the visits instead would mistake the
        likeness of consecutive visits for an effect.
        """
        rearrangements, identity = _Rearrangements(self), np.arange(self.subjects)[None]
        _, observed = rearrangements.evaluate(identity, np.ones(identity.shape))
        chance, hits = np.zeros(observed.shape[1]), np.zeros(observed.shape[1])
        for start in range(0, count, _BLOCK):
            dealt = rng.permuted(identity.repeat(min(_BLOCK, count - start), axis=0), axis=1)
            r2, statistic = rearrangements.evaluate(dealt, rng.choice([-1.0, 1.0], dealt.shape))
            chance += r2.sum(axis=0)
            hits += (statistic >= observed * (1 - 1e-9)).sum(axis=0)
        return chance / count, (1 + hits) / (1 + count)

    def r2_of(self, products: np.ndarray, mean: np.ndarray, squares: np.ndarray) -> np.ndarray:
        """R² from X'u (..., axis, column) and the columns' means and centred sums of squares."""
        norms = (products**2).sum(axis=-2)
        if self.categorical:
            between = norms / np.maximum(mean * len(self.u), _TINY)
            return between.sum(axis=-1, keepdims=True) / (self.x**2).sum()
        spread = (products * (self.x.T @ self.x @ products)).sum(axis=-2)
        return norms**2 / np.maximum(spread * squares, _TINY)

    def _held_out_errors(self, held: np.ndarray) -> np.ndarray:
        """Squared errors (2, quantity) of the model and of the mean, fitted without `held`."""
        x, u = self.x - self.x[~held].mean(axis=0), self.u
        products = x[~held].T @ u[~held]
        if self.categorical:
            centroids = products / np.maximum(u[~held].sum(axis=0), 1)
            return np.array([[((x - u @ centroids.T)[held] ** 2).sum()], [(x[held] ** 2).sum()]])
        truth = u[held] - u[~held].mean(axis=0)
        spread = (products * (x[~held].T @ x[~held] @ products)).sum(axis=0)
        predicted = x[held] @ products * (products**2).sum(axis=0) / np.maximum(spread, _TINY)
        return np.array([((truth - predicted) ** 2).sum(axis=0), (truth**2).sum(axis=0)])


class _Rearrangements:
    """X'u, split into a part between subjects and a part within them that can be rearranged.

    Each part is judged by its squared length on whitened axes over the sum of the subjects' own
    squared terms, with every centroid weighing the same. The test statistic is the larger of the
    two ratios, each weighted by its part's expected size. R² itself, or the sum of the two, raises
    false alarms for a value that goes with the number of a subject's visits.
    """

    def __init__(self, data: Association) -> None:
        self.data = data
        n = len(data.u)
        member = sparse.csr_array((np.ones(n), (data.subject, np.arange(n))))
        self.visits, self.totals = member.sum(axis=1), member @ data.x
        self.means = member @ data.u / self.visits[:, None]
        self.squared_means = (self.means - self.means.mean(axis=0)) ** 2
        departures = data.u - self.means[data.subject]
        self.within_squares = (departures**2).sum(axis=0)
        self.within = np.stack([member @ (axis[:, None] * departures) for axis in data.x.T], axis=1)
        _, scales, rotation = np.linalg.svd(data.x, full_matrices=False)
        self.whiten = rotation / np.where(scales > 1e-8 * scales[0], scales, np.inf)[:, None]
        self.within_terms = ((self.whiten @ self.within) ** 2).sum(axis=(0, 1))
        centroids = self.totals / self.visits[:, None] @ self.whiten.T
        self.centroids = (centroids - centroids.mean(axis=0)) * self.visits.mean()

    def evaluate(self, dealt: np.ndarray, signs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """R² and the statistic (draw, quantity), from permutations and signs (draw, subject)."""
        n = len(self.data.u)
        products = self._between(self.totals, dealt)
        if len(self.visits) == n:  # One sample a subject, so nothing varies within them.
            between, within = self.whiten @ products, np.zeros_like(products[:, 0])
        else:
            changes = np.tensordot(signs, self.within, 1)
            products = products + changes
            between = self._between(self.centroids, dealt)
            within = ((self.whiten @ changes) ** 2).sum(axis=1)
        leverage = (self.centroids**2).sum(axis=1)
        ratio = (between**2).sum(axis=1) / np.maximum(leverage[dealt] @ self.squared_means, 1e-12)
        weight = leverage.mean() * self.squared_means.sum(axis=0)
        parts = np.array([weight * ratio, within]) / np.maximum(weight + self.within_terms, 1e-12)
        if self.data.categorical:
            parts = parts.sum(axis=2, keepdims=True)
        mean = self.visits[dealt] @ self.means / n
        squares = self.visits[dealt] @ self.squared_means + self.within_squares
        squares -= n * (mean - self.means.mean(axis=0)) ** 2
        return self.data.r2_of(products, mean, squares), parts.max(axis=0)

    def _between(self, positions: np.ndarray, dealt: np.ndarray) -> np.ndarray:
        products = positions.T[:, dealt].reshape(-1, dealt.shape[1]) @ self.means
        return products.reshape(positions.shape[1], len(dealt), -1).transpose(1, 0, 2)
