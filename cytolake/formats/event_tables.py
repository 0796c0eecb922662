"""Events in CSV, TSV and Parquet files: a row an event, a column a channel."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from cytolake.errors import InputError
from cytolake.formats.event_columns import EventColumns, NotEventsError, check_is_events, in_chunks
from cytolake.formats.event_text import TextEvents
from cytolake.formats.population_files import join_populations
from cytolake.formats.recording import Header, Recording
from cytolake.formats.sources import Source
from cytolake.formats.tables import distinct

__all__ = ["NotEventsError", "join_populations", "open_event_table"]

_BATCH_ROWS = 2**15
_EXACT_IN_FLOAT32 = frozenset(
    ["null", "bool", "int8", "uint8", "int16", "uint16", "halffloat", "float"]
)


def open_event_table(source: Source) -> Recording:
    """Open a table of events. A sample sheet or a matrix raises `NotEventsError`."""
    with source.open() as file:
        is_parquet = file.read(4) == b"PAR1"
    if is_parquet or source.suffix == ".parquet":
        return ParquetEvents(source)
    return TextEvents(source)


class ParquetEvents:
    """A `Recording`."""

    part = ""

    def __init__(self, source: Source) -> None:
        self._source = source
        with self._opened() as file:
            schema, self._events = file.schema_arrow, file.metadata.num_rows
            self._kept = [i for i, name in enumerate(schema.names) if not _is_row_names(name)]
            fields = [schema.field(index) for index in self._kept]
            is_text = [self._holds_text(field) for field in fields]
            titles = [field.name for field in fields]
            self._columns = EventColumns(source.address, titles, is_text)
            head = next(file.iter_batches(100, use_threads=False), None)
        names = distinct(titles)
        check_is_events(
            source.address,
            {
                name: list(map(str, head.column(index).to_pylist())) if head else []
                for name, index in zip(names, self._kept, strict=True)
            },
            [name for name, text in zip(names, is_text, strict=True) if text],
            self._events,
        )
        self._repairs = [
            f"Column {name!r} holds row names, and is left out."
            for name in filter(_is_row_names, schema.names)
        ]
        numeric = {str(_value_type(f)) for f, text in zip(fields, is_text, strict=True) if not text}
        self._dtype = np.float32 if numeric <= _EXACT_IN_FLOAT32 else np.float64

    @property
    def header(self) -> Header:
        return self._columns.header(self._events, self._repairs)

    def chunks(self, rows: int) -> Iterator[np.ndarray]:
        return in_chunks(self._arrays(), rows)

    def _arrays(self) -> Iterator[np.ndarray]:
        with self._opened() as file:
            for batch in file.iter_batches(_BATCH_ROWS, use_threads=False):
                yield self._columns.values(batch.select(self._kept).columns, self._dtype)

    @contextmanager
    def _opened(self) -> Iterator[pq.ParquetFile]:
        with self._source.open() as file:
            try:
                # A buffer makes Arrow stream a row group instead of loading it whole.
                yield pq.ParquetFile(
                    file, buffer_size=2**18, pre_buffer=False, page_checksum_verification=True
                )
            except (pa.ArrowException, OSError) as error:
                raise InputError(
                    f"{self._source.address} cannot be read as Parquet events "
                    f"({str(error).strip()}). Export it again."
                ) from None

    def _holds_text(self, field: pa.Field) -> bool:
        kind = _value_type(field)
        if pa.types.is_nested(kind) or "binary" in str(kind):
            raise NotEventsError(
                f"{self._source.address}: column {field.name!r} holds {kind}, which is neither "
                "numbers nor labels. Save the table without it."
            )
        return "string" in str(kind) or pa.types.is_temporal(kind)


def _value_type(field: pa.Field) -> pa.DataType:
    return field.type.value_type if pa.types.is_dictionary(field.type) else field.type


def _is_row_names(name: str) -> bool:
    return name.startswith(("__index_level_", "__null_dask_index__"))
