"""Populations found without any gating: k-means on pooled events, merged into metaclusters."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from pydantic import Field, PrivateAttr

from cytolake.cohort import Cohort
from cytolake.cohort.events import Block
from cytolake.cohort.pooled import fit_to_pooled
from cytolake.errors import StorageError, counted
from cytolake.notes import Choice
from cytolake.populations.labeller import Labelled, Labeller, Scheme, one_each
from cytolake.populations.naming import name_clusters
from cytolake.populations.thresholds import fit_thresholds
from cytolake.store.keys import digest
from cytolake.store.labels import Population
from cytolake.store.pins import Fitted, Pins

CENTRES = 150
MOST_EVENTS = 100_000
FEWEST, MOST = 12, 30
"""Clusters by default; a panel of under twelve markers may have as few as it has markers."""
APART = 1.8
"""The separation (see `kernels.merging.Merge`) from which two clusters are two populations."""
SMALLEST_SHARE = 0.002


class Clusters(Labeller):
    """Clusters that all samples share, each named by its phenotype.

    They are fitted once and kept in the lake, so new samples move no label.
    """

    kind, version = "clusters", 1

    count: int | None = Field(default=None, ge=1, le=100)
    """How many clusters. By default, as many as gaps in the pooled events keep apart."""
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
        # A namesake of an outer population would make `population=` ambiguous.
        outer = {
            name: f"{name} in {own}" for labels, own in cohort.narrowed for name in labels.names
        }
        populations = tuple(
            Population(name=outer.get(found["name"], found["name"]), phenotype=found["phenotype"])
            for found in model["populations"]
        )
        rule = _Nearest(key, np.array(model["centres"]), np.array(model["groups"]))
        return Scheme(populations, dict.fromkeys(cohort.usable, rule), key)

    def _pinned(self, cohort: Cohort) -> Fitted:
        def fit() -> Fitted:
            thresholds, _ = fit_thresholds(cohort, {})
            on_pool = partial(_fit, self.count, thresholds, cohort.seed)
            return fit_to_pooled(cohort.usable.values(), on_pool)

        return cohort.pinned([self.kind, self.version, self.count], fit)


def _keep(cohort: Cohort, model: dict[str, Any]) -> str:
    """Kept by its content too, so that its label set can be extended from any other cohort."""
    key = digest(model)
    cohort.pins.get([Clusters.kind, key], lambda: (model, []))
    return key


def _lost() -> Fitted:
    raise StorageError("The lake has lost the model of these clusters. Label the cohort again.")


def _fit(count: int | None, thresholds: dict[str, float], seed: int, pool: np.ndarray) -> Fitted:
    from cytolake.kernels.kmeans import assign, fit_centres
    from cytolake.kernels.merging import groups_after, merge_order

    rng = np.random.default_rng(int(digest(seed, "clusters"), 16))
    if len(pool) > MOST_EVENTS:
        pool = pool[np.sort(rng.choice(len(pool), MOST_EVENTS, replace=False))]
    # Wild events would each claim a centre.
    wild = min(1 + len(pool) // 2_000, (len(pool) - 1) // 2)
    low, high = np.partition(pool, [wild, -1 - wild], axis=0)[[wild, -1 - wild]]
    pool = pool.clip(low, high)
    centres = fit_centres(pool, max(count or 1, min(CENTRES, len(pool) // 30)), rng)
    used, nearest = np.unique(assign(pool, centres), return_inverse=True)
    merges = merge_order(pool, nearest, max(20, round(SMALLEST_SHARE * len(pool))))
    apart = next((len(used) - at for at, m in enumerate(merges) if m.separation >= APART), 1)
    fewest = min(FEWEST, pool.shape[1])
    groups = groups_after(merges, count or min(max(apart, fewest), MOST))
    groups = np.argsort(np.argsort(-np.bincount(groups[nearest]), kind="stable"))[groups]

    of_event, limits = groups[nearest], np.array(list(thresholds.values()))
    medians = np.array([np.median(pool[of_event == at], axis=0) for at in range(groups.max() + 1)])
    signs = np.where(medians > limits, "+", "-").tolist()
    populations = [
        {"name": name, "phenotype": dict(zip(thresholds, own, strict=True))}
        for name, own in zip(name_clusters(medians, limits, list(thresholds)), signs, strict=True)
    ]
    model = {
        "centres": centres[used].tolist(),
        "groups": groups.tolist(),
        "populations": populations,
    }
    reason = (
        f"Merging {counted(len(used), 'small cluster')} of {counted(len(pool), 'pooled event')} "
        f"leaves {apart} with a gap between every two"
    )
    if apart != len(populations):
        reason += f", and the default stays between {fewest} and {MOST}"
    return model, [Choice("count", counted(len(populations), "cluster"), f"{reason}.")]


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
