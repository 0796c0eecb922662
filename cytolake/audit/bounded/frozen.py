"""A bounded sample as users hold it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from os import PathLike
from typing import Any, Literal

import pandas as pd

from cytolake.audit.bounded.as_cohort import normalised_as, prepared, with_classes
from cytolake.audit.bounded.corpus import corpus_of
from cytolake.audit.bounded.exports import event_table, export
from cytolake.audit.bounded.parts import make_part
from cytolake.audit.opening import bucket_of
from cytolake.cohort import Cohort
from cytolake.engine.tasks import Tasks
from cytolake.errors import StorageError, UsageError, counted, some, suggest
from cytolake.lake import Lake
from cytolake.notes import Omission
from cytolake.store.bounded import Manifest, Origin, Part, Sampling, manifests
from cytolake.store.bucket import Bucket


@dataclass(frozen=True, repr=False)
class Bounded:
    """A frozen subsample of a corpus. Made by `draw`, `acquire` or `adopt`; found by `load`."""

    bucket: Bucket
    manifest: Manifest
    omissions: tuple[Omission, ...] = ()
    """What the call that made it left out or had to work around."""

    def __repr__(self) -> str:
        return f"<Bounded sample {self.name!r}: {self.extent}>"

    @property
    def name(self) -> str:
        return self.manifest.name

    @property
    def sha256(self) -> str:
        return self.manifest.sha256

    @property
    def extent(self) -> str:
        parts = self.manifest.parts.values()
        drawn, total = sum(sum(p.drawn) for p in parts), sum(sum(p.totals) for p in parts)
        return f"{drawn:,} of {counted(total, 'event')} from {counted(len(parts), 'sample')}"

    @property
    def counts(self) -> pd.DataFrame:
        """By sample and class: the full sample's `events`, and those `drawn`."""
        rows = [
            (sample, *row)
            for sample, part in self.manifest.parts.items()
            for row in zip(self.manifest.classes, part.totals, part.drawn, strict=True)
            if any(row[1:])
        ]
        table = pd.DataFrame(rows, columns=["sample", "class", "events", "drawn"])
        return table.set_index(["sample", "class"])

    def read(self, sample: str) -> pd.DataFrame:
        """One sample's events on the linear scale, with `source_row`, `class` and `weight`."""
        if sample not in self.manifest.parts:
            raise UsageError(
                f"The bounded sample {self.name!r} has no sample {sample!r}. "
                + suggest(str(sample), self.manifest.parts)
            )
        return event_table(self.bucket, self.manifest, sample)

    def cohort(
        self,
        where: str | None = None,
        *,
        population: str | None = None,
        weights: Literal["restore", "ignore"] = "restore",
        normalised: Cohort | Literal[False] | None = None,
        **preparation: Any,
    ) -> Cohort:
        """Its events as a cohort that carries their classes.

        It is compensated and transformed as the full cohort was, and has its design.

        Args:
            where: A filter on the samples' metadata, as it was at the draw.
            population: Narrows it to one class, all of whose drawn events are kept.
            weights: Methods count every event once. So where a minimum a class has enriched rare
                classes, `restore` thins them at random by their weights, and `ignore` keeps them.
            normalised: If it was drawn from a normalised cohort: that cohort, to normalise these
                events alike, or False to leave them as they were measured.
            **preparation: As for `Lake.cohort`. Each replaces that setting of the full cohort.
        """
        cohort = prepared(self.bucket, self.manifest, where, preparation)
        cohort = normalised_as(cohort, self.manifest, normalised)
        return with_classes(cohort, self.manifest, population, weights)

    def export(self, path: str | PathLike[str]) -> None:
        """Write all events and the manifest to one `.parquet` or `.npz` file, atomically."""
        export(self.bucket, self.manifest, path)

    def rebuild(self) -> str:
        """Draw it again from its sources, which mends damaged arrays. Returns the same SHA-256."""
        manifest = self.manifest
        if manifest.adopted:
            raise UsageError(f"{self.name!r} was drawn elsewhere. To rebuild it, adopt it again.")
        names = list(manifest.parts)
        redraw = partial(_redraw_batch, self.bucket, manifest.sampling, manifest.classes)
        origins = [part.origin for part in manifest.parts.values()]
        done = Tasks(self.bucket).each("Rebuilding", redraw, origins)
        if differing := sorted(names[at] for at, part in done if part != manifest.parts[names[at]]):
            raise StorageError(
                f"Rebuilding {self.name!r} gave other events for {some(differing)}: the sources "
                "have changed. Run `cytolake verify`, and restore them."
            )
        return self.sha256


def load(lake: Lake, name: str) -> Bounded:
    """The lake's bounded sample of that name."""
    bucket = bucket_of(lake, must_exist=True)
    return Bounded(bucket, manifests(bucket).get(name))


def _redraw_batch(
    bucket: Bucket, sampling: Sampling, classes: tuple[str, ...], origins: Sequence[Origin]
) -> list[Part | None]:
    return [make_part(bucket, sampling, corpus_of(origin, classes, bucket)) for origin in origins]
