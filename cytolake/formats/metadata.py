"""What a sample's metadata means: the study's design, controls, and the order of visits."""

import functools
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date
from typing import TYPE_CHECKING, TypeVar

from cytolake.errors import UsageError, counted
from cytolake.formats import headings
from cytolake.formats.cells import MISSING, tidy
from cytolake.formats.columns import ColumnReader, Value
from cytolake.formats.file_names import SUFFIX
from cytolake.notes import Choice
from cytolake.settings import Design

if TYPE_CHECKING:
    import pandas as pd

Visit = TypeVar("Visit")


def find_column(columns: Iterable[str], name: str) -> str | None:
    """The column called `name`, whatever its letter case, spaces and punctuation."""
    found = headings.headed(columns, [headings.plain(name)])
    return name if name in found else next(iter(found), None)


def typed(columns: Mapping[str, Sequence[str | None]]) -> dict[str, list[Value]]:
    """Type whole columns of text from file names or keywords, as a sheet's would be."""
    reader = ColumnReader(lambda _: "In the files' names or keywords")
    return reader.typed(
        {name: [tidy(cell or "") for cell in cells] for name, cells in columns.items()}
    )


def guess_design(table: "pd.DataFrame") -> tuple[Design, list[Choice]]:
    """Find the subject, visit, group and batch among the columns of a table of samples."""
    columns = [column for column in table.columns if isinstance(column, str)]
    chosen: dict[str, str] = {}
    choices = []

    def choose(role: str, known: Sequence[str], noun: str, fits: Callable[[str], bool]) -> None:
        for column in headings.headed(columns, known):
            if column not in chosen.values() and fits(column):
                chosen[role] = column
                found = counted(table[column].nunique(), noun)
                reason = (
                    f"Its name says so, and it holds {found} for {counted(len(table), 'sample')}."
                )
                choices.append(Choice(f"design.{role}", column, reason))
                return

    def divides(column: str) -> bool:
        return 1 < table[column].nunique() < max(table[column].count(), 3)

    def orders(column: str) -> bool:
        if "subject" in chosen:
            return bool(table.groupby(chosen["subject"])[column].nunique().gt(1).any())
        return divides(column)

    choose("subject", headings.SUBJECT, "subject", lambda column: table[column].count() > 0)
    if "subject" not in chosen:
        # An `ID` that several samples share is not a sample's.
        choose("subject", ["id"], "subject", divides)
    choose("visit", headings.VISIT, "visit", orders)
    if "subject" in chosen and "visit" not in chosen:
        choose("visit", headings.VISIT_DATE, "date", orders)
    choose("group", headings.GROUP, "group", divides)
    choose("batch", headings.BATCH, "level", divides)
    return Design(**chosen), choices


# Matched against a name's words, joined by single spaces.
_CONTROLS = {
    "unstained": r"un ?stain(ed)?|no ?stain|non ?stained",
    "FMO": r"fmos?|fluorescence minus one",
    "single-stain": r"single ?(stain(ed|s)?|colou?r)|comp(ensation)? (controls?|ctrl)",
    "beads": r"(comp|ultra ?comp ?e?)? ?beads?",
}
_BEAD_TREATED = re.compile(
    r"\b(cd \d+ beads?|(dyna|counting|with|plus|no) beads?|beads? (stim|norm|remov|sort|enrich))"
)
_CONTROL_ROLES = {
    "single-stain": r"comp|compensation|single",
    "isotype": r"isotype( control)?",
    "blank": r"blank",
}


def control_kind(name: str, role: str | None) -> str | None:
    """Which staining control a file is, if any. A sheet's `role` overrules the file's name.

    A bare "control" is a healthy or untreated sample, in a role as in a name.
    """
    given = role is not None and tidy(role) not in MISSING
    text = " ".join(headings.words(role if role and given else re.split(r"[/\\]", name)[-1]))
    for kind, pattern in _CONTROLS.items():
        if re.search(rf"\b({pattern})\b", text):
            return None if kind == "beads" and not given and _BEAD_TREATED.search(text) else kind
    roles = _CONTROL_ROLES.items() if given else ()
    return next((kind for kind, pattern in roles if re.fullmatch(pattern, text)), None)


