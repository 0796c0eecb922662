"""What all event tables share: columns become channels, and batches become even chunks."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cytolake.errors import InputError, some
from cytolake.formats import headings
from cytolake.formats.cells import MISSING, channel_and_marker, tidy
from cytolake.formats.file_names import SUFFIX
from cytolake.formats.recording import Channel, Header
from cytolake.formats.tables import distinct

MAX_CHANNELS = 2_000
MAX_LEVELS = 100_000

_SHEET_ROWS = 1_000
_UNIT = re.compile(r"(1|100)([.,]0*)?")


class NotEventsError(InputError):
    """A readable table that holds something else, such as a sample sheet."""


class EventColumns:
    """Turns a table's Arrow columns into stored values, numbering text labels as they appear."""

    def __init__(self, name: str, titles: Sequence[str], is_text: Sequence[bool]) -> None:
        if len(titles) > MAX_CHANNELS:
            raise InputError(
                f"{name} has more than {MAX_CHANNELS:,} columns, the limit for events. "
                "Save it with a row for each event and a column for each channel."
            )
        self._name = name
        pairs = [channel_and_marker(tidy(title)) for title in titles]
        names = distinct([channel for channel, _ in pairs])
        self._channels = [Channel(n, marker) for n, (_, marker) in zip(names, pairs, strict=True)]
        self._codes: dict[int, dict[str, int]] = {i: {} for i, text in enumerate(is_text) if text}
        self._repairs = [
            f"Column {title!r} has no name of its own, and is called {unique!r}."
            for title, (channel, _), unique in zip(titles, pairs, names, strict=True)
            if unique != channel
        ]

    def header(self, events: int | None, repairs: Sequence[str]) -> Header:
        channels = tuple(
            replace(channel, levels=tuple(self._codes.get(index, ())))
            for index, channel in enumerate(self._channels)
        )
        return Header(channels, events, repairs=(*repairs, *self._repairs))

    def values(self, columns: Sequence[pa.Array], dtype: type[np.floating]) -> np.ndarray:
        """A C-ordered (events, channels) array, with NaN for nulls."""
        arrays = [
            self._coded(index, column) if index in self._codes else column
            for index, column in enumerate(columns)
        ]
        kind = pa.from_numpy_dtype(dtype)
        batch = pa.record_batch(
            [array.cast(kind) for array in arrays], [channel.name for channel in self._channels]
        )
        return batch.to_tensor(null_to_nan=True, row_major=True).to_numpy()

    def _coded(self, index: int, column: pa.Array) -> pa.Array:
        codes = self._codes[index]
        encoded = pc.dictionary_encode(column.cast(pa.string()))
        labels = map(tidy, encoded.dictionary.to_pylist())
        known = [None if text in MISSING else codes.setdefault(text, len(codes)) for text in labels]
        if len(codes) > MAX_LEVELS:
            raise InputError(
                f"{self._name}: column {self._channels[index].name!r} has more than "
                f"{MAX_LEVELS:,} different labels, the limit. Save the table without it."
            )
        return pa.array(known, pa.int32()).take(encoded.indices)


def in_chunks(arrays: Iterable[np.ndarray], rows: int) -> Iterator[np.ndarray]:
    """The same events in chunks of exactly `rows`, and then the rest."""
    pending: list[np.ndarray] = []
    held = 0
    for array in arrays:
        while held + len(array) >= rows:
            head, array = array[: rows - held], array[rows - held :]
            yield np.concatenate([*pending, head])
            pending, held = [], 0
        pending.append(array)
        held += len(array)
    if held:
        yield np.concatenate(pending)


def check_is_events(
    name: str, columns: Mapping[str, Sequence[str]], texts: Collection[str], total: int | None
) -> None:
    """Refuse a sheet or matrix, given its first rows, its columns of text and its length.

    `total` is None for a table too long to have been counted.
    """
    numbers = [cells for column, cells in columns.items() if column not in texts]
    varied = [
        column for column, cells in columns.items() if 5 * len(set(cells)) > max(len(cells), 5)
    ]
    lists_files = any(SUFFIX.search(columns[column][0]) for column in varied)
    lists_samples = any(
        column in texts or headings.plain(column) in headings.SUBJECT
        for column in headings.headed(varied, headings.FILE + headings.SUBJECT + headings.NAME)
    )
    # Long tables of events may name each cell, or the sample that it came from.
    is_short = total is not None and total < _SHEET_ROWS
    if total == len(numbers) > 1 and all(
        _UNIT.fullmatch(cells[row]) for row, cells in enumerate(numbers) if row < len(cells)
    ):
        kind = "a spillover matrix"
    elif (
        len(numbers) < 2
        or lists_files
        or (is_short and (lists_samples or len(texts) > len(numbers)))
    ):
        kind = "a sample or panel sheet"
    else:
        return
    raise NotEventsError(
        f"{name} is not a table of events: with the columns {some(columns)}, it looks like "
        f"{kind}. Events need a row for each cell and at least two columns of numbers. "
        "Pass the file as what it is, or move it out of the folder."
    )
