"""Moments up to the fourth, merged about their mean so that a large offset loses no digits."""

from dataclasses import dataclass
from math import comb
from typing import Self

import numpy as np

from cytolake.kernels.binning import power_sums

_POWERS = 5


@dataclass(frozen=True)
class Moments:
    centres: np.ndarray
    """(groups, markers): near the means."""
    sums: np.ndarray
    """(groups, powers 0 to 4, markers), of the distances from the centres."""

    @classmethod
    def empty(cls, groups: int, markers: int) -> Self:
        return cls(np.zeros((groups, markers)), np.zeros((groups, _POWERS, markers)))

    def plus(
        self, values: np.ndarray, columns: np.ndarray, classes: np.ndarray
    ) -> tuple["Moments", np.ndarray]:
        """With a chunk added; and its classes, with -1 for events that are not finite."""
        chunk = self.empty(*self.centres.shape)
        usable = power_sums(values, columns, classes, chunk.centres, chunk.sums)
        both = np.stack([self.centres, chunk.centres]), np.stack([self.sums, chunk.sums])
        return _merged(*both), usable

    def with_total(self, weights: np.ndarray) -> "Moments":
        """All classes together, by their weights, and then each class if there are several."""
        total = _merged(self.centres[:, None], (self.sums * weights[:, None, None])[:, None])
        if len(weights) == 1:
            return total
        return Moments(np.vstack([total.centres, self.centres]), np.vstack([total.sums, self.sums]))

    @property
    def offsets(self) -> np.ndarray:
        """The means less the centres."""
        return self._average(1)

    @property
    def sd(self) -> np.ndarray:
        """With divisor N; NaN without events."""
        return np.sqrt((self._average(2) - self.offsets**2).clip(0))

    @property
    def kurtosis(self) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.nan_to_num(self._average(4) / self.sd**4, nan=1, posinf=1)

    def in_sd(self, differences: np.ndarray) -> np.ndarray:
        """A constant marker has no SD, so its differences stay in its own units."""
        return differences / np.where(self.sd > 0, self.sd, 1)

    def mean_errors(self, drawn: "Moments") -> np.ndarray:
        return self.in_sd((drawn.centres - self.centres) + (drawn.offsets - self.offsets))

    def _average(self, power: int) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            return self.sums[:, power] / self.sums[:, 0]


def _merged(centres: np.ndarray, sums: np.ndarray) -> Moments:
    """Join along the first axis, moving every piece's sums to the common mean."""
    counts = sums[:, :, 0]
    largest = np.take_along_axis(centres, counts.argmax(axis=0)[None], axis=0)[0]
    excess = (counts * (centres - largest) + sums[:, :, 1]).sum(axis=0)
    mean = largest + excess / np.maximum(counts.sum(axis=0), 1e-300)
    step = np.where(counts > 0, centres - mean, 0)
    moved = [
        sum(comb(power, low) * sums[:, :, low] * step ** (power - low) for low in range(power + 1))
        for power in range(_POWERS)
    ]
    return Moments(mean, np.stack(moved, axis=2).sum(axis=0))
