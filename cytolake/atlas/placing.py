"""Placing cells on one level of an atlas, each by itself."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cytolake.atlas.manifest import FittedLevel

if TYPE_CHECKING:
    from cytolake.kernels.knearest import Targets
    from cytolake.kernels.zones import Machine

WILDEST = 1e12
"""Values are clipped to this, so that their squares stay finite."""
WITHIN = 0.6
"""For `k_nearest`. On FlowCyt it finds 97% of neighbours, and changes 1 label in 10,000."""
_BATCH = 16_384


class Placement(NamedTuple):
    """Cells at one level. A cell that does not reach it has the population -1, and NaN."""

    population: np.ndarray
    """Positions among the level's populations."""
    x: np.ndarray
    y: np.ndarray
    confidence: np.ndarray
    """The share of a cell's nearest reference cells that have its label."""
    novelty: np.ndarray
    """Its distance to them, in units of its population's limit. Above 1, it is novel."""

    @classmethod
    def empty(cls, cells: int) -> "Placement":
        return cls(np.full(cells, -1, np.int16), *np.full((4, cells), np.nan, np.float32))


class Support(NamedTuple):
    """An SVM's support vectors."""

    vectors: np.ndarray
    populations: np.ndarray
    coefficients: np.ndarray
    """(vectors, populations - 1)."""


@dataclass(frozen=True, eq=False, repr=False)
class LevelMap:
    """One level of a frozen atlas."""

    fitted: FittedLevel
    rows: np.ndarray
    """Which of the atlas's reference cells reach this level."""
    values: np.ndarray
    """Those cells, on the level's markers."""
    places: np.ndarray
    """(cells, 2) float32."""
    populations: np.ndarray
    support: Support

    @property
    def title(self) -> str:
        return self.fitted.settings.within or "All cells"

    @cached_property
    def _targets(self) -> "Targets":
        from cytolake.kernels.knearest import as_targets

        return as_targets(self.values)

    @cached_property
    def _machine(self) -> "Machine":
        from cytolake.kernels.zones import as_machine

        return as_machine(*self.support, np.array(self.fitted.intercepts), self.fitted.gamma)

    def zones(self, values: np.ndarray, places: np.ndarray) -> np.ndarray:
        """The population that the SVM gives to cells with these values and places."""
        from cytolake.kernels.zones import classify

        points = places if self.fitted.zones_on == "map" else values
        return classify(self._machine, (points - np.array(self.fitted.centre)) / self.fitted.spread)

    def place(self, values: np.ndarray, rows: np.ndarray) -> Placement:
        """Place some rows of (n, markers) values, which must be finite there."""
        from cytolake.kernels.knearest import k_nearest
        from cytolake.kernels.zones import settle

        found, limits = Placement.empty(len(values)), np.array(self.fitted.limits)
        for start in range(0, len(rows), _BATCH):
            batch = rows[start : start + _BATCH]
            cells = values.take(batch, axis=0).clip(-WILDEST, WILDEST)
            neighbours, distances = k_nearest(
                self._targets, cells, self.fitted.neighbours, within=WITHIN
            )
            places = settle(neighbours, distances, self.places)
            found.population[batch] = zones = self.zones(cells, places)
            found.x[batch], found.y[batch] = places.T
            found.confidence[batch] = (self.populations.take(neighbours) == zones[:, None]).mean(1)
            found.novelty[batch] = distances.mean(axis=1) / limits[zones]
        return found
