"""Labelling every event of a cohort, and keeping the result in the lake as a named set."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np

from cytolake.cohort import Cohort
from cytolake.cohort.cohort import Within
from cytolake.cohort.events import Block, Sample, SampleJob
from cytolake.engine.samples import Summary, map_samples
from cytolake.errors import InputError, UsageError, counted, some
from cytolake.formats.event_columns import in_chunks
from cytolake.notes import Choice, Omission, warn_of
from cytolake.populations.channels import only
from cytolake.populations.labeller import MOST_POPULATIONS, Labelled, Labeller, Rule, Scheme
from cytolake.store.bucket import Bucket
from cytolake.store.derived import Arrays
from cytolake.store.events import CHUNK_ROWS, write_events
from cytolake.store.keys import digest
from cytolake.store.labels import MEMBERSHIP_FOLDER, LabelSet, LabelStore, Membership


@dataclass(frozen=True, repr=False)
class Labelling:
    """What `label` did."""

    labels: LabelSet
    method: Labeller
    """With every default resolved."""
    samples: list[str]
    """The ids of the samples that were labelled."""
    choices: list[Choice]
    omissions: list[Omission]
    """Samples that could not be labelled, and counts of events such as those that match nothing."""

    def __repr__(self) -> str:
        return (
            f"<Labels {self.labels.name!r} for {counted(len(self.samples), 'sample')}: "
            f"{some(self.labels.names, 15)}>"
        )


def label(cohort: Cohort, method: Labeller, *, name: str | None = None) -> Labelling:
    """Label every event, and store the labels in the lake. Labelled samples are not read again.

    Args:
        cohort: The samples. If it is narrowed to a population, other events get no label.
        method: One of the labellers in `cytolake.populations`.
        name: Of the label set; by default the method's kind. A set of that name is extended if
            it was made in the same way, and is otherwise replaced.

    Example::

        cl.label(cohort, cl.populations.Gates(file="gates.xml"))
        live = lake.cohort(population="Live CD45+")
    """
    if not isinstance(cohort, Cohort) or not isinstance(method, Labeller):
        raise UsageError(
            "Give a cohort and a labeller: `cl.label(lake.cohort(), cl.populations.Clusters())`."
        )
    is_taken = any(outer.name == method.kind for outer, _ in cohort.narrowed)
    default = default_name(method.kind, cohort.scope) if is_taken else method.kind
    done = make_labels(cohort, method, name or default, yielding=not name)
    warn_of(done.omissions)
    return done


def make_labels(
    cohort: Cohort,
    method: Labeller,
    name: str,
    *,
    extending: LabelSet | None = None,
    listed: bool = True,
    yielding: bool = False,
) -> Labelling:
    """`label`, for callers that report the omissions themselves.

    With `extending`, an `InputError` is raised rather than replace that set. Unless it is
    `listed`, the set does not join `lake.labels`. If `yielding`, it takes another name rather
    than replace a set of other samples.
    """
    for outer, population in cohort.narrowed:
        if outer.name == name:
            raise UsageError(
                f"The cohort is narrowed to {population!r} of the label set {name!r}, which this "
                "would replace. Choose another name."
            )
    asked, cohort = cohort, cohort.with_markers(method.needs())
    method, choices = method.fitted(cohort)
    scheme = method.scheme(cohort)
    names = _checked_names(scheme)
    made = LabelSet(
        name=name,
        method=_described(method, scheme, cohort),
        populations=scheme.populations,
        samples={},
    )
    if extending and made.definition != extending.definition:
        raise InputError(f"The label set {name!r} was made in another way. Label the cohort again.")
    earlier = LabelStore(cohort.bucket).find(name) if yielding else None
    if earlier and earlier.definition != made.definition:
        made = made.model_copy(update={"name": free_name(name, cohort)})
    reasons = {o.name: o.reason for o in (*cohort.omissions, *cohort.census.omissions)}
    rules = {sample: scheme.rules.get(sample) or reasons[sample] for sample in asked.usable}
    omissions = [
        Omission("sample", sample, f"Not labelled by {name!r}. {why}", problem=True)
        for sample, why in rules.items()
        if isinstance(why, str)
    ]
    jobs = {
        sample: _Job(_bare(cohort.members[sample]), rule, scheme.reads)
        for sample, rule in rules.items()
        if not isinstance(rule, str)
    }
    if not jobs:
        raise InputError(f"No sample can be labelled. {omissions[0].name}: {omissions[0].reason}")
    labelled = list(jobs)
    # A sample with no event in the gate is covered all the same, with nothing in any population.
    empty = (o.name for o in asked.census.omissions if asked.narrowed and _is_empty(o))
    jobs |= {name: _Job(_bare(asked.members[name]), _Nobody(len(names)), ()) for name in empty}
    summary = _Label(method=f"{method.kind} {method.version}", populations=names)
    results = dict(zip(jobs, map_samples("Labelling", list(jobs.values()), summary), strict=True))
    omissions += [
        Omission("events", sample, reason, int(found[tally]))
        for tally, reason in {**method.tallies, **scheme.tallies}.items()
        for sample, found in results.items()
        if found.get(tally)
    ]
    memberships = {
        jobs[sample].sample.stored.content: Membership.model_validate(
            {field: str(found[field]) for field in Membership.model_fields}
        )
        for sample, found in results.items()
    }
    made = made.model_copy(update={"samples": memberships})
    made = _keep(cohort.bucket, made) if listed else made
    return Labelling(made, method, labelled, choices, omissions)


def default_name(kind: str, scope: list[Any]) -> str:
    """`clusters`, or `clusters within B`, which must not replace the set that defines B."""
    populations = [step[0] for step in scope if isinstance(step, list)]
    return f"{kind} within {' and '.join(populations)}" if populations else kind


def free_name(name: str, cohort: Cohort) -> str:
    """The name, numbered if it is that of a set of other samples, such as another panel's."""
    store, ours = LabelStore(cohort.bucket), {m.stored.content for m in cohort.members.values()}
    names = (f"{name} {number}" if number > 1 else name for number in count(1))
    return next(n for n in names if not (taken := store.find(n)) or ours & taken.samples.keys())


