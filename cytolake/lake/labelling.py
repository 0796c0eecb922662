"""Each sample's id and metadata, from its file's name, its keywords and the sample sheet."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from cytolake.errors import InputError, UsageError
from cytolake.formats.file_names import SUFFIX
from cytolake.formats.locations import absolute, is_remote
from cytolake.formats.metadata import find_column, from_pattern, typed
from cytolake.formats.sample_sheets import SampleSheet
from cytolake.lake.arrivals import Arrival
from cytolake.lake.options import IngestOptions
from cytolake.notes import Omission
from cytolake.store.entries import Entry

Row = Mapping[str, Any]


@dataclass
class Labels:
    """Ids and metadata, by the samples' sources."""

    ids: dict[str, str]
    rows: dict[str, dict[str, Row]] = field(default_factory=lambda: defaultdict(dict))
    """For each source, its metadata from each origin."""
    omissions: list[Omission] = field(default_factory=list)
    unmatched: list[str] = field(default_factory=list)
    """Arriving sources that the sheet has no row for."""
    notes: list[str] = field(default_factory=list)

    def apply(self, entry: Entry, earlier: str) -> Entry:
        """An origin that is read again replaces what it gave before; the others stay."""
        fresh = self.rows.get(entry.source, {})
        kept = {origin: row for origin, row in json.loads(earlier).items() if origin not in fresh}
        return replace(entry, sample=self.ids[entry.source], metadata=json.dumps(kept | fresh))


def label(
    arrivals: Sequence[Arrival],
    known: Mapping[str, Entry],
    options: IngestOptions,
    sheet: SampleSheet | None,
) -> Labels:
    """Labels for the arrivals, and for the lake's other samples (`known`, by source)."""
    labels = Labels(ids_from_names(arrivals) | {at: entry.sample for at, entry in known.items()})
    if options.pattern:
        _add_pattern(labels, options.pattern, [a.source for a in arrivals] or list(known))
    if options.keywords:
        _add_keywords(labels, options.keywords, arrivals)
    if sheet and options.samples and labels.ids:
        _add_sheet(labels, sheet, options.samples, [arrival.source for arrival in arrivals], known)
    _check_distinct(labels.ids, [arrival.source for arrival in arrivals])
    _check_distinct(labels.ids, list(known))
    return labels


def _steps(address: str) -> list[str]:
    return re.split(r"[/\\]", address)


def ids_from_names(arrivals: Sequence[Arrival]) -> dict[str, str]:
    """Stems; where they clash, as many folders as tell them apart, and lastly the suffix."""

    def spellings(address: str) -> list[str]:
        *folders, name = _steps(address)
        stem = [*folders, SUFFIX.sub("", name) or name]
        return ["/".join(stem[-depth:]) for depth in range(1, len(stem) + 1)] + [name, address]

    options = {arrival.input.address: spellings(arrival.input.address) for arrival in arrivals}
    uses = Counter(name for names in options.values() for name in set(names))
    unique = {at: next(name for name in names if uses[name] == 1) for at, names in options.items()}
    return {a.source: unique[a.input.address] + (f"_{a.part}" if a.part else "") for a in arrivals}


def _add_columns(labels: Labels, origin: str, rows: Mapping[str, Mapping[str, str]]) -> None:
    names = dict.fromkeys(name for row in rows.values() for name in row)
    columns = typed({name: [row.get(name) for row in rows.values()] for name in names})
    for position, source in enumerate(rows):
        labels.rows[source][origin] = {name: cells[position] for name, cells in columns.items()}


def _add_pattern(labels: Labels, pattern: str, sources: Sequence[str]) -> None:
    files = {
        source: re.sub(rf"({SUFFIX.pattern})#.*", r"\1", source, flags=re.I) for source in sources
    }
    rows = {source: row for source in sources if (row := from_pattern(pattern, files[source]))}
    if sources and not rows:
        raise UsageError(
            f"The pattern {pattern!r} fits no file name, such as {_steps(sources[0])[-1]!r}. "
            "Correct the pattern."
        )
    _add_columns(labels, "file names", rows)
    labels.notes += [
        f"{at} does not fit the pattern {pattern!r}." for at in sources if at not in rows
    ]


def _add_keywords(labels: Labels, keywords: Mapping[str, str], arrivals: Sequence[Arrival]) -> None:
    for keyword in keywords.values():
        if arrivals and not any(keyword in arrival.keywords for arrival in arrivals):
            raise UsageError(f"No file has the keyword {keyword!r}. Check its spelling.")
    rows = {
        arrival.source: {
            column: arrival.keywords[keyword]
            for column, keyword in keywords.items()
            if keyword in arrival.keywords
        }
        for arrival in arrivals
    }
    _add_columns(labels, "keywords", rows)


def _add_sheet(
    labels: Labels,
    sheet: SampleSheet,
    address: str,
    arriving: Sequence[str],
    known: Mapping[str, Entry],
) -> None:
    # A new batch may reuse an old file's name; then its sheet means the new file.
    taken = {_steps(source)[-1].casefold() for source in arriving}
    earlier = [source for source in known if _steps(source)[-1].casefold() not in taken]
    matching = sheet.match(
        {source: [source, labels.ids[source]] for source in (*arriving, *earlier)}
    )
    origin = f"sheet {_steps(address)[-1]}"
    for source, row in matching.rows.items():
        labels.rows[source][origin] = _with_matrix_found(row, address)
    labels.ids |= matching.ids
    labels.omissions += matching.omissions
    labels.unmatched = sorted(set(matching.unmatched) & set(arriving or known))
    labels.notes += matching.notes


def _with_matrix_found(row: Row, sheet: str) -> Row:
    """A spillover matrix that a row names lies relative to the sheet."""
    column = find_column(row, "compensation")
    matrix = row[column] if column else None
    if not column or not isinstance(matrix, str) or not re.search(r"\.\w{3,4}$", matrix):
        return row
    if is_remote(sheet) and not is_remote(matrix):
        return {**row, column: f"{sheet.rpartition('/')[0]}/{matrix}"}
    return {**row, column: absolute(matrix, Path(sheet).parent)}


def _check_distinct(ids: Mapping[str, str], sources: Sequence[str]) -> None:
    first_with: dict[str, str] = {}
    for source in sources:
        first = first_with.setdefault(ids[source], source)
        if first != source:
            raise InputError(
                f"{first} and {source} would both have the id {ids[source]!r}. "
                "Give each its own `sample_id` in the sample sheet."
            )
