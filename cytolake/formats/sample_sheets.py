"""Sample sheets: one row a file, matched to the samples by name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from cytolake.errors import InputError, some
from cytolake.formats import headings
from cytolake.formats.cells import MISSING
from cytolake.formats.columns import ColumnReader, Value
from cytolake.formats.file_names import FileIndex
from cytolake.formats.locations import Address
from cytolake.formats.tables import Table, read_tables
from cytolake.notes import Omission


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


@dataclass(frozen=True)
class SampleSheet:
    tables: Sequence[Table]
    """One, or a workbook's worksheets."""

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
        cells = columns[name]
        in_wells = (
            [f"{a}#{b}" for a, b in zip(cells, columns[wells[0]], strict=True)] if wells else []
        )
        found = index.find(cells + in_wells, files_first=name in file_columns)
        fits = [found.get(cell, []) for cell in cells]
        for row, cell in enumerate(in_wells):
            if len(fits[row]) > 1 and index.file_of(fits[row][0]) != index.addresses[fits[row][0]]:
                fits[row] = fits[row] if cell.endswith("#") else found[cell]
        if any(fits):
            candidates.append(_FileColumn(table, name, fits))
    if not candidates:
        return None
    best = max(candidates, key=lambda column: column.merit)
    for rival in candidates:
        if rival.merit == best.merit and rival.fits != best.fits:
            raise InputError(
                f"{table.name}: columns {best.name!r} and {rival.name!r} both name the samples, "
                "on different rows. Head the right one 'file', and the other something else."
            )
    return best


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

    facts: dict[str, Sequence[Value]] = {"the id": ids, **typed}
    chosen: dict[str, int] = {}
    for at, row in enumerate(kept):
        keys = files.fits[row]
        if len(keys) > 1 and len(set(map(index.file_of, keys))) > 1:
            raise InputError(
                f"{reader.place(at)}: {named[row]!r} fits several files "
                f"({some(sorted(index.addresses[key] for key in keys), 3)}). "
                "Add the folder or suffix that tells them apart."
            )
        for key in keys:
            first = chosen.setdefault(key, at)
            for name, values in facts.items() if first != at else ():
                if values[first] != values[at]:
                    raise InputError(
                        f"{table.name}: lines {lines[first]} and {lines[at]} both describe "
                        f"{index.addresses[key]}, but give {name} as {values[first]!r} and "
                        f"{values[at]!r}. Keep one row for each file."
                    )

    owners: dict[str, str] = {}
    for key, at in chosen.items():
        if ids[at] and (owner := owners.setdefault(ids[at], key)) != key:
            raise InputError(
                f"{reader.place(at)}: the id {ids[at]!r} is given to both "
                f"{index.addresses[owner]} (line {lines[chosen[owner]]}) and "
                f"{index.addresses[key]}. Give each its own id, or head that column 'specimen'."
            )
    return Matching(
        rows={key: {name: typed[name][at] for name in typed} for key, at in chosen.items()},
        ids={key: sample_id for sample_id, key in owners.items()},
        omissions=[
            Omission("sheet row", cell or f"line {line}", f"Line {line} names no file here.")
            for (line, _), cell, keys in zip(table.rows, named, files.fits, strict=True)
            if not keys
        ],
        unmatched=[key for key in index.addresses if key not in chosen],
        notes=reader.notes,
    )


def _is_name(cell: str) -> bool:
    return cell not in MISSING and headings.plain(cell) not in ("", "total", "sum", "mean", "unit")


def _pop_ids(columns: dict[str, list[str]], files: list[str]) -> list[str] | None:
    """A column headed `sample_id` gives ids; so does `sample`, unless files share its values."""
    for name in headings.headed(columns, headings.SAMPLE_ID):
        ids = ["" if cell in MISSING else cell for cell in columns[name]]
        pairs = {pair for pair in zip(ids, files, strict=True) if pair[0]}
        if headings.plain(name) == "sampleid" or len(pairs) == len(dict(pairs)):
            del columns[name]
            return ids
    return None
