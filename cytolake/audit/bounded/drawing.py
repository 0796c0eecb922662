"""Bounded samples of a cohort's events: drawn here, or drawn elsewhere and adopted."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cytolake.audit.allocation import Plan
from cytolake.audit.bounded.corpus import Drawn, LakeCorpus
from cytolake.audit.bounded.frozen import Bounded
from cytolake.audit.bounded.parts import UNDIVIDED, check_request, make_part, write_part
from cytolake.audit.transport.measuring import ruler_of
from cytolake.cohort import Cohort
from cytolake.engine.tasks import Tasks
from cytolake.errors import InputError, UsageError, some, suggest
from cytolake.formats.recording import Channel, Header
from cytolake.notes import Omission, warn_of
from cytolake.populations.defaults import labelled
from cytolake.settings import from_arguments
from cytolake.store.bounded import Array, Manifest, Origin, Part, Sampling, manifests
from cytolake.store.entries import OWN_COLUMNS, Entry
from cytolake.store.events import StoredEvents
from cytolake.store.labels import LabelSet

NO_LABEL = "(no label)"


def draw(cohort: Cohort, name: str, *, replace: bool = False, **settings: Any) -> Bounded:
    """Draw a bounded sample from each of a cohort's samples, and freeze it in the lake.

    Args:
        cohort: The samples. If it is narrowed or masked, only the events that it keeps are drawn.
        name: Drawing the same thing again under this name changes nothing.
        replace: Let it take the place of a different sample of that name.
        **settings: `budget`, `labels`, `blind`, `minimum`, `strata`, `seed` and `licence`.

    Example::

        bounded = cl.audit.draw(lake.cohort(), "b20k", budget=20_000, minimum=50)
    """
    bounded = draw_bounded(cohort, name, from_arguments(Sampling, settings), replace=replace)
    warn_of(bounded.omissions)
    return bounded


def draw_bounded(cohort: Cohort, name: str, sampling: Sampling, *, replace: bool) -> Bounded:
    """`draw`, for callers that report `Bounded.omissions` themselves."""
    corpora, sampling, omissions = _corpora(cohort, name, sampling)
    sizes = [corpus.origin.entry.events for corpus in corpora]
    done = Tasks(cohort.bucket).each(
        "Drawing", partial(_draw_batch, sampling), corpora, sizes=sizes
    )
    parts = {corpora[position].origin.entry.sample: part for position, part in done}
    empty = sorted(sample for sample, part in parts.items() if part is None)
    omissions += [Omission("sample", s, "It has no event in the population.") for s in empty]
    if len(empty) == len(parts):
        raise InputError("No sample has an event in the population. Choose another.")
    manifest = _manifest(cohort, name, sampling, corpora[0].classes, parts)
    manifests(cohort.bucket).freeze(name, manifest, replace=replace)
    return Bounded(cohort.bucket, manifest, tuple(omissions))


def adopt(
    cohort: Cohort,
    name: str,
    subsamples: Mapping[str, pd.DataFrame],
    *,
    replace: bool = False,
    **settings: Any,
) -> Bounded:
    """Freeze subsamples that another program drew, so that they can be audited.

    Args:
        cohort: Holds the full samples.
        name: Of the bounded sample.
        subsamples: For each id, its events with the channels and values of its file. With labels,
            a `class` column names each event's population.
        replace: Let it take the place of a different sample of that name.
        **settings: The design that they are claimed to follow, as for `draw`.
    """
    found, sampling, _ = _corpora(cohort, name, from_arguments(Sampling, settings))
    corpora = {corpus.origin.entry.sample: corpus for corpus in found}
    if not isinstance(subsamples, Mapping) or not subsamples:
        raise UsageError("Give the subsamples as a mapping from sample ids to DataFrames.")
    parts = {}
    for sample, table in subsamples.items():
        if sample not in corpora:
            raise UsageError(f"The cohort has no sample {sample!r}. {suggest(sample, corpora)}")
        corpus = corpora[sample]
        plan = Plan(sampling, corpus.totals(), corpus.origin.entry.content)
        if not any(plan.totals):
            raise InputError(f"{sample} has no event in the population. Leave its subsample out.")
        parts[sample] = write_part(cohort.bucket, corpus, plan, _as_drawn(table, corpus))
    manifest = _manifest(cohort, name, sampling, found[0].classes, parts)
    manifest = manifest.model_copy(update={"adopted": True})
    manifests(cohort.bucket).freeze(name, manifest, replace=replace)
    return Bounded(cohort.bucket, manifest)


def _corpora(
    cohort: Cohort, name: str, sampling: Sampling
) -> tuple[list[LakeCorpus], Sampling, list[Omission]]:
    if not isinstance(cohort, Cohort):
        raise UsageError("Give a cohort, such as `lake.cohort()`.")
    check_request(name, ())
    for member in cohort.members.values():
        if not isinstance(member.stored, StoredEvents) or member.stored.folder != "events":
            raise UsageError(
                "Merged tubes and bounded samples cannot be drawn from. Draw from the lake's own "
                "samples, as `lake.cohort()` gives them."
            )
    known = len(cohort.omissions)
    if sampling.labels or not sampling.blind:
        cohort = labelled(cohort, sampling.labels)
    classes = _classes(cohort.labels) if cohort.labels else UNDIVIDED
    check_request(name, classes)
    sampling = sampling.model_copy(update={"labels": cohort.labels and cohort.labels.name})
    corpora = [LakeCorpus(_origin(cohort, s), classes, cohort.bucket) for s in cohort.members]
    return corpora, sampling, list(cohort.omissions[known:])


def _classes(labels: LabelSet) -> tuple[str, ...]:
    """A parent's class lacks its children's events, so it must not pass for the population."""
    leaves = set(labels.leaves)
    classes = (*(name if name in leaves else f"{name} (rest)" for name in labels.names), NO_LABEL)
    if len(set(classes)) < len(classes):
        raise InputError(
            f"A population of {labels.name!r} has a name that bounded samples keep for themselves: "
            f"{NO_LABEL!r}, or a parent's with ' (rest)'. Rename it."
        )
    return classes


def _origin(cohort: Cohort, sample: str) -> Origin:
    member, row = cohort.members[sample], cohort.samples.loc[sample]
    assert isinstance(member.stored, StoredEvents)
    header = cohort.headers.get(sample) or Header(tuple(map(Channel, cohort.markers)), None)
    sheet = row.drop(list(OWN_COLUMNS), errors="ignore").to_json(date_format="iso")
    identity = {"sample": sample, "source": row.get("source", ""), "stamp": ""}
    return Origin(
        entry=Entry.of(member.stored, header, metadata=f'{{"lake":{sheet}}}', **identity),
        labels=member.labels and Array.of(member.labels),
        gates=[(Array.of(gate.membership), gate.column) for gate in member.gates],
        gate_seed=member.seed,
    )


def _manifest(
    cohort: Cohort,
    name: str,
    sampling: Sampling,
    classes: tuple[str, ...],
    parts: Mapping[str, Part | None],
) -> Manifest:
    return Manifest(
        name=name,
        sampling=sampling,
        classes=classes,
        parts={sample: part for sample in sorted(parts) if (part := parts[sample])},
        preparation=cohort.preparation.model_dump(mode="json"),
        design=cohort.design,
        steps=cohort.scope,
        adjustments={s: m.adjustment.key for s, m in cohort.members.items() if m.adjustment},
    )


def _draw_batch(sampling: Sampling, corpora: Sequence[LakeCorpus]) -> list[Part | None]:
    parts = [make_part(corpus.bucket, sampling, corpus) for corpus in corpora]
    for corpus, part in zip(corpora, parts, strict=True):
        if part:  # Placing the audit's bins now leaves every audit a single pass.
            ruler_of(corpus.bucket, corpus, part.totals)
    return parts


def _as_drawn(table: pd.DataFrame, corpus: LakeCorpus) -> Drawn:
    entry = corpus.origin.entry
    if not isinstance(table, pd.DataFrame) or table.empty:
        raise InputError(f"The subsample of {entry.sample} must be a DataFrame with events in it.")
    channels, divided = entry.header.channels, corpus.classes != UNDIVIDED
    wanted = [*(channel.name for channel in channels), *["class"] * divided]
    if missing := [name for name in wanted if name not in table]:
        raise InputError(f"The subsample of {entry.sample} lacks {some(missing)}. Add the columns.")
    names = table["class"].astype(str) if divided else UNDIVIDED * len(table)
    classes = pd.Index(corpus.classes).get_indexer(pd.Index(names)).astype(np.int16)
    if classes.min() < 0:
        unknown = list(names)[classes.argmin()]
        raise InputError(
            f"The subsample of {entry.sample} has a class {unknown!r} that the labels lack. "
            + suggest(str(unknown), corpus.classes)
        )
    columns = [
        pd.Categorical(table[c.name], c.levels).codes if c.levels else table[c.name]
        for c in channels
    ]
    try:
        stored = np.column_stack(columns).astype(entry.dtype)
    except (ValueError, TypeError) as error:
        raise InputError(f"The subsample of {entry.sample} must hold numbers: {error}.") from error
    return Drawn(stored, classes, np.full(len(table), -1))
