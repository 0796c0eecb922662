"""How many of each sample's events can be analysed, and why the rest cannot."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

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

    def summarise(self, events: Events) -> Arrays:
        usable, gaps, conflict = 0, np.array(0), None
        for number, block in enumerate(events.all_blocks()):
            if number == 0 and events.sample.recipe:
                conflict = scale_conflict(events.sample.recipe, block.stored)
            finite = np.isfinite(block.values)
            whole = finite.all()
            usable += len(finite) if whole else int(finite.all(axis=1).sum())
            gaps = gaps + (np.zeros(finite.shape[1], int) if whole else (~finite).sum(axis=0))
        return {"usable": np.array(usable), "gaps": gaps, "conflict": np.array(conflict or "")}


def take_census(samples: Mapping[str, Sample], columns: Sequence[str]) -> Census:
    census = Census({}, [])
    counts = map_samples("Checking events", list(samples.values()), Count())
    for (name, sample), count in zip(samples.items(), counts, strict=True):
        usable = int(count["usable"])
        worst = np.argsort(-count["gaps"], kind="stable")[: np.count_nonzero(count["gaps"])]
        at_fault = some(columns[column] for column in worst)
        if conflict := str(count["conflict"]):
            census.omissions.append(Omission("sample", name, conflict, problem=True))
        elif not usable:
            reason = (
                f"Every event lacks a finite value (NaN or infinite) in {at_fault}. "
                "Leave that marker out of `markers`, or exclude the sample."
            )
            census.omissions.append(Omission("sample", name, reason, problem=True))
        else:
            census.usable[name] = usable
            if usable < sample.size:
                reason = f"No finite value (NaN or infinite) in {at_fault}."
                census.omissions.append(Omission("events", name, reason, sample.size - usable))
    return census
