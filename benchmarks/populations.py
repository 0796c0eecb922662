"""Threshold gating beside a bare pass over the same events, and the population table."""

import tempfile
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd

import cytolake as cl
from benchmarks.harness import Row, best_of
from cytolake.cohort.events import Events
from cytolake.engine.samples import Summary, map_samples
from cytolake.populations import Phenotypes, population_table
from cytolake.simulate import simulate_cohort
from cytolake.simulate.phenotypes import T_CELLS
from cytolake.store.derived import Arrays

EVENTS = 500_000


class _Read(Summary):
    name, version = "read", 1
    attempt: int
    """Keeps the lake from reusing an earlier result."""

    def summarise(self, events: Events) -> Arrays:
        return {"events": np.array(sum(len(block.values) for block in events.all_blocks()))}


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        trial = simulate_cohort(Path(folder) / "trial", subjects=2, events=(EVENTS, EVENTS))
        lake = cl.Lake(Path(folder) / "lake")
        lake.ingest(trial.fcs)
        cohort = lake.cohort()
        samples, attempts = list(cohort.usable.values()), count(1)
        method = cl.label(cohort, Phenotypes(table=T_CELLS)).method
        assert isinstance(method, Phenotypes)
        population_table(cohort)
        events = f"{len(samples) * EVENTS:,} simulated events"

        def gate() -> None:
            # Another threshold gives other labels, so that nothing stored is reused.
            moved = {**method.thresholds, "CD3": 0.37 + next(attempts) / 1_000}
            cl.label(cohort, method.model_copy(update={"thresholds": moved}))

        reading = best_of(lambda: map_samples("Reading", samples, _Read(attempt=next(attempts))))
        yield Row(
            f"13 phenotypes on {events}",
            "reading and preparing them",
            reading,
            best_of(gate),
            target=1,
            note="includes storing the labels",
        )

        tables = []
        ours = best_of(lambda: tables.append(population_table(cohort)), 1)
        labelled = cohort.with_labels(lake.labels["phenotypes"])
        theirs = best_of(lambda: tables.append(_with_pandas(labelled)), 1)
        medians = [table.filter(like="median").to_numpy() for table in tables]
        yield Row(
            f"Population table of {events}",
            "pandas, a whole sample in memory, without MEM",
            theirs,
            ours,
            note=f"medians within {np.nanmax(np.abs(medians[0] - medians[1])):.1g} on a scale of 1",
        )


def _with_pandas(cohort: cl.Cohort) -> pd.DataFrame:
    parts = []
    for sample in cohort.usable.values():
        blocks = list(sample.open().blocks())
        names = np.concatenate([block.members.argmax(axis=1) for block in blocks])
        grouped = pd.DataFrame(np.concatenate([block.values for block in blocks])).groupby(names)
        found = grouped.mean().add_prefix("mean ").join(grouped.median().add_prefix("median "))
        parts.append(found.reindex(range(len(T_CELLS))))
    return pd.concat(parts)
