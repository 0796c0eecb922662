"""A phenotype for every population, whether its labeller defined one or not."""

from collections.abc import Mapping

import numpy as np

from cytolake.cohort import Cohort
from cytolake.cohort.events import Events
from cytolake.cohort.pooled import POOLED_SAMPLES
from cytolake.engine.samples import Summary, map_samples
from cytolake.populations.defaults import labelled
from cytolake.populations.thresholds import edited_thresholds, fit_thresholds
from cytolake.store.derived import Arrays
from cytolake.store.pins import Fitted


def phenotypes(
    cohort: Cohort, thresholds: Mapping[str, float] | None = None
) -> dict[str, dict[str, str]]:
    """`{population: {marker: sign}}` for the labels that the cohort carries.

    A population that was not defined by a phenotype is `+` for the markers whose pooled median is
    above the threshold, and `-` for the others. One with no events has no markers. A marker that
    is not listed is `DC`. The answer is kept in the lake, so that new samples move no layout.
    """
    cohort = labelled(cohort).unprojected
    labels = cohort.labels
    assert labels is not None
    defined = {population.name: dict(population.phenotype) for population in labels.populations}
    if all(defined.values()):
        return defined
    edited = edited_thresholds(cohort, thresholds)

    def fit() -> Fitted:
        limits = fit_thresholds(cohort, edited)[0]
        pooled = sorted(cohort.usable.values(), key=lambda s: s.stored.content)[:POOLED_SAMPLES]
        found = map_samples("Phenotyping", pooled, _Above(thresholds=tuple(limits.values())))
        above, sizes = (np.sum([own[part] for own in found], axis=0) for part in ("above", "sizes"))
        signs = np.where(2 * above > sizes[:, None], "+", "-").tolist()
        return {
            name: dict(zip(limits, own, strict=True)) if size else {}
            for name, own, size in zip(labels.names, signs, sizes, strict=True)
        }, []

    seen, _ = cohort.pinned(["phenotypes", labels.definition, *edited.items()], fit)
    return {name: own or seen[name] for name, own in defined.items()}


class _Above(Summary):
    """A median is above a threshold when more than half of the events are."""

    name, version = "above", 1
    thresholds: tuple[float, ...]

    def summarise(self, events: Events) -> Arrays:
        above, sizes = np.zeros(()), np.zeros(())
        for block in events.blocks():
            weights = block.members.astype(np.float64)
            above = above + weights.T @ (block.values > self.thresholds)
            sizes = sizes + weights.sum(axis=0)
        return {"above": above, "sizes": sizes}
