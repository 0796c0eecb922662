"""Frozen splits and folds by subject. A subject is never on both sides of one."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Self

import pandas as pd
from pydantic import Field, model_validator

from cytolake.audit.opening import bucket_of
from cytolake.cohort import Cohort
from cytolake.errors import InputError, UsageError, counted, some, suggest
from cytolake.lake import Lake
from cytolake.settings import Settings, from_arguments
from cytolake.store.bucket import Bucket
from cytolake.store.keys import digest
from cytolake.store.sealed import Shelf

Names = tuple[str, ...]
Count = Annotated[int, Field(ge=2)]


class Splitting(Settings):
    """How samples are split. Lists may name subjects or samples."""

    test: Annotated[float, Field(ge=0, lt=1)] | Names = 1 / 3
    """The share of subjects to hold out for the final test, or those to hold out."""
    folds: Count | tuple[Names, ...] = 5
    """How many folds the other subjects form, or the folds themselves."""
    inner: Count | None = None
    """Nested folds within each fold's training subjects."""
    subject: str | None = None
    """The column of subjects; `sample` if each sample is its own. By default, the design's."""
    seed: int = 0


@dataclass(frozen=True)
class Fold:
    """Sample ids."""

    train: Names
    held_out: Names
    inner: tuple["Fold", ...] = ()
    """Folds of `train` alone."""


class Split(Settings):
    """Made by `split`, and found by `load_split`. It is checked for leaks whenever it is read."""

    name: str
    splitting: Splitting
    column: str = "sample"
    """The column that named the subjects."""
    subjects: dict[str, str] = Field(repr=False)
    """Of each sample."""
    contents: dict[str, str] = Field(repr=False)
    test: Names
    """Sample ids, as are all that follow."""
    held_out: tuple[Names, ...]
    """By each fold."""
    inner_held_out: tuple[tuple[Names, ...], ...] = Field(repr=False)

    @property
    def reference(self) -> Names:
        return _without(self.subjects, self.test)

    @property
    def folds(self) -> tuple[Fold, ...]:
        return tuple(
            Fold(train, held, tuple(Fold(_without(train, own), own) for own in inner))
            for held, inner in zip(self.held_out, self.inner_held_out, strict=True)
            for train in [_without(self.reference, held)]
        )

    def table(self) -> pd.DataFrame:
        """By sample: its `subject`, its `role`, and the `fold` that holds it out."""
        folds = {sample: n for n, held in enumerate(self.held_out, 1) for sample in held}
        table = pd.DataFrame({"subject": self.subjects}).rename_axis("sample")
        roles = ["test" if sample in self.test else "reference" for sample in table.index]
        return table.assign(role=roles, fold=pd.Series(folds, dtype="Int64"))

    def leak(self, samples: pd.DataFrame) -> str | None:
        """How it leaks by the subjects of this table, which may have been corrected since."""
        if self.column not in samples:
            return None
        named = _as_text(samples[self.column].dropna())
        subjects = {sample: named.get(sample, old) for sample, old in self.subjects.items()}
        try:
            from_arguments(Split, dict(self) | {"subjects": subjects})
        except UsageError as error:
            return f"The sheet has changed since the split was made. {error} Make it again."
        return None

    def checked(self, samples: pd.DataFrame) -> Self:
        if leak := self.leak(samples):
            raise InputError(f"The split {self.name!r} cannot be used. {leak}")
        return self

    @model_validator(mode="after")
    def _leaks_nothing(self) -> Self:
        self._check_partition(self.subjects, {"the test set": self.test}, self.held_out, "fold")
        for fold, inner in zip(self.folds, self.inner_held_out, strict=True):
            if inner:
                self._check_partition(fold.train, {}, inner, "inner fold")
        return self

    def _check_partition(
        self, whole: Iterable[str], sides: dict[str, Names], folds: Sequence[Names], noun: str
    ) -> None:
        sides = sides | {f"{noun} {number}": held for number, held in enumerate(folds, 1)}
        first: dict[str, str] = {}
        for side, samples in sides.items():
            for sample in samples:
                same = f"Subject {self.subjects.get(sample)!r}", self.contents.get(sample, "")
                for key, who in zip(same, (same[0], f"The events of {sample}"), strict=True):
                    if first.setdefault(key, side) != side:
                        raise ValueError(
                            f"{who} would be in both {first[key]} and {side}, which leaks. "
                            "Keep all of a subject's samples together"
                        )
        if astray := set(whole) ^ {sample for samples in sides.values() for sample in samples}:
            raise ValueError(f"The {noun}s miss or misplace {some(sorted(astray))}. List each once")
        if len(folds) < 2 or not all(folds):
            raise ValueError(f"There must be two {noun}s or more, none of them empty")


