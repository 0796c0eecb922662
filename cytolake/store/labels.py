"""Named label sets: which populations each event belongs to.

A sample's membership is an (event, population) array, stored as its events are. It holds booleans,
or weights from 0 to 1. An event may belong to several populations, such as a gate and its parent.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Field

from cytolake.errors import UsageError, suggest
from cytolake.settings import Settings
from cytolake.store.bucket import Bucket, concurrently
from cytolake.store.events import StoredEvents
from cytolake.store.keys import digest
from cytolake.store.sealed import Shelf

MEMBERSHIP_FOLDER = "frozen/membership"


class Population(Settings):
    name: str
    """Unique within its label set."""
    parent: str | None = None
    """The population that holds all of its events, if any."""
    phenotype: dict[str, str] = Field(default_factory=dict)
    """`-`, `low`, `+` or `++` for each marker that defines it."""


class Membership(Settings):
    content: str
    dtype: Literal["bool", "float32"]


class LabelSet(Settings):
    """Populations, and the events of each sample that belong to them. Made by `cytolake.label`."""

    name: str
    method: dict[str, Any]
    """How the labels were made, with every default resolved."""
    populations: tuple[Population, ...]
    samples: dict[str, Membership] = Field(repr=False)
    """By the content hash of the sample's events."""

    @property
    def names(self) -> list[str]:
        return [population.name for population in self.populations]

    @property
    def leaves(self) -> list[str]:
        """The populations that are no other's parent."""
        parents = {population.parent for population in self.populations}
        return [name for name in self.names if name not in parents]

    @property
    def definition(self) -> str:
        """A digest that stays the same as samples are added."""
        return digest(self.method, self.names)

    def position(self, population: str) -> int:
        if population not in self.names:
            raise UsageError(
                f"The label set {self.name!r} has no population {population!r}. "
                + suggest(population, self.names)
            )
        return self.names.index(population)

    def membership(self, bucket: Bucket, content: str, rows: int) -> StoredEvents | None:
        """None for a sample that was not labelled."""
        if (found := self.samples.get(content)) is None:
            return None
        columns = len(self.populations)
        return StoredEvents(bucket, found.content, rows, columns, found.dtype, MEMBERSHIP_FOLDER)


@dataclass(frozen=True)
class LabelStore:
    bucket: Bucket

    @property
    def shelf(self) -> Shelf[LabelSet]:
        remedy = "Restore it, or delete it and label again."
        return Shelf(self.bucket, "frozen/labels", LabelSet, "label set", remedy)

    def all(self) -> dict[str, LabelSet]:
        found = concurrently(self.shelf.read, self.shelf.files())
        return dict(sorted((labels.name, labels) for labels in found if labels))

    def find(self, name: str) -> LabelSet | None:
        return self.shelf.find(name)

    def get(self, name: str) -> LabelSet:
        if found := self.find(name):
            return found
        known = self.all()
        remedy = suggest(name, known) if known else "Make one with `cytolake.label`."
        raise UsageError(f"The lake has no label set {name!r}. {remedy}")

    def save(self, labels: LabelSet) -> None:
        self.shelf.write(self.shelf.key(labels.name), labels)

    def holding(self, population: str) -> tuple[LabelSet, str]:
        """The set that a population belongs to, given its name or else `set:name`."""
        sets = self.all().values()
        found = [(labels, population) for labels in sets if population in labels.names]
        found = found or [
            (labels, name)
            for labels in sets
            for name in labels.names
            if population == f"{labels.name}:{name}"
        ]
        if len(found) > 1:
            spellings = " or ".join(repr(f"{labels.name}:{name}") for labels, name in found)
            raise UsageError(f"Several label sets have {population!r}. Write {spellings}.")
        if not found:
            raise UsageError(f"No label set has {population!r}. {_remedy(population, sets)}")
        return found[0]


def _remedy(population: str, sets: Iterable[LabelSet]) -> str:
    known = [name for labels in sets for name in labels.names]
    return suggest(population, known) if known else "Label the events first, with `cytolake.label`."
