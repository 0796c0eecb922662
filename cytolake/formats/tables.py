"""Find the table in a file that a person saved: its separator, header and rows of text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from itertools import chain
from statistics import median_high
from typing import NamedTuple

import charset_normalizer
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from cytolake.errors import InputError
from cytolake.formats.cells import iso, number_readings, tidy
from cytolake.formats.file_names import SUFFIX
from cytolake.formats.headings import plain
from cytolake.formats.locations import Address
from cytolake.formats.sources import source_at

MAX_SHEET_BYTES = 64 * 2**20
MAX_SHEET_CELLS = 10_000_000

# Left to choose among all code pages, the detector reads a short sheet with `Köln` as Chinese.
_ENCODINGS = ["utf_8", "cp1252", "utf_16"]
_PREAMBLE_ROWS = 30
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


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


def read_tables(address: Address, headings: Collection[str] = ()) -> list[Table]:
    """The table of a text file, or of each visible worksheet. `headings` help find a header."""
    source = source_at(address)
    name = source.address
    with source.open() as file:
        content = file.read(MAX_SHEET_BYTES + 1)
    if len(content) > MAX_SHEET_BYTES:
        raise InputError(
            f"{name} is larger than {MAX_SHEET_BYTES >> 20} MB, the limit for a sheet. "
            "Check that it is the file you meant."
        )
    if content.startswith(_WORKBOOK_SIGNATURES):
        tables = list(_worksheets(name, content, headings))
    else:
        tables = [text_table(name, decode(name, content)[0], headings)]
    if not any(table.rows for table in tables):
        raise InputError(f"{name} has no rows below a header. Fill it in, or save it again.")
    return [table for table in tables if table.rows]


def decode(name: str, content: bytes) -> tuple[str, str]:
    """The text and its encoding."""
    best = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=0.5).best()
    if best is None:
        raise InputError(f"{name} is not text in a known encoding. Save it as CSV in UTF-8.")
    return str(best), best.encoding


def text_table(name: str, text: str, headings: Collection[str] = ()) -> Table:
    lines = io.StringIO(text, newline=None).readlines()
    if lines and (declared := re.fullmatch(r'"?sep=(.)"?[,;\s]*', lines[0], re.IGNORECASE)):
        separator, lines[0] = declared[1], "\n"
    else:
        sample = lines[:50] + lines[50:][-50:]
        separator = max("\t;,|", key=lambda candidate: _regularity(sample, candidate))
    return _below_header(name, list(split_rows(name, lines, separator)), headings, separator)


def split_rows(name: str, lines: Sequence[str], separator: str, first: int = 1) -> Iterator[Row]:
    """The rows that hold anything, numbered from line `first`."""
    # An open quote swallows the empty line added here, which gives it away.
    reader = csv.reader(chain(lines, ["\n"]), delimiter=separator, skipinitialspace=True)
    line = first
    try:
        for cells in reader:
            if cells and reader.line_num > len(lines):
                raise csv.Error("a quotation mark is never closed")
            if any(tidied := [tidy(cell) for cell in cells]) and not tidied[0].startswith("```"):
                yield Row(line, tidied)
            line = first + reader.line_num
    except csv.Error as error:
        raise InputError(
            f"{name}, line {line}: {error}. Check the quotation marks, and that this is a table."
        ) from None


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


def _regularity(lines: list[str], separator: str) -> tuple[int, bool]:
    """How many lines a separator splits, counting twice those of the commonest width."""
    unquoted = (re.sub(r'"[^"]*"', "", line) for line in lines)
    widths = Counter(filter(None, (line.count(separator) for line in unquoted)))
    # A single column is read as comma-separated.
    return widths.total() + max(widths.values(), default=0), not widths and separator == ","


def _below_header(name: str, rows: list[Row], headings: Collection[str], separator: str) -> Table:
    if not rows:
        return Table(name, [], [], separator)
    start = _header_index(rows, headings)
    (header_line, columns), body = rows[start], rows[start + 1 :]
    if _omits_corner(columns, body):
        columns = ["", *columns]
    width = len(columns)
    _check_size(name, width * len(body))
    for line, cells in body:
        if any(cells[width:]):
            raise InputError(
                f"{name}, line {line}: there are {len(cells)} cells, but the header on line "
                f"{header_line} has {width}. Put quotation marks around any value that "
                f"contains {separator!r}, and give every column a heading."
            )
    padded = [Row(line, cells[:width] + [""] * (width - len(cells))) for line, cells in body]
    return Table(name, columns, padded, separator, header_line)


def _header_index(rows: list[Row], headings: Collection[str]) -> int:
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
        and not any(SUFFIX.search(cell) or number_readings(cell) for cell in row.cells)
    ]
    if known:
        return max(known, key=lambda index: _filled(rows[index]))
    for index, row in enumerate(rows):
        if (_filled(row) >= usual and _extent(row) >= width) or (
            _filled(row) >= max(usual - 1, 2)
            and _heads_row_names(row, rows[index + 1 : index + 50])
        ):
            return index
    return 0


def _filled(row: Row) -> int:
    return len(row.cells) - row.cells.count("")


def _extent(row: Row) -> int:
    return max(column for column, cell in enumerate(row.cells, 1) if cell)


def _heads_row_names(header: Row, below: list[Row]) -> bool:
    """Whether a row lacks only the corner above a column of row names."""
    if not below or _extent(below[0]) > len(header.cells):
        return _omits_corner(header.cells, below)
    above = [title for title, cell in zip(header.cells, below[0].cells, strict=False) if cell]
    return above.count("") == 1 and "" in (above[0], above[-1])


def _omits_corner(header: list[str], body: list[Row]) -> bool:
    """R's `write.table` gives its column of row names no cell in the header."""
    if not body or any(len(row.cells) != len(header) + 1 for row in body):
        return False
    names = [row.cells[0] for row in body]
    counts_up = are_row_numbers(names) and names == sorted(names, key=float)
    return any(row.cells[-1] for row in body) and (counts_up or set(names) <= set(header))


