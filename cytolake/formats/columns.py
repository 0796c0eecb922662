"""Give each column of text one type: numbers, dates, true and false, or levels."""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import TypeVar

from cytolake.errors import InputError, some
from cytolake.formats import headings
from cytolake.formats.cells import MISSING, date_readings, number_readings, proven

Value = str | int | float | bool | None
Reading = TypeVar("Reading", float, str)

TRUTHS = dict.fromkeys(["true", "wahr", "vrai", "verdadero", "vero"], True) | dict.fromkeys(
    ["false", "falsch", "faux", "falso"], False
)

# Missing among numbers and dates, but levels among words: `-` is the opposite of `+`.
_PLACEHOLDERS = frozenset(["-", "--", "\u2013", "\u2014", ".", "?", "na", "nd", "n.d.", "unknown"])
_ID_WORDS = frozenset(["id", "code", "barcode", "mrn", "well"])
_DATE_WORDS = frozenset(["date", "dob", "datum", "fecha"])
_CODE = re.compile(r"0\d+|\d{16,}")
_GENOTYPE = re.compile(r"(?:([a-z])/?\1)+")
_SPREADSHEET_EPOCH = date(1899, 12, 30)


@dataclass
class ColumnReader:
    """Reads the columns of one table, which share a decimal mark and an order of dates."""

    place: Callable[[int], str]
    """Where the cell at an index is, for messages: `visits.csv, line 4`."""
    separator: str = ""
    marks: set[str] = field(default_factory=set)
    """The decimal marks that the table is known to use."""
    orders: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    """Each liberty taken with a value, as a sentence."""

    def typed(self, columns: Mapping[str, Sequence[str]]) -> dict[str, list[Value]]:
        """JSON-safe values for columns of tidy text."""
        numbers, dates = {}, {}
        for name, cells in columns.items():
            if _holds_ids(name, cells):
                continue
            if found := _readings(cells, _finite_readings):
                numbers[name] = found
                self.marks |= proven(found.values())
            elif found_dates := _readings(cells, date_readings):
                dates[name] = found_dates
                self.orders |= proven(found_dates.values())
        typed = {}
        for name, cells in columns.items():
            meanings: Mapping[str, Value]
            if name in numbers:
                meanings = self._quantities(name, self.numbers(name, cells, numbers[name]))
            elif name in dates:
                meanings = self._dates(name, cells, dates[name])
            else:
                meanings = self._levels(name, cells)
            typed[name] = [meanings.get(cell) for cell in cells]
        return typed

    def numbers(
        self, name: str, cells: Sequence[str], readings: Mapping[str, dict[str, float]]
    ) -> dict[str, float]:
        """Choose each cell's reading by the decimal mark of its column, or else of its table."""
        marks = proven(readings.values()) or self.marks
        values = {}
        for cell, reading in readings.items():
            if len(set(reading.values())) == 1:
                values[cell] = next(iter(reading.values()))
            elif "." in cell and self.separator != ";" and ("." in marks or not marks):
                values[cell] = reading["."]
            elif len(marks) == 1 and ("," in cell or self.separator == ";"):
                values[cell] = reading[next(iter(marks))]
            else:
                small, large = sorted(reading.values(), key=abs)
                raise InputError(
                    f"{self.place(cells.index(cell))}: {cell!r} in column {name!r} could be "
                    f"{small:g} or {large:g}. Write it with no thousands separator or, if it "
                    f"has decimals, with a fourth one: {cell}0."
                )
        return values

    def _quantities(self, name: str, numbers: dict[str, float]) -> Mapping[str, Value]:
        if not all(number.is_integer() and abs(number) < 2**53 for number in numbers.values()):
            return numbers
        if _DATE_WORDS.intersection(headings.words(name)) and all(
            10_000 < number < 70_000 for number in numbers.values()
        ):
            self.notes.append(f"Column {name!r} was read as a spreadsheet's serial dates.")
            return {
                cell: (_SPREADSHEET_EPOCH + timedelta(days)).isoformat()
                for cell, days in numbers.items()
            }
        return {cell: int(number) for cell, number in numbers.items()}

    def _dates(
        self, name: str, cells: Sequence[str], readings: dict[str, dict[str, str]]
    ) -> dict[str, str]:
        orders = proven(readings.values()) or self.orders
        values = {}
        for cell, reading in readings.items():
            possible = set(reading.values())
            if len(possible) > 1 and len(orders) != 1:
                raise InputError(
                    f"{self.place(cells.index(cell))}: {cell!r} in column {name!r} could be "
                    f"{reading['day']} or {reading['month']}, and the other dates do not "
                    "settle it. Write dates as year-month-day."
                )
            values[cell] = possible.pop() if len(possible) == 1 else reading[next(iter(orders))]
        return values

    def _levels(self, name: str, cells: Sequence[str]) -> Mapping[str, Value]:
        counts = Counter(cell for cell in cells if cell not in MISSING)
        if all(cell.casefold() in TRUTHS for cell in counts):
            return {cell: TRUTHS[cell.casefold()] for cell in counts}
        if not _holds_ids(name, cells):
            self._note_stray_words(name, cells, counts)
        spellings = defaultdict(list)
        for cell in counts:
            spellings[level_key(cell)].append(cell)
        levels: dict[str, str] = {}
        for alike in spellings.values():
            usual = max(alike, key=lambda cell: (counts[cell], cell.isascii(), -len(cell), cell))
            levels |= dict.fromkeys(alike, usual)
            if others := [cell for cell in alike if cell != usual]:
                self.notes.append(
                    f"{self.place(cells.index(others[0]))}: {some(map(repr, others))} in column "
                    f"{name!r} was read as {usual!r}."
                )
        return levels

    def _note_stray_words(self, name: str, cells: Sequence[str], counts: Counter[str]) -> None:
        for kind, read in (("number", _finite_readings), ("date", date_readings)):
            strays = [cell for cell in counts if not read(cell)]
            if strays and 2 * len(strays) < len(counts):
                self.notes.append(
                    f"{self.place(cells.index(strays[0]))}: {strays[0]!r} is not a {kind}, so "
                    f"column {name!r} is kept as text. Correct or empty that cell if the "
                    f"column holds {kind}s."
                )


def _holds_ids(name: str, cells: Sequence[str]) -> bool:
    return (
        headings.plain(name) in headings.SUBJECT + headings.SAMPLE_ID
        or not _ID_WORDS.isdisjoint(headings.words(name)[-1:])
        or any(map(_CODE.fullmatch, cells))
    )


def _finite_readings(cell: str) -> dict[str, float]:
    return {mark: value for mark, value in number_readings(cell).items() if math.isfinite(value)}


def _readings(
    cells: Sequence[str], read: Callable[[str], dict[str, Reading]]
) -> dict[str, dict[str, Reading]]:
    """Each distinct cell's readings; nothing if any cell has none."""
    readings = {}
    for cell in dict.fromkeys(cells):
        if cell not in MISSING and cell.casefold() not in _PLACEHOLDERS:
            readings[cell] = read(cell)
            if not readings[cell]:
                return {}
    return readings


def level_key(cell: str) -> str:
    """What the spellings of one level share. Letter case tells only genotypes apart: AA, Aa."""
    folded = unicodedata.normalize("NFKC", cell).casefold().rstrip(".")
    if _GENOTYPE.fullmatch(folded):
        return cell
    return re.sub(r"(?<!\d) | (?!\d)", "", folded)
