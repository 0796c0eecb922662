"""One spelling for each column and level, across the sheets that a lake is given over time."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from cytolake.formats.columns import level_key

Row = Mapping[str, Any]


def in_spelling_of(
    standing: Iterable[Row], rows: Mapping[str, Row]
) -> tuple[dict[str, Row], list[str]]:
    """`rows` with the headings and levels of the `standing` rows, and a note for each change.

    Otherwise `Arm` in one sheet and `arm` in the next would be two half-empty columns.
    """
    headings: dict[str, set[str]] = defaultdict(set)
    levels: dict[tuple[str, str], set[str]] = defaultdict(set)
    for column, value in {cell for row in standing for cell in row.items()}:
        headings[_heading_key(column)].add(column)
        if isinstance(value, str):
            levels[column, level_key(value)].add(value)

    own = {column for row in rows.values() for column in row}
    keys = [_heading_key(column) for column in own]
    renamed = {
        column: _usual(column, headings[key]) if keys.count(key) == 1 else column
        for column, key in zip(own, keys, strict=True)
    }
    notes = {f"Column {a!r} continues the lake's {b!r}." for a, b in renamed.items() if a != b}

    def respelled(column: str, value: Any) -> Any:
        if not isinstance(value, str) or "/" in value:  # A path's letter case counts.
            return value
        usual = _usual(value, levels[column, level_key(value)])
        if usual != value:
            notes.add(f"{value!r} in column {column!r} was read as the lake's {usual!r}.")
        return usual

    agreed: dict[str, Row] = {
        source: {renamed[c]: respelled(renamed[c], value) for c, value in row.items()}
        for source, row in rows.items()
    }
    return agreed, sorted(notes)


def _heading_key(column: str) -> str:
    """Signs and units count: `CD4+` is not `CD4-`, nor `CD4 %` `CD4 #`."""
    return re.sub(r"[\s_.]|(?<=\w)-(?=\w)", "", column.casefold())


def _usual(spelling: str, standing: set[str]) -> str:
    return spelling if spelling in standing else min(standing, default=spelling)
