"""Ingest: events are stored by workers first, and then committed to the catalogue in batches."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from cytolake.engine.tasks import Tasks
from cytolake.errors import InputError, counted, some
from cytolake.formats.locations import Address
from cytolake.formats.sample_sheets import read_sample_sheet
from cytolake.lake.arrivals import Arrival, Input, find_arrivals, find_inputs
from cytolake.lake.labelling import Labels, label
from cytolake.lake.options import IngestOptions
from cytolake.notes import Omission
from cytolake.store.bucket import Bucket
from cytolake.store.catalogue import Catalogue, Changes, Snapshot
from cytolake.store.entries import Entry
from cytolake.store.events import CHUNK_ROWS, write_events

SECONDS_BETWEEN_COMMITS = 15.0
_BYTES_LIKE_OPENING_A_FILE = 1_000_000


@dataclass(repr=False)
class Ingested:
    """What an ingest did."""

    added: list[str] = field(default_factory=list)
    """The ids of new samples."""
    skipped: list[str] = field(default_factory=list)
    """The ids of samples that the lake had already."""
    replaced: list[str] = field(default_factory=list)
    relabelled: dict[str, str] = field(default_factory=dict)
    """Samples that the lake had, whose id or metadata changed, and how."""
    duplicates: dict[str, str] = field(default_factory=dict)
    """Added samples with the same events as another, and that other's id."""
    unmatched: list[str] = field(default_factory=list)
    """Samples that the sheet has no row for."""
    omissions: list[Omission] = field(default_factory=list)
    """Files refused or passed over, and sheet rows that name no file."""
    notes: list[str] = field(default_factory=list)
    version: int = 0
    """Of the lake afterwards."""

    @property
    def refused(self) -> dict[str, str]:
        """Each file that could not be ingested, with the cause and the remedy."""
        return {omission.name: omission.reason for omission in self.omissions if omission.problem}

    def __repr__(self) -> str:
        counts = {
            "replaced": self.replaced,
            "known already": self.skipped,
            "relabelled": self.relabelled,
            "refused": self.refused,
        }
        rest = "".join(f", {len(names):,} {what}" for what, names in counts.items() if names)
        return f"{counted(len(self.added), 'sample')} added{rest}"

    def lines(self) -> list[str]:
        """The same, as sentences for people."""
        lines = [f"{self!r}."]
        lines += [f"Refused {name}: {reason}" for name, reason in self.refused.items()]
        passed_over = [o.name for o in self.omissions if o.kind == "file" and not o.problem]
        listings = {
            "Not cytometry files": [name.rpartition("/")[2] for name in passed_over],
            "Relabelled": [f"{name} ({change})" for name, change in self.relabelled.items()],
            "Duplicates": [f"{name} of {first}" for name, first in self.duplicates.items()],
            "Sheet rows with no file": [o.name for o in self.omissions if o.kind == "sheet row"],
            "Samples with no row in the sheet": self.unmatched,
        }
        lines += [
            f"{what} ({len(names):,}): {some(names)}." for what, names in listings.items() if names
        ]
        return lines + self.notes


def ingest(
    catalogue: Catalogue,
    addresses: Sequence[Address],
    options: IngestOptions,
    *,
    replace: bool,
    forget: Sequence[str],
) -> Ingested:
    # Whatever can be wrong with the call is found before the lake is touched.
    sheets = {address: read_sample_sheet(address) for address in options.samples}
    inputs, passed_over = find_inputs(addresses, options.populations, sheets=options.samples)
    before = catalogue.read() if catalogue.exists or not addresses else Snapshot(0, {})
    known = {entry.source: entry for entry in before.entries.values()}
    arrivals, refused = find_arrivals(inputs, known, options.keywords.values())
    if addresses and not arrivals and not any(omission.problem for omission in refused):
        raise InputError(f"There are no events to ingest. {refused[0].name}: {refused[0].reason}")
    labels = label(arrivals, known, options, sheets, forget)

    result = Ingested(omissions=passed_over + refused)
    catalogue.create()
    snapshot = catalogue.commit(partial(_relabel, labels))
    result.relabelled = labels.changes(known)
    stamps = {} if replace else {source: entry.stamp for source, entry in known.items()}
    unread = [arrival for arrival in arrivals if stamps.get(arrival.source) != arrival.input.stamp]
    result.skipped = list(
        {labels.ids[a.source] for a in arrivals} - {labels.ids[a.source] for a in unread}
    )
    for entries in _store(catalogue.bucket, unread, result.omissions):
        verdicts = _Verdicts(entries, labels, replace)
        snapshot = catalogue.commit(verdicts.decide)
        verdicts.report(result)
    if snapshot.version != before.version or not catalogue.is_published:
        catalogue.publish()
    return _finish(result, labels, snapshot)


