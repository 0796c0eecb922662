"""What a distance between samples must provide, and the noise floor that every one gets."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np

from cytolake.cohort import Cohort
from cytolake.cohort.events import Events, Sample
from cytolake.engine.samples import Summary, summary_of
from cytolake.engine.tiles import PairSummary
from cytolake.notes import Choice
from cytolake.store.derived import Arrays

FEWEST_EVENTS_FOR_A_FLOOR = 4


class Metric(PairSummary):
    """How to summarise one sample and compare two summaries. None means "fit to the data"."""

    title: ClassVar[str]
    map_power: ClassVar[float] = 1.0
    """Distances are raised to this power before they are mapped."""
    on_markers: ClassVar[bool] = False
    """Whether it works on markers even when the cohort has a projection."""
    tallies: ClassVar[dict[str, str]] = {}
    """Counts in the summary of events that were not used as they are, and why not."""

    def view(self, cohort: Cohort) -> Cohort:
        """The cohort as this metric reads it, which `fitted` is given too."""
        return cohort.unprojected if self.on_markers else cohort

    def fitted(self, cohort: Cohort) -> tuple[Self, list[Choice]]:
        """A copy with a literal for every parameter, and the reasons for those it chose."""
        raise NotImplementedError

    def bound(self, cohort: Cohort) -> "Metric":
        """The fitted metric as workers run it, if they need more of the cohort than its samples."""
        return self

    def summarise_half(self, half: Events) -> Arrays:
        """For the noise floor. It must not use what is stored for the whole sample."""
        return self.summarise(half)

    @property
    def draw(self) -> tuple[str, int] | None:
        """What it takes a uniform subsample for, and of how many events, for the audit."""
        return None

    def pair_seconds(self, dimensions: int) -> float:
        """A rough cost, which only sets the size of tiles."""
        raise NotImplementedError

    def unfit(self, usable_events: int) -> str | None:
        """Why a sample with so many events cannot be in this matrix."""
        return None

    def spoilt(self, tallies: Arrays) -> str | None:
        """Why a sample with these tallies cannot be in this matrix."""
        return None

    def details(self, samples: Sequence[Sample]) -> dict[str, Any]:
        """More variables for the result, in xarray's (dimensions, values) form."""
        return {}

    def choice(self, parameter: str, value: str, reason: str) -> Choice:
        return Choice(f"metrics.{self.name}.{parameter}", value, reason)


class Survey(Summary):
    """A sample's tallies, and its noise floor: the distance that sampling alone produces."""

    name, version = "survey", 1
    metric: Metric

    @property
    def key(self) -> str:
        return f"{self.name}{self.version}-{self.metric.key}"

    def summarise(self, events: Events) -> Arrays:
        summary = summary_of(events.sample, self.metric, events)
        tallies = {name: summary[name] for name in self.metric.tallies}
        return {**tallies, "noise_floor": np.array(self._between_halves(events))}

    def _between_halves(self, events: Events) -> float:
        # In one block, so that the odd event of each cannot leave a half empty.
        if not any(len(block.values) >= FEWEST_EVENTS_FOR_A_FLOOR for block in events.blocks()):
            return np.nan
        halves = [self.metric.summarise_half(half) for half in events.halves()]
        compared = self.metric.compare(halves, np.array([[0, 1]]))
        return float(np.where(compared.get("converged", True), compared["value"], np.nan)[0])
