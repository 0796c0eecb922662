"""Populations found without any gating: k-means on pooled events, merged into metaclusters."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from pydantic import Field, PrivateAttr

from cytolake.cohort import Cohort
from cytolake.cohort.events import Block
from cytolake.cohort.pooled import fit_to_stored, pool_members
from cytolake.errors import StorageError
from cytolake.notes import Choice
from cytolake.populations.cluster_model import describe, fit_model
from cytolake.populations.labeller import Labelled, Labeller, Scheme, one_each
from cytolake.populations.thresholds import fit_thresholds
from cytolake.store.keys import digest
from cytolake.store.labels import Population
from cytolake.store.pins import Fitted, Pins


class Clusters(Labeller):
    """Clusters that all samples share, each named by its phenotype.

    They are fitted once and kept in the lake, so new samples move no label.
    """

    kind, version = "clusters", 2

    count: int | None = Field(default=None, ge=1, le=100)
    """How many clusters. By default, as many as gaps in the pooled events keep apart."""
    thresholds: dict[str, float] | None = None
    """Above these a marker is `+` in the names. They move no event. By default, estimated."""
    _kept: str | None = PrivateAttr(None)

    @classmethod
    def recalled(cls, settings: Mapping[str, Any], model: str) -> Self:
        clusters = cls.model_validate(settings)
        clusters._kept = model
        return clusters

    def fitted(self, cohort: Cohort) -> tuple[Self, list[Choice]]:
        if self.count:
            return self, []
        model, choices = self._pinned(cohort)
        count = len(model["populations"])
        # Writing the count down must give the same model, even after new samples have arrived.
        kept, _ = cohort.pinned([self.kind, self.version, count], lambda: (model, []))
        fitted = self.model_copy(update={"count": count})
        fitted._kept = _keep(cohort, kept)
        return fitted, choices

    def scheme(self, cohort: Cohort) -> Scheme:
        key = self._kept or _keep(cohort, self._pinned(cohort)[0])
        model, _ = Pins(cohort.bucket).get([self.kind, key], _lost)
        named = model["populations"]
        if self.thresholds:
            named = describe(model, fit_thresholds(cohort, self.thresholds)[0])
        # A namesake of an outer population would make `population=` ambiguous.
        outer = {
            name: f"{name} in {own}" for labels, own in cohort.narrowed for name in labels.names
        }
        populations = tuple(
            Population(name=outer.get(found["name"], found["name"]), phenotype=found["phenotype"])
            for found in named
        )
        rule = _Nearest(key, np.array(model["centres"]), np.array(model["groups"]))
        return Scheme(populations, dict.fromkeys(cohort.usable, rule), key)

    def _pinned(self, cohort: Cohort) -> Fitted:
        def fit() -> Fitted:
            thresholds = fit_thresholds(cohort, {})[0]
            members = pool_members(cohort.usable.values())
            on_draws = partial(fit_model, self.count, thresholds, cohort.seed, members)
            return fit_to_stored(members, on_draws)

        return cohort.pinned([self.kind, self.version, self.count], fit)


def _keep(cohort: Cohort, model: dict[str, Any]) -> str:
    """Kept by its content too, so that its label set can be extended from any other cohort."""
    key = digest(model)
    Pins(cohort.bucket).get([Clusters.kind, key], lambda: (model, []))
    return key


def _lost() -> Fitted:
    raise StorageError("The lake has lost the model of these clusters. Label the cohort again.")


@dataclass(frozen=True)
class _Nearest:
    key: str
    centres: np.ndarray
    groups: np.ndarray

    def __call__(self, block: Block) -> Labelled:
        from cytolake.kernels.kmeans import assign

        if np.isfinite(block.values).all():
            positions = self.groups[assign(block.values, self.centres)]
        else:
            usable = np.isfinite(block.values).all(axis=1)
            positions = np.full(len(usable), -1)
            positions[usable] = self.groups[assign(block.values[usable], self.centres)]
        return Labelled(one_each(positions, self.groups.max() + 1))
