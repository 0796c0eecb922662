"""Prepared arrays as a cohort, so that they take the same path as a lake's samples."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from cytolake.cohort.cohort import Cohort
from cytolake.cohort.events import Sample
from cytolake.errors import InputError, UsageError, some
from cytolake.store.bucket import Bucket
from cytolake.store.events import CHUNK_ROWS, write_events
from cytolake.store.pins import Pins


def as_cohort(samples: Cohort | Mapping[Any, Any], *, seed: int = 0) -> Cohort:
    """A cohort as it is, or `{id: (events, markers) array}` in a scratch store in memory.

    DataFrames are joined by their column names, and arrays by position.
    """
    if isinstance(samples, Cohort):
        return samples
    if not isinstance(samples, Mapping) or not samples:
        raise UsageError(
            "Give a cohort, such as `lake.cohort()`, or a mapping from each sample's id to its "
            "(events, markers) array."
        )
    bucket = Bucket.in_memory()
    frames = [events for events in samples.values() if isinstance(events, pd.DataFrame)]
    names = list(frames[0].columns) if frames else None
    members: dict[Any, Sample] = {}
    markers: tuple[str, ...] = ()
    for name, events in samples.items():
        values = _as_array(name, events, names)
        markers = markers or tuple(map(str, names or range(values.shape[1])))
        if values.shape[1] != len(markers):
            raise InputError(
                f"Sample {name!r} has {values.shape[1]} columns, and the first sample has "
                f"{len(markers)}. Give every sample the same markers, in the same order."
            )
        chunks = (values[row : row + CHUNK_ROWS] for row in range(0, len(values), CHUNK_ROWS))
        members[name] = Sample(write_events(bucket, chunks, markers), None, seed)
    table = pd.DataFrame(
        {
            "events": [member.size for member in members.values()],
            "content": [member.stored.content for member in members.values()],
        },
        index=pd.Index(list(members), name="sample", tupleize_cols=False),
    )
    return Cohort(table, members, markers, markers, Pins(bucket), seed=seed)


def _as_array(name: object, events: Any, columns: list[Any] | None) -> np.ndarray:
    if columns and isinstance(events, pd.DataFrame):
        if differing := set(columns) ^ set(events.columns):
            raise InputError(
                f"Sample {name!r} differs from the first in the columns "
                f"{some(sorted(map(str, differing)))}. Give every sample the same markers."
            )
        events = events[columns]
    try:
        values = np.asarray(events, dtype=np.float64)
    except (ValueError, TypeError) as error:
        raise InputError(f"Sample {name!r} is not an array of numbers: {error}.") from error
    if values.ndim != 2 or not values.size:
        raise InputError(
            f"Sample {name!r} has the shape {values.shape}. Give an (events, markers) array with "
            "at least one of each."
        )
    return values
