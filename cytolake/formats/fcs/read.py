"""The samples in an FCS file."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from cytolake.errors import UsageError, counted, some
from cytolake.formats.fcs.channels import read_channels
from cytolake.formats.fcs.decode import Decoder
from cytolake.formats.fcs.faults import FormatError, blamed_on, shown
from cytolake.formats.fcs.layout import Placement
from cytolake.formats.fcs.lmd import join_parts
from cytolake.formats.fcs.placement import place_events
from cytolake.formats.fcs.segments import walk
from cytolake.formats.fcs.spillover import note_applied_compensation, read_spillover
from cytolake.formats.fcs.timing import check_time_step, time_channel
from cytolake.formats.recording import Header
from cytolake.formats.sources import Source

_WELL_KEYWORDS = ("$WELLID", "$LOCATIONID", "WELL ID", "WELLID")


@dataclass
class DataSet:
    """A `Recording` that can also read any range of its rows."""

    source: Source
    version: str
    placement: Placement
    header: Header
    part: str = ""

    def read(self, start: int, stop: int) -> np.ndarray:
        """Stored values of events `start` to `stop - 1`, fetching only their bytes."""
        if not 0 <= start <= stop <= self.placement.events:
            raise UsageError(
                f"{self.source.address}: rows {start:,} to {stop:,} are not among its "
                f"{counted(self.placement.events, 'event')}. Ask for a range inside them."
            )
        with blamed_on(self.source.address), self.source.open() as file:
            return Decoder(file, self.placement).read(range(start, stop))

    def chunks(self, rows: int) -> Iterator[np.ndarray]:
        if rows < 1:
            raise UsageError(f"A chunk cannot have {rows} rows. Ask for at least 1.")
        events = range(self.placement.events)
        clock = time_channel(self.header)
        first, last = np.inf, -np.inf
        with blamed_on(self.source.address), self.source.open() as file:
            decoder = Decoder(file, self.placement)
            for start in events[::rows]:
                values = decoder.read(events[start : start + rows])
                if clock is not None:
                    ticks = values[:, clock].copy()
                    first = min(first, float(np.fmin.reduce(ticks)))
                    last = max(last, float(np.fmax.reduce(ticks)))
                yield values
            file.seek(0, io.SEEK_END)  # an archive checks its CRC on reaching the end
        self.note(self._describe_masked(decoder.masked()))
        self.note(check_time_step(self.header, last - first))

    def note(self, repairs: list[str]) -> None:
        """Add to the header's repairs, each once however often the events are read."""
        distinct = tuple(dict.fromkeys([*self.header.repairs, *repairs]))
        self.header = replace(self.header, repairs=distinct)

    def _describe_masked(self, masked: np.ndarray) -> list[str]:
        counts = [
            f"{masked[at]:,} in {self.header.channels[at].name}" for at in masked.nonzero()[0]
        ]
        if not counts:
            return []
        total = counted(int(masked.sum()), "value")
        return [f"Bits above $PnR were cleared in {total}: {some(counts)}."]


def open_fcs(source: Source) -> list[DataSet]:
    """A file's samples: one for each data set, except that an LMD's two are one."""
    sets = open_data_sets(source)
    if _is_lmd(sets):
        coarse, raw = sets
        header = join_parts(
            coarse.header, raw.header, lambda n: (coarse.read(0, n), raw.read(0, n))
        )
        return [replace(raw, header=header)]
    for one in sets:
        if one.header.spillover is None:
            one.note(note_applied_compensation(one.header.keywords))
    if len(sets) == 1:
        return sets
    return [replace(one, part=part) for one, part in zip(sets, _parts(sets), strict=True)]


def open_data_sets(source: Source) -> list[DataSet]:
    """Every list-mode data set, as it is in the file. No events are read."""
    sets, modes = [], []
    with blamed_on(source.address), source.open() as file:
        for segments, repairs in walk(file, source.size):
            keywords = segments.keywords
            if (mode := keywords.get("$MODE", "").strip().upper() or "L") != "L":
                modes.append(mode)
                continue
            placement = place_events(file, segments, repairs)
            channels = read_channels(keywords, placement.layout, repairs)
            spillover = read_spillover(keywords, channels, repairs)
            header = Header(channels, placement.events, spillover, keywords, tuple(repairs))
            sets.append(DataSet(source, segments.version, placement, header))
        if unknown := [mode for mode in modes if mode not in ("C", "U")]:
            raise FormatError(f"$MODE is {shown(unknown[0])}, which is not L, C or U")
        if not sets:
            raise FormatError(
                f"it holds histograms ($MODE {modes[0]}), not events", "Export it in list mode."
            )
    if modes:
        for one in sets:
            one.note([f"Histograms were passed over in {counted(len(modes), 'data set')}."])
    return sets


def _is_lmd(sets: list[DataSet]) -> bool:
    versions = [one.version[0] for one in sets]
    return versions == ["2", "3"] and sets[0].header.events == sets[1].header.events


def _parts(sets: list[DataSet]) -> list[str]:
    """Wells, if they tell all the data sets apart; else numbers from 1."""
    for name in _WELL_KEYWORDS:
        wells = [one.header.keywords.get(name, "").strip() for one in sets]
        if all(wells) and len(set(wells)) == len(wells):
            return wells
    return [str(number) for number in range(1, len(sets) + 1)]
