"""Events in CSV and TSV files, streamed a block of lines at a time."""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import BinaryIO, cast

import numpy as np
import pyarrow as pa
import pyarrow.csv

from cytolake.errors import InputError
from cytolake.formats import headings
from cytolake.formats.cells import MISSING, number_readings, proven
from cytolake.formats.columns import ColumnReader
from cytolake.formats.event_columns import EventColumns, NotEventsError, check_is_events, in_chunks
from cytolake.formats.recording import Header
from cytolake.formats.sources import Source
from cytolake.formats.tables import (
    Row,
    Table,
    are_row_numbers,
    code_page_notes,
    decode,
    distinct,
    split_rows,
    text_table,
)

HEAD_BYTES = 2**17
"""The header and the first row must lie within this many bytes."""

_BLOCK_CHARACTERS = 2**21
_JUDGED_ROWS = 100
# What R, readr and data.table call a column of row names once they have read it back in.
_INVENTED_TITLE = re.compile(r"X(\.\d)?|\.\.\.\d|V1|rn|rowname|Row\.names")
_UNFINISHED = "The last line has no line break, so its last value may be cut short."


class TextEvents:
    """A `Recording`. Arrow parses each block; one that it rejects is read again cell by cell."""

    part = ""

    def __init__(self, source: Source) -> None:
        self._source = source
        text, self._encoding = decode(source.address, _head(source))
        table = text_table(source.address, text)
        if not table.rows:
            raise NotEventsError(
                f"{source.address} has no events below a header. Export it again, with the "
                "channels' names above the first event."
            )
        self._separator, self._first_line = table.separator, table.rows[0].line
        self._names = distinct(table.columns)
        self._events: int | None = None
        self._repairs = list(code_page_notes(text, self._encoding))
        self._empty: list[int] = []
        self._marks: set[str] = set()

        cells = {index: table.column(index)[:_JUDGED_ROWS] for index in self._channels_of(table)}
        self._is_text = {i: _holds_text(self._names[i], column) for i, column in cells.items()}
        check_is_events(
            source.address,
            {self._names[index]: column for index, column in cells.items()},
            [self._names[index] for index, is_text in self._is_text.items() if is_text],
            len(table.rows) if source.size < HEAD_BYTES else None,
        )
        titles = [table.columns[index] for index in cells]
        if _are_values([table.columns[i] for i, is_text in self._is_text.items() if not is_text]):
            raise InputError(
                f"{source.address}, line {table.header_line}: there are numbers where the "
                "channels' names should be. Export it again with its header."
            )
        self._columns = EventColumns(source.address, titles, list(self._is_text.values()))
        # The first rows show the decimal mark, or that it cannot be known.
        self._parse_rows(table.rows[:_JUDGED_ROWS])

    @property
    def header(self) -> Header:
        return self._columns.header(self._events, self._repairs)

    def chunks(self, rows: int) -> Iterator[np.ndarray]:
        return in_chunks(self._arrays(), rows)

    def _channels_of(self, table: Table) -> list[int]:
        """Every column but row names, and the empty ones that stray separators make."""
        kept: list[int] = []
        for index, title in enumerate(table.columns):
            is_named = title and not _INVENTED_TITLE.fullmatch(title)
            cells = [] if is_named else table.column(index)
            if not (title or any(cells)):
                self._empty.append(index)
            elif not (is_named or kept) and _are_row_names(cells, counting_up=bool(title)):
                column = f"Column {title!r}" if title else "The unnamed first column"
                self._repairs.append(f"{column} holds row names, and is left out.")
            else:
                kept.append(index)
        return kept

    def _arrays(self) -> Iterator[np.ndarray]:
        events = 0
        for line, block in self._blocks():
            values = self._parse_quickly(block)
            if values is None:
                lines = io.StringIO(block).readlines()
                rows = split_rows(self._source.address, lines, self._separator, line)
                values = self._parse_rows(list(rows))
            events += len(values)
            if not block.endswith("\n") and _UNFINISHED not in self._repairs:
                self._repairs.append(_UNFINISHED)
            yield values
        self._events = events

    def _blocks(self) -> Iterator[tuple[int, str]]:
        """Whole lines from the first event on, and the number of each block's first line."""
        line = self._first_line
        try:
            with (
                self._source.open() as file,
                io.TextIOWrapper(cast(BinaryIO, file), self._encoding) as text,
            ):
                for _ in range(line - 1):
                    text.readline()
                while block := text.read(_BLOCK_CHARACTERS):
                    rest = text.readline(HEAD_BYTES)
                    if len(rest) == HEAD_BYTES:
                        raise InputError(
                            f"{self._source.address}: a line after line {line} is longer than "
                            f"{HEAD_BYTES:,} characters, the limit. Export the table again."
                        )
                    block += rest
                    yield line, block
                    line += block.count("\n")
        except UnicodeDecodeError:
            raise InputError(
                f"{self._source.address} starts as {self._encoding} text, but is something else "
                f"after line {line}. Save it again in UTF-8."
            ) from None

    def _parse_quickly(self, block: str) -> np.ndarray | None:
        types = {
            self._names[index]: pa.string() if is_text else pa.float64()
            for index, is_text in self._is_text.items()
        }
        empty = {self._names[index]: pa.null() for index in self._empty}
        with suppress(pa.ArrowInvalid):
            table = pyarrow.csv.read_csv(
                pa.py_buffer(block.encode()),
                pyarrow.csv.ReadOptions(
                    column_names=self._names, use_threads=False, block_size=8 * _BLOCK_CHARACTERS
                ),
                pyarrow.csv.ParseOptions(delimiter=self._separator),
                pyarrow.csv.ConvertOptions(
                    column_types=types | empty,
                    include_columns=[*types, *empty],
                    null_values=MISSING,
                    decimal_point="," if self._marks == {","} else ".",
                ),
            )
            columns = [table[name].combine_chunks() for name in types]
            if not any(_has_loose_quotes(column) for column in columns if column.type == "string"):
                values = self._columns.values(columns, np.float64)
                # Only the slow path tells a row of bare separators from an event of NAs.
                if not np.isnan(values[np.isnan(values[:, 0])]).all(axis=1).any():
                    return values
        return None

    def _parse_rows(self, rows: Sequence[Row]) -> np.ndarray:
        address, needed = self._source.address, max(self._is_text) + 1
        for line, cells in rows:
            spare = [*cells[needed:], *(cells[i] for i in self._empty if i < len(cells))]
            if len(cells) < needed or any(spare):
                raise InputError(
                    f"{address}, line {line}: its {len(cells)} cells do not fit the header's "
                    f"{needed} columns. The file is cut short or damaged: export it again."
                )
        reader = ColumnReader(lambda row: f"{address}, line {rows[row].line}", self._separator)
        columns = {index: [row.cells[index] for row in rows] for index in self._is_text}
        readings = {
            index: {cell: number_readings(cell) for cell in set(cells) - MISSING}
            for index, cells in columns.items()
            if not self._is_text[index]
        }
        strays = [
            (row, index)
            for index, found in readings.items()
            for row, cell in enumerate(columns[index])
            if found.get(cell) == {}
        ]
        if strays:
            row, index = min(strays)
            raise InputError(
                f"{reader.place(row)}: {columns[index][row]!r} in column {self._names[index]!r} "
                "is not a number. Correct it, or leave the cell empty."
            )
        for found in readings.values():
            self._marks |= proven(found.values())
        reader.marks = self._marks
        arrays = []
        for index, cells in columns.items():
            if index in readings:
                numbers = reader.numbers(self._names[index], cells, readings[index])
                arrays.append(pa.array(map(numbers.get, cells), pa.float64()))
            else:
                arrays.append(pa.array(cells, pa.string()))
        return self._columns.values(arrays, np.float64)


