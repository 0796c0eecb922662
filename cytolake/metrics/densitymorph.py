"""DensityMorph (Feher 2021, doi:10.1101/2021.10.28.466371)."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import Field

from cytolake.cohort import Cohort
from cytolake.cohort.events import Events
from cytolake.errors import counted
from cytolake.kernels.neighbours import Index, build_index, cross_distances, own_distances
from cytolake.metrics.metric import Metric
from cytolake.notes import Choice
from cytolake.prepare import jitter
from cytolake.store.derived import Arrays
from cytolake.store.pins import Fitted

MOST_EVENTS_BY_DEFAULT = 10_000
SMALL_SAMPLE = 1_000


class DensityMorph(Metric):
    """Compares each event's nearest neighbour in its own sample with that in the other."""

    name, title, version = "densitymorph", "DensityMorph", 1
    map_power = 0.5
    columns: ClassVar = {"value": 0.0, "ties": 0}
    tallies: ClassVar = {"duplicates": "Exact copies of other events, left out of DensityMorph."}

    events: Annotated[int, Field(ge=2, le=1_000_000)] | None = None
    """Events drawn from each sample. The distance grows with it, so one number serves a study."""

    def fitted(self, cohort: Cohort) -> tuple[Self, list[Choice]]:
        if self.events is not None:
            return self, []
        events, choices = cohort.pinned("densitymorph events", lambda: self._fit_events(cohort))
        return self.model_copy(update={"events": events}), choices

    @property
    def draw(self) -> tuple[str, int]:
        return self.title, self._events

    def unfit(self, usable_events: int) -> str | None:
        if usable_events >= self._events:
            return None
        return (
            f"Left out of DensityMorph, which draws {self._events:,} events from each sample: it "
            f"has {usable_events:,}. To include it, lower DensityMorph's `events`."
        )

    def spoilt(self, tallies: Arrays) -> str | None:
        if tallies["duplicates"] < self._events:
            return None
        return "Left out of DensityMorph: every event is an exact copy of another."

    def pair_seconds(self, dimensions: int) -> float:
        return 3e-4 + 1e-4 * (20 + dimensions**2) * (self._events / 10_000) ** 1.5

    def summarise(self, events: Events) -> Arrays:
        drawn = events.draw(self._events)
        points = events.sample.prepare(jitter(drawn.stored, events.rng("jitter")))
        # Jitter can push a value below the reach of a logarithm.
        points = np.where(np.isfinite(points), points, drawn.values)
        index = build_index(points)
        own = own_distances(index)
        return {
            **index._asdict(),
            "own": own,
            "varies": np.ptp(points, axis=0) > 0,
            "duplicates": np.array(np.count_nonzero(own == 0)),
        }

    def compare(self, summaries: Sequence[Arrays], pairs: np.ndarray) -> Arrays:
        indexes = [Index(**{name: arrays[name] for name in Index._fields}) for arrays in summaries]
        values, ties = np.empty(len(pairs)), np.empty(len(pairs), np.int64)
        for pair, (i, j) in enumerate(pairs):
            a, b = summaries[i], summaries[j]
            a_to_b, b_to_a = cross_distances(indexes[i], indexes[j])
            # A constant marker adds no dimension, so it must not narrow the null reference.
            dimensions = max(1, int((a["varies"] | b["varies"]).sum()))
            values[pair] = max(
                _departure(a["own"], a_to_b, dimensions), _departure(b["own"], b_to_a, dimensions)
            )
            ties[pair] = np.count_nonzero(a_to_b == 0) + np.count_nonzero(b_to_a == 0)
        return {"value": values, "ties": ties}

    @property
    def _events(self) -> int:
        assert self.events is not None, "the metric is fitted before it is used"
        return self.events

    def _fit_events(self, cohort: Cohort) -> Fitted:
        counts = np.array(list(cohort.census.usable.values()))
        least = min(SMALL_SAMPLE, np.median(counts) / 2)
        smallest = int(counts[counts >= least].min())
        if smallest > MOST_EVENTS_BY_DEFAULT:
            reason = f"The smallest sample has {smallest:,}; more would cost time and add little."
        else:
            reason = "That is the size of the smallest sample."
        if ignored := int((counts < least).sum()):
            reason += f" {counted(ignored, 'sample')} of under {least:,.0f} events did not count."
        events = max(2, min(smallest, MOST_EVENTS_BY_DEFAULT))
        return events, [self.choice("events", f"{events:,} events a sample", reason)]


def _departure(own: np.ndarray, cross: np.ndarray, dimensions: int) -> float:
    """The 1-D Wasserstein distance from the log-ratios to their distribution under the null."""
    if not (own.all() and cross.all()):
        distinct = (own > 0) & (cross > 0)
        if not distinct.any():
            return 0.0  # the other sample has these very events
        own, cross = own[distinct], cross[distinct]
    ratios = np.log10(own / cross)
    ratios.sort()
    return float(np.abs(ratios - _null_quantiles(len(ratios), dimensions)).mean())


@lru_cache(maxsize=16)
def _null_quantiles(count: int, dimensions: int) -> np.ndarray:
    """Under the null, both distances to the power p are exponential: their ratio is logistic."""
    level = (np.arange(count) + 0.5) / count
    return np.log10(level / (1 - level)) / dimensions