def store_membership(sample: Sample, chunks: Iterable[np.ndarray], names: Sequence[str]) -> Arrays:
    """Within a task: keep an (event, name) array in the lake, and give its `Membership` fields."""
    stored = write_events(sample.bucket, in_chunks(chunks, CHUNK_ROWS), names, MEMBERSHIP_FOLDER)
    sample.bucket.flush(stored.keys)
    return {"content": np.array(stored.content), "dtype": np.array(stored.dtype)}


def _described(method: Labeller, scheme: Scheme, cohort: Cohort) -> dict[str, Any]:
    adjustments = [step.scope for step in cohort.steps if step.adjusts]
    return {
        method.kind: method.model_dump(mode="json", exclude_none=True),
        "version": method.version,
        "model": scheme.model,
        "prepare": cohort.preparation.model_dump(mode="json", exclude_none=True),
        "within": [step.scope for step in cohort.steps if isinstance(step, Within)],
        **({"adjusted": adjustments} if adjustments else {}),
    }


def _bare(sample: Sample) -> Sample:
    """Masked events are labelled too, so that a set stays whole when a mask is switched off."""
    return replace(sample, gates=tuple(g for g in sample.gates if not g.mask), labels=None)


def _is_empty(omission: Omission) -> bool:
    return omission.kind == "sample" and not omission.problem


def _checked_names(scheme: Scheme) -> tuple[str, ...]:
    names = tuple(population.name for population in scheme.populations)
    if not 0 < len(names) <= MOST_POPULATIONS:
        raise InputError(
            f"A label set needs 1 to {MOST_POPULATIONS:,} populations, not {len(names):,}. "
            "Check that these are labels, or split them into several sets."
        )
    if repeated := [name for name, uses in Counter(names).items() if uses > 1]:
        raise InputError(f"Several populations are called {some(repeated)}. Rename them.")
    return names


def _keep(bucket: Bucket, made: LabelSet) -> LabelSet:
    store = LabelStore(bucket)
    earlier = store.find(made.name)
    if earlier and earlier.definition == made.definition:
        made = made.model_copy(update={"samples": earlier.samples | made.samples})
    if made != earlier:
        store.save(made)
    return made


@dataclass(frozen=True)
class _Nobody:
    populations: int
    key = "nobody"

    def __call__(self, block: Block) -> Labelled:
        return Labelled(np.zeros((len(block.values), self.populations), bool))


@dataclass(frozen=True)
class _Job(SampleJob):
    rule: Rule
    reads: tuple[int, ...] | None

    @property
    def key(self) -> str:
        return digest(self.sample.key, self.rule.key, self.reads)

    def block(self, number: int) -> Block:
        sample = self.sample
        if self.reads is None:
            return sample.block(number)
        if not self.reads:
            stored, inside = sample.stored.chunk(number), sample.inside(number)
            stored = stored if inside is None else stored.take(inside, axis=0)
            return Block(stored, np.empty((len(stored), 0)), stored[:, :0])
        if sample.recipe and not sample.adjustment:
            return replace(sample, recipe=only(sample.recipe, self.reads)).block(number)
        block = sample.block(number)
        return block._replace(values=block.values.take(self.reads, axis=1))


class _Label(Summary):
    name, version = "labels", 1
    method: str
    populations: tuple[str, ...]

    def summarise(self, job: _Job) -> Arrays:
        tallies: Counter[str] = Counter()

        def chunks() -> Iterator[np.ndarray]:
            for number, size in enumerate(job.sample.stored.chunk_sizes):
                inside = job.sample.inside(number)
                members, counts = job.rule(job.block(number))
                tallies.update(counts)
                if inside is None:
                    yield members
                else:
                    every_event = np.zeros((size, members.shape[1]), members.dtype)
                    every_event[inside] = members
                    yield every_event

        stored = store_membership(job.sample, chunks(), self.populations)
        return {name: np.array(count) for name, count in tallies.items()} | stored