def _head(source: Source) -> bytes:
    with source.open() as file:
        head = file.read(HEAD_BYTES)
    if len(head) < HEAD_BYTES:
        return head
    # End on a line break; at an even length, that is a whole character in UTF-16 too.
    end = max(head.rfind(b"\n"), head.rfind(b"\r"), 0)
    return head[: end + end % 2]


def _holds_text(name: str, cells: Sequence[str]) -> bool:
    """A few words among numbers are a fault, except in a column of labels."""
    present = [cell for cell in cells if cell not in MISSING]
    words = sum(not number_readings(cell) for cell in present)
    if headings.plain(name) in headings.LABEL:
        return words > 0 or not present
    return 2 * words > len(present)


def _are_values(titles: Sequence[str]) -> bool:
    """Detectors may be called 530 or 585, but not all of them, and none 457.48."""
    numbers = [title for title in titles if number_readings(title)]
    fractions = [title for title in numbers if not title.isdecimal()]
    return len(numbers) == len(titles) or 2 * len(fractions) >= len(titles)


def _are_row_names(cells: Sequence[str], *, counting_up: bool) -> bool:
    if are_row_numbers(cells):
        return not counting_up or (len(cells) > 2 and list(cells) == sorted(cells, key=int))
    return len(set(cells)) == len(cells) and not any(map(number_readings, cells))


def _has_loose_quotes(labels: pa.Array) -> bool:
    """Arrow keeps the quotes of `, "B cell"`, and lets an unclosed one swallow later lines."""
    return any(
        text.lstrip().startswith('"') or "\n" in text for text in labels.unique().to_pylist()
    )
