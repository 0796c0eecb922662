"""The permutation test of one term, on inner products between subjects or samples."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

_CELLS = 2**21
_SINGLE_PRECISION_FROM = 500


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

    def permuted_p(self, count: int, rng: np.random.Generator) -> tuple[float, int]:
        """Deal the residuals out to other rows (Freedman and Lane)."""
        rows = np.arange(len(self.gram))
        dealt = (rng.permuted(np.tile(rows, (size, 1)), axis=1) for size in self._blocks(count))
        return self._p((order, np.ones((1, 1))) for order in dealt)

    def flipped_p(
        self, subject: np.ndarray, count: int, rng: np.random.Generator
    ) -> tuple[float, int]:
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

    def _p(self, draws: Iterator[tuple[np.ndarray, np.ndarray]]) -> tuple[float, int]:
        """The p-value and the number of draws, each an order and a sign for every row.

        Residuals count as much as their rows do in the term. The plain pseudo-F, which this is
        when groups are balanced, rejects too often when the smaller group is the more spread out.
        """
        kind = np.float32 if len(self.gram) >= _SINGLE_PRECISION_FROM else np.float64
        gram, model = self.gram.astype(kind, copy=False), self.model.T.astype(kind)
        weights = (self.own**2).sum(axis=1) / self.free * (self.free > 1e-6)
        explained, residuals = self.squares()
        observed = explained / (residuals @ weights)
        observed -= abs(observed) * np.finfo(kind).eps ** 0.67  # Ties must count as hits.
        hits = total = 0
        for order, signs in draws:
            models = model[:, order].swapaxes(0, 1) * signs[:, None].astype(kind)
            sums, errors = self._fit(gram, models)
            hits += int((sums >= observed * (errors * weights[order]).sum(axis=1)).sum())
            total += len(models)
        return (1 + hits) / (1 + total), total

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
