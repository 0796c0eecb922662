"""A full sample with a class for each event, whether it lies in the lake or in files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cytolake.audit.allocation import Plan
from cytolake.cohort.events import Gate, Sample
from cytolake.errors import InputError
from cytolake.formats.fcs import open_fcs
from cytolake.formats.fcs.read import DataSet
from cytolake.formats.fcs.runs import read_rows
from cytolake.formats.population_files import join_populations
from cytolake.formats.recording import Recording
from cytolake.formats.sources import source_at
from cytolake.kernels.picks import picked_rows, strongest
from cytolake.store.bounded import File, Origin
from cytolake.store.bucket import Bucket
from cytolake.store.events import CHUNK_ROWS

OUTSIDE = -1
"""The class of an event that the cohort's gates leave out."""


class Drawn(NamedTuple):
    """Events in file order."""

    stored: np.ndarray
    classes: np.ndarray
    rows: np.ndarray


class Walk:
    """Follows the chunks of a sample, to say which rows of each one a plan's positions mean."""

    def __init__(self, plan: Plan) -> None:
        self._blind = plan.sampling.blind
        self._firsts = np.cumsum([0, *plan.pools[:-1]])
        self._counts = np.zeros(len(plan.pools), np.int64)

    def enter(self, classes: np.ndarray) -> None:
        pools = np.minimum(classes, 0) if self._blind else classes
        self._firsts += self._counts
        self._counts = class_counts(pools, len(self._counts))
        self._order = np.argsort(pools, kind="stable")[len(pools) - self._counts.sum() :]

    def rows(self, picks: np.ndarray) -> np.ndarray:
        return picked_rows(picks, self._firsts, self._counts, self._order)


def class_counts(classes: np.ndarray, count: int) -> np.ndarray:
    return np.bincount(classes - OUTSIDE, minlength=count + 1)[1:]


@dataclass(frozen=True)
class LakeCorpus:
    origin: Origin
    classes: tuple[str, ...]
    bucket: Bucket

    @cached_property
    def _sample(self) -> Sample:
        gates = tuple(Gate(array.at(self.bucket), column) for array, column in self.origin.gates)
        return Sample(self.origin.entry.stored_in(self.bucket), None, self.origin.gate_seed, gates)

    def totals(self) -> tuple[int, ...]:
        counts = sum(class_counts(classes, len(self.classes)) for classes in self._classes())
        return tuple(np.asarray(counts).tolist())

    def chunks(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Stored values and classes."""
        for number, classes in enumerate(self._classes()):
            yield self._sample.stored.chunk(number), classes

    def gather(self, plan: Plan, purpose: str = "draw") -> Drawn:
        walk, picks, pieces = Walk(plan), plan.picks(purpose), []
        for number, classes in enumerate(self._classes()):
            walk.enter(classes)
            if len(rows := np.sort(walk.rows(picks))):
                stored = self._sample.stored.chunk(number).take(rows, axis=0)
                pieces.append((stored, classes[rows], rows + number * CHUNK_ROWS))
        return Drawn(*map(np.concatenate, zip(*pieces, strict=True)))

    def _classes(self) -> Iterator[np.ndarray]:
        labels = self.origin.labels and self.origin.labels.at(self.bucket)
        for number, size in enumerate(self._sample.stored.chunk_sizes):
            classes = strongest(labels.chunk(number)) if labels else np.zeros(size, np.int16)
            if (inside := self._sample.inside(number)) is not None:
                classes, ungated = np.full(size, OUTSIDE, np.int16), classes
                classes[inside] = ungated[inside]
            yield classes


@dataclass(frozen=True)
class FileCorpus:
    """One FCS data set, or one for each class in the order of the classes."""

    origin: Origin
    classes: tuple[str, ...]
    opened: Sequence[DataSet] = ()
    """If their headers have been read already."""

    @cached_property
    def _sets(self) -> Sequence[DataSet]:
        return self.opened or [_reopen(file) for file in self.origin.files]

    @cached_property
    def _codes(self) -> np.ndarray:
        names = [file.population for file in self.origin.files]
        return np.array([self.classes.index(name) if name else 0 for name in names], np.int16)

    def totals(self) -> tuple[int, ...]:
        totals = np.zeros(len(self.classes), np.int64)
        totals[self._codes] = [data.placement.events for data in self._sets]
        return tuple(totals.tolist())

    def chunks(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for number, data in enumerate(self._sets):
            for stored in data.chunks(CHUNK_ROWS):
                yield self._joined(number, stored), np.full(len(stored), self._codes[number])

    def gather(self, plan: Plan, purpose: str = "draw") -> Drawn:
        picks = plan.picks(purpose).astype(np.int64)
        firsts = np.cumsum([0, *(data.placement.events for data in self._sets)])
        files = np.searchsorted(firsts, picks, side="right") - 1
        pieces = [
            self._joined(n, read_rows(self._sets[n], picks[files == n] - firsts[n]))
            for n in np.unique(files).tolist()
        ]
        return Drawn(np.concatenate(pieces), self._codes[files], picks)

    def _joined(self, number: int, stored: np.ndarray) -> np.ndarray:
        """As an ingest would store them: channels matched by name, and then a label."""
        if self.origin.files[number].population is None:
            return stored
        own = [channel.name for channel in self._sets[number].header.channels]
        order = [own.index(channel.name) for channel in self.origin.entry.header.channels[:-1]]
        joined = np.full((len(stored), len(order) + 1), number, self.origin.entry.dtype)
        joined[:, :-1] = stored[:, order]
        return joined


Corpus = LakeCorpus | FileCorpus


def corpus_of(origin: Origin, classes: tuple[str, ...], bucket: Bucket) -> Corpus:
    return FileCorpus(origin, classes) if origin.files else LakeCorpus(origin, classes, bucket)


def as_one(files: Sequence[File], sets: Sequence[DataSet]) -> Recording:
    populations = {f.population: data for f, data in zip(files, sets, strict=True) if f.population}
    return join_populations(populations) if populations else sets[0]


def _reopen(file: File) -> DataSet:
    source = source_at(file.address)
    if source.stamp != file.stamp:
        raise InputError(
            f"{file.address} has changed since the bounded sample was acquired. Acquire it again."
        )
    return next(data for data in open_fcs(source) if data.part == file.part)
