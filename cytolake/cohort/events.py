"""One sample's prepared events as a summary sees them: in fixed blocks, with seeded draws."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from cytolake.prepare import Recipe
from cytolake.store.bucket import Bucket
from cytolake.store.derived import Arrays
from cytolake.store.keys import digest

KEPT_VALUES = 4_000_000
"""A sample of up to this many stored values is read once however many passes are made."""


class Block(NamedTuple):
    """The same rows, as stored and as prepared."""

    stored: np.ndarray
    values: np.ndarray

    def take(self, rows: np.ndarray) -> "Block":
        return Block(self.stored[rows], self.values[rows])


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


@dataclass(frozen=True)
class Sample:
    """Stored events and the way to prepare them. Without a recipe they stay as stored."""

    stored: Chunked
    recipe: Recipe | None
    seed: int

    @cached_property
    def key(self) -> str:
        return digest(self.stored.content, self.recipe.key if self.recipe else None, self.seed)

    @property
    def bucket(self) -> Bucket:
        return self.stored.bucket

    @property
    def size(self) -> int:
        return self.stored.rows

    def prepare(self, stored: np.ndarray) -> np.ndarray:
        return self.recipe.apply(stored) if self.recipe else stored.astype(np.float64)

    def open(self) -> "Events":
        return Events(self)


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
        return map(self._read, range(len(self.sample.stored.chunk_sizes)))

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
        """Seeded by the sample's content and the study's seed, never by a name or a position."""
        seed = digest(self.sample.stored.content, self.sample.seed, purpose)
        return np.random.default_rng(int(seed, 16))

    def _read(self, number: int) -> Block:
        stored = self.sample.stored.chunk(number)
        return Block(stored, self.sample.prepare(stored))

    def _usable(self, number: int) -> Block:
        block = self._read(number)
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
