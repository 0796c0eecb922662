"""What a sample's metadata means: the study's design, controls, and the order of visits."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from cytolake.errors import counted
from cytolake.formats import headings
from cytolake.formats.cells import tidy
from cytolake.formats.columns import ColumnReader, Value
from cytolake.formats.controls import control_kind
from cytolake.formats.patterns import from_pattern
from cytolake.formats.visits import visit_order
from cytolake.notes import Choice
from cytolake.settings import Design

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["control_kind", "find_column", "from_pattern", "guess_design", "typed", "visit_order"]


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
