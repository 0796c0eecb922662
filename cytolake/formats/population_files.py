"""One sample that was exported as one file a population."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from cytolake.errors import InputError, UsageError, some
from cytolake.formats.event_columns import in_chunks
from cytolake.formats.overlaps import Overlaps, row_hashes
from cytolake.formats.recording import Channel, Header, Recording

LABEL = "label"
MAX_OVERLAP = 0.01
"""Gates drawn by hand may touch; beyond this share of the events, they are nested."""

_ROWS = 2**16


def join_populations(recordings: Mapping[str, Recording]) -> Recording:
    """Join a sample's files by channel name, adding a `label` channel of the sorted keys.

    A file that repeats exactly the events of all the others is left out, as a repair.
    """
    if not recordings:
        raise UsageError("There are no populations to join. Pass at least one.")
    return _Joined(dict(sorted(recordings.items())))


class _Joined:
    part = ""

    def __init__(self, populations: dict[str, Recording]) -> None:
        self._populations = populations
        headers = {name: recording.header for name, recording in populations.items()}
        first = next(iter(headers))
        for name, header in headers.items():
            if difference := _difference(headers[first], header):
                raise InputError(
                    f"Populations {first!r} and {name!r} cannot be one sample: {difference}. "
                    "Export them all from the same sample, with the same settings."
                )
        self._names = [channel.name for channel in headers[first].channels]
        if LABEL in map(str.casefold, self._names):
            raise InputError(
                f"Population {first!r} has a {LABEL!r} column already. Ingest the files as "
                "samples of their own, or export them without that column."
            )
        self._levels: dict[str, dict[str, int]] = {name: {} for name in self._names}
        self._repairs: list[str] = []
        self._may_repeat = len(populations) > 2 and (
            None in self._counts() or self._half_of_all() is not None
        )

    @property
    def header(self) -> Header:
        headers = {name: recording.header for name, recording in self._populations.items()}
        first, *others = headers.values()
        counts = self._counts()
        by_name = [{channel.name: channel for channel in h.channels} for h in headers.values()]
        channels = [
            replace(
                by_name[0][name],
                range=max((file[name].range or 0 for file in by_name), default=0) or None,
                levels=tuple(self._levels[name]),
            )
            for name in self._names
        ]
        return Header(
            channels=(*channels, Channel(LABEL, levels=tuple(headers))),
            events=None if self._may_repeat or None in counts else sum(filter(None, counts)),
            spillover=first.spillover,
            keywords={
                keyword: value
                for keyword, value in first.keywords.items()
                if all(other.keywords.get(keyword) == value for other in others)
            },
            repairs=(
                *self._repairs,
                *(f"{name}: {repair}" for name, h in headers.items() for repair in h.repairs),
            ),
        )

    def chunks(self, rows: int) -> Iterator[np.ndarray]:
        return in_chunks(self._labelled(), rows)

    def _counts(self) -> list[int | None]:
        return [recording.header.events for recording in self._populations.values()]

    def _half_of_all(self) -> str | None:
        """The population that has as many events as all the others together."""
        counts = dict(zip(self._populations, self._counts(), strict=True))
        total = sum(filter(None, counts.values()))
        halves = [name for name, count in counts.items() if count and 2 * count == total]
        return halves[0] if len(halves) == 1 else None

    def _aligned(self, recording: Recording) -> Iterator[np.ndarray]:
        """Its events in the joined sample's order of channels and numbering of levels."""
        own = [channel.name for channel in recording.header.channels]
        order = [own.index(name) for name in self._names]
        for chunk in recording.chunks(_ROWS):
            chunk, channels = chunk.take(order, axis=1), recording.header.channels
            for column, channel in enumerate(channels[index] for index in order):
                if channel.levels:
                    codes = self._levels[channel.name]
                    joined = [codes.setdefault(level, len(codes)) for level in channel.levels]
                    known = ~np.isnan(chunk[:, column])
                    chunk[known, column] = np.take(joined, chunk[known, column].astype(np.intp))
            yield chunk

    def _labelled(self) -> Iterator[np.ndarray]:
        if self._may_repeat:
            self._leave_out_repeat()
        recordings = self._populations.values()
        firsts = [next(recording.chunks(1), None) for recording in recordings]
        dtype = np.result_type(np.float32, *(chunk for chunk in firsts if chunk is not None))
        overlaps = Overlaps()
        for code, (name, recording) in enumerate(self._populations.items()):
            for chunk in self._aligned(recording):
                overlaps.add(name, chunk)
                yield np.hstack([chunk, np.full((len(chunk), 1), code, dtype)])
        self._judge_overlap(overlaps)

    def _leave_out_repeat(self) -> None:
        """FlowCyt's `_A` file holds every other file's events again."""
        sums = {name: self._checksum(recording) for name, recording in self._populations.items()}
        whole = self._half_of_all()
        if whole and sums.pop(whole) == sum(sums.values()) % 2**64:
            del self._populations[whole]
            self._repairs.append(
                f"Population {whole!r} repeats the events of all the others, and is left out."
            )
        self._may_repeat = False

    def _checksum(self, recording: Recording) -> int:
        """It does not depend on the order of events."""
        return sum(int(row_hashes(chunk).sum()) for chunk in self._aligned(recording)) % 2**64

    def _judge_overlap(self, overlaps: Overlaps) -> None:
        share, pair = overlaps.worst()
        if not share:
            return
        found = f"Populations {pair[0]!r} and {pair[1]!r} hold some of the same events"
        if share > MAX_OVERLAP:
            raise InputError(
                f"{found}, so {share:.0%} of the sample would be counted twice. Export "
                "populations that exclude each other, or leave out the parent's file."
            )
        if (repair := f"{found}: {share:.2%} of the sample is counted twice.") not in self._repairs:
            self._repairs.append(repair)


def _difference(one: Header, other: Header) -> str | None:
    channels = {channel.name: channel for channel in one.channels}
    if unshared := channels.keys() ^ {channel.name for channel in other.channels}:
        return f"only one of them has {some(sorted(unshared))}"
    for channel in other.channels:
        twin = channels[channel.name]
        if channel.marker != twin.marker:
            return f"{channel.name} is {twin.marker!r} in one and {channel.marker!r} in the other"
        if _scale(channel) != _scale(twin):
            return f"{channel.name} is stored on different scales"
    return "their spillover matrices differ" if _matrix(one) != _matrix(other) else None


def _scale(channel: Channel) -> tuple[float | None, ...]:
    return (channel.decades, channel.offset, channel.range) if channel.decades else (channel.gain,)


def _matrix(header: Header) -> dict[tuple[str, str], float]:
    if (matrix := header.spillover) is None:
        return {}
    return {
        (dye, detector): value
        for dye, row in zip(matrix.dyes, matrix.values, strict=True)
        for detector, value in zip(matrix.detectors, row, strict=True)
    }
