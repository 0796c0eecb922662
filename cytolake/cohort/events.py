"""One sample's prepared events as a summary sees them: in fixed blocks, with seeded draws."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple, Protocol, Self

import numpy as np

from cytolake.prepare import Recipe
from cytolake.store.bucket import Bucket
from cytolake.store.derived import Arrays
from cytolake.store.events import StoredEvents
from cytolake.store.keys import digest

KEPT_VALUES = 4_000_000
"""A sample of up to this many stored values is read once however many passes are made."""


class Block(NamedTuple):
    """The same rows, as stored, as prepared and as labelled."""

    stored: np.ndarray
    values: np.ndarray
    members: np.ndarray
    """(events, populations) booleans or weights. Without labels there are no columns."""

    def take(self, rows: np.ndarray) -> "Block":
        return Block(self.stored[rows], self.values[rows], self.members[rows])


class Chunked(Protocol):
    """Rows in chunks, such as a sample's stored events."""

    @property
    def bucket(self) -> Bucket: ...

    @property
    def content(self) -> str: ...

    @property
    def rows(self) -> int: ...

    @property
    def columns(self) -> int: ...

    @property
    def chunk_sizes(self) -> tuple[int, ...]: ...

    def chunk(self, number: int) -> np.ndarray: ...


class Gate(NamedTuple):
    """One population of a sample's membership array."""

    membership: StoredEvents
    column: int
    mask: bool = False
    """Whether it is quality control. Labelling ignores masks, so lifting one leaves no gaps."""


class Adjustment(Protocol):
    """A correction of one sample's prepared markers, such as normalisation. It is picklable."""

    @property
    def key(self) -> str:
        """A digest of all that determines what it does."""

    def apply(self, values: np.ndarray) -> None:
        """Change C-ordered (events, markers) float64 in place, after the transform and before any
        projection. Rows do not affect each other, and may hold NaN. `Cohort.with_markers` appends
        columns after those that the adjustment was made for.
        """


@dataclass(frozen=True)
class Sample:
    """Stored events and the way to prepare them. Without a recipe they stay as stored."""

    stored: Chunked
    recipe: Recipe | None
    seed: int
    gates: tuple[Gate, ...] = ()
    """Only the events inside all of these are read."""
    labels: StoredEvents | None = None
    """The membership array that blocks carry."""
    adjustment: Adjustment | None = None

    @cached_property
    def key(self) -> str:
        return digest(
            self.stored.content,
            self.recipe and self.recipe.key,
            self.seed,
            [(gate.membership.content, gate.column) for gate in self.gates],
            self.labels and self.labels.content,
            *([self.adjustment.key] if self.adjustment else []),
        )

    @property
    def bucket(self) -> Bucket:
        return self.stored.bucket

    @property
    def size(self) -> int:
        return self.stored.rows

    def prepare(self, stored: np.ndarray) -> np.ndarray:
        adjust = self.adjustment.apply if self.adjustment else None
        if self.recipe:
            return self.recipe.apply(stored, adjust)
        values = stored.astype(np.float64, order="C")
        if adjust:
            adjust(values)
        return values

    def open(self) -> "Events":
        return Events(self)

    def inside(self, number: int) -> np.ndarray | None:
        """The rows of a chunk that pass the gates; None without gates.

        Where membership is a probability, a seeded draw keeps each event with that probability.
        """
        if not self.gates:
            return None
        arrays = {gate.membership.content: gate.membership for gate in self.gates}
        read = {content: self._beside(array, number) for content, array in arrays.items()}
        shares = reduce(np.multiply, (read[g.membership.content][:, g.column] for g in self.gates))
        if shares.dtype.kind == "f":
            shares = self.rng(f"gates of chunk {number}").random(len(shares)) < shares
        return np.flatnonzero(shares)

    def block(self, number: int) -> Block:
        """The events of one chunk that pass the gates, whether their values are finite or not."""
        stored = self.stored.chunk(number)
        members = self._beside(self.labels, number) if self.labels else stored[:, :0]
        if (inside := self.inside(number)) is not None:
            stored, members = stored.take(inside, axis=0), members.take(inside, axis=0)
        return Block(stored, self.prepare(stored), members)

    def rng(self, purpose: str) -> np.random.Generator:
        """Seeded by the sample's content and the study's seed, never by a name or a position."""
        return np.random.default_rng(int(digest(self.stored.content, self.seed, purpose), 16))

    def _beside(self, membership: StoredEvents, number: int) -> np.ndarray:
        sizes = self.stored.chunk_sizes
        start = sum(sizes[:number])
        return membership.between(start, start + sizes[number])


