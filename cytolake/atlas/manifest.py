"""`atlas.json`: all of a frozen atlas but its tables."""

from typing import Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from cytolake.atlas.levels import MOST_LEVELS, MOST_ZONES, Level
from cytolake.prepare import Preparation
from cytolake.settings import Settings

FORMAT, FORMAT_VERSION = "cytolake atlas", 1


class Cluster(Settings):
    population: str
    cells: int
    means: dict[str, float]


class FittedLevel(Settings):
    settings: Level
    markers: tuple[str, ...] = Field(min_length=2)
    populations: tuple[str, ...] = Field(min_length=1, max_length=MOST_ZONES)
    clusters: tuple[Cluster, ...] = ()
    """What DBSCAN or k-means found. An atlas trained from labels has none."""
    zones_on: Literal["map", "markers"]
    """What the SVM reads, less `centre` and divided by `spread`."""
    centre: tuple[float, ...]
    spread: tuple[PositiveFloat, ...]
    gamma: PositiveFloat
    intercepts: tuple[float, ...]
    neighbours: int = Field(ge=1, le=100)
    """The reference cells from which a cell is placed."""
    limits: tuple[PositiveFloat, ...]
    """For each population, the mean distance to those neighbours at which a cell is novel."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        axes, count = 2 if self.zones_on == "map" else len(self.markers), len(self.populations)
        lengths = [len(part) for part in (self.centre, self.spread, self.intercepts, self.limits)]
        if lengths != [axes, axes, count * (count - 1) // 2, count]:
            raise ValueError("a level's lists do not fit its markers and populations")
        if len(set(self.populations)) < count:
            raise ValueError("two populations have the same name")
        return self


class Provenance(Settings):
    """The reference, and the scale that it was on."""

    markers: tuple[str, ...]
    """Every marker in `cells.parquet`, including those read for naming alone."""
    preparation: Preparation | None
    """None for a reference that was given as arrays."""
    within: tuple[str, ...] = ()
    """The populations that the reference was narrowed to."""
    normalised: bool = False
    samples: tuple[str, ...] = Field(min_length=1)
    """The content hash of each reference sample."""
    donors: tuple[int, ...]
    """For each of those samples, a number for its subject."""
    seed: int = 0


class Manifest(Settings):
    format: str = FORMAT
    version: int = FORMAT_VERSION
    reference: Provenance
    levels: tuple[FittedLevel, ...] = Field(min_length=1, max_length=MOST_LEVELS)
    novel_share: float
    """Of the cells of a held-out reference donor, the share that is novel at each level."""
    cautions: tuple[str, ...] = ()
    software: dict[str, str] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        reference, known = self.reference, set[str | None]()
        for level in self.levels:
            parent = level.settings.within
            if parent not in (known or {None}) or known & set(level.populations):
                raise ValueError("its levels do not form a tree")
            if not set(level.markers) <= set(reference.markers):
                raise ValueError("a level reads a marker that the reference lacks")
            known |= set(level.populations)
        scale = reference.preparation
        if scale and not (scale.resolved and scale.markers == reference.markers):
            raise ValueError("its preparation is incomplete")
        if len(reference.donors) != len(reference.samples):
            raise ValueError("its samples and donors do not match")
        return self
