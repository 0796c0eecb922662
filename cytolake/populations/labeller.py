"""What a way of labelling events must provide."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike, fspath
from typing import Annotated, Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np
from pydantic import BeforeValidator

from cytolake.cohort import Cohort
from cytolake.cohort.events import Block
from cytolake.notes import Choice
from cytolake.settings import Settings
from cytolake.store.labels import Population

MOST_POPULATIONS = 1_000

FilePath = Annotated[
    str, BeforeValidator(lambda given: fspath(given) if isinstance(given, PathLike) else given)
]


class Labelled(NamedTuple):
    members: np.ndarray
    """(events, populations) booleans, or float32 weights from 0 to 1."""
    tallies: Mapping[str, int] = {}
    """Events that the user should hear of, by the names in `Labeller.tallies`."""


def one_each(positions: np.ndarray, populations: int) -> np.ndarray:
    """Membership from the position of each event's population, which is -1 for none."""
    return np.eye(populations + 1, populations, dtype=bool).take(positions, axis=0)


class Rule(Protocol):
    """Labels one sample, a block at a time, on a worker. No event may affect another."""

    @property
    def key(self) -> str:
        """A digest of all that it depends on, apart from the sample's prepared events."""

    def __call__(self, block: Block) -> Labelled:
        """`block.values` are the cohort's markers, and may hold NaN."""


@dataclass(frozen=True)
class Scheme:
    populations: tuple[Population, ...]
    """In the order of the columns of `Labelled.members`, each parent before its children."""
    rules: Mapping[str, Rule | str]
    """For each of the cohort's usable samples, its rule or the reason why it has none."""
    model: str = ""
    """A digest of what the labels depend on beyond the labeller's fields, such as a file."""
    tallies: Mapping[str, str] = field(default_factory=dict)
    """More of `Labeller.tallies`, for sentences that name populations."""
    reads: tuple[int, ...] | None = None
    """If given, `block.values` hold only these of the cohort's markers, which saves time."""


class Labeller(Settings):
    """A way to label events. Its fields are what users write, and None means "fit to the data"."""

    kind: ClassVar[str]
    """Its key in `pipeline.yaml`, and the default name of its label set."""
    version: ClassVar[int]
    """Raise it whenever the labels change, so that stored ones are not reused."""
    tallies: ClassVar[dict[str, str]] = {}
    """For each tally that its rules report, what happened to those events, as a sentence."""

    @classmethod
    def recalled(cls, settings: Mapping[str, Any], model: str) -> Self:
        """The labeller that made a stored set, from its fields and its `Scheme.model`."""
        return cls.model_validate(settings)

    def needs(self) -> tuple[str, ...]:
        """Markers that the other methods find prepared, though the cohort may not analyse them."""
        return ()

    def located(self, folder: str) -> Self:
        """A copy in which every path is absolute, taking relative ones from `folder`."""
        return self

    def fitted(self, cohort: Cohort) -> tuple[Self, list[Choice]]:
        """A copy with a literal for each default, and the reasons; a `setting` is a field's name.

        A model too large for YAML is kept with `cohort.pinned`, and read again by `scheme`.
        """
        return self, []

    def scheme(self, cohort: Cohort) -> Scheme:
        raise NotImplementedError
