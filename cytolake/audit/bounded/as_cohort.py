"""A bounded sample as a cohort, with its classes as labels and its weights as a gate."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import reduce
from typing import Any

from cytolake.audit.bounded.parts import RESTORED, UNDIVIDED
from cytolake.cohort import Cohort
from cytolake.cohort.assembly import make_cohort
from cytolake.cohort.cohort import Within
from cytolake.cohort.selection import Request
from cytolake.errors import UsageError, some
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


def prepared(
    bucket: Bucket, manifest: Manifest, where: str | None, changes: Mapping[str, Any]
) -> Cohort:
    entries = {
        sample: replace(
            _PartEntry(**asdict(part.origin.entry)),
            content=part.events.content,
            events=part.events.rows,
        )
        for sample, part in manifest.parts.items()
    }
    # A projection holds only for the markers and the scale that it was fitted on.
    kept = manifest.preparation | ({"sma": None} if changes else {})
    if "transform" in changes:
        kept.pop("marker_transforms", None)
    preparation = from_arguments(Preparation, kept | dict(changes))
    request = Request(preparation, where=where, design=manifest.design)
    # Defaults fitted to a subsample must not become those of the full cohort.
    return make_cohort(Snapshot(0, entries), request, Pins(bucket, context=manifest.sha256))


def normalised_as(cohort: Cohort, manifest: Manifest, full: object) -> Cohort:
    """Normalisation is borrowed from the full cohort: fitted again here, it would differ."""
    if not manifest.adjustments:
        if full is None or full is False:
            return cohort
        raise UsageError(f"{manifest.name!r} was not drawn from a normalised cohort. Draw it so.")
    if full is False:
        left = Choice("normalise", "none", "The cohort that it was drawn from was normalised.")
        return replace(cohort, choices=(*cohort.choices, left))
    if not isinstance(full, Cohort):
        raise UsageError(
            f"{manifest.name!r} was drawn from a normalised cohort, and stores values as they were "
            "measured. Give that cohort as `normalised`, or say `normalised=False`."
        )
    done = reduce(Cohort.then, (step for step in full.steps if step.adjusts), cohort)
    keys = {name: m.adjustment and m.adjustment.key for name, m in done.members.items()}
    other = [name for name in cohort.members if keys.get(name) != manifest.adjustments.get(name)]
    if other or cohort.preparation != full.preparation:
        raise UsageError(
            f"That cohort prepares or normalises {some(other or cohort.members)} otherwise than "
            f"{manifest.name!r} calls for. Give the one that it was drawn from, and change no "
            "setting."
        )
    return done


def with_classes(
    cohort: Cohort, manifest: Manifest, population: str | None, weights: str
) -> Cohort:
    if weights not in ("restore", "ignore"):
        raise UsageError(f"`weights` must be 'restore' or 'ignore', not {weights!r}.")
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
