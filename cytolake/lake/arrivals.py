"""From files to the samples that they hold, judged by headers alone."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from cytolake.engine.tasks import Tasks
from cytolake.errors import InputError, some
from cytolake.formats.event_columns import NotEventsError
from cytolake.formats.file_names import SUFFIX
from cytolake.formats.locations import Address, absolute
from cytolake.formats.metadata import from_pattern
from cytolake.formats.population_files import join_populations
from cytolake.formats.readers import open_recordings
from cytolake.formats.recording import Recording
from cytolake.formats.sources import Source, find_sources
from cytolake.notes import Omission
from cytolake.store.entries import Entry
from cytolake.store.keys import digest


@dataclass(frozen=True)
class Input:
    """What is opened as one: a file, or the files of one sample's populations."""

    address: str
    sources: tuple[Source, ...]
    populations: tuple[str, ...] = ()

    @property
    def size(self) -> int:
        return sum(source.size for source in self.sources)

    @property
    def stamp(self) -> str:
        return digest([source.stamp for source in self.sources], self.populations)

    def open(self) -> list[Recording]:
        if not self.populations:
            return open_recordings(self.sources[0])
        opened = [open_recordings(source) for source in self.sources]
        try:
            if any(len(recordings) != 1 for recordings in opened):
                raise InputError("A population's file holds several data sets. Export one a file.")
            if len(set(self.populations)) < len(self.populations):
                raise InputError("Two files give the same population. Keep one of them.")
            recordings = dict(zip(self.populations, (only for [only] in opened), strict=True))
            return [join_populations(recordings)]
        except InputError as error:
            raise InputError(f"{self.address}: {error}") from error

    def refusal(self, error: InputError) -> Omission:
        reason = str(error).removeprefix(self.address).lstrip(":, ")
        reason = re.sub(r"^(?=(is|has|cannot|starts|spans) )", "It ", reason)
        # A sheet that lies among event tables is no fault; a folder with nothing else is.
        problem = not isinstance(error, NotEventsError)
        return Omission("file", self.address, reason[:1].upper() + reason[1:], problem=problem)


@dataclass(frozen=True)
class Arrival:
    """One sample in an input."""

    input: Input
    part: str = ""
    keywords: Mapping[str, str] = field(default_factory=dict)
    """Only those that the user asked for."""

    @property
    def source(self) -> str:
        return self.input.address + (f"#{self.part}" if self.part else "")


def find_inputs(
    addresses: Sequence[Address], populations: str | None, *, sheets: Iterable[Address | None]
) -> tuple[list[Input], list[Omission]]:
    """The inputs at some addresses and the files passed over, neither with the user's `sheets`."""
    sources, passed_over = find_sources(addresses)
    own = {absolute(sheet) for sheet in sheets if sheet}
    inputs = _as_inputs((source for source in sources if source.address not in own), populations)
    if addresses and not inputs:
        cause = f" {passed_over[0].name}: {passed_over[0].reason}" if passed_over else ""
        raise InputError(
            f"There are no FCS files or event tables in {some(addresses)}. "
            f"Check the address.{cause}"
        )
    return inputs, [omission for omission in passed_over if omission.name not in own]


def _as_inputs(sources: Iterable[Source], populations: str | None) -> list[Input]:
    """Each file by itself, apart from those whose names fit the pattern for populations."""
    inputs = []
    joined: dict[str, list[tuple[str, Source]]] = defaultdict(list)
    for source in sources:
        if populations and (fields := from_pattern(populations, source.address)):
            # The sample's address is its files' with the population's part taken out.
            name = SUFFIX.sub("", populations.replace("*}", "}"))
            name = name.replace("{population}", "").rstrip("_-. /")
            for key, value in fields.items():
                name = name.replace(f"{{{key}}}", value)
            folder = source.address.rsplit("/", populations.count("/") + 1)[0]
            joined[f"{folder}/{name}"].append((fields["population"], source))
        else:
            inputs.append(Input(source.address, (source,)))
    for address, files in joined.items():
        names, members = zip(*files, strict=True)
        inputs.append(Input(address, members, names))
    return inputs


def find_arrivals(
    inputs: Sequence[Input], known: Mapping[str, Entry], keywords: Iterable[str]
) -> tuple[list[Arrival], list[Omission]]:
    """The samples in the inputs, and the inputs refused. `known` is the catalogue by source."""
    wanted = tuple(keywords)
    arrivals, unopened, refused = [], [], []
    for input in inputs:
        entry = known.get(input.address)
        if entry and entry.stamp == input.stamp:
            found = _pick(entry.header.keywords, wanted) if wanted else {}
            arrivals.append(Arrival(input, keywords=found))
        else:
            unopened.append(input)
    if unopened:
        opened = Tasks().each("Reading headers", partial(_open_batch, wanted), unopened)
        for position, parts in opened:
            if isinstance(parts, Omission):
                refused.append(parts)
            else:
                arrivals += [Arrival(unopened[position], *part) for part in parts]
    return sorted(arrivals, key=lambda arrival: arrival.source), refused


def _open_batch(
    keywords: Sequence[str], inputs: Sequence[Input]
) -> list[list[tuple[str, dict[str, str]]] | Omission]:
    found: list[list[tuple[str, dict[str, str]]] | Omission] = []
    for input in inputs:
        try:
            found.append([(one.part, _pick(one.header.keywords, keywords)) for one in input.open()])
        except InputError as error:
            found.append(input.refusal(error))
    return found


def _pick(keywords: Mapping[str, str], wanted: Sequence[str]) -> dict[str, str]:
    """Keywords in any letter case, with or without the `$` that a shell would eat."""
    spellings = {name: (name.strip().upper(), f"${name.strip().upper()}") for name in wanted}
    return {
        name: keywords[key] for name in wanted for key in spellings[name][::-1] if key in keywords
    }
