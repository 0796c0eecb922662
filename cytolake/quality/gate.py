"""The viability or clean-up gate, as a mask."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from cytolake.cohort import Cohort
from cytolake.cohort.events import Events, Gate, Sample
from cytolake.engine.samples import Summary, map_samples
from cytolake.errors import UsageError
from cytolake.gating.typed import TypedGate
from cytolake.populations.defaults import labelled
from cytolake.populations.gates import Gates
from cytolake.populations.labelling import make_labels
from cytolake.store.derived import Arrays
from cytolake.store.labels import LabelStore

_BEFORE_LABELS = (
    "Masks are made before a pipeline's own `labels`, so to keep one of those populations, name "
    "it as `population`, or type its shape under `quality.gate`."
)


def gate_masks(
    cohort: Cohort, gate: TypedGate | str, made_later: Collection[str]
) -> tuple[dict[str, Gate | str], str]:
    """Each sample's mask or why it has none, and a digest of the gate's definition."""
    members = {name: Sample(m.stored, m.recipe, m.seed) for name, m in cohort.members.items()}
    whole = replace(cohort, members=members, narrowed=(), steps=(), labels=None)
    if isinstance(gate, str):
        try:
            stored, population = LabelStore(cohort.bucket).holding(gate)
        except UsageError as error:
            raise UsageError(f"`quality.gate` cannot be used. {error} {_BEFORE_LABELS}") from error
        if stored.name in made_later:  # What the lake holds is an earlier run's version of it.
            raise UsageError(f"`quality.gate` names {gate!r}, from `labels`. {_BEFORE_LABELS}")
        covered = labelled(whole, stored.name)  # This extends the set to new samples.
        labels, omissions = covered.labels or stored, list(covered.omissions)
    else:
        done = make_labels(whole, Gates(gates=(gate,)), "quality.gate", listed=False)
        labels, omissions, population = done.labels, done.omissions, done.labels.names[0]
    reasons = {o.name: o.reason for o in omissions if o.kind == "sample"}
    masks: dict[str, Gate | str] = {}
    for name, member in members.items():
        if found := labels.membership(cohort.bucket, member.stored.content, member.size):
            masks[name] = Gate(found, labels.position(population), mask=True)
        else:
            masks[name] = reasons.get(name, "Its events cannot be prepared.")
    return masks, labels.definition


class _Kept(Summary):
    name, version = "kept", 1

    def summarise(self, events: Events) -> Arrays:
        rows = map(events.sample.inside, range(len(events.sample.stored.chunk_sizes)))
        return {"kept": np.array(sum(len(inside) for inside in rows if inside is not None))}


def count_kept(gated: Mapping[str, Sample]) -> dict[str, int]:
    """The events that pass each sample's gates, from the masks alone."""
    counts = map_samples("Counting events", list(gated.values()), _Kept())
    return {name: int(count["kept"]) for name, count in zip(gated, counts, strict=True)}
