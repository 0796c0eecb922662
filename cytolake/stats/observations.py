"""What every test starts from: values by sample, and who, when and where each sample is from."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeAlias, TypedDict

import numpy as np
import pandas as pd

from cytolake.errors import CytolakeWarning, InputError, UsageError, counted, some
from cytolake.formats.metadata import guess_design
from cytolake.settings import Design, from_arguments
from cytolake.stats import columns

if TYPE_CHECKING:
    from cytolake.cohort import Cohort

Data: TypeAlias = "pd.DataFrame | Cohort"
Values: TypeAlias = str | Sequence[str] | pd.DataFrame | pd.Series | None

FEWEST_SUBJECTS = 3
"""In a group, for any test."""
MOST_LEVELS = 12
"""Of a column whose levels are compared two at a time."""


class Roles(TypedDict, total=False):
    """The keywords that name columns. They override `design`, which a cohort supplies."""

    design: Design
    subject: str | None
    visit: str | None
    group: str | None
    batch: str | None
    covariates: str | Sequence[str]


@dataclass(frozen=True, eq=False)
class Observations:
    """Rows in an order that depends on their content, so that seeded draws do too."""

    values: pd.DataFrame
    """Columns are (population, measure); a plain table's population is empty."""
    sheet: pd.DataFrame
    """The visit, group and batch as levels, the covariates, and other columns as they came."""
    subject: np.ndarray
    """Numbered from 0."""
    design: Design
    adjusted_for: tuple[str, ...]
    notes: tuple[str, ...] = ()

    def where(self, kept: "np.ndarray | pd.Series") -> "Observations":
        kept = np.asarray(kept, dtype=bool)
        return replace(
            self, values=self.values[kept], sheet=self.sheet[kept], subject=self.subject[kept]
        )

    def role(self, role: str) -> pd.Series:
        """The column of a role that the caller cannot do without."""
        if (name := getattr(self.design, role)) is None:
            raise UsageError(f"No {role} column is named. Name one with `{role}`.")
        return self.sheet[name]

    def split(self, role: str) -> dict[str | None, "Observations"]:
        """The rows at each level of a role, or all of them under None if no column has it."""
        if getattr(self.design, role) is None:
            return {None: self}
        column = self.role(role)
        present = column.cat.remove_unused_categories().cat.categories
        if len(present) > MOST_LEVELS:
            raise InputError(
                f"{column.name} has {len(present):,} different values, and at most {MOST_LEVELS} "
                "can be compared. Name a column with fewer."
            )
        return {level: self.where(column == level) for level in present}

    def without(self, role: str) -> "Observations":
        return replace(self, design=self.design.model_copy(update={role: None}))

    def baseline(self, asked: str | None) -> str:
        """By default the first visit, passing over those with under half the usual attendance."""
        visits = self.role("visit")
        if asked is not None:
            return columns.level_named(visits, asked)
        attended = pd.Series(self.subject).groupby(visits.array, observed=True).nunique()
        return str(attended.index[attended >= attended.median() / 2][0])

    def warn(self) -> None:
        for note in self.notes:
            warnings.warn(note, CytolakeWarning, stacklevel=4)


def observe(data: Data, values: Values, roles: Roles, needs: Sequence[str] = ()) -> Observations:
    """Read a public function's arguments. Rows that lack a design column or `needs` are counted."""
    table, design = sheet_of(data)
    given = {key: name for key, name in roles.items() if key not in ("design", "covariates")}
    design = from_arguments(Design, dict(roles.get("design") or design) | given)
    design = Design(**{role: name and columns.named(table, name) for role, name in design})
    covariates = [columns.named(table, name) for name in covariates_of(roles)]
    used = [name for name in (design.visit, design.group, design.batch) if name]
    parts = [design.subject, *used, *(c for c in covariates if c in (design.subject, design.group))]
    if twice := [name for name in parts if name and parts.count(name) > 1]:
        raise UsageError(f"{twice[0]} is given two roles. Name a different column for each.")
    used = list(dict.fromkeys([*used, *covariates, *needs]))

    notes = []
    asked = [*_listed(values)] if isinstance(values, str | Sequence) else []
    if not design.subject and (found := columns.overlooked_subject(table, design, used + asked)):
        if found in used:
            raise UsageError(f"{found} says who the samples came from. Name it as the `subject`.")
        design = design.model_copy(update={"subject": found})
        notes.append(f"{found} repeats or has gaps, so it is taken to name the samples' subjects.")
    if not design.subject and (found := columns.possible_subject(table, design.group, used)):
        notes.append(
            f"Samples are taken as independent, though some share a {found}. If those come from "
            "one subject, name it as the `subject`."
        )
    for name in filter(None, [design.subject, design.group]):
        columns.require_one_spelling(table[name])
    measured = _values(data, table, values, [*used, design.subject])
    table = table.loc[measured.index] if len(measured) < len(table) else table.copy()

    for name in used:
        if name in (design.visit, design.group, design.batch):
            table[name] = columns.levels(table[name], timed=name == design.visit)
        elif name in covariates:
            table[name] = columns.covariate(table[name])
    subject = np.arange(len(table))
    if design.subject and columns.may_repeat(who := columns.labels(table[design.subject])):
        table[design.subject], subject = who, pd.factorize(who)[0]
        used.append(design.subject)
    gaps = table[used].isna()
    for name in gaps.columns[gaps.any()]:
        if gaps[name].all():
            raise InputError(f"No sample has a value for {name}. Fill it in, or name another.")
        lacking = table.index[gaps[name]]
        notes.append(f"Left out for lack of {name}: {_some_samples(lacking)}.")
    complete = np.flatnonzero(~gaps.any(axis=1))
    if not len(complete):
        raise InputError(f"No sample has all of {some(used)}. Fill them in, or name fewer.")

    keys = [table[name].cat.codes for name in used if table[name].dtype == "category"]
    keys += list(np.nan_to_num(measured.to_numpy()).T[:16])
    rows = complete[np.lexsort([key[complete] for key in np.array([subject, *keys])])]
    adjusted = tuple(dict.fromkeys(filter(None, [design.batch, *covariates])))
    numbered = pd.factorize(subject[rows])[0]
    return Observations(
        measured.iloc[rows], table.iloc[rows], numbered, design, adjusted, tuple(notes)
    )


