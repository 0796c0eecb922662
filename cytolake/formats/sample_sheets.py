"""Sample sheets: one row a file, matched to the samples by name."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from cytolake.errors import InputError, some
from cytolake.formats import headings
from cytolake.formats.cells import MISSING
from cytolake.formats.columns import ColumnReader, Value
from cytolake.formats.file_names import FileIndex
from cytolake.formats.locations import Address
from cytolake.formats.tables import Table, read_tables
from cytolake.notes import Omission

_REMARK = re.compile(
    r"(total|sum|mean|median|average|sd|units?|notes?)\b(?![-.])|[*#]", re.IGNORECASE
)


@dataclass(frozen=True)
class Matching:
    """What a sheet says about each sample, under the caller's keys."""

    rows: dict[str, dict[str, Value]]
    """JSON-safe metadata, without the file and id columns. Dates are ISO text."""
    ids: dict[str, str]
    """Only where the sheet has a column of ids besides the one that names the files."""
    omissions: list[Omission]
    """The rows that fit no sample."""
    unmatched: list[str]
    """The samples that no row names."""
    notes: list[str] = field(default_factory=list)
    """Sentences for the user: spellings read as one level, numbers kept as text."""


@dataclass(frozen=True)
class _FileColumn:
    """A column, and the samples that each of its rows fits."""

    table: Table
    name: str
    fits: list[list[str]]

    @property
    def merit(self) -> tuple[bool, int, bool]:
        heading = headings.plain(self.name)
        named = len({keys[0] for keys in self.fits if keys})
        return heading in headings.FILE, named, heading in headings.NAME


class _Described(NamedTuple):
    """A row, with its values typed and the samples that it fits."""

    line: int
    file: str
    keys: list[str]
    id: str
    values: dict[str, Value]


@dataclass(frozen=True)
class SampleSheet:
    tables: Sequence[Table]
    """One, or a workbook's worksheets."""

    def folders(self) -> set[str]:
        """The folders, in lower case, that any cell puts directly before a file's name."""
        cells = (cell for table in self.tables for row in table.rows for cell in row.cells)
        return {folder.casefold() for cell in cells for folder in re.split(r"[/\\]", cell)[-2:-1]}

    def match(self, names: Mapping[str, Sequence[str]]) -> Matching:
        """Give each sample its row.

        `names` maps any key for a sample to what it may be called: its full address (ending in
        `#part` for one data set of a plate file), then any id that it has already.
        """
        index = FileIndex(names)
        found = [column for table in self.tables if (column := _file_column(table, index))]
        if not found:
            table = self.tables[0]
            raise InputError(
                f"{table.name}: no row names any of the samples, such as "
                f"{some(index.addresses.values(), 2)}. Its columns are "
                f"{some(table.named_columns(), 10)}, and its first row is "
                f"{some(table.rows[0].cells, 10)}. Add a column 'file' with the files' names."
            )
        if len(found) > 1:
            raise InputError(
                f"{found[0].table.name} and {found[1].table.name} both name the samples. "
                "Join them into one worksheet, or hide the one that does not count."
            )
        return _matching(found[0], index)


def read_sample_sheet(address: Address) -> SampleSheet:
    """Read a CSV, TSV or XLSX file with a header and one row a sample."""
    return SampleSheet(read_tables(address, headings.FILE + headings.NAME))


def _file_column(table: Table, index: FileIndex) -> _FileColumn | None:
    columns = table.named_columns()
    wells = headings.headed(columns, headings.WELL)
    file_columns = headings.headed(columns, headings.FILE)
    # Beside a column headed `file`, a column of ages that fits 54.fcs is a coincidence.
    searched = file_columns + headings.headed(columns, headings.NAME) if file_columns else columns
    candidates = []
    for name in searched:
        found = index.find(columns[name], files_first=name in file_columns)
        fits = [found.get(cell, []) for cell in columns[name]]
        if wells:
            fits = _narrowed_to_wells(index, fits, columns[name], columns[wells[0]])
        if any(fits):
            candidates.append(_FileColumn(table, name, fits))
    if not candidates:
        return None
    best = max(candidates, key=lambda column: column.merit)
    if index.find([best.name], files_first=True)[best.name]:
        raise InputError(
            f"{table.name}, line {table.header_line}: {best.name!r} is a sample, where a heading "
            "should be. Add a first row that names the columns."
        )
    for rival in candidates:
        if rival.merit == best.merit and rival.fits != best.fits:
            raise InputError(
                f"{table.name}: columns {best.name!r} and {rival.name!r} both name the samples, "
                "on different rows. Head the right one 'file', and the other something else."
            )
    return best