@dataclass(frozen=True)
class SampleJob:
    """A sample with settings of its own, as the engine takes a sample. Subclasses add a `key`."""

    sample: Sample

    @property
    def bucket(self) -> Bucket:
        return self.sample.bucket

    @property
    def size(self) -> int:
        return self.sample.size

    def open(self) -> Self:
        return self


class Events:
    """Streams a sample's usable events: those with a finite value in every column."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self._kept: dict[int, Block] = {}

    def blocks(self) -> Iterator[Block]:
        for number in range(len(self.sample.stored.chunk_sizes)):
            yield self._kept.get(number) or self._usable(number)

    def all_blocks(self) -> Iterator[Block]:
        """Unusable events too."""
        return map(self.sample.block, range(len(self.sample.stored.chunk_sizes)))

    def total(self, chunk: Callable[[np.ndarray], Arrays]) -> Arrays:
        """The sum of `chunk(values)` over the blocks, always in the same order."""
        totals: Arrays = {}
        for block in self.blocks():
            totals = {
                name: totals.get(name, 0) + part for name, part in chunk(block.values).items()
            }
        return totals

    def draw(self, count: int, *, usable_only: bool = True) -> Block:
        """A uniform draw without replacement, in file order; every event if there are too few."""
        rng = self.rng("draw")
        # Each event gets a random lot, and the lowest lots seen so far are kept.
        drawn, lots = None, np.empty(0)
        for block in self.blocks() if usable_only else self.all_blocks():
            new_lots = rng.random(len(block.values))
            if drawn is not None:
                better = np.flatnonzero(new_lots < (lots.max() if len(lots) == count else 1))
                pieces = zip(drawn, block.take(better), strict=True)
                block = Block(*(np.concatenate(piece) for piece in pieces))
                new_lots = np.concatenate([lots, new_lots[better]])
            drawn, lots = block, new_lots
            if len(lots) > count:
                lowest = np.sort(np.argpartition(lots, count - 1)[:count])
                drawn, lots = drawn.take(lowest), lots[lowest]
        assert drawn is not None, "a cohort holds no sample without events"
        return drawn

    def halves(self) -> tuple["Events", "Events"]:
        """Two disjoint random halves."""
        return _Half(self, 0), _Half(self, 1)

    def rng(self, purpose: str) -> np.random.Generator:
        return self.sample.rng(purpose)

    def _usable(self, number: int) -> Block:
        block = self.sample.block(number)
        usable = np.isfinite(block.values)
        if not usable.all():
            block = block.take(usable.all(axis=1))
        if self.sample.stored.rows * self.sample.stored.columns <= KEPT_VALUES:
            self._kept[number] = block
        return block


class _Half(Events):
    def __init__(self, whole: Events, side: int) -> None:
        super().__init__(whole.sample)
        self._whole, self._side = whole, side

    def blocks(self) -> Iterator[Block]:
        rng = self._whole.rng("halves")
        for block in self._whole.blocks():
            sides = rng.permutation(len(block.values)) & 1
            yield block.take(np.flatnonzero(sides == self._side))

    def rng(self, purpose: str) -> np.random.Generator:
        return self._whole.rng(f"{purpose} of half {self._side}")