def covariates_of(roles: Roles) -> list[str]:
    names = roles.get("covariates")
    return [] if names is None else list(_listed(names))


def with_hidden_visits(seen: Observations) -> Observations:
    """Adjust for a visit column that nobody named, or dropout would pass for an effect."""
    if seen.design.visit or len(set(seen.subject)) == len(seen.subject):
        return seen
    name = guess_design(seen.sheet)[0].visit
    if name in (None, seen.design.group, *seen.adjusted_for):
        return seen
    if seen.sheet[name].nunique() > MOST_LEVELS:
        return seen
    sheet = seen.sheet.assign(**{str(name): columns.levels(seen.sheet[name], timed=True)})
    return replace(seen, sheet=sheet, adjusted_for=(*seen.adjusted_for, str(name)))


def sheet_of(data: Data) -> tuple[pd.DataFrame, Design]:
    """The samples, with the named levels of their index as columns too."""
    if isinstance(data, pd.DataFrame):
        table, design = data.set_axis(list(map(str, data.columns)), axis=1), Design()
    elif hasattr(data, "design") and hasattr(data, "samples"):
        table, design = data.samples, data.design
    else:
        raise UsageError(f"Give a pandas DataFrame or a cohort, not a {type(data).__name__}.")
    if len(table) == 0:
        raise InputError("The table has no rows. Give one with a row for each sample.")
    if len(twice := table.columns[table.columns.duplicated()]):
        raise InputError(f"The table has two columns called {twice[0]!r}. Rename one.")
    index = [name for name in table.index.names if isinstance(name, str) and name not in table]
    return table.assign(**{name: table.index.get_level_values(name) for name in index}), design


def _values(
    data: Data, table: pd.DataFrame, values: Values, taken: Sequence[str | None]
) -> pd.DataFrame:
    if isinstance(values, pd.DataFrame | pd.Series):
        return _from_frame(table, pd.DataFrame(values))
    if not isinstance(data, pd.DataFrame) and values != ():
        from cytolake.populations.table import population_table

        found = population_table(data)
        wanted = [columns.named(found, name) for name in _listed(values or "percent")]
        return _from_frame(table, found[wanted])
    if values is None:
        apart = {*taken, *table.index.names, *guess_design(table)[0].model_dump().values()}
        names = [name for name in table.select_dtypes("number") if name not in apart]
        if not names:
            raise UsageError("The table has no column of numbers to test. Name some as `values`.")
    else:
        names = [columns.named(table, name) for name in dict.fromkeys(_listed(values))]
    return _as_measures(table[names])


def _from_frame(table: pd.DataFrame, values: pd.DataFrame) -> pd.DataFrame:
    if values.index.names == ["sample", "population"]:
        if "parent" in values:  # A whole population table, of which nobody means to test it all.
            values = values[["percent"]]
        order = values.index.unique("population")
        wide = values.unstack("population").swaplevel(axis=1).astype(np.float64)
        wide = wide.reindex(columns=pd.MultiIndex.from_product([order, values.columns]))
        wide = wide.where(np.isfinite(wide)).rename_axis(columns=["population", "measure"])
    else:
        wide = _as_measures(values)
    shared = table.index[table.index.isin(wide.index)]
    if shared.empty or table.index.has_duplicates or wide.index.has_duplicates:
        raise InputError(
            f"The values ({some(wide.index, 2)}) and the samples ({some(table.index, 2)}) do not "
            "match one to one. Index both by sample id."
        )
    return wide.loc[shared]


def _as_measures(table: pd.DataFrame) -> pd.DataFrame:
    if not all(map(pd.api.types.is_numeric_dtype, table.dtypes)):
        table = table.apply(columns.numbers)
    found = table.to_numpy(np.float64, na_value=np.nan)
    names = [[""] * table.shape[1], list(map(str, table.columns))]
    index = pd.MultiIndex.from_arrays(names, names=["population", "measure"])
    return pd.DataFrame(np.where(np.isfinite(found), found, np.nan), table.index, index)


def _listed(names: str | Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def _some_samples(index: pd.Index) -> str:
    return f"{counted(len(index), 'sample')} ({some(index, 3)})"