def _narrowed_to_wells(
    index: FileIndex, fits: list[list[str]], files: list[str], wells: list[str]
) -> list[list[str]]:
    """Where a row names a plate file, its well picks one of the file's data sets."""
    parts = {
        row: f"{files[row]}#{wells[row]}"
        for row, keys in enumerate(fits)
        if len(keys) > 1 and wells[row] and index.file_of(keys[0]) != index.addresses[keys[0]]
    }
    found = index.find(parts.values(), files_first=True)
    return [found[parts[row]] if row in parts else keys for row, keys in enumerate(fits)]


def _matching(files: _FileColumn, index: FileIndex) -> Matching:
    table = files.table
    columns = table.named_columns()
    named = columns.pop(files.name)
    # Rows of units or totals name no file, and must not decide a column's type.
    kept = [row for row, cell in enumerate(named) if files.fits[row] or _is_name(cell)]
    lines = [table.rows[row].line for row in kept]
    columns = {name: [cells[row] for row in kept] for name, cells in columns.items()}
    ids = _pop_ids(columns, [named[row] for row in kept]) or [""] * len(kept)
    reader = ColumnReader(lambda at: f"{table.name}, line {lines[at]}", table.separator)
    typed = reader.typed(columns)

    described = [
        _Described(
            table.rows[row].line,
            named[row],
            files.fits[row],
            ids[at],
            {name: typed[name][at] for name in typed},
        )
        for at, row in enumerate(kept)
    ]
    chosen = _one_row_each(table.name, described, index)
    _check_ids(table.name, chosen, index)
    return Matching(
        rows={key: dict(row.values) for key, row in chosen.items()},
        ids={key: row.id for key, row in chosen.items() if row.id},
        omissions=[
            Omission("sheet row", cell or f"line {line}", f"Line {line} names no file here.")
            for (line, _), cell, keys in zip(table.rows, named, files.fits, strict=True)
            if not keys
        ],
        unmatched=[key for key in index.addresses if key not in chosen],
        notes=[*(f"{table.name}: {note}" for note in table.notes), *reader.notes],
    )


def _one_row_each(sheet: str, rows: list[_Described], index: FileIndex) -> dict[str, _Described]:
    chosen: dict[str, _Described] = {}
    for row in rows:
        if len(row.keys) > 1 and len(set(map(index.file_of, row.keys))) > 1:
            raise InputError(
                f"{sheet}, line {row.line}: {row.file!r} fits several files "
                f"({some(sorted(index.addresses[key] for key in row.keys), 3)}). "
                "Add the folder or suffix that tells them apart."
            )
        for key in row.keys:
            first = chosen.setdefault(key, row)
            pairs = {name: (first.values[name], value) for name, value in row.values.items()}
            for name, (one, other) in [("the id", (first.id, row.id)), *pairs.items()]:
                if one != other:
                    raise InputError(
                        f"{sheet}: lines {first.line} and {row.line} both describe "
                        f"{index.addresses[key]}, but give {name} as {one!r} and {other!r}. "
                        "Keep one row for each file."
                    )
    return chosen


def _check_ids(sheet: str, chosen: dict[str, _Described], index: FileIndex) -> None:
    owners: dict[str, str] = {}
    for key, row in chosen.items():
        if row.id and (owner := owners.setdefault(row.id, key)) != key:
            raise InputError(
                f"{sheet}, line {row.line}: the id {row.id!r} is given to both "
                f"{index.addresses[owner]} (line {chosen[owner].line}) and "
                f"{index.addresses[key]}. Give each its own id, or head that column 'specimen'."
            )


def _is_name(cell: str) -> bool:
    """Whether a cell could name a file that is absent, and starts no summary or footnote."""
    return cell not in MISSING and bool(headings.plain(cell)) and not _REMARK.match(cell)


def _pop_ids(columns: dict[str, list[str]], files: list[str]) -> list[str] | None:
    """A column headed `sample_id` gives ids; so does `sample`, unless files share its values."""
    for name in headings.headed(columns, headings.SAMPLE_ID):
        ids = ["" if cell in MISSING else cell for cell in columns[name]]
        pairs = {pair for pair in zip(ids, files, strict=True) if pair[0]}
        if headings.plain(name) == "sampleid" or len(pairs) == len(dict(pairs)):
            del columns[name]
            return ids
    return None
