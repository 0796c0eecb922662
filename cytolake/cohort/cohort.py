"""A lazy selection of prepared samples."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import pandas as pd

from cytolake.cohort.census import Census, take_census
from cytolake.cohort.events import Gate, Sample
from cytolake.errors import InputError, UsageError, counted, some, suggest
from cytolake.formats.recording import Header
from cytolake.notes import Choice, Omission
from cytolake.prepare import Preparation, choose_markers
from cytolake.prepare.spelling import marker_key
from cytolake.settings import Design
from cytolake.store.bucket import Bucket
from cytolake.store.events import StoredEvents
from cytolake.store.labels import LabelSet, LabelStore
from cytolake.store.pins import Fitted, Pins

if TYPE_CHECKING:
    import dask.dataframe as dd

Value = TypeVar("Value")


class Step(Protocol):
    """Something done to a cohort after it was made: narrowing, masking or normalising."""

    @property
    def scope(self) -> Any:
        """JSON that tells it from other steps, and stays the same as samples are added.

        A list stands for a population, so any other step gives a dictionary.
        """

    @property
    def adjusts(self) -> bool:
        """Whether it changes prepared values, as opposed to choosing events."""

    def apply(self, cohort: "Cohort") -> "Cohort":
        """Called by `Cohort.then`, and again on the same samples when markers are added."""


@dataclass(frozen=True)
class Within:
    """The step that narrows a cohort to a population."""

    labels: LabelSet
    population: str
    adjusts = False

    @property
    def scope(self) -> list[str]:
        return [self.population, self.labels.definition]

    def apply(self, cohort: "Cohort") -> "Cohort":
        column = self.labels.position(self.population)
        inside = cohort._having(
            self.labels,
            lambda member, found: replace(member, gates=(*member.gates, Gate(found, column))),
        )
        return replace(inside, narrowed=(*cohort.narrowed, (self.labels, self.population)))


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
    headers: Mapping[str, Header] = field(default_factory=dict)
    """Of the files. Arrays and merged tubes have none."""
    narrowed: tuple[tuple[LabelSet, str], ...] = ()
    """The populations that its events belong to, each with its label set."""
    labels: LabelSet | None = None
    """The label set whose membership its blocks carry."""
    remake: Callable[[Preparation], "Cohort"] | None = None
    """The same selection, before any step, under another preparation."""
    steps: tuple[Step, ...] = ()
    """What was done to it since it was made, in order."""

    def __post_init__(self) -> None:
        if not self.narrowed:  # `replace(cohort, narrowed=())` forgets those steps too.
            others = tuple(step for step in self.steps if not isinstance(step, Within))
            object.__setattr__(self, "steps", others)

    def __len__(self) -> int:
        return len(self.members)

    def __repr__(self) -> str:
        events = counted(int(self.samples["events"].sum()), "event")
        if self.narrowed:
            events = f"within {' and '.join(name for _, name in self.narrowed)}"
        return f"<Cohort of {counted(len(self), 'sample')}, {events}: {some(self.columns, 12)}>"

    @property
    def bucket(self) -> Bucket:
        return self.pins.bucket

    @property
    def scope(self) -> list[Any]:
        """Its steps, in a form that stays the same as samples are added."""
        return [step.scope for step in self.steps]

    def then(self, step: Step) -> "Cohort":
        """The cohort after one more step, which it remembers."""
        return replace(step.apply(self), steps=(*self.steps, step))

    def within(self, population: str) -> "Cohort":
        """The same samples, narrowed to a population. `set:name` tells namesakes apart."""
        return self.then(Within(*LabelStore(self.bucket).holding(population)))

    def with_labels(self, labels: LabelSet) -> "Cohort":
        """The samples that the set has labelled, with each event's membership in their blocks."""
        labelled = self._having(labels, lambda member, found: replace(member, labels=found))
        return replace(labelled, labels=labels)

    def with_markers(self, markers: Iterable[str]) -> "Cohort":
        """The same samples on their markers and, after those, any of these that they lack."""
        known = set(map(marker_key, self.markers))
        named = (self._carried_by(name) for name in markers if marker_key(name) not in known)
        more = {key: name for name in named if (key := marker_key(name)) not in known}
        if not more:
            return self.unprojected
        if self.remake is None:
            missing = next(iter(more.values()))
            raise UsageError(f"There is no marker {missing!r}. {suggest(missing, self.markers)}")
        wider = {"markers": (*self.markers, *more.values()), "sma": None}
        remade = self.remake(self.preparation.model_copy(update=wider))
        return reduce(Cohort.then, self.steps, remade)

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
        asked = [question, scale, self.columns, self.where, self.scope, self.seed]
        return self.pins.get(asked, fit)

    def by_column(
        self, setting: str, given: Mapping[str, Value], fit: Callable[[], Mapping[str, Value]]
    ) -> dict[str, Value]:
        """A value for each column, in order: as given, and fitted for the rest."""
        for name in given:
            if name not in self.columns:
                raise UsageError(
                    f"`{setting}` names {name!r}, which is not analysed. Correct or delete it. "
                    + suggest(name, self.columns)
                )
        values = given if len(given) == len(self.columns) else {**fit(), **given}
        return {name: values[name] for name in self.columns}

    def _carried_by(self, name: str) -> str:
        """The marker on the channel of this name. Other names are left for `remake` to judge."""
        with suppress(UsageError):
            alone = self.preparation.model_copy(update={"markers": (name,)})
            return choose_markers(self.headers, alone)[0].chosen_markers()[0]
        return name

    def _having(
        self, labels: LabelSet, attach: Callable[[Sample, StoredEvents], Sample]
    ) -> "Cohort":
        members = {
            name: attach(member, found)
            for name, member in self.members.items()
            if (found := labels.membership(self.bucket, member.stored.content, member.size))
        }
        reason = f"The label set {labels.name!r} does not cover it. Label a cohort that holds it."
        if not members:
            raise InputError(f"No sample is left. {next(iter(self.members))}: {reason}")
        missing = [
            Omission("sample", n, reason, problem=True) for n in self.members if n not in members
        ]
        samples = self.samples.loc[list(members)]
        return replace(
            self, samples=samples, members=members, omissions=(*self.omissions, *missing)
        )
