"""One cell as people type it: its text, and the numbers or dates that it can stand for."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import date, datetime, time

MISSING = frozenset(
    ["", "NA", "N/A", "n/a", "N.A.", "n.a.", "NaN", "nan", "<NA>", "NaT", "NULL", "null"]
).union(["#N/A", "#NV", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"])

_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1b\x7f\xad\u200b\u200e\u200f\ufeff]")


def tidy(text: str) -> str:
    """Without stray spaces or invisible characters, and with accents composed."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
    return " ".join(text.split())


def channel_and_marker(heading: str) -> tuple[str, str | None]:
    """FlowJo heads a column `Comp-PE-A :: CD4`, or `<PE-A> CD4` in older versions."""
    if "::" not in heading and (old := re.fullmatch(r"(<[^<>]+>):? (.+)", heading)):
        return old[1], old[2]
    channel, _, marker = heading.partition("::")
    return channel.strip() or heading, marker.strip() or None


def _number_pattern(mark: str, grouping: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{grouping} '\u2019]\d{{3}})+"
    return re.compile(
        rf"[+-]?(?:(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[+-]?\d+)?|inf|infinity)",
        re.IGNORECASE | re.ASCII,
    )


_NUMBERS = {
    ".": (_number_pattern(".", ","), str.maketrans("", "", ", '\u2019")),
    ",": (_number_pattern(",", "."), str.maketrans(",", ".", ". '\u2019")),
}


def number_readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark that fits it: `1,234` has two, a word none."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).replace("\u2212", "-")
    return {
        mark: float(cell.translate(to_python))
        for mark, (pattern, to_python) in _NUMBERS.items()
        if pattern.fullmatch(cell)
    }


def proven(readings: Iterable[Mapping[str, object]]) -> set[str]:
    """The conventions that some cell follows to the exclusion of the other."""
    return {convention for reading in readings if len(reading) == 1 for convention in reading}


# English, German, French, Spanish, Italian, Portuguese and Dutch, by how each name begins.
_MONTHS = (
    "jan ene gen", "feb fev fév", "mar mär mrz maa mrt", "apr avr abr", "may mai mag mei",
    "jun juin giu", "jul juil lug", "aug aoû aou ago", "sep set", "oct okt ott out", "nov",
    "dec dez déc dic",
)  # fmt: skip
_DATE = re.compile(
    r"(?P<first>\d{1,4}|[^\W\d_]{3,10})(?:st|nd|rd|th)?(?P<mark>[-/. ]{0,2})"
    r"(?P<second>(?<!\d)\d{1,2}|[^\W\d_]{3,10})(?:st|nd|rd|th)?[-/., ]{0,2}"
    r"(?P<third>(?<!\d)\d{1,4})"
    r"(?:[ T](?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<seconds>\d\d))? ?(?P<half>[ap]m)?)?",
    re.IGNORECASE,
)
# Other forms with a short year are likelier to be codes: `01-02-03`, `1.2.10`, `Set 1 12`.
_SHORT_YEAR = re.compile(r"(\d\d?(/\d\d?/|\W*[^\W\d]+\W*)|\d\d\.\d\d\.)\d\d(?!\d)")


def date_readings(cell: str) -> dict[str, str]:
    """The cell as ISO text under each order that fits it: `01/02/2024` has two readings."""
    found = _DATE.fullmatch(cell)
    if not found:
        return {}
    first, second, third = found.group("first", "second", "third")
    if first.isdigit() and len(first) == 4:
        day_first = month_first = (first, second, third)
    elif len(third) != 4 and not _SHORT_YEAR.match(cell):
        return {}
    elif first.isalpha():
        day_first = month_first = (third, first, second)
    elif second.isalpha() or found["mark"].startswith("."):
        day_first = month_first = (third, second, first)
    else:
        day_first, month_first = (third, second, first), (third, first, second)
    readings = {}
    for order, (year, month, day) in (("day", day_first), ("month", month_first)):
        with suppress(ValueError):
            when = date(_year(year), _month(month), int(day))
            readings[order] = iso(datetime.combine(when, _time(found)))
    return readings


def iso(moment: datetime) -> str:
    """ISO text, with no time of day at midnight."""
    return moment.isoformat().removesuffix("T00:00:00")


def _year(digits: str) -> int:
    if len(digits) == 4:
        return int(digits)
    # Sheets record what has happened or is about to: 58 is 1958.
    latest = date.today().year + 5
    return latest - (latest - int(digits)) % 100


def _month(text: str) -> int:
    for number, beginnings in enumerate(_MONTHS, 1):
        if text.casefold().startswith(tuple(beginnings.split())):
            return number
    return int(text)


def _time(found: re.Match[str]) -> time:
    hour, minute, seconds = (int(found[part] or 0) for part in ("hour", "minute", "seconds"))
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"].casefold() == "pm")
    return time(hour, minute, seconds)
