"""Panel sheets and alias tables: which marker a channel, or another spelling, stands for."""

from dataclasses import dataclass

from cytolake.errors import InputError, some
from cytolake.formats import headings
from cytolake.formats.cells import MISSING
from cytolake.formats.columns import TRUTHS
from cytolake.formats.locations import Address
from cytolake.formats.tables import Table, read_tables

_ANSWERS = (
    TRUTHS
    | dict.fromkeys(["yes", "y", "t", "1", "1.0", "x", "ja", "oui", "si", "sí", "\u2713"], True)
    | dict.fromkeys(["no", "n", "f", "0", "0.0", "-", "nein", "non"], False)
)
_NO_MARKER = frozenset(["-", "--", "none", "empty", "blank", "unused", "na"])


@dataclass(frozen=True)
class PanelSheet:
    aliases: dict[str, str]
    """A channel's name, or another spelling of a marker -> the marker."""
    unused: tuple[str, ...] = ()
    """The channels that the sheet marks as not for analysis."""


def read_panel_sheet(address: Address) -> PanelSheet:
    """Read a CSV, TSV or XLSX file with a column of channels or aliases and one of markers."""
    tables = read_tables(address, headings.CHANNEL + headings.MARKER)
    panels = [(table, pair) for table in tables if (pair := _channel_and_marker(table))]
    if not panels:
        raise InputError(
            f"{tables[0].name}: which of its columns ({some(tables[0].named_columns(), 10)}) "
            "holds the channels, and which the markers? Head them 'channel' and 'marker'."
        )
    if len(panels) > 1:
        raise InputError(
            f"{panels[0][0].name} and {panels[1][0].name} are both panels. "
            "Join them into one worksheet, or hide the one that does not count."
        )
    table, (channel_column, marker_column) = panels[0]
    columns = table.named_columns()
    rows = zip(
        table.rows, columns[channel_column], columns[marker_column], _used(table), strict=True
    )
    described: dict[str, tuple[int, tuple[str, bool]]] = {}
    for (line, _), channel, marker, used in rows:
        if marker in MISSING or marker.casefold() in _NO_MARKER:
            marker = ""
        if channel in MISSING:
            if marker:
                raise InputError(
                    f"{table.name}, line {line}: {marker!r} has nothing in column "
                    f"{channel_column!r}. Give its channel, or delete the row."
                )
            continue
        first, earlier = described.setdefault(channel, (line, (marker, used)))
        if earlier != (marker, used):
            raise InputError(
                f"{table.name}: lines {first} and {line} disagree about {channel!r}. "
                "Keep one row for each channel."
            )
    return PanelSheet(
        aliases={channel: marker for channel, (_, (marker, _)) in described.items() if marker},
        unused=tuple(channel for channel, (_, (_, used)) in described.items() if not used),
    )


def _channel_and_marker(table: Table) -> tuple[str, str] | None:
    flags = headings.MARKER_CLASS + headings.USE + headings.EXCLUDE
    columns = [name for name in table.named_columns() if headings.plain(name) not in flags]
    channels = headings.headed(columns, headings.CHANNEL)
    markers = headings.headed(columns, headings.MARKER)
    if len(columns) == 2 and (channels or markers):
        # One known heading settles both; of `channel` and `name`, the better is the channel.
        markers = markers[:1] or [column for column in columns if column != channels[0]]
        channels = [column for column in columns if column != markers[0]]
    return (channels[0], markers[0]) if channels and markers else None


def _used(table: Table) -> list[bool]:
    columns = table.named_columns()
    votes = [[True] * len(table.rows)]
    for name in headings.headed(columns, headings.MARKER_CLASS):
        votes.append([cell.casefold() != "none" for cell in columns[name]])
    for name in headings.headed(columns, headings.USE):
        answers = _answers(table, name)
        # Where the chosen channels are ticked and the rest left empty, empty means no.
        ticked = True in answers and False not in answers
        votes.append([not ticked if answer is None else answer for answer in answers])
    for name in headings.headed(columns, headings.EXCLUDE):
        votes.append([not answer for answer in _answers(table, name)])
    return [all(row) for row in zip(*votes, strict=True)]


def _answers(table: Table, name: str) -> list[bool | None]:
    cells = table.named_columns()[name]
    for row, cell in zip(table.rows, cells, strict=True):
        if cell not in MISSING and cell.casefold() not in _ANSWERS:
            raise InputError(
                f"{table.name}, line {row.line}: {cell!r} in column {name!r} is neither yes "
                "nor no. Write one of those."
            )
    return [_ANSWERS.get(cell.casefold()) for cell in cells]