def split(cohort: Cohort, name: str, *, replace: bool = False, **settings: Any) -> Split:
    """Split a cohort's subjects into a test set and folds, and freeze that in the lake.

    Args:
        cohort: The samples, of a lake or of a bounded sample.
        name: Making the same split again under this name changes nothing.
        replace: Let it take the place of a different split of that name.
        **settings: `test`, `folds`, `inner`, `subject` and `seed`.

    Example::

        for fold in cl.audit.split(cohort, "study", test=0.25, folds=5, inner=4).folds:
            fold.train, fold.held_out, fold.inner
    """
    if not isinstance(cohort, Cohort) or not isinstance(name, str) or not name.strip():
        raise UsageError("Give a cohort and a name: `cl.audit.split(lake.cohort(), 'study')`.")
    asked = from_arguments(Splitting, settings)
    column = asked.subject or cohort.design.subject
    subjects = _subjects(cohort, column)
    contents = {sample: member.stored.content for sample, member in cohort.members.items()}
    groups: dict[str, list[str]] = {}
    for sample, subject in subjects.items():
        groups.setdefault(subject, []).append(sample)

    def shuffled(samples: Iterable[str], purpose: object) -> list[list[str]]:
        """Their subjects' samples, in an order that their names do not affect."""
        wanted = [groups[subject] for subject in {subjects[sample] for sample in samples}]
        return sorted(
            wanted, key=lambda g: digest(asked.seed, purpose, min(contents[s] for s in g))
        )

    def dealt(samples: Names, count: int, purpose: object) -> list[Names]:
        order = shuffled(samples, purpose)
        if len(order) < count:
            raise UsageError(
                f"{counted(len(order), 'subject')} cannot form {count} folds. Ask for fewer."
            )
        return [_flat(order[number::count]) for number in range(count)]

    if isinstance(asked.test, float):
        test = _flat(shuffled(subjects, "test")[: round(asked.test * len(groups))])
        if asked.test and not test:
            raise UsageError(
                f"A share of {asked.test:g} of {counted(len(groups), 'subject')} holds out nobody. "
                "Raise `test`, or set it to 0."
            )
    else:
        test = _flat(_named(asked.test, groups, subjects))
    reference = _without(subjects, test)
    if isinstance(asked.folds, int):
        held_out = dealt(reference, asked.folds, "folds")
    else:
        held_out = [_flat(_named(fold, groups, subjects)) for fold in asked.folds]
    inner = [
        dealt(_without(reference, held), asked.inner, number) if asked.inner else []
        for number, held in enumerate(held_out)
    ]
    whose = {"column": column, "subjects": subjects, "contents": contents}
    sides = {"test": test, "held_out": held_out, "inner_held_out": inner}
    made = from_arguments(Split, {"name": name, "splitting": asked, **whose, **sides})
    splits(cohort.bucket).freeze(name, made, replace=replace)
    return made


def load_split(lake: Lake, name: str) -> Split:
    """The lake's split of that name, unless corrections to the sheet have made it leak."""
    return splits(bucket_of(lake, must_exist=True)).get(name).checked(lake.samples)


def splits(bucket: Bucket) -> Shelf[Split]:
    return Shelf(bucket, "frozen/splits", Split, "split")


def _subjects(cohort: Cohort, column: str | None) -> dict[str, str]:
    if column == "sample":
        return {sample: sample for sample in cohort.members}
    if column is None:
        raise UsageError(
            "No column names the subjects, so a split could leak one. Name it with `subject`, or "
            "say `subject='sample'` if every sample is from a different one."
        )
    if column not in cohort.samples:
        raise UsageError(f"There is no column {column!r}. {suggest(column, cohort.samples)}")
    values = cohort.samples[column]
    if values.isna().any():
        raise InputError(
            f"{some(values.index[values.isna()])}: no {column!r} is given, so a split could leak "
            "a subject. Fill it in, or exclude those samples."
        )
    subjects = _as_text(values)
    spellings = subjects.groupby(subjects.str.strip().str.casefold()).unique()
    if clash := next((list(names) for names in spellings if len(names) > 1), None):
        raise InputError(f"{some(map(repr, clash))} may be one subject. Spell them apart or alike.")
    return subjects.to_dict()


def _as_text(subjects: pd.Series) -> pd.Series:
    return subjects.convert_dtypes().astype(str)


def _named(
    names: Names, groups: Mapping[str, list[str]], subjects: Mapping[str, str]
) -> Iterator[list[str]]:
    for name in names:
        if name not in groups and name not in subjects:
            raise UsageError(f"{name!r} is no subject or sample. {suggest(name, groups)}")
        yield groups.get(name, [name])


def _flat(groups: Iterable[Iterable[str]]) -> Names:
    return tuple(sorted({sample for group in groups for sample in group}))


def _without(samples: Iterable[str], others: Iterable[str]) -> Names:
    return tuple(sorted(set(samples) - set(others)))
