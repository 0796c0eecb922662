"""The table in a grid of cells: its header, below any titles, and its rows of text."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import median_high
from typing import NamedTuple

from cytolake.errors import InputError
from cytolake.formats.cells import number_readings
from cytolake.formats.file_names import SUFFIX
from cytolake.formats.headings import plain

MAX_SHEET_CELLS = 10_000_000

_PREAMBLE_ROWS = 30
_FCS_KEYWORD = re.compile(r"\$\w+|SPILL(OVER)?")


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Table:
    """Tidy text under a header. Every row has one cell for each column."""

    name: str
    """The file and, in a workbook of several, the worksheet."""
    columns: list[str]
    """As typed; empty for a column with no heading."""
    rows: list[Row]
    separator: str = ""
    """Empty for a worksheet."""
    header_line: int = 0
    notes: tuple[str, ...] = ()
    """Doubts about how the file was read, as sentences."""

    def column(self, index: int) -> list[str]:
        return [row.cells[index] for row in self.rows]

    def named_columns(self) -> dict[str, list[str]]:
        """The columns that hold anything, by distinct names, without R's or pandas' row numbers."""
        named: dict[str, list[str]] = {}
        for index, name in enumerate(distinct(self.columns)):
            cells = self.column(index)
            if self.columns[index] or (any(cells) and (named or not are_row_numbers(cells))):
                named[name] = cells
        return named


def distinct(columns: Sequence[str]) -> list[str]:
    """Names that differ in more than letter case: `column 3` for none, `CD4 (2)` for a repeat."""
    names: dict[str, str] = {}
    repeats: Counter[str] = Counter()
    for number, column in enumerate(columns, 1):
        name = stem = column or f"column {number}"
        while name.casefold() in names:
            repeats[stem] += 1
            name = f"{stem} ({repeats[stem] + 1})"
        names[name.casefold()] = name
    return list(names.values())


def are_row_numbers(cells: Sequence[str]) -> bool:
    return all(map(str.isdecimal, cells)) and len(set(cells)) == len(cells)


def below_header(
    name: str, rows: list[Row], headings: Collection[str], separator: str, *, quoted: bool = False
) -> Table:
    """`quoted` says that every line starts with a quotation mark, as R's row names do."""
    if not rows:
        return Table(name, [], [], separator)
    start = _header_index(rows, headings, quoted)
    (header_line, columns), body = rows[start], rows[start + 1 :]
    if _is_one_short(columns, body):
        if not (quoted or _are_row_names(columns, body)):
            raise InputError(
                f"{name}, line {header_line}: the header has one cell fewer than every row. If "
                "the first column holds row names, give it a heading (in R, `col.names = NA`); "
                f"otherwise head the last column, or quote the values that contain {separator!r}."
            )
        columns = ["", *columns]
    width = len(columns)
    check_size(name, width * len(body))
    for line, cells in body:
        if any(cells[width:]):
            raise InputError(
                f"{name}, line {line}: there are {len(cells)} cells, but the header on line "
                f"{header_line} has {width}. Put quotation marks around any value that "
                f"contains {separator!r}, and give every column a heading."
            )
    padded = [Row(line, cells[:width] + [""] * (width - len(cells))) for line, cells in body]
    return Table(name, columns, padded, separator, header_line)


def _header_index(rows: list[Row], headings: Collection[str], quoted: bool) -> int:
    """Titles, export details and group names fill fewer cells than the rows of the table."""
    wide = [row for row in rows if _filled(row) > 1]
    if not wide:
        return 0
    body = wide[len(wide) // 2 :][-50:]
    usual, width = median_high(map(_filled, body)), median_high(map(_extent, body))
    known = [
        index
        for index, row in enumerate(rows[:_PREAMBLE_ROWS])
        if 2 * _filled(row) > usual
        and any(plain(cell) in headings for cell in row.cells)
        and not _holds_values(row)
    ]
    if known:
        return max(known, key=lambda index: _filled(rows[index]))
    for index, row in enumerate(rows):
        if _FCS_KEYWORD.fullmatch(row.cells[0]) and _holds_values(row):
            continue  # FlowJo can list a file's keywords above its events.
        if (_filled(row) >= usual and _extent(row) >= width) or (
            _filled(row) >= max(usual - 1, 2)
            and _heads_row_names(row, rows[index + 1 : index + 50], quoted)
        ):
            return index
    return 0


def _holds_values(row: Row) -> bool:
    return any(SUFFIX.search(cell) or number_readings(cell) for cell in row.cells)


def _filled(row: Row) -> int:
    return len(row.cells) - row.cells.count("")


def _extent(row: Row) -> int:
    return max(column for column, cell in enumerate(row.cells, 1) if cell)


def _heads_row_names(header: Row, below: list[Row], quoted: bool) -> bool:
    """Whether a row lacks only the corner above a column of row names."""
    if not below or _extent(below[0]) > len(header.cells):
        return _is_one_short(header.cells, below) and (
            _are_row_names(header.cells, below) or _starts_values(below[0]) or quoted
        )
    above = [title for title, cell in zip(header.cells, below[0].cells, strict=False) if cell]
    return above.count("") == 1 and "" in (above[0], above[-1])


def _starts_values(row: Row) -> bool:
    """Whether a row names a file or is mostly numbers, which no header does."""
    numbers = sum(bool(number_readings(cell)) for cell in row.cells)
    return 2 * numbers > len(row.cells) or any(map(SUFFIX.search, row.cells))


def _is_one_short(header: list[str], body: list[Row]) -> bool:
    """R's `write.table` gives its column of row names no cell in the header."""
    widths = {len(row.cells) for row in body}
    return widths == {len(header) + 1} and any(row.cells[-1] for row in body)


def _are_row_names(header: list[str], body: list[Row]) -> bool:
    """Whether the first cells count up, or repeat the header or the next column."""
    names = [row.cells[0] for row in body]
    counts_up = are_row_numbers(names) and names == sorted(names, key=float)
    return counts_up or set(names) <= set(header) or names == [row.cells[1] for row in body]


def check_size(name: str, cells: int) -> None:
    if cells > MAX_SHEET_CELLS:
        raise InputError(
            f"{name} spans more than {MAX_SHEET_CELLS:,} cells, the limit for a sheet. "
            "Delete the rows and columns that are not part of the table."
        )
