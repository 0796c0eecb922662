"""Labelling through the public path, and reading back what the lake stored."""

import numpy as np
import pandas as pd

import cytolake as cl
from cytolake.formats.fcs.write import write_fcs
from cytolake.formats.recording import Channel
from cytolake.populations.gates import Gates


def lake_of(folder, *sources):
    lake = cl.Lake(folder / "lake")
    lake.ingest(list(sources))
    return lake


def write(path, columns, **options):
    path.parent.mkdir(exist_ok=True, parents=True)
    channels = [Channel(*name.split("|")) for name in columns]
    write_fcs(path, np.column_stack(list(columns.values())), channels, **options)
    return path


def members(cohort, **settings):
    """Each labelled sample's stored membership, as a table of events by populations."""
    labels = cl.label(cohort, Gates(**settings)).labels
    found = {}
    for name, sample in cohort.members.items():
        if stored := labels.membership(cohort.bucket, sample.stored.content, sample.size):
            found[name] = pd.DataFrame(stored.between(0, sample.size), columns=labels.names)
    return found


def events(seed, count=500):
    """Two channels that float32 holds exactly."""
    return np.random.default_rng(seed).uniform(1, 1000, (2, count)).astype(np.float32).astype(float)


def refusals(cohort, **settings):
    done = cl.label(cohort, Gates(**settings))
    return {o.name: o.reason for o in done.omissions if o.kind == "sample"}
