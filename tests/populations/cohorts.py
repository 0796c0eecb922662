"""Small cohorts with known populations."""

import numpy as np
import pandas as pd

import cytolake as cl
from cytolake.cohort.arrays import as_cohort

MARKERS = ["CD3", "CD4", "CD19"]
CENTRES = {"CD4 T": (5, 5, 0), "other T": (5, 0, 0), "B": (0, 0, 5)}
TABLE = {"CD4 T": "CD3+ CD4+", "other T": "CD3+ CD4-", "B": "CD3- CD19+"}
THRESHOLDS = dict.fromkeys(MARKERS, 2.5)


def cells(seed, events=600, shares=(0.5, 0.3, 0.2)):
    """Prepared events, and under `label` the population that each was drawn from."""
    rng = np.random.default_rng(seed)
    kinds = rng.choice(3, events, p=shares)
    values = np.array(list(CENTRES.values()))[kinds] + rng.normal(0, 0.35, (events, 3))
    return pd.DataFrame(values, columns=MARKERS).assign(label=np.array(list(CENTRES))[kinds])


def in_memory(frames):
    return as_cohort({n: f.drop(columns="label", errors="ignore") for n, f in frames.items()})


def ingested(folder, frames, **options):
    """The lake in `folder`, with these tables added."""
    paths = [folder / f"{name}.parquet" for name in frames]
    for path, frame in zip(paths, frames.values(), strict=True):
        frame.to_parquet(path)
    lake = cl.Lake(folder / "lake")
    lake.ingest(paths, **options)
    return lake


def membership(cohort, labels, sample):
    events = cohort.with_labels(labels).members[sample].open()
    members = np.concatenate([block.members for block in events.all_blocks()])
    return pd.DataFrame(members, columns=labels.names)


def names_of(cohort, labels, sample):
    """Each event's first population, or an empty string."""
    members = membership(cohort, labels, sample)
    return members.idxmax(axis=1).where(members.any(axis=1), "").tolist()
