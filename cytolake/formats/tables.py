"""Tables from the text files and workbooks that people save."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime
from itertools import chain

import charset_normalizer
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from cytolake.errors import InputError, some
from cytolake.formats.cells import iso, number_readings, tidy
from cytolake.formats.grid import Row, Table, are_row_numbers, below_header, check_size, distinct
from cytolake.formats.locations import Address
from cytolake.formats.sources import source_at

__all__ = ["Row", "Table", "are_row_numbers", "distinct", "read_tables", "text_table"]

MAX_SHEET_BYTES = 64 * 2**20

# Left to choose among all code pages, the detector reads a short sheet with `Köln` as Chinese.
_ENCODINGS = ["utf_8", "cp1252", "utf_16"]
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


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
        text, encoding = decode(name, content)
        tables = [replace(text_table(name, text, headings), notes=code_page_notes(text, encoding))]
    if not any(table.rows for table in tables):
        raise InputError(f"{name} has no rows below a header. Fill it in, or save it again.")
    return [table for table in tables if table.rows]


def decode(name: str, content: bytes) -> tuple[str, str]:
    """The text and its encoding."""
    # Valid UTF-8 is no coincidence, yet the detector may read a Greek letter as two Latin ones.
    if 4 * content.count(b"\0") < len(content):  # UTF-16 is about half zeros.
        with suppress(UnicodeDecodeError):
            return content.decode("utf_8_sig"), "utf_8"
    best = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=0.5).best()
    if best is None:
        raise InputError(f"{name} is not text in a known encoding. Save it as CSV in UTF-8.")
    return str(best), best.encoding


def code_page_notes(text: str, encoding: str) -> tuple[str, ...]:
    """No bytes tell Windows' Western code page from its Central European one; a reader can."""
    if encoding != "cp1252" or text.isascii():
        return ()
    accented = dict.fromkeys(word for word in re.split(r'[\s,;|"]', text) if not word.isascii())
    return (
        f"The text is not UTF-8, and was read as Western European: {some(accented, 3)}. "
        "If that is misspelt, save the file as CSV UTF-8.",
    )


def text_table(name: str, text: str, headings: Collection[str] = ()) -> Table:
    lines = io.StringIO(text, newline=None).readlines()
    if lines and (declared := re.fullmatch(r'"?sep=(.)"?[,;\s]*', lines[0], re.IGNORECASE)):
        separator, lines[0] = declared[1], "\n"
    else:
        separator = _separator(lines[:50] + lines[50:][-50:])
    rows = list(split_rows(name, lines, separator))
    quoted = all(lines[row.line - 1].startswith('"') for row in rows)
    return below_header(name, rows, headings, separator, quoted=quoted)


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


def _separator(lines: list[str]) -> str:
    """Spaces, which R and NumPy write by default, separate only quoted names or bare numbers."""
    if lines and re.fullmatch(r'"[^"]*"( "[^"]*")+\s*', lines[0]):
        return " "
    best = max("\t;,|", key=lambda candidate: _regularity(lines, candidate))
    last = lines[-1].split() if lines and not any(best in line for line in lines) else []
    return " " if len(last) > 1 and all(map(number_readings, last)) else best


def _regularity(lines: list[str], separator: str) -> tuple[int, bool]:
    """How many lines a separator splits, counting twice those of the commonest width."""
    unquoted = (re.sub(r'"[^"]*"', "", line) for line in lines)
    widths = Counter(filter(None, (line.count(separator) for line in unquoted)))
    # A single column is read as comma-separated.
    return widths.total() + max(widths.values(), default=0), not widths and separator == ","


def _worksheets(name: str, content: bytes, headings: Collection[str]) -> Iterator[Table]:
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        visible = [s for s in workbook.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        for sheet in visible:
            title = f"{name}, worksheet {sheet.name!r}" if len(visible) > 1 else name
            cells = workbook.get_sheet_by_name(sheet.name, load_merged_cells=True)
            yield below_header(title, _worksheet_rows(title, cells), headings, "")
    except CalamineError as error:
        raise InputError(
            f"{name} cannot be read as a workbook ({error}). "
            "Save it again as XLSX with no password, or as CSV."
        ) from None


def _worksheet_rows(name: str, sheet: CalamineSheet) -> list[Row]:
    last_row, last_column = sheet.end or (0, 0)
    check_size(name, (last_row + 1) * (last_column + 1))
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
