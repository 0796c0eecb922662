"""Frozen normalisation models: a reference, and beside it a document for each batch."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeVar

from cytolake.errors import StorageError
from cytolake.settings import Settings
from cytolake.store.bucket import Bucket
from cytolake.store.keys import digest
from cytolake.store.sealed import Shelf

NORMALISATION_FOLDER = "frozen/normalisation"

Quantiles = list[list[list[float]] | None]
"""By cluster, marker and percentile. A cluster that could not be measured has none."""


class Document(Settings):
    @cached_property
    def key(self) -> str:
        return digest(self.model_dump_json())


class Reference(Document):
    """What every batch is moved to. It never changes, whichever batches are added."""

    method: Literal["splines", "percentiles"]
    markers: list[str]
    percentiles: list[float]
    centres: list[list[float]]
    """By centre and marker."""
    clusters: list[int]
    """Of each centre. An event belongs to the cluster of its nearest centre."""
    limits: list[tuple[float, float]]
    """The least and greatest pooled value of each marker."""
    mix: dict[str, float]
    """The weight of each kind of sample, such as an arm at a visit, in every batch's aggregate."""
    founders: dict[str, str]
    """The key of each batch that `sizes` and `quantiles` are the mean of."""
    sizes: list[float]
    quantiles: Quantiles


class Part(Document):
    """One batch, as it was measured."""

    batch: str
    samples: dict[str, str]
    """The kind of each sample that was measured, by its content."""
    sizes: list[float]
    """Each cluster's share of their events."""
    quantiles: Quantiles


Kind = TypeVar("Kind", bound=Document)


@dataclass(frozen=True)
class ModelStore:
    bucket: Bucket
    model: str
    """The reference's key."""

    def reference(self) -> Reference:
        return self._exactly(Reference, self._key("reference"), self.model)

    def part(self, batch: str, key: str) -> Part:
        return self._exactly(Part, self._key(digest(batch)), key)

    def find(self, batch: str) -> Part | None:
        return self._shelf(Part).read(self._key(digest(batch)))

    def save(self, document: Reference | Part) -> None:
        name = digest(document.batch) if isinstance(document, Part) else "reference"
        self._shelf(type(document)).write(self._key(name), document)

    def _key(self, name: str) -> str:
        return f"{NORMALISATION_FOLDER}/{self.model}/{name}.json"

    def _shelf(self, kind: type[Kind]) -> Shelf[Kind]:
        return Shelf(self.bucket, NORMALISATION_FOLDER, kind, "normalisation model")

    def _exactly(self, kind: type[Kind], address: str, key: str) -> Kind:
        document = self._shelf(kind).read(address)
        if document is None or document.key != key:
            raise StorageError(
                f"{self.bucket.address}/{address}, which holds a normalisation model, is missing "
                "or has been replaced. Restore it from a backup, or refit."
            )
        return document
