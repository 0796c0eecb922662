"""How many of each sample's events can be analysed, and why the rest cannot."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cytolake.cohort.events import Events, Sample
from cytolake.engine.samples import Summary, map_samples
from cytolake.errors import some
from cytolake.notes import Omission
from cytolake.prepare import scale_conflict
from cytolake.store.derived import Arrays


@dataclass(frozen=True)
class Census:
    usable: dict[str, int]
    """Usable events, for each sample that can be analysed."""
    omissions: list[Omission]


class Count(Summary):
    name, version = "census", 1
    expects: tuple[str, ...]
    """The states that recipes expect of stored values, which their keys leave out."""

    def summarise(self, events: Events) -> Arrays:
        sample, conflict = events.sample, None
        inside, usable, gaps = 0, 0, np.array(0)
        for number, block in enumerate(events.all_blocks()):
            if number == 0 and sample.recipe:
                # A dim population by itself could pass for transformed values.
                ungated = sample.stored.chunk(0) if sample.gates else block.stored
                conflict = scale_conflict(sample.recipe, ungated)
            inside += len(block.values)
            finite = np.isfinite(block.values)
            whole = finite.all()
            usable += len(finite) if whole else int(finite.all(axis=1).sum())
            gaps = gaps + (np.zeros(finite.shape[1], int) if whole else (~finite).sum(axis=0))
        found = {"inside": inside, "usable": usable, "gaps": gaps, "conflict": conflict or ""}
        return {name: np.array(value) for name, value in found.items()}


def take_census(samples: Mapping[str, Sample], columns: Sequence[str]) -> Census:
    census = Census({}, [])
    expects = {str(sample.recipe.expects) for sample in samples.values() if sample.recipe}
    unlabelled = [replace(sample, labels=None) for sample in samples.values()]
    counts = map_samples("Checking events", unlabelled, Count(expects=tuple(sorted(expects))))
    for name, count in zip(samples, counts, strict=True):
        inside, usable = int(count["inside"]), int(count["usable"])
        worst = np.argsort(-count["gaps"], kind="stable")[: np.count_nonzero(count["gaps"])]
        at_fault = some(columns[column] for column in worst)
        if conflict := str(count["conflict"]):
            census.omissions.append(Omission("sample", name, conflict, problem=True))
        elif not inside and all(gate.mask for gate in samples[name].gates):
            reason = (
                "The quality masks leave none of its events. Check `quality.gate` and its units."
            )
            census.omissions.append(Omission("sample", name, reason, problem=True))
        elif not inside:
            census.omissions.append(Omission("sample", name, "It has no event in the population."))
        elif not usable:
            reason = (
                f"Every event lacks a finite value (NaN or infinite) in {at_fault}. "
                "Leave that marker out of `markers`, or exclude the sample."
            )
            census.omissions.append(Omission("sample", name, reason, problem=True))
        else:
            census.usable[name] = usable
            if usable < inside:
                reason = f"No finite value (NaN or infinite) in {at_fault}."
                census.omissions.append(Omission("events", name, reason, inside - usable))
    return census
