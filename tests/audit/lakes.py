"""Small simulated lakes whose files label their events."""

import numpy as np

import cytolake as cl
from cytolake.formats.fcs import write_fcs
from cytolake.formats.recording import Channel

CHANNELS = (Channel("FL1-A", "CD3"), Channel("FL2-A", "CD4"), Channel("FL3-A", "CD8"))


def labelled_events(number, events=3_000, shift=0.0):
    rng = np.random.default_rng(number)
    classes = rng.choice(3, events, p=[0.8, 0.19, 0.01])
    values = rng.normal(1, 0.3, (events, 3)) + rng.normal(0, 0.3, (events, 1)) + classes[:, None]
    values += rng.normal(0, 0.03, 3)
    values[:, 1] += shift
    return np.column_stack([values, classes]).astype(np.float32)


def add_samples(lake, folder, numbers, **details):
    folder.mkdir(exist_ok=True)
    for number in numbers:
        events = labelled_events(number, **details)
        write_fcs(folder / f"s{number:02}.fcs", events, [*CHANNELS, Channel("label")])
    lake.ingest(folder)
    return lake


def new_lake(folder, samples=3, **details):
    folder.mkdir(exist_ok=True)
    return add_samples(cl.Lake(folder / "lake"), folder / "fcs", range(samples), **details)
