"""One row of the catalogue."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from cytolake.formats.recording import Channel, Header, Spillover
from cytolake.store.bucket import Bucket
from cytolake.store.events import StoredEvents

OWN_COLUMNS = ("events", "source", "content", "duplicate_of", "repairs")
"""The columns of the samples table that do not come from a sheet."""

_CHANNELS = TypeAdapter(tuple[Channel, ...])
_SPILLOVER: TypeAdapter[Spillover | None] = TypeAdapter(Spillover | None)
# Thousands of samples share a few panels and matrices.
_parse_channels = lru_cache(maxsize=256)(_CHANNELS.validate_json)
_parse_spillover = lru_cache(maxsize=256)(_SPILLOVER.validate_json)


@dataclass(frozen=True)
class Entry:
    """A sample as the catalogue holds it. Nested fields stay JSON until they are needed."""

    sample: str
    content: str
    events: int
    dtype: str
    source: str
    """The file's address, with `#part` where the file holds several samples."""
    stamp: str
    """Changes when the file does, so that an unchanged file is not read again."""
    channels: str
    spillover: str
    keywords: str
    repairs: str
    metadata: str = "{}"
    """Values by column for each sheet or other origin, oldest origin first."""

    @classmethod
    def of(cls, events: StoredEvents, header: Header, **identity: str) -> "Entry":
        return cls(
            content=events.content,
            events=events.rows,
            dtype=events.dtype,
            channels=_CHANNELS.dump_json(header.channels, exclude_defaults=True).decode(),
            spillover=_SPILLOVER.dump_json(header.spillover).decode(),
            keywords=json.dumps(header.keywords),
            repairs=json.dumps(header.repairs),
            **identity,
        )

    @cached_property
    def header(self) -> Header:
        return Header(
            channels=_parse_channels(self.channels),
            events=self.events,
            spillover=_parse_spillover(self.spillover),
            keywords=json.loads(self.keywords),
            repairs=tuple(json.loads(self.repairs)),
        )

    @property
    def measurements(self) -> tuple[str, str, str]:
        """What two files must share to be the same sample: values, scales, names and matrix."""
        return self.content, self.channels, self.spillover

    @property
    def values(self) -> dict[str, Any]:
        """The sample's metadata; where two origins have one column, the later wins."""
        origins = json.loads(self.metadata).values()
        return {column: value for origin in origins for column, value in origin.items()}

    def stored_in(self, bucket: Bucket) -> StoredEvents:
        columns = len(_parse_channels(self.channels))
        return StoredEvents(bucket, self.content, self.events, columns, self.dtype)


def samples_table(entries: Iterable[Entry]) -> pd.DataFrame:
    """A row for each sample, by id: its event count, its metadata and where it came from."""
    ordered = sorted(entries, key=lambda entry: entry.sample)
    index = pd.Index([entry.sample for entry in ordered], name="sample", dtype="str")
    metadata = pd.DataFrame([entry.values for entry in ordered], index=index)
    metadata = metadata.rename(columns={own: f"{own} (sheet)" for own in ("sample", *OWN_COLUMNS)})
    for column in metadata.columns[metadata.dtypes == np.dtype(object)]:
        # Two sheets may type one column differently; text holds both.
        values = metadata[column]
        is_flag = pd.api.types.infer_dtype(values) == "boolean"
        metadata[column] = values.astype("boolean" if is_flag else "str").where(values.notna())

    def own(values: Iterable[object], dtype: str = "str") -> pd.Series:
        return pd.Series(list(values), index=index, dtype=dtype)

    content = own(entry.content for entry in ordered)
    original = index.to_series().groupby(content).transform("first")
    metadata.insert(0, "events", own((entry.events for entry in ordered), "int64"))
    return metadata.assign(
        source=own(entry.source for entry in ordered),
        content=content,
        duplicate_of=original.where(original != index),
        repairs=own(" ".join(json.loads(entry.repairs)) for entry in ordered),
    )
