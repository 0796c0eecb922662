"""Spillover matrices as FlowJo, R and spreadsheets save them: a row a dye, a column a detector."""

from collections import Counter

import numpy as np

from cytolake.errors import InputError
from cytolake.formats.cells import channel_and_marker, number_readings, proven
from cytolake.formats.columns import ColumnReader
from cytolake.formats.locations import Address
from cytolake.formats.recording import Spillover
from cytolake.formats.tables import Table, read_tables

MAX_DETECTORS = 1_000


def read_spillover(address: Address) -> Spillover:
    """Read a matrix of fractions or percent, with or without row names, as fractions."""
    table = max(read_tables(address), key=_numeric_cells)
    columns = table.named_columns()
    texts = [name for name, cells in columns.items() if not any(map(_readings, cells))]
    dyes = [_channel(cell) for cell in columns.pop(texts[0])] if texts else []
    columns = {name: cells for name, cells in columns.items() if name not in texts or any(cells)}
    detectors = [_channel(name) for name in columns]
    _check_names(table, detectors, dyes)

    values = _numbers(table, columns)
    if np.median(values.max(axis=1)) > 10:
        # Rounding undoes the division's last-bit error: 18.09% is exactly what 0.1809 is.
        values = np.array([[float(f"{x / 100:.15g}") for x in row] for row in values])
    if len(values) == len(detectors):
        values, dyes = _by_own_detector(table, values, detectors, dyes), detectors
    elif not dyes:
        peaks = [detectors[peak] for peak in values.argmax(axis=1)]
        numbered = [f"dye {number}" for number in range(1, len(values) + 1)]
        dyes = peaks if len(set(peaks)) == len(peaks) else numbered
    if np.linalg.matrix_rank(values) < len(values):
        raise InputError(
            f"{table.name}: some rows are empty or repeat others, so the dyes cannot be told "
            "apart. Export the matrix again."
        )
    return Spillover(tuple(dyes), tuple(detectors), tuple(map(tuple, values.tolist())), table.name)


def _channel(heading: str) -> str:
    return channel_and_marker(heading)[0].removeprefix("Comp-")


def _readings(cell: str) -> dict[str, float]:
    return number_readings(cell.removesuffix("%").rstrip())


def _numeric_cells(table: Table) -> int:
    return sum(bool(_readings(cell)) for row in table.rows[:50] for cell in row.cells)


def _numbers(table: Table, columns: dict[str, list[str]]) -> np.ndarray:
    reader = ColumnReader(lambda row: f"{table.name}, line {table.rows[row].line}", table.separator)
    readings = {cell: _readings(cell) for cells in columns.values() for cell in cells}
    reader.marks = proven(readings.values())
    values = []
    for name, cells in columns.items():
        for row, cell in enumerate(cells):
            if not readings[cell] or not np.isfinite(list(readings[cell].values())).all():
                raise InputError(
                    f"{reader.place(row)}: {cell!r} under {name!r} is not a number. "
                    "Fill in the whole matrix, with 0 for no spillover."
                )
        numbers = reader.numbers(name, cells, {cell: readings[cell] for cell in cells})
        values.append([numbers[cell] for cell in cells])
    return np.array(values).T


def _check_names(table: Table, detectors: list[str], dyes: list[str]) -> None:
    if not detectors or all(map(_readings, filter(None, table.columns[1:] or table.columns))):
        raise InputError(
            f"{table.name} is not a spillover matrix. It needs the detectors' channel names on "
            "its first line, and below them a row of numbers for each dye."
        )
    if len(detectors) > MAX_DETECTORS:
        raise InputError(
            f"{table.name} has more than {MAX_DETECTORS:,} detectors, the limit for a matrix. "
            "Check that it is the file you meant."
        )
    if len(table.rows) > len(detectors):
        raise InputError(
            f"{table.name} has {len(table.rows):,} rows but {len(detectors)} detectors, and no "
            "more dyes than detectors can be told apart. Give each dye one row, and each "
            "detector one column."
        )
    for names in ([_channel(name) for name in table.columns if name], dyes):
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise InputError(f"{table.name} lists {repeated[0]!r} twice. Keep one of them.")


def _by_own_detector(
    table: Table, values: np.ndarray, detectors: list[str], dyes: list[str]
) -> np.ndarray:
    """A square matrix with its rows in the order of the detectors, and so a unit diagonal."""
    is_unit = np.abs(values - 1) < 1e-3
    if sorted(dyes) == sorted(detectors):
        values = values[[dyes.index(name) for name in detectors]]
    elif (is_unit.sum(axis=0) == 1).all() and (is_unit.sum(axis=1) == 1).all():
        values = values[is_unit.argmax(axis=0)]
    for detector, own in zip(detectors, values.diagonal(), strict=True):
        if abs(own - 1) >= 1e-3:
            raise InputError(
                f"{table.name}: the dye of {detector!r} gives {own:g} in its own detector, where "
                "a spillover matrix has 1 (or 100%). If this is the inverted, compensation "
                "matrix, export the spillover matrix instead."
            )
    return values
