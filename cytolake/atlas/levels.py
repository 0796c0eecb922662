"""How one level of an atlas is fitted."""

from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from cytolake.atlas.naming import parse
from cytolake.settings import Settings

MOST_CELLS = 200_000
"""Reference cells in one atlas."""
MOST_LEVELS = 50
MOST_ZONES = 100
"""Populations at one level."""


class Level(Settings):
    """A map of some reference cells, its clusters, and their names."""

    within: str | None = None
    """The population of an earlier level that this one divides. The first level has none."""
    markers: tuple[str, ...] | None = Field(default=None, min_length=2)
    """By default, those of the atlas."""
    embedding: Literal["umap", "pca"] = "umap"
    """How the map is made. Only `umap` needs the extra `cytolake[atlas]`."""
    neighbours: int = Field(default=50, ge=2, le=500)
    """UMAP's `n_neighbors`. More give fewer, rounder islands."""
    min_dist: float = Field(default=0.01, ge=0, le=1)
    """How tightly UMAP packs an island."""
    layout: Literal["adam", "classic"] = "adam"
    """umap-learn's optimiser. The paper used `classic`, which takes about ten times as long."""
    eps: float = Field(default=0.5, ge=1e-6)
    """DBSCAN's radius on the map. Islands closer than this are one cluster."""
    min_samples: int = Field(default=25, ge=1)
    """The cells that DBSCAN needs within that radius."""
    clusters: int | None = Field(default=None, ge=1, le=MOST_ZONES)
    """Use k-means with this many clusters in place of DBSCAN."""
    standardise: bool = False
    """Give each axis unit variance before the SVM draws its zones."""
    names: dict[str, str] = Field(default_factory=dict, max_length=MOST_ZONES)
    """A rule on the clusters' means for each population, such as `B: highest CD19`."""

    @field_validator("names")
    @classmethod
    def _readable(cls, names: dict[str, str]) -> dict[str, str]:
        if [parse(rule) for rule in names.values()].count([]) > 1:
            raise ValueError("only one population can take the `rest`")
        if not all(name.strip() for name in names):
            raise ValueError("give every population a name")
        return names

    @model_validator(mode="after")
    def _not_its_own_part(self) -> Self:
        if self.within in self.names:
            raise ValueError(f"{self.within!r} cannot be a part of itself. Rename the part")
        return self

    @property
    def naming_markers(self) -> list[str]:
        return [condition.marker for rule in self.names.values() for condition in parse(rule)]
