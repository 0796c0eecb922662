"""A bounded sample as a cohort, with its classes as labels and its weights as a gate."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from cytolake.audit.bounded.parts import RESTORED, UNDIVIDED
from cytolake.cohort import Cohort
from cytolake.cohort.assembly import make_cohort
from cytolake.cohort.cohort import Within
from cytolake.cohort.selection import Request
from cytolake.errors import UsageError
from cytolake.notes import Choice
from cytolake.prepare import Preparation
from cytolake.settings import from_arguments
from cytolake.store.bounded import BOUNDED_FOLDER, Manifest
from cytolake.store.bucket import Bucket
from cytolake.store.catalogue import Snapshot
from cytolake.store.entries import Entry
from cytolake.store.events import StoredEvents
from cytolake.store.labels import LabelSet, Membership, Population
from cytolake.store.pins import Pins


class _PartEntry(Entry):
    def stored_in(self, bucket: Bucket) -> StoredEvents:
        return replace(super().stored_in(bucket), folder=BOUNDED_FOLDER)


def bounded_cohort(
    bucket: Bucket,
    manifest: Manifest,
    where: str | None,
    population: str | None,
    weights: str,
    preparation: Mapping[str, Any],
) -> Cohort:
    if weights not in ("restore", "ignore"):
        raise UsageError(f"`weights` must be 'restore' or 'ignore', not {weights!r}.")
    entries = {
        sample: replace(
            _PartEntry(**asdict(part.origin.entry)),
            content=part.events.content,
            events=part.events.rows,
        )
        for sample, part in manifest.parts.items()
    }
    request = Request(from_arguments(Preparation, preparation or manifest.preparation), where=where)
    # Defaults fitted to a subsample must not become those of the full cohort.
    cohort = make_cohort(Snapshot(0, entries), request, Pins(bucket, context=manifest.sha256))
    if manifest.classes == UNDIVIDED:
        if population is not None:
            raise UsageError(f"{manifest.name!r} has no classes. Draw it with `labels`.")
        return cohort
    classes = _label_set(manifest, "members", manifest.classes)
    cohort = cohort.with_labels(classes)
    if population is not None:
        return cohort.then(Within(classes, population))
    if not manifest.sampling.minimum:
        return cohort
    if weights == "restore":
        cohort = cohort.then(Within(_label_set(manifest, "chances", [RESTORED]), RESTORED))
        reason = "Rare classes were enriched, so they are thinned back to their true shares."
    else:
        reason = "Rare classes were enriched and stay so: shares differ from the full samples'."
    return replace(cohort, choices=(*cohort.choices, Choice("weights", weights, reason)))


def _label_set(manifest: Manifest, field: str, names: Sequence[str]) -> LabelSet:
    arrays = {part.events.content: getattr(part, field) for part in manifest.parts.values()}
    return LabelSet(
        name=f"{manifest.name} {field}",
        method={"bounded": manifest.sha256},
        populations=[Population(name=name) for name in names],
        samples={at: Membership(content=a.content, dtype=a.dtype) for at, a in arrays.items()},
    )
