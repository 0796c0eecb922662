"""How strongly columns of values follow the map, judged with the subject as the unit."""

from collections.abc import Iterator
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
        return self._r2(self.x.T @ self.u, self.u.mean(axis=0), len(self.u) * self.u.var(axis=0))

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
        draws = self._rearranged(count, rng)
        _, observed = next(draws)
        chance, hits = np.zeros(observed.shape[1]), np.zeros(observed.shape[1])
        for r2, statistic in draws:
            chance += r2.sum(axis=0)
            hits += (statistic >= observed * (1 - 1e-9)).sum(axis=0)
        return chance / count, (1 + hits) / (1 + count)

    def _r2(self, products: np.ndarray, mean: np.ndarray, squares: np.ndarray) -> np.ndarray:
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

    def _rearranged(
        self, count: int, rng: np.random.Generator
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Blocks of R² and of the test statistic (draw, quantity), the observed data first.

        The statistic is |X'u|² on whitened axes, over the sum of the subjects' own squared terms.
        That divisor keeps the test valid when a value goes with the number of a subject's visits.
        """
        n, subjects = len(self.u), self.subjects
        member = sparse.csr_array((np.ones(n), (self.subject, np.arange(n))))
        visits = member.sum(axis=1)
        means = member @ self.u / visits[:, None]
        departures = self.u - means[self.subject]
        totals = member @ self.x
        within = np.stack([member @ (axis[:, None] * departures) for axis in self.x.T], axis=1)
        _, scales, rotation = np.linalg.svd(self.x, full_matrices=False)
        whiten = rotation / np.where(scales > 1e-8 * scales[0], scales, np.inf)[:, None]
        leverage = ((totals @ whiten.T) ** 2).sum(axis=1)
        within_terms = ((whiten @ within) ** 2).sum(axis=(0, 1))
        within_squares, squared_means = (departures**2).sum(axis=0), means**2

        def evaluate(dealt: np.ndarray, signs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            between = (totals.T[:, dealt].reshape(-1, subjects) @ means).reshape(
                -1, len(dealt), means.shape[1]
            )
            products = between.transpose(1, 0, 2)
            if subjects < n:
                products = products + np.tensordot(signs, within, 1)
            weights, levers = visits[dealt], leverage[dealt]
            mean = weights @ means / n
            squares = weights @ squared_means - n * mean**2 + within_squares
            terms = levers @ squared_means - 2 * mean * (levers @ means) + mean**2 * leverage.sum()
            statistic = ((whiten @ products) ** 2).sum(axis=1) / np.maximum(
                terms + within_terms, 1e-12
            )
            if self.categorical:
                statistic = statistic.sum(axis=1, keepdims=True)
            return self._r2(products, mean, squares), statistic

        yield evaluate(np.arange(subjects)[None], np.ones((1, subjects)))
        for start in range(0, count, _BLOCK):
            identity = np.tile(np.arange(subjects), (min(_BLOCK, count - start), 1))
            signs = rng.choice([-1.0, 1.0], identity.shape)
            yield evaluate(rng.permuted(identity, axis=1), signs)
