"""Writing one sample's share of a bounded sample."""

from collections.abc import Sequence

import numpy as np

from cytolake.audit.allocation import Plan
from cytolake.audit.bounded.corpus import Corpus, Drawn, class_counts
from cytolake.errors import UsageError
from cytolake.formats.event_columns import in_chunks
from cytolake.populations.labeller import one_each
from cytolake.store.bounded import BOUNDED_FOLDER, ORIGIN_COLUMNS, Array, Part, Sampling
from cytolake.store.bucket import Bucket
from cytolake.store.events import CHUNK_ROWS, write_events
from cytolake.store.labels import MEMBERSHIP_FOLDER

MOST_CLASSES = 100
"""The audit keeps a histogram for each replay, class and marker."""
UNDIVIDED = ("all",)
"""The classes of a sample without labels."""
RESTORED = "restored composition"


def check_request(name: object, classes: Sequence[str]) -> None:
    if not isinstance(name, str) or not name.strip():
        raise UsageError("Give the bounded sample a name, such as `name='bounded20k'`.")
    if len(classes) > MOST_CLASSES:
        raise UsageError(
            f"A bounded sample can have {MOST_CLASSES} classes, not {len(classes):,}. Use a "
            "coarser label set, or draw label-blind."
        )


def make_part(bucket: Bucket, sampling: Sampling, corpus: Corpus) -> Part | None:
    """None for a sample with no event to draw."""
    plan = Plan(sampling, corpus.totals(), corpus.origin.entry.content)
    return write_part(bucket, corpus, plan, corpus.gather(plan)) if any(plan.totals) else None


def write_part(bucket: Bucket, corpus: Corpus, plan: Plan, drawn: Drawn) -> Part:
    written: list[str] = []

    def write(values: np.ndarray, names: Sequence[str], folder: str) -> Array:
        stored = write_events(bucket, in_chunks([values], CHUNK_ROWS), names, folder)
        written.extend(stored.keys)
        return Array.of(stored)

    channels = [channel.name for channel in corpus.origin.entry.header.channels]
    weights, count = plan.weights[drawn.classes], len(corpus.classes)
    rows = np.column_stack([drawn.rows, drawn.classes, weights])
    chances = (weights / weights.max()).astype(np.float32)[:, None]
    part = Part(
        origin=corpus.origin,
        totals=plan.totals,
        drawn=class_counts(drawn.classes, count).tolist(),
        events=write(drawn.stored, channels, BOUNDED_FOLDER),
        rows=write(rows, ORIGIN_COLUMNS, BOUNDED_FOLDER),
        members=None
        if corpus.classes == UNDIVIDED
        else write(one_each(drawn.classes, count), corpus.classes, MEMBERSHIP_FOLDER),
        chances=write(chances, [RESTORED], MEMBERSHIP_FOLDER) if plan.sampling.minimum else None,
    )
    bucket.flush(written)
    return part


def read_part(bucket: Bucket, part: Part) -> tuple[Drawn, np.ndarray]:
    """Its events, and their weights."""
    stored, rows = (a.at(bucket).between(0, a.rows) for a in (part.events, part.rows))
    return Drawn(stored, rows[:, 1].astype(np.int16), rows[:, 0].astype(np.int64)), rows[:, 2]
