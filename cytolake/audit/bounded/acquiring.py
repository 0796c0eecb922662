"""Bounded samples straight from FCS files, of which only headers and short runs are read."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from cytolake.audit.bounded.corpus import FileCorpus, as_one
from cytolake.audit.bounded.frozen import Bounded
from cytolake.audit.bounded.parts import UNDIVIDED, check_request, make_part
from cytolake.audit.opening import bucket_of
from cytolake.engine.tasks import Tasks
from cytolake.errors import InputError, UsageError
from cytolake.formats.fcs import open_fcs
from cytolake.formats.fcs.read import DataSet
from cytolake.formats.fcs.runs import read_rows
from cytolake.formats.locations import Address, as_addresses
from cytolake.formats.sources import TABLE_SUFFIXES
from cytolake.lake import Lake
from cytolake.lake.arrivals import Arrival, Input, find_inputs
from cytolake.lake.labelling import ids_from_names
from cytolake.lake.options import IngestOptions
from cytolake.notes import Omission, warn_of
from cytolake.settings import from_arguments
from cytolake.store.bounded import File, Manifest, Origin, Part, Sampling, manifests
from cytolake.store.bucket import Bucket, concurrently
from cytolake.store.catalogue import Catalogue
from cytolake.store.entries import Entry
from cytolake.store.events import StoredEvents
from cytolake.store.keys import digest

STRATA = 16
_COMPARED_ROWS = 256

_Opened = tuple[Arrival, list[File], list[DataSet]]


def acquire(
    lake: Lake,
    name: str,
    sources: Address | Iterable[Address],
    *,
    populations: str | None = None,
    replace: bool = False,
    **settings: Any,
) -> Bounded:
    """Freeze a bounded sample of FCS files in a lake, without downloading them.

    It appears whole or not at all: one file that cannot be read stops it.

    Args:
        lake: Where to keep it. It is created if need be.
        name: Of the bounded sample.
        sources: URLs, `s3://` prefixes, files, folders or globs.
        populations: The pattern of files that hold one class each, such as
            `"{sample}_{population}"`. Without it the draw is label-blind.
        replace: Let it take the place of a different sample of that name.
        **settings: As for `draw`. `strata` is 16 unless given.
    """
    bounded = acquire_bounded(lake, name, as_addresses(sources), populations, settings, replace)
    warn_of(bounded.omissions)
    return bounded


def acquire_bounded(
    lake: Lake,
    name: str,
    addresses: Sequence[Address],
    populations: str | None,
    settings: dict[str, Any],
    replace: bool,
) -> Bounded:
    """`acquire`, for callers that report `Bounded.omissions` themselves."""
    check_request(name, ())
    bucket = bucket_of(lake)
    from_arguments(IngestOptions, {"populations": populations})
    if settings.get("strata") is None:
        settings = settings | {"strata": STRATA}
    sampling = from_arguments(Sampling, settings | ({} if populations else {"blind": True}))
    if sampling.labels or not addresses:
        raise UsageError(
            "Name the FCS files to acquire from, and give their classes with `populations`, "
            "not `labels`."
        )
    inputs, passed_over = find_inputs(addresses, populations, sheets=[])
    if problem := next((omission for omission in passed_over if omission.problem), None):
        raise InputError(f"{problem.name}: {problem.reason}")
    opened, omissions = [], list(passed_over)
    for samples, notes in concurrently(partial(_open, populations), inputs):
        opened += samples
        omissions += notes

    named = {file.population for _, files, _ in opened for file in files if file.population}
    classes = tuple(sorted(named)) or UNDIVIDED
    check_request(name, classes)
    ids = ids_from_names([arrival for arrival, _, _ in opened])
    corpora = [
        FileCorpus(_origin(bucket, ids[arrival.source], arrival, files, sets), classes, sets)
        for arrival, files, sets in opened
    ]
    Catalogue(bucket).create()
    done = Tasks(bucket).each("Acquiring", partial(_acquire_batch, bucket, sampling), corpora)
    parts = {corpora[position].origin.entry.sample: part for position, part in done}
    omissions += [Omission("sample", s, "It holds no events.") for s in parts if not parts[s]]
    filled = {sample: part for sample in sorted(parts) if (part := parts[sample])}
    if not filled:
        raise InputError("The files hold no events. Check the addresses.")
    manifest = Manifest(name=name, sampling=sampling, classes=classes, parts=filled)
    manifests(bucket).freeze(name, manifest, replace=replace)
    return Bounded(bucket, manifest, tuple(omissions))


def _open(pattern: str | None, input: Input) -> tuple[list[_Opened], list[Omission]]:
    for source in input.sources:
        if source.suffix in TABLE_SUFFIXES and not source.starts_as_fcs():
            raise InputError(
                f"{source.address}: a table cannot be read by byte ranges. Ingest it, and draw."
            )
    reason = "Its server ignores byte ranges, so the file was streamed. The sample is the same."
    notes = [
        Omission("file", source.address, reason)
        for source in input.sources
        if not (source.archive or source).ranges
    ]
    if not input.populations:
        if pattern:
            raise InputError(f"{input.address} does not fit the pattern {pattern!r}. Leave it out.")
        sets = open_fcs(input.sources[0])
        return [(Arrival(input, data.part), [_file(data)], [data]) for data in sets], notes
    found = [open_fcs(source) for source in input.sources]
    if any(len(sets) != 1 for sets in found) or len(set(input.populations)) < len(found):
        raise InputError(f"{input.address}: give each class one file, with one data set in it.")
    by_class = {name: sets[0] for name, sets in zip(input.populations, found, strict=True)}
    try:
        as_one([_file(data, name) for name, data in by_class.items()], list(by_class.values()))
    except InputError as error:
        raise InputError(f"{input.address}: {error}") from error
    notes += _leave_out_repeat(by_class)
    names = sorted(by_class)
    files = [_file(by_class[name], name) for name in names]
    return [(Arrival(input), files, [by_class[name] for name in names])], notes


def _leave_out_repeat(by_class: dict[str, DataSet]) -> list[Omission]:
    """FlowCyt's `_A` file holds the others' events again, which its first rows give away."""
    counts = {name: data.placement.events for name, data in by_class.items()}
    halves = [name for name, count in counts.items() if 0 < 2 * count == sum(counts.values())]
    if len(by_class) < 3 or len(halves) != 1:
        return []

    def first_events(data: DataSet) -> set[tuple[float, ...]]:
        order = np.argsort([channel.name for channel in data.header.channels])
        rows = np.arange(min(_COMPARED_ROWS, data.placement.events))
        return set(map(tuple, read_rows(data, rows)[:, order].tolist())) if len(rows) else set()

    whole = by_class[halves[0]]
    own = first_events(whole)
    others = set().union(*(first_events(data) for data in by_class.values() if data is not whole))
    if 2 * len(own & others) >= len(own):
        del by_class[halves[0]]
        reason = "It repeats the events of the sample's other files, and is left out."
    else:
        reason = (
            "It has as many events as the sample's other files together, but starts with "
            "different ones, so it is kept as a class. If it repeats them, leave it out."
        )
    return [Omission("file", whole.source.address, reason)]


def _file(data: DataSet, population: str | None = None) -> File:
    source = data.source
    return File(address=source.address, stamp=source.stamp, part=data.part, population=population)


def _origin(
    bucket: Bucket, sample: str, arrival: Arrival, files: list[File], sets: list[DataSet]
) -> Origin:
    header = as_one(files, sets).header
    # The events' own hash is out of reach, and the draw must not depend on names or addresses.
    content = digest([(data.placement.events, data.header.keywords) for data in sets])
    dtype = np.result_type(*(data.placement.layout.dtype for data in sets)).name
    events = sum(data.placement.events for data in sets)
    stored = StoredEvents(bucket, content, events, len(header.channels), dtype)
    entry = Entry.of(stored, header, sample=sample, source=arrival.source, stamp="")
    return Origin(entry=entry, files=files)


def _acquire_batch(
    bucket: Bucket, sampling: Sampling, corpora: Sequence[FileCorpus]
) -> list[Part | None]:
    return list(concurrently(partial(make_part, bucket, sampling), corpora))
