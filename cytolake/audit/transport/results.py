"""What a transport audit is asked, and what it answers."""

import math
from typing import Annotated, Literal, Self

import pandas as pd
from pydantic import Field, PositiveFloat, model_validator

from cytolake.audit.transport.errors import ERRORS
from cytolake.errors import counted
from cytolake.settings import Settings
from cytolake.store.bounded import Sampling

Cause = Literal[
    "size",
    "lost class",
    "composition",
    "missing values",
    "shift",
    "spread",
    "shape",
    "lower tail",
    "upper tail",
    "correlation",
]


class Tolerances(Settings):
    """The errors that still count as adequate, for each class and marker."""

    fraction: PositiveFloat = 0.01
    """Of a class's share of the sample."""
    mean: PositiveFloat = 0.1
    """In SDs of the full class."""
    spread: PositiveFloat = 0.25
    """Of the SD, as a fraction of it."""
    quantile: PositiveFloat = 0.05
    """Of the share of events below any value."""
    wasserstein: PositiveFloat = 0.15
    """In SDs of the full class."""


class Auditing(Settings):
    """How strict an audit is."""

    false_alarms: Annotated[float, Field(ge=0.001, le=0.5)] = 0.01
    """The chance that an honest bounded sample fails, over all of its samples and checks."""
    replays: Annotated[int, Field(ge=19, le=1_999)] | None = None
    """Of each sample's design. By default 199, or as many as `false_alarms` needs."""
    tolerances: Tolerances = Field(default_factory=Tolerances)

    @property
    def replay_count(self) -> int:
        return self.replays or max(199, self._fewest)

    @property
    def _fewest(self) -> int:
        return math.ceil(1 / self.false_alarms - 1e-9) - 1

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        if self.replay_count < self._fewest:
            raise ValueError(f"With so few replays no audit could fail. Use {self._fewest} or more")
        return self


class Fault(Settings):
    """A departure that the sample's design does not explain."""

    sample: str
    cause: Cause
    population: str | None = None
    """The class at fault, or where the fault is plainest."""
    marker: str | None = None
    score: float | None = None
    """In standard errors. None for a count that the design fixes."""
    detail: str


class ClassAudit(Settings):
    """One class of one sample. Lists follow the sample's markers; None where nothing was drawn."""

    name: str | None
    """None for all classes together."""
    events: int
    drawn: int
    fraction_error: float
    """Its weighted share of the subsample, less its share of the full sample."""
    mean_error: list[float | None]
    """(Subsample mean - full mean) / full SD, with divisor N."""
    spread_error: list[float | None]
    """Subsample SD / full SD - 1."""
    quantile_error: list[float | None]
    """The largest difference in the share of events below any of 63 quantiles."""
    tail_error: list[float | None]
    """The same within the outer 2.5% at each end."""
    wasserstein: list[float | None]
    """The 1-Wasserstein distance in full SDs, summed over 64 bins."""
    beyond_tolerance: list[str]
    """The kinds of error that are too large. Adequate if there are none."""
    events_needed: int
    """Events of this class with which all tolerances would be met 19 times in 20."""
    budget_needed: int
    """The budget that gives it so many without a minimum a class."""

    def worst(self, error: str) -> float | None:
        return max((abs(v) for v in getattr(self, error) if v is not None), default=None)


class SampleAudit(Settings):
    sample: str
    markers: list[str]
    score: float
    """Its largest, over all checks."""
    correlation_error: float
    """The largest difference in the correlation of two markers' normal scores."""
    unusable: int
    """Events of the full sample that are not finite in every marker, which count only by class."""
    classes: list[ClassAudit]
    """All together first."""


class TransportAudit(Settings):
    """A subsample against every event of its corpus."""

    name: str
    sha256: str | None
    """Of the bounded sample. None for a draw that an analysis made for itself."""
    sampling: Sampling | None
    settings: Auditing
    replays: int
    """0 where the tail bounds of a uniform draw took their place."""
    honest: bool
    """Whether every sample was audited, and chance under its design explains every difference."""
    adequate: bool
    """Whether every sample was audited, and each of its classes is within the tolerances."""
    threshold: float
    """The score above which a check fails."""
    p_value: float
    """Of the corpus's largest score. Counts that the design fixes are checked apart."""
    events: int
    drawn: int
    largest_fraction_error: float
    largest_mean_error: float
    """Over samples and markers, with all classes together."""
    faults: list[Fault]
    samples: list[SampleAudit] = Field(repr=False)
    not_audited: dict[str, str] = Field(default_factory=dict)
    """Samples that could not be compared, with the reason."""

    def table(self) -> pd.DataFrame:
        """A row for each sample and class, with the worst of each error over the markers."""
        failed = {fault.sample for fault in self.faults}
        rows = [
            {"sample": sample.sample, "class": group.name or ALL_CLASSES}
            | group.model_dump(include={"events", "drawn", "fraction_error"})
            | {error: group.worst(error) for error in ERRORS}
            | {"honest": sample.sample not in failed, "adequate": not group.beyond_tolerance}
            | group.model_dump(include={"events_needed", "budget_needed"})
            for sample in self.samples
            for group in sample.classes
        ]
        return pd.DataFrame(rows).astype(dict.fromkeys(ERRORS, float) if rows else {})

    def by_class(self) -> pd.DataFrame:
        """For each class: its samples, how many are too small, and what would suffice for all."""
        table = self.table()
        return (
            table.assign(too_small=~table["adequate"])
            .groupby("class", sort=False)
            .agg(
                samples=("sample", "size"),
                too_small=("too_small", "sum"),
                fewest_drawn=("drawn", "min"),
                mean_error=("mean_error", "max"),
                events_needed=("events_needed", "max"),
                budget_needed=("budget_needed", "max"),
            )
        )

    @property
    def extent(self) -> str:
        samples = counted(len(self.samples), "sample")
        return f"{self.drawn:,} of {counted(self.events, 'event')} from {samples}"


ALL_CLASSES = "(all)"
