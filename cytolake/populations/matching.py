"""Matching events to a table of phenotypes, in which the first match among siblings wins."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from cytolake.cohort.events import Block
from cytolake.errors import InputError, suggest
from cytolake.formats.phenotype_tables import LEVELS, PARENT, Phenotype
from cytolake.populations.cuts import CUTS
from cytolake.populations.labeller import Labelled
from cytolake.prepare.spelling import marker_key
from cytolake.store.keys import digest
from cytolake.store.labels import Population

MOST_PHENOTYPES = 200


class _Row(NamedTuple):
    parent: int | None
    above: int
    """A bit for each cut that its events are above, its ancestors' included."""
    below: int

    def holds(self, other: "_Row") -> bool:
        return not (self.above & ~other.above or self.below & ~other.below)


class Matcher:
    """A table as bits: one for each cut that some sign needs."""

    def __init__(self, table: Mapping[str, Phenotype]) -> None:
        from cytolake.kernels.signs import MOST_CUTS

        spelling: dict[str, str] = {}
        signs = [
            {
                spelling.setdefault(marker_key(m), m): s.split("/")
                for m, s in own.items()
                if m != PARENT
            }
            for own in table.values()
        ]
        self.cuts = {marker: _cuts_for(marker, signs) for marker in spelling.values()}
        """The names of each marker's cuts, in rising order."""
        self._bits = [(marker, cut) for marker, cuts in self.cuts.items() for cut in cuts]
        if not 0 < len(self._bits) <= MOST_CUTS or len(table) > MOST_PHENOTYPES:
            raise InputError(
                f"A phenotype table needs 1 to {MOST_CUTS} thresholds and at most "
                f"{MOST_PHENOTYPES} populations, not {len(self._bits):,} and {len(table):,}. "
                "Give it a sign, or split it into several label sets."
            )
        self.rows: list[_Row] = []
        self.populations: list[Population] = []
        for (name, phenotype), own in zip(table.items(), signs, strict=True):
            self._add(name, phenotype.get(PARENT), own)
        self.overlaps = [
            (first, second)
            for second, later in enumerate(self.rows)
            for first, earlier in enumerate(self.rows[:second])
            if earlier.parent == later.parent
            and not (earlier.above | later.above) & (earlier.below | later.below)
            and not later.holds(earlier)  # A catch-all is meant to overlap what comes before it.
        ]
        self.parents = list(dict.fromkeys(row.parent for row in self.rows))
        self.key = digest(self.rows)

    @property
    def tallies(self) -> dict[str, str]:
        names = [population.name for population in self.populations]
        tallies = {
            "incomplete": "A marker of the phenotypes is NaN or infinite, so they have no label."
        }
        for parent in self.parents:
            tallies[f"unmatched {parent}"] = (
                "They match no phenotype, so they belong to no population."
                if parent is None
                else f"They are {names[parent]!r}, and match none of the phenotypes within it."
            )
        for first, second in self.overlaps:
            tallies[f"overlap {first} {second}"] = (
                f"They match both {names[first]!r} and {names[second]!r}, and count as "
                f"{names[first]!r}, which comes first."
            )
        return tallies

    def match(self, codes: np.ndarray, counts: np.ndarray) -> Labelled:
        """Membership for each distinct code of `sign_codes`, which `counts` events have."""
        complete = codes >= 0
        fits = [(codes & (row.above | row.below)) == row.above for row in self.rows]
        free: dict[int | None, np.ndarray] = {None: complete}
        members = np.empty((len(codes), len(self.rows)), bool)
        for at, row in enumerate(self.rows):
            free[at] = members[:, at] = fits[at] & free[row.parent]
            free[row.parent] = free[row.parent] & ~fits[at]
        events = {"incomplete": ~complete}
        events |= {f"unmatched {parent}": free[parent] for parent in self.parents}
        events |= {f"overlap {a} {b}": members[:, a] & fits[b] for a, b in self.overlaps}
        return Labelled(
            members, {name: int(counts[at].sum()) for name, at in events.items() if at.any()}
        )

    def _add(self, name: str, parent: str | None, signs: dict[str, list[str]]) -> None:
        names = [population.name for population in self.populations]
        if parent is not None and parent not in names:
            raise InputError(
                f"The parent of {name!r} is {parent!r}, which is no population above it. List "
                "each parent before its children." + f" {suggest(parent, names)}" * bool(names)
            )
        at = None if parent is None else names.index(parent)
        _, above, below = _Row(None, 0, 0) if at is None else self.rows[at]
        for bit, (marker, cut) in enumerate(self._bits):
            if levels := signs.get(marker):
                above |= (LEVELS.index(levels[0]) > CUTS.index(cut)) << bit
                below |= (LEVELS.index(levels[-1]) <= CUTS.index(cut)) << bit
        row = _Row(at, above, below)
        if clash := above & below:
            marker, _ = self._bits[clash.bit_length() - 1]
            raise InputError(
                f"{name!r} contradicts its parent {parent!r} on {marker}. Correct one."
            )
        for other, earlier in zip(names, self.rows, strict=True):
            if earlier.parent == at and earlier.holds(row):
                raise InputError(
                    f"No event can be {name!r}, because {other!r} comes first and takes them all. "
                    f"Give it the parent {other!r}, or move it up."
                )
        inherited = {} if at is None else self.populations[at].phenotype
        phenotype = inherited | {marker: levels[0] for marker, levels in signs.items()}
        self.rows.append(row)
        self.populations.append(Population(name=name, parent=parent, phenotype=phenotype))


def _cuts_for(marker: str, signs: list[dict[str, list[str]]]) -> tuple[str, ...]:
    """A marker has the levels `low` and `++` only if some phenotype names them."""
    levels = {level for own in signs for level in own.get(marker, ())}
    needed = ("low" in levels, True, "++" in levels)
    return tuple(cut for cut, is_needed in zip(CUTS, needed, strict=True) if is_needed)


@dataclass(frozen=True)
class Match:
    """The rule of one sample: a column and a value for each of the matcher's cuts."""

    matcher: Matcher
    columns: tuple[int, ...]
    cuts: tuple[float, ...]

    @property
    def key(self) -> str:
        return digest(self.matcher.key, self.columns, self.cuts)

    def __call__(self, block: Block) -> Labelled:
        from cytolake.kernels.signs import sign_codes

        # Events have few distinct patterns of signs, and each is matched once.
        pattern, codes = pd.factorize(
            sign_codes(block.values, np.array(self.columns), np.array(self.cuts))
        )
        members, tallies = self.matcher.match(codes, np.bincount(pattern))
        return Labelled(members.take(pattern, axis=0), tallies)