def _relabel(labels: Labels, snapshot: Snapshot) -> Changes:
    """New ids and metadata for samples that are in the lake, without reading any event."""
    labelled = {
        entry.sample: labels.apply(entry, entry.metadata)
        for entry in snapshot.entries.values()
        if entry.source in labels.ids
    }
    changed = {old: new for old, new in labelled.items() if new != snapshot.entries[old]}
    return dict.fromkeys(changed) | {entry.sample: entry for entry in changed.values()}


def _store(
    bucket: Bucket, arrivals: Sequence[Arrival], refusals: list[Omission]
) -> Iterator[list[Entry]]:
    """Store the arrivals' events, and yield their entries whenever a commit is due."""
    if not arrivals:
        return
    parts: dict[Input, list[str]] = defaultdict(list)
    for arrival in arrivals:
        parts[arrival.input].append(arrival.part)
    sizes = [input.size + _BYTES_LIKE_OPENING_A_FILE for input in parts]
    stored = Tasks(bucket).each(
        "Ingesting", partial(_store_batch, bucket), list(parts.items()), sizes=sizes
    )
    pending: list[Entry] = []
    committed = time.monotonic()
    for _, outcome in stored:
        if isinstance(outcome, Omission):
            refusals.append(outcome)
        else:
            pending += outcome
        if time.monotonic() - committed > SECONDS_BETWEEN_COMMITS:
            yield pending
            pending, committed = [], time.monotonic()
    yield pending


def _store_batch(
    bucket: Bucket, batch: Sequence[tuple[Input, list[str]]]
) -> list[list[Entry] | Omission]:
    outcomes: list[list[Entry] | Omission] = []
    written: list[str] = []
    for input, parts in batch:
        entries = []
        try:
            for recording in (one for one in input.open() if one.part in parts):
                names = [channel.name for channel in recording.header.channels]
                events = write_events(bucket, recording.chunks(CHUNK_ROWS), names)
                written += events.keys
                source = Arrival(input, recording.part).source
                entries.append(
                    Entry.of(events, recording.header, sample="", source=source, stamp=input.stamp)
                )
            outcomes.append(entries)
        except InputError as error:
            outcomes.append(input.refusal(error))
    bucket.flush(written)
    return outcomes


class _Verdicts:
    """What to do with each stored sample, decided anew if another writer commits first."""

    def __init__(self, entries: Sequence[Entry], labels: Labels, replace: bool) -> None:
        self._entries, self._labels, self._replace = entries, labels, replace
        self._outcome = Ingested()

    def decide(self, snapshot: Snapshot) -> Changes:
        self._outcome, changes = Ingested(), {}
        for stored in self._entries:
            name = self._labels.ids[stored.source]
            old = snapshot.entries.get(name)
            new = self._labels.apply(stored, old.metadata if old else stored.metadata)
            if old is None:
                self._outcome.added.append(name)
            elif old.measurements == new.measurements:
                self._outcome.skipped.append(name)
            elif self._replace:
                self._outcome.replaced.append(name)
            else:
                self._outcome.omissions.append(_conflict(old, new))
                continue
            if new != old:
                changes[name] = new
        return changes

    def report(self, result: Ingested) -> None:
        result.added += self._outcome.added
        result.skipped += self._outcome.skipped
        result.replaced += self._outcome.replaced
        result.omissions += self._outcome.omissions


def _conflict(old: Entry, new: Entry) -> Omission:
    what = "events" if old.content != new.content else "marker names, scales or spillover"
    origin = "this file as it was" if old.source == new.source else old.source
    reason = (
        f"The lake keeps a sample {old.sample!r} with other {what}, from {origin}. Use --replace "
        "(replace=True) to put this in its place, or give a new file its own `sample_id`."
    )
    return Omission("file", new.source, reason, problem=True)


def _finish(result: Ingested, labels: Labels, snapshot: Snapshot) -> Ingested:
    """Put everything in an order that does not depend on which task finished first."""
    for names in (result.added, result.skipped, result.replaced):
        names.sort()
    result.omissions = sorted(result.omissions, key=lambda o: o.name) + labels.omissions
    result.unmatched = sorted(labels.ids[source] for source in labels.unmatched)
    result.notes, result.version = labels.notes, snapshot.version
    added = set(result.added)
    first_with: dict[str, str] = {}
    for name in sorted(snapshot.entries, key=added.__contains__):
        first = first_with.setdefault(snapshot.entries[name].content, name)
        if first != name and name in added:
            result.duplicates[name] = first
    return result
