"""A bounded sample's manifest: where its events came from, and how they were chosen."""

import hashlib
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from cytolake.settings import Design, Settings
from cytolake.store.bucket import Bucket
from cytolake.store.entries import Entry
from cytolake.store.events import StoredEvents
from cytolake.store.sealed import Shelf

BOUNDED_FOLDER = "frozen/bounded"
ORIGIN_COLUMNS = ("source_row", "class", "weight")


class Sampling(Settings):
    """How a bounded sample is drawn."""

    budget: Annotated[int, Field(ge=1, le=250_000)] = 20_000
    """Events from each sample. A smaller sample is taken whole."""
    labels: str | None = None
    """The label set that gives the classes. By default, the cohort's."""
    blind: bool = False
    """Draw without regard to classes. With `labels`, the audit still checks each class."""
    minimum: Annotated[int, Field(ge=0)] = 0
    """The fewest events from each class. Weights then restore the composition."""
    strata: Annotated[int, Field(ge=1, le=10_000)] | None = None
    """Read one contiguous run from each of this many parts of a class, not scattered events."""
    seed: int = 0
    """Seeds the draw, together with each sample's content."""
    licence: str | None = None
    """The terms of the source data, which go into the manifest and every export."""

    @model_validator(mode="after")
    def _minimum_needs_classes(self) -> Self:
        if self.blind and self.minimum:
            raise ValueError("A label-blind draw has no `minimum` a class. Drop one of the two")
        return self


class Array(Settings):
    """An array in the lake, named by the SHA-256 of its values."""

    content: str
    rows: int
    columns: int
    dtype: str
    folder: str

    @classmethod
    def of(cls, stored: StoredEvents) -> Self:
        return cls(**{name: getattr(stored, name) for name in cls.model_fields})

    def at(self, bucket: Bucket) -> StoredEvents:
        return StoredEvents(bucket, **dict(self))


class File(Settings):
    """A file that events were acquired from."""

    address: str
    stamp: str
    """Its size and version."""
    part: str = ""
    population: str | None = None


class Origin(Settings):
    """A full sample: in the lake, or else in `files`."""

    entry: Entry
    """For files, `content` is a digest of their headers."""
    files: tuple[File, ...] = ()
    labels: Array | None = None
    gates: tuple[tuple[Array, int], ...] = ()
    """The cohort's populations and masks, as membership arrays and columns."""
    gate_seed: int = 0


class Part(Settings):
    """One sample's share of a bounded sample."""

    origin: Origin
    totals: tuple[int, ...]
    """The full sample's events in each class."""
    drawn: tuple[int, ...]
    events: Array
    """The drawn events, with every channel as it is stored."""
    rows: Array
    """For each drawn event: its row in the full sample, its class and its weight."""
    members: Array | None = None
    """The classes as a membership array."""
    chances: Array | None = None
    """With weights, the chance of keeping each event that restores the composition."""


class Manifest(Settings):
    name: str
    sampling: Sampling
    classes: tuple[str, ...]
    parts: dict[str, Part] = Field(repr=False)
    """By sample id."""
    adopted: bool = False
    """Whether it was drawn elsewhere, so that `sampling` is a claim and its rows are unknown."""
    preparation: dict[str, Any] = Field(default_factory=dict, repr=False)
    """Of the cohort that it was drawn from, as are all that follow."""
    design: Design | None = None
    steps: list[Any] = Field(default_factory=list)
    """Its populations, masks and normalisation."""
    adjustments: dict[str, str] = Field(default_factory=dict, repr=False)
    """The digest of each sample's normalisation, which the stored values do not have."""

    @property
    def sha256(self) -> str:
        """Of all values, source rows, classes and weights. Names and addresses do not count."""
        arrays = sorted(part.events.content + part.rows.content for part in self.parts.values())
        return hashlib.sha256("".join(arrays).encode()).hexdigest()


def manifests(bucket: Bucket) -> Shelf[Manifest]:
    return Shelf(bucket, BOUNDED_FOLDER, Manifest, "bounded sample")
