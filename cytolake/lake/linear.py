"""A stored sample as a lazy array on the linear scale."""

from functools import partial

import dask.array as da
import numpy as np
import xarray as xr

from cytolake.formats.recording import Channel
from cytolake.prepare.scale import linear
from cytolake.store.bucket import Bucket
from cytolake.store.entries import Entry
from cytolake.store.events import StoredEvents


def linear_events(entry: Entry, bucket: Bucket) -> xr.DataArray:
    stored, channels = entry.stored_in(bucket), entry.header.channels
    if stored.rows:
        chunks = stored.chunk_sizes, (stored.columns,)
        read = partial(_read_chunk, stored, channels)
        values = da.map_blocks(read, chunks=chunks, meta=np.empty((0, 0)))
    else:
        values = da.empty((0, stored.columns))
    return xr.DataArray(
        values,
        name=entry.sample,
        dims=("event", "channel"),
        coords={
            "channel": [channel.name for channel in channels],
            "marker": ("channel", [channel.marker or "" for channel in channels]),
        },
        attrs={
            "content": entry.content,
            "levels": {channel.name: channel.levels for channel in channels if channel.levels},
        },
    )


def _read_chunk(
    stored: StoredEvents, channels: tuple[Channel, ...], block_id: tuple[int, int]
) -> np.ndarray:
    return linear(stored.chunk(block_id[0]), channels)
