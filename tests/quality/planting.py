"""Files with known faults, and the masks that cleaning gives them."""

import numpy as np

import cytolake as cl
from cytolake.formats.fcs import write_fcs
from cytolake.formats.recording import Channel

RANGE = 262_144
CHANNELS = [
    *(Channel(name, range=RANGE) for name in ("FSC-A", "FSC-H", "SSC-A")),
    *(Channel(f"FL{n}-A", marker, RANGE) for n, marker in enumerate(["CD3", "CD4", "CD19"], 1)),
    Channel("FL4-A", "Live/Dead", RANGE),
    Channel("Time", range=RANGE),
]
AREA, HEIGHT, SIDE, CD3, CD4, CD19, DEAD, TIME = range(8)


def steady(seed, events=8_000):
    """Single cells, of which 60% are T cells, 20% B cells and 10% dead."""
    rng = np.random.default_rng(seed)
    values = rng.normal(0, 60, (events, 8))
    values[:, HEIGHT] = rng.normal(50_000, 5_000, events)
    values[:, AREA] = values[:, HEIGHT] * rng.normal(1.1, 0.03, events)
    values[:, SIDE] = rng.normal(30_000, 4_000, events)
    kind, dead = rng.random((2, events))
    for column, cells in (
        (CD3, kind < 0.6),
        (CD4, kind < 0.35),
        (CD19, kind > 0.8),
        (DEAD, dead < 0.1),
    ):
        values[cells, column] += rng.lognormal(9, 0.35, cells.sum())
    values[:, TIME] = np.arange(events) // 3
    return values


def ingested(folder, files, channels=CHANNELS, **options):
    """The lake in `folder`, with these arrays added as FCS files."""
    paths = [folder / f"{name}.fcs" for name in files]
    for path, values in zip(paths, files.values(), strict=True):
        write_fcs(path, values, channels)
    lake = cl.Lake(folder / "lake")
    lake.ingest(paths, **options)
    return lake


def masked(cleaning, name):
    """For each stored event, whether the cleaned cohort hides it."""
    sample, hidden = cleaning.cohort.members[name], []
    for number, size in enumerate(sample.stored.chunk_sizes):
        inside = sample.inside(number)
        hidden.append(np.zeros(size, bool) if inside is None else ~np.isin(range(size), inside))
    return np.concatenate(hidden)
