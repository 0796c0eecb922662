"""The permutation test of one term, on inner products between subjects or samples."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

_CELLS = 2**19
_SINGLE_PRECISION_FROM = 500


class Chances(NamedTuple):
    p: float
    dispersion_p: float
    """PERMDISP, on distances from the fitted centres. It means nothing for reversed signs."""
    permutations: int


@dataclass(frozen=True)
class Partition:
    """A linear model of points that are known only by their inner products."""

    gram: np.ndarray
    """Of what is left when the nuisance is taken out."""
    others: np.ndarray
    """An orthonormal basis of the nuisance, without the means that `gram` was centred on."""
    own: np.ndarray
    centring: np.ndarray
    """Each row's leverage on the mean that it was centred on."""

    @property
    def model(self) -> np.ndarray:
        return np.hstack([self.own, self.others])

    @property
    def free(self) -> np.ndarray:
        """The share of each row's variance that is left in its residual."""
        return np.maximum(1 - self.centring - (self.model**2).sum(axis=1), 1e-8)

    def squares(self) -> tuple[float, np.ndarray]:
        """The term's sum of squares, and each row's squared residual."""
        explained, residuals = self._fit(self.gram, self.model.T[None])
        return float(explained[0]), residuals[0]

    def permuted_p(self, count: int, rng: np.random.Generator) -> Chances:
        """Deal the residuals out to other rows (Freedman and Lane)."""
        rows = np.arange(len(self.gram))
        dealt = (rng.permuted(np.tile(rows, (size, 1)), axis=1) for size in self._blocks(count))
        return self._p((order, np.ones((1, 1))) for order in dealt)

    def flipped_p(self, subject: np.ndarray, count: int, rng: np.random.Generator) -> Chances:
        """Reverse subjects' departures from their own means, in every way if there are few.

        For two visits that is swapping them. Shuffling three or more would mistake the likeness
        of consecutive visits for an effect.
        """
        subjects = int(subject.max()) + 1
        if 2 ** (subjects - 1) - 1 <= count:
            flips = np.arange(1, 2 ** (subjects - 1))[:, None] >> np.arange(subjects) & 1
            blocks = iter(np.split(flips, np.cumsum(list(self._blocks(len(flips))))[:-1]))
        else:
            blocks = (rng.integers(2, size=(size, subjects)) for size in self._blocks(count))
        unmoved = np.arange(len(subject))[None]
        return self._p((unmoved, 1.0 - 2 * block[:, subject]) for block in blocks)

    def _blocks(self, count: int) -> Iterator[int]:
        step = max(_CELLS // self.model.size, 1)
        return (min(step, count - start) for start in range(0, count, step))

    def _p(self, draws: Iterator[tuple[np.ndarray, np.ndarray]]) -> Chances:
        """A draw is an order and a sign for every row."""
        kind = np.float32 if len(self.gram) >= _SINGLE_PRECISION_FROM else np.float64
        gram, model = self.gram.astype(kind, copy=False), self.model.T.astype(kind)
        free = np.where(self.free > 1e-6, self.free, np.inf).astype(kind)
        observed = self._statistics(gram, model[None], free[None])
        observed -= abs(observed) * np.finfo(kind).eps ** 0.67  # Ties must count as hits.
        hits, total = np.zeros(2), 0
        for order, signs in draws:
            models = model[:, order].swapaxes(0, 1) * signs[:, None].astype(kind)
            hits += (self._statistics(gram, models, free[order]) >= observed).sum(axis=1)
            total += len(models)
        location, dispersion = (1 + hits) / (1 + total)
        return Chances(location, dispersion, total)

    def _statistics(self, gram: np.ndarray, models: np.ndarray, free: np.ndarray) -> np.ndarray:
        """For each model, how far the term moves the points, and how far their spread.

        Residuals count as much as their rows do in the term. The plain pseudo-F, which this is
        when groups are balanced, rejects too often when the smaller group is the more spread out.
        """
        explained, residuals = self._fit(gram, models)
        variances, terms = residuals / free, self.own.shape[1]
        error = np.einsum("dcr,dcr,dr->d", models[:, :terms], models[:, :terms], variances)
        spread = np.sqrt(np.maximum(variances, 0))
        spread -= spread.mean(axis=1, keepdims=True)
        parts = (models @ spread[..., None])[..., 0] ** 2
        rest = np.einsum("dr,dr->d", spread, spread) - parts.sum(axis=1)
        return np.array([explained, parts[:, :terms].sum(axis=1)]) / np.maximum(
            [error, rest], 1e-30
        )

    def _fit(self, gram: np.ndarray, models: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`squares` for each of the models (draw, column, row)."""
        models = np.ascontiguousarray(models)
        products = (models.reshape(-1, len(gram)) @ gram).reshape(models.shape)
        inner = products @ models.swapaxes(1, 2)
        explained = np.einsum("dii->di", inner)[:, : self.own.shape[1]].sum(axis=1)
        fitted = np.einsum("dcr,dcr->dr", models, 2 * products - inner @ models)
        return explained, gram.diagonal() - fitted


def without(gram: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """The inner products of residuals, when orthonormal columns are regressed out."""
    if not directions.size:
        return gram
    products = gram @ directions
    products -= directions @ (directions.T @ products) / 2
    return gram - np.hstack([products, directions]) @ np.hstack([directions, products]).T
