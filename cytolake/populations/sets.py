"""The `labels:` block of a pipeline: several label sets, made in order."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, model_validator

from cytolake.cohort import Cohort
from cytolake.errors import CytolakeError, UsageError, suggest
from cytolake.notes import Choice, Omission
from cytolake.populations.clusters import Clusters
from cytolake.populations.column import Column
from cytolake.populations.defaults import default_labeller
from cytolake.populations.gates import Gates
from cytolake.populations.labeller import Labeller
from cytolake.populations.labelling import default_name, free_name, make_labels
from cytolake.populations.phenotypes import Phenotypes
from cytolake.populations.probabilities import Probabilities
from cytolake.populations.thresholds import edited_thresholds
from cytolake.settings import Settings
from cytolake.store.labels import LabelSet


def _short_for(labeller: type[Labeller], field: str, short: Any, written: Any) -> BeforeValidator:
    """`gates: trial.wsp` is `gates: {file: trial.wsp}`."""
    return BeforeValidator(
        lambda given: {field: given} if type(given) is short else given,
        json_schema_input_type=labeller | written | None,
    )


class LabelSettings(Settings):
    """One label set: one way of labelling, perhaps within a population of an earlier set."""

    within: str | None = None
    """A population of an earlier set. Events outside it get no label."""
    column: Annotated[Column | None, _short_for(Column, "column", str, str)] = None
    """Labels that the files hold, in the column of this name."""
    probabilities: Annotated[
        Probabilities | None, _short_for(Probabilities, "columns", list, list[str])
    ] = None
    """A column of probabilities for each class."""
    phenotypes: Annotated[Phenotypes | None, _short_for(Phenotypes, "file", str, str)] = None
    """A table of -, low, + and ++ for each marker, with thresholds."""
    gates: Annotated[Gates | None, _short_for(Gates, "file", str, str)] = None
    """Gates from Gating-ML or a FlowJo workspace, or typed."""
    clusters: Annotated[Clusters | None, _short_for(Clusters, "count", int, int)] = None
    """Clusters that all samples share, named by their phenotypes."""

    @model_validator(mode="before")
    @classmethod
    def _bare_kind(cls, given: object) -> object:
        """`clusters`, or `clusters:` with nothing after it, asks for the defaults."""
        given = {given: None} if isinstance(given, str) else given
        if isinstance(given, dict) and all(given.get(kind) is None for kind in cls.kinds()):
            return given | {kind: {} for kind in cls.kinds() if kind in given}
        return given

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in self.kinds()) != 1:
            raise ValueError(f"give exactly one of {', '.join(self.kinds())}")
        return self

    @classmethod
    def kinds(cls) -> list[str]:
        return [name for name in cls.model_fields if name != "within"]

    @property
    def method(self) -> Labeller:
        return next(found for kind in self.kinds() if (found := getattr(self, kind)) is not None)

    def located(self, folder: str) -> Self:
        """A copy in which every path is absolute, taking relative ones from `folder`."""
        return self.model_copy(update={self.method.kind: self.method.located(folder)})


@dataclass(frozen=True)
class LabelSets:
    """What `make_sets` did."""

    settings: dict[str, LabelSettings]
    """With every default resolved."""
    sets: dict[str, LabelSet]
    choices: list[Choice]
    """Their settings are dotted places under `labels`."""
    omissions: list[Omission]


def make_sets(
    cohort: Cohort,
    settings: Mapping[str, LabelSettings],
    thresholds: Mapping[str, float] | None = None,
) -> LabelSets:
    """Make every set, in order. Given none, make the default one, named by these thresholds."""
    made = LabelSets({}, {}, [], [])
    if not settings:
        method, choices = default_labeller(cohort)
        if isinstance(method, Clusters):
            method = Clusters(thresholds=edited_thresholds(cohort, thresholds) or None)
        made.choices.extend(choices)
        name = free_name(default_name(method.kind, cohort.scope), cohort)
        settings = {name: LabelSettings.model_validate({method.kind: method})}
    for name, entry in settings.items():
        try:
            scope = cohort if entry.within is None else narrowed(cohort, entry.within, made.sets)
            done = make_labels(scope, entry.method, name)
        except CytolakeError as error:
            raise type(error)(f"In `labels.{name}`: {error}") from error
        place = f"labels.{name}.{entry.method.kind}"
        made.settings[name] = entry.model_copy(update={entry.method.kind: done.method})
        made.sets[name] = done.labels
        made.choices.extend(replace(c, setting=f"{place}.{c.setting}") for c in done.choices)
        made.omissions.extend(done.omissions)
    return made


def narrowed(cohort: Cohort, population: str, sets: Mapping[str, LabelSet]) -> Cohort:
    """`cohort.within`, among these sets alone: the lake may hold others from earlier runs."""
    spellings = {f"{own}:{name}": name for own, labels in sets.items() for name in labels.names}
    found = [full for full, name in spellings.items() if population in (full, name)]
    if len(found) > 1:
        raise UsageError(
            f"Several label sets have {population!r}. Write {' or '.join(map(repr, found))}."
        )
    if not found:
        remedy = suggest(population, spellings.values()) if sets else "List its set first."
        raise UsageError(f"No earlier label set has the population {population!r}. {remedy}")
    return cohort.within(found[0])
