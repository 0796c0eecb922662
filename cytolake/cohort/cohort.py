"""A lazy selection of prepared samples."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import pandas as pd

from cytolake.cohort.census import Census, take_census
from cytolake.cohort.events import Sample
from cytolake.errors import InputError, UsageError, counted, some, suggest
from cytolake.notes import Choice, Omission
from cytolake.prepare import Preparation
from cytolake.settings import Design
from cytolake.store.pins import Fitted, Pins

if TYPE_CHECKING:
    import dask.dataframe as dd

Value = TypeVar("Value")


@dataclass(frozen=True, repr=False, eq=False)
class Cohort:
    """Samples of a lake, and how their events are prepared. Made by `Lake.cohort`."""

    samples: pd.DataFrame
    """The rows of `lake.samples` that belong to it."""
    members: Mapping[str, Sample]
    markers: tuple[str, ...]
    columns: tuple[str, ...]
    """Of prepared events: the markers, or the axes of a projection."""
    pins: Pins
    preparation: Preparation = field(default_factory=Preparation)
    """With every default resolved."""
    design: Design = field(default_factory=Design)
    where: str | None = None
    seed: int = 0
    version: int = 0
    """Of the lake when the cohort was made."""
    choices: tuple[Choice, ...] = ()
    """The defaults that were resolved for it, with their reasons."""
    omissions: tuple[Omission, ...] = ()
    """The samples and channels that it leaves out, with their reasons."""
    other_panels: frozenset[str] = frozenset()
    """The samples among those that lack some of its markers."""

    def __len__(self) -> int:
        return len(self.members)

    def __repr__(self) -> str:
        return (
            f"<Cohort of {counted(len(self), 'sample')}, "
            f"{counted(int(self.samples['events'].sum()), 'event')}: {some(self.columns, 12)}>"
        )

    def events(self) -> "dd.DataFrame":
        """Prepared events, with a `sample` column and a partition for each stored chunk.

        Events that hold NaN are kept. With merged tubes, `imputed` lists the markers that were
        not measured on each event. Example::

            cohort.events().groupby("sample")["CD4"].mean().compute()
        """
        from cytolake.cohort.frames import event_frame  # Dask's DataFrame is slow to import

        return event_frame(self.members, self.columns)

    @cached_property
    def census(self) -> Census:
        """The usable events of each sample. The first call on new samples reads them."""
        census = take_census(self.members, self.columns)
        if not census.usable:
            first = census.omissions[0]
            raise InputError(f"No sample can be analysed. {first.name}: {first.reason}")
        return census

    @property
    def usable(self) -> dict[str, Sample]:
        return {name: self.members[name] for name in self.census.usable}

    @cached_property
    def unprojected(self) -> "Cohort":
        """The same samples on their markers, for results that name markers."""
        if self.columns == self.markers:
            return self
        members = {
            name: replace(member, recipe=member.recipe and member.recipe.without_projection())
            for name, member in self.members.items()
        }
        return replace(self, members=members, columns=self.markers)

    def pinned(self, question: Any, fit: Callable[[], Fitted]) -> Fitted:
        """A default fitted to this cohort once, and kept in the lake as samples are added."""
        scale = self.preparation.model_dump(mode="json")
        return self.pins.get([question, scale, self.columns, self.where, self.seed], fit)

    def by_column(
        self, setting: str, given: Mapping[str, Value], fit: Callable[[], Mapping[str, Value]]
    ) -> dict[str, Value]:
        """A value for each column, in order: as given, and fitted for the rest."""
        for name in given:
            if name not in self.columns:
                raise UsageError(
                    f"`{setting}` names {name!r}, which is not analysed. "
                    + suggest(name, self.columns)
                )
        values = given if len(given) == len(self.columns) else {**fit(), **given}
        return {name: values[name] for name in self.columns}