def _check_size(name: str, cells: int) -> None:
    if cells > MAX_SHEET_CELLS:
        raise InputError(
            f"{name} spans more than {MAX_SHEET_CELLS:,} cells, the limit for a sheet. "
            "Delete the rows and columns that are not part of the table."
        )


def _worksheets(name: str, content: bytes, headings: Collection[str]) -> Iterator[Table]:
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        visible = [s for s in workbook.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        for sheet in visible:
            title = f"{name}, worksheet {sheet.name!r}" if len(visible) > 1 else name
            cells = workbook.get_sheet_by_name(sheet.name, load_merged_cells=True)
            yield _below_header(title, _worksheet_rows(title, cells), headings, "")
    except CalamineError as error:
        raise InputError(
            f"{name} cannot be read as a workbook ({error}). "
            "Save it again as XLSX with no password, or as CSV."
        ) from None


def _worksheet_rows(name: str, sheet: CalamineSheet) -> list[Row]:
    last_row, last_column = sheet.end or (0, 0)
    _check_size(name, (last_row + 1) * (last_column + 1))
    grid = [list(map(_cell_text, row)) for row in sheet.to_python(skip_empty_area=False)]
    rows = [Row(line, cells) for line, cells in enumerate(grid, 1) if any(cells)]
    # A cell merged downward, such as a subject over their visits, belongs to each of its rows.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:
        for cells in grid[top + 1 : bottom + 1] if left <= last_column else ():
            cells[left] = grid[top][left]
    return rows


def _cell_text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"  # All the digits that a spreadsheet shows or saves.
    if isinstance(value, datetime):
        return iso(value.replace(microsecond=0))
    return value.isoformat() if isinstance(value, date) else tidy(str(value))
