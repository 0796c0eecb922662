"""Fitting an atlas to a cohort once, so that new samples do not move it."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from cytolake.atlas.embedding import require_umap
from cytolake.atlas.files import as_bytes
from cytolake.atlas.fitting import discover, train
from cytolake.atlas.frozen import FrozenAtlas
from cytolake.atlas.reference import Drawing, Reference, restricted, spelled, widened
from cytolake.cohort import Cohort
from cytolake.cohort.filters import matching
from cytolake.errors import UsageError, counted, some
from cytolake.notes import Choice
from cytolake.store.atlases import AtlasStore
from cytolake.store.bucket import Bucket
from cytolake.store.labels import LabelSet, LabelStore, Population
from cytolake.store.pins import Fitted, Pins

if TYPE_CHECKING:
    from cytolake.atlas.labeller import Atlas

FITTING = ("reference", "labels", "populations", "markers", "cells", "levels", "novel_share")
"""The fields of `Atlas` that a fit depends on."""


def pinned(method: "Atlas", cohort: Cohort) -> Fitted:
    """The hash of the atlas that was fitted when these settings first met this cohort."""
    source = LabelStore(cohort.bucket).get(method.labels) if method.labels else None
    question = [
        method.kind,
        method.version,
        method.model_dump(mode="json", include=set(FITTING)),
        [list(level.names) for level in method.levels],  # A digest sorts keys, but order matters.
        source and source.definition,
    ]
    return cohort.pinned(question, partial(_fit, method, cohort, source, question))


def _fit(method: "Atlas", cohort: Cohort, source: LabelSet | None, question: list[Any]) -> Fitted:
    if method.reference:
        if (chosen := matching(cohort.samples, method.reference)).empty:
            raise UsageError(
                f"No sample of the cohort passes `reference: {method.reference}`. Check its "
                "spelling, and that the cohort's own `where` keeps the reference samples."
            )
        cohort = restricted(cohort, chosen)
    asked, lists = list(cohort.members), [one.markers or method.markers for one in method.levels]
    wanted = [marker for markers in lists for marker in markers or ()]
    wanted += [marker for level in method.levels for marker in level.naming_markers]
    cohort = widened(cohort, wanted)
    levels = [
        level.model_copy(update={"markers": spelled(cohort, markers or ())})
        for level, markers in zip(method.levels, lists, strict=True)
    ]
    if any(len(level.markers or ()) < 2 for level in levels):
        raise UsageError("An atlas needs two different markers or more. Add to `markers`.")
    make: Callable[[Reference], FrozenAtlas] = partial(discover, levels, method.novel_share)
    if source:
        cohort = cohort.with_labels(source)
        make = partial(train, _chosen(source, method.populations), levels[0], method.novel_share)
    drawing = Drawing.of(cohort, wanted, method.cells)

    def fit() -> Fitted:
        if any(level.embedding == "umap" for level in levels):
            require_umap()
        return drawing.fit("Fitting the atlas", partial(_freeze, cohort.bucket, make)), []

    # The same cells and settings give the same atlas, whichever cohort asks.
    content, _ = Pins(cohort.bucket, cohort.pins.refit).get([question, drawing.key], fit)
    reason = f"Up to {counted(drawing.cells, 'cell')} from each; new samples do not move it."
    if unfit := [name for name in asked if name not in cohort.usable]:
        reason += f" Left out, for lack of markers, labels or events: {some(unfit)}."
    value = f"{counted(len(cohort.usable), 'sample')}: {some(cohort.usable, 12)}"
    return content, [Choice("reference", value, reason)]


def _chosen(source: LabelSet, names: tuple[str, ...] | None) -> dict[int, Population]:
    """The chosen populations by their columns, each under its nearest ancestor that is chosen."""
    wanted = {source.names[source.position(name)] for name in names or source.names}
    stands_for: dict[str | None, str | None] = {None: None}
    chosen = {}
    for column, one in enumerate(source.populations):
        parent = stands_for[one.parent]
        stands_for[one.name] = one.name if one.name in wanted else parent
        if one.name in wanted:
            chosen[column] = Population(name=one.name, parent=parent)
    return chosen


def _freeze(bucket: Bucket, make: Callable[[Reference], FrozenAtlas], reference: Reference) -> str:
    return AtlasStore(bucket).put(as_bytes(make(reference)))
