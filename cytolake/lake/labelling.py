"""Each sample's id and metadata, from its file's name, its keywords and the sample sheet."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from cytolake.errors import InputError, UsageError, some
from cytolake.formats.file_names import SUFFIX
from cytolake.formats.locations import absolute, is_remote
from cytolake.formats.metadata import control_kind, find_column, from_pattern, typed
from cytolake.formats.sample_sheets import SampleSheet
from cytolake.formats.sources.source import public_address
from cytolake.lake.agreement import Row, in_spelling_of
from cytolake.lake.arrivals import Arrival
from cytolake.lake.options import IngestOptions
from cytolake.notes import Omission
from cytolake.store.entries import Entry


@dataclass
class Labels:
    """Ids and metadata, by the samples' sources."""

    ids: dict[str, str]
    rows: dict[str, dict[str, Row]] = field(default_factory=lambda: defaultdict(dict))
    """For each source, its metadata from each origin."""
    withdrawn: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """For each source, the origins whose earlier metadata no longer stand."""
    omissions: list[Omission] = field(default_factory=list)
    unmatched: list[str] = field(default_factory=list)
    """Arriving sources that the sheet has no row for."""
    notes: list[str] = field(default_factory=list)

    def apply(self, entry: Entry, earlier: str) -> Entry:
        """An origin that is read again replaces what it gave before; the others stay."""
        fresh = self.rows.get(entry.source, {})
        gone = fresh.keys() | self.withdrawn.get(entry.source, set())
        kept = {origin: row for origin, row in json.loads(earlier).items() if origin not in gone}
        return replace(entry, sample=self.ids[entry.source], metadata=json.dumps(kept | fresh))

    def changes(self, known: Mapping[str, Entry]) -> dict[str, str]:
        """What applying these does to the lake's samples (`known`, by source), by their new ids."""
        changes = {}
        for old in (known[source] for source in known.keys() & {*self.rows, *self.withdrawn}):
            new = self.apply(old, old.metadata)
            before, after = ({**entry.values, "sample": entry.sample} for entry in (old, new))
            differences = [
                f"{column}: {_shown(before.get(column))} to {_shown(after.get(column))}"
                for column in before | after
                if before.get(column) != after.get(column)
            ]
            if differences:
                changes[new.sample] = some(differences, 3)
        return dict(sorted(changes.items()))


def _shown(value: object) -> str:
    return "empty" if value is None else str(value)


def label(
    arrivals: Sequence[Arrival],
    known: Mapping[str, Entry],
    options: IngestOptions,
    sheets: Mapping[str, SampleSheet],
    forget: Sequence[str] = (),
) -> Labels:
    """Labels for the arrivals, and for the lake's other samples (`known`, by source)."""
    labels = Labels(ids_from_names(arrivals) | {at: entry.sample for at, entry in known.items()})
    if options.pattern:
        _add_pattern(labels, options.pattern, [a.source for a in arrivals] or list(known))
    if options.keywords:
        _add_keywords(labels, options.keywords, arrivals)
    for source in known if forget else ():
        labels.withdrawn[source].update(map(_origin, forget))
    arriving = [arrival.source for arrival in arrivals]
    if sheets and labels.ids:
        lacking = [_add_sheet(labels, sheet, at, arriving, known) for at, sheet in sheets.items()]
        labels.unmatched = sorted(set.intersection(*lacking))
    _agree_with_lake(labels, known)
    _check_distinct(labels.ids, arriving)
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
) -> set[str]:
    """Returns the sources that the sheet was expected to have a row for, and has not."""
    if is_remote(address):
        address = public_address(address)  # It is stored, so its credentials must go.
    meant = _meant_by(sheet, address, arriving, list(known))
    matching = sheet.match({source: [source, labels.ids[source]] for source in meant})
    origin = _origin(address)
    for source, row in matching.rows.items():
        namesake = labels.rows[source].get(origin, {})
        labels.rows[source][origin] = {**namesake, **_with_matrix_found(row, address)}
    rowless = set(matching.unmatched) & set(arriving or known)
    for source in rowless:
        labels.withdrawn[source].add(origin)
    labels.ids |= matching.ids
    labels.omissions += matching.omissions
    labels.notes += matching.notes
    return rowless | set(arriving).difference(meant, known)


def _origin(sheet: str) -> str:
    """By its name alone, so that a sheet which has moved is still the same one."""
    return f"sheet {_steps(public_address(sheet) if is_remote(sheet) else sheet)[-1]}"


def _meant_by(
    sheet: SampleSheet, address: str, arriving: Sequence[str], known: Sequence[str]
) -> list[str]:
    """The samples that a sheet may describe, given that batches reuse names such as `Tube_001`.

    It is about the files that arrive with it, or those of them that lie beside it. Another folder
    that uses the same names is another batch, unless the sheet names that folder.
    """
    asked, beside = arriving or known, _steps(address)[:-1]
    own = {source for source in asked if _steps(source)[: len(beside)] == beside} or set(asked)
    steps = {source: _steps(source.casefold()) for source in (*arriving, *known)}
    names = {steps[source][-1] for source in own}
    named = sheet.folders() - {folder for source in own for folder in steps[source][-2:-1]}
    namesakes = {
        source
        for source, (*folders, name) in steps.items()
        if source not in own and name in names and named.isdisjoint(folders[-1:])
    }
    # Every batch has an `Unstained.fcs`, even where its samples' names are its own.
    others = {tuple(steps[source][:-1]) for source in namesakes if not control_kind(source, None)}
    return [
        source
        for source, (*folders, _) in steps.items()
        if source in own or not (source in namesakes or tuple(folders) in others)
    ]


def _agree_with_lake(labels: Labels, known: Mapping[str, Entry]) -> None:
    """Each origin takes the spellings of the metadata that stay, and of the origins before it."""
    if not labels.rows:
        return
    standing = [
        row
        for source, entry in known.items()
        for origin, row in json.loads(entry.metadata).items()
        if origin not in {*labels.rows.get(source, ()), *labels.withdrawn.get(source, ())}
    ]
    by_origin: dict[str, dict[str, Row]] = defaultdict(dict)
    for source, origins in labels.rows.items():
        for origin, row in origins.items():
            by_origin[origin][source] = row
    for origin in sorted(by_origin):
        rows, notes = in_spelling_of(standing, by_origin[origin])
        for source, row in rows.items():
            labels.rows[source][origin] = row
        standing += rows.values()
        labels.notes += notes


def _with_matrix_found(row: Row, sheet: str) -> Row:
    """A spillover matrix that a row names lies relative to the sheet."""
    column = find_column(row, "compensation")
    matrix = row[column] if column else None
    if not column or not isinstance(matrix, str) or not re.search(r"\.\w{3,4}$", matrix):
        return row
    matrix = matrix.replace("\\", "/")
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
