"""Labels that the files hold already, in a column of numbers or text."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from pydantic import Field

from cytolake.cohort import Cohort
from cytolake.cohort.events import Block, Events
from cytolake.engine.samples import Summary, map_samples
from cytolake.errors import InputError, counted, some
from cytolake.formats.recording import Channel
from cytolake.notes import Choice
from cytolake.populations.channels import find_column, lacking, stored_channels
from cytolake.populations.labeller import MOST_POPULATIONS, Labelled, Labeller, Scheme, one_each
from cytolake.prepare.spelling import plain_key
from cytolake.store.derived import Arrays
from cytolake.store.keys import digest
from cytolake.store.labels import Population

_LABEL_HEADINGS = re.compile(
    r"(cell|class|true|manual|gate)?(labels?|class|type)(id)?|pop(ulation)?s?(id)?"
    r"|(flowsom|phenograph|leiden|louvain|(meta)?cluster(s|ing)?)+(id)?"
)


class Column(Labeller):
    """A population for each value in a column of labels.

    Example::

        cl.label(cohort, Column(column="label", names={0: "T", 1: "B"}))
    """

    kind, version = "column", 1
    tallies: ClassVar[dict[str, str]] = {
        "missing": "Their label is missing, so they belong to no population."
    }

    column: str = "label"
    """The column's name. Samples joined from one file a population have one called `label`."""
    names: dict[str, str] = Field(default_factory=dict)
    """The population of each value. Values may share one; any other value names its own."""

    def fitted(self, cohort: Cohort) -> tuple[Self, list[Choice]]:
        found = {text for texts in self._values(cohort).values() for text in texts.values()}
        named = set(map(_plain_number, self.names))
        unnamed = sorted((text for text in found if text not in named), key=_natural)
        if not (unnamed or self.names):
            channels = next(iter(stored_channels(cohort).values()))
            absent = find_column(self.column, channels) is None
            cause = lacking(self.column, channels) if absent else f"{self.column!r} is empty."
            raise InputError(f"No sample has labels. {next(iter(cohort.usable))}: {cause}")
        if not unnamed:
            return self, []
        names = self.names | {text: text for text in unnamed}
        reason = f"These values of {self.column!r} were given no name, so each is its own."
        return self.model_copy(update={"names": names}), [
            Choice("names", some(unnamed, 15), reason)
        ]

    def scheme(self, cohort: Cohort) -> Scheme:
        populations = list(dict.fromkeys(self.names.values()))
        position = {_plain_number(v): populations.index(name) for v, name in self.names.items()}
        values = self._values(cohort)
        rules: dict[str, _Lookup | str] = {}
        for sample, channels in stored_channels(cohort).items():
            if (column := find_column(self.column, channels)) is None:
                rules[sample] = lacking(self.column, channels)
            else:
                positions = tuple(position[text] for text in values[sample].values())
                rules[sample] = _Lookup(column, tuple(values[sample]), positions, len(populations))
        return Scheme(tuple(Population(name=name) for name in populations), rules, reads=())

    def _values(self, cohort: Cohort) -> dict[str, dict[float, str]]:
        """For each sample with the column, its stored values in rising order and their labels."""
        values: dict[str, dict[float, str]] = {}
        numeric: dict[int, list[str]] = {}
        for sample, channels in stored_channels(cohort).items():
            if (column := find_column(self.column, channels)) is None:
                continue
            if levels := channels[column].levels:
                values[sample] = dict(enumerate(map(_plain_number, levels)))
            else:
                numeric.setdefault(column, []).append(sample)
        for column, samples in numeric.items():
            bare = [replace(cohort.members[s], recipe=None, gates=(), labels=None) for s in samples]
            found = map_samples("Finding labels", bare, _Distinct(column=column))
            for sample, distinct in zip(samples, found, strict=True):
                values[sample] = {float(v): _plain_number(str(v)) for v in distinct["values"]}
        for sample, own in values.items():
            if len(own) > MOST_POPULATIONS:
                raise InputError(
                    f"{sample}: {self.column!r} has more than {counted(MOST_POPULATIONS, 'value')}"
                    ", so it holds no labels. Name another column."
                )
        return values


def label_column(cohort: Cohort) -> str | None:
    """The column that is headed as labels in the most files, if at least half have it."""
    holders = Counter(
        channel.name for header in cohort.headers.values() for channel in _headed(header.channels)
    )
    best = min(holders, key=lambda name: (-holders[name], name != "label", name), default=None)
    if best is None:
        return None
    found = [find_column(best, header.channels) is not None for header in cohort.headers.values()]
    return best if 2 * sum(found) >= len(found) else None


def _headed(channels: Sequence[Channel]) -> list[Channel]:
    return [channel for channel in channels if _LABEL_HEADINGS.fullmatch(plain_key(channel.name))]


def _plain_number(text: str) -> str:
    """`3.0` is `3`, whether a file or a user wrote it."""
    return re.sub(r"^(-?\d+)\.0*$", r"\1", text)


def _natural(text: str) -> list[str]:
    return [piece.zfill(12) if piece.isdecimal() else piece for piece in re.split(r"(\d+)", text)]


class _Distinct(Summary):
    name, version = "distinct", 1
    column: int

    def summarise(self, events: Events) -> Arrays:
        stored, seen = events.sample.stored, np.empty(0, np.float32)
        for number in range(len(stored.chunk_sizes)):
            values = stored.chunk(number)[:, self.column]
            seen = np.union1d(seen, values[np.isfinite(values)] + 0)  # Adding 0 turns -0 into 0.
            if len(seen) > MOST_POPULATIONS:
                break
        return {"values": seen[: MOST_POPULATIONS + 1]}


@dataclass(frozen=True)
class _Lookup:
    column: int
    values: tuple[float, ...]
    """Every stored value, in rising order."""
    positions: tuple[int, ...]
    populations: int

    @property
    def key(self) -> str:
        return digest(self.column, self.values, self.positions)

    def __call__(self, block: Block) -> Labelled:
        stored = block.stored[:, self.column]
        known = np.isfinite(stored)
        places = np.where(known, np.searchsorted(self.values, stored), -1)
        positions = np.array([*self.positions, -1])[places]
        return Labelled(one_each(positions, self.populations), {"missing": int((~known).sum())})