_DAYS = {
    "min|mins|minutes?": 1 / 1440,
    "h|hrs?|hours?|hpi": 1 / 24,
    "d|days?|dpi|tag|jour|j|dia": 1,
    "w|wks?|weeks?": 7,
    "m|mos?|months?": 30.4375,
    "y|yrs?|years?": 365.25,
}
# Timed visits are stage 0.
_STAGES = {
    r"screen\w*|scr|enrol\w*": -3,
    r"pre\w*|before|diagnosis|dx": -2,
    r"base ?line|bl|base": -1,
    r"post\w*|after": 2,
    r"eot|eoi|end of (?!study)\w+": 3,
    r"follow ?up|fu|relapse|progression": 4,
    r"eos|end of study|final|last": 5,
}
_AMOUNT = re.compile(r"(?:(?<![\d.])(?<!\d[a-z])-)?\d+(?:[.,]\d+)?|[^\W\d_]+")


def visit_order(values: Iterable[Visit]) -> list[Visit]:
    """The distinct visits, earliest first, without missing ones."""
    present = {value for value in values if str(value) not in MISSING | {"None"}}
    # In `Day-1, Day-7` the dash is punctuation; in `day -7, day 0` it is a minus.
    dashed = all(re.search(r"[^\W\d]-\d", str(v)) for v in present if re.search(r"\d", str(v)))
    return sorted(present, key=lambda value: (_when(value, dashed), str(value)))


def _when(value: object, dashed: bool) -> tuple[float, ...]:
    """A visit's stage and then its times, in days where it gives units."""
    if isinstance(value, int | float):
        return 0, value, 0
    text = str(value).casefold()
    if isinstance(value, date) or re.match(r"\d{4}-\d\d-\d\d", text):
        return 0, math.inf, 0  # ISO text sorts itself.
    tokens = _AMOUNT.findall(text.replace("-", " ") if dashed else text)
    spoken = " ".join(tokens)
    stage = next((at for word, at in _STAGES.items() if re.search(rf"\b({word})\b", spoken)), None)
    times: list[float] = []
    timed = False
    unit_first = bool(tokens) and tokens[0].isalpha()
    for index, token in enumerate(tokens):
        if token.isalpha():
            continue
        before, after = tokens[index - 1 : index], tokens[index + 1 : index + 2]
        # In `C2D1` the D belongs to the 1.
        taken = unit_first and "".join(tokens[index + 2 : index + 3]).isdecimal()
        near = before if taken else before + after if unit_first else after + before
        unit = next((d for word in near for u, d in _DAYS.items() if re.fullmatch(u, word)), None)
        amount = float(token.replace(",", ".")) * (unit or 1)
        if unit and timed:
            times[-1] += amount  # Week 2, day 3.
        else:
            times.append(amount)
        timed = unit is not None
    if not times:
        return (1 if stage is None else stage,)
    # `C2D1 pre-dose` and `day 7 post` are placed by their time, `follow-up 2` by its stage.
    if stage is None or (timed and (stage > 0 or not re.match("pre|before", tokens[0]))):
        return 0, *times, stage or 0
    return stage, *times


def from_pattern(pattern: str, file_name: str) -> dict[str, str] | None:
    """The fields of a pattern such as `{subject}_day{visit}.fcs`; None if the name does not fit.

    `*` skips any text. Letter case and the suffix do not count, and a pattern with
    slashes takes in that many folders.
    """
    depth = len(re.findall(r"[/\\]", pattern)) + 1
    tail = "/".join(re.split(r"[/\\]", tidy(file_name))[-depth:])
    literals, fields = _parse_pattern(pattern)
    values = _split(SUFFIX.sub("", tail), literals)
    if values is None:
        return None
    return {name: value for name, value in zip(fields, values, strict=True) if name}


@functools.lru_cache(maxsize=16)
def _parse_pattern(pattern: str) -> tuple[list[str], list[str | None]]:
    pieces = re.split(r"\{([^{}]+)\}|\*", SUFFIX.sub("", tidy(pattern).replace("\\", "/")))
    literals, fields = pieces[::2], pieces[1::2]
    names = [name for name in fields if name]
    if not names or len(set(names)) < len(names) or re.search("[{}]", "".join(literals)):
        raise UsageError(
            f"The pattern {pattern!r} must name each field once, in braces: "
            "'{subject}_day{visit}.fcs'."
        )
    if not all(literals[1:-1]):
        raise UsageError(
            f"The pattern {pattern!r} has two fields with nothing between them, so a name could "
            "be cut anywhere. Put the text that separates them in the pattern."
        )
    return literals, fields


def _split(name: str, literals: list[str]) -> list[str] | None:
    """The text between the literals. Each field is as short as it can be, and the last the rest."""
    first, *middle, last = map(re.escape, literals)
    # Atomic groups keep a name that does not fit from taking exponential time.
    fields = "".join(f"(?>([^/]+?){literal})" for literal in middle)
    found = re.fullmatch(f"{first}{fields}([^/]+){last}", name, re.IGNORECASE)
    return list(found.groups()) if found else None
