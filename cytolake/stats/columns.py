"""The columns of a table of samples, read as levels, numbers, covariates and subjects."""

import re
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from cytolake.errors import InputError, UsageError, some, suggest
from cytolake.formats.cells import MISSING, tidy
from cytolake.formats.headings import words
from cytolake.formats.metadata import find_column, guess_design, visit_order
from cytolake.settings import Design

_CONTROL = re.compile(
    r"(placebo|control|ctrl|healthy|reference|vehicle|wild|non|neg|un(?!known|fav|clear)).*"
    r"|(no|not|ref)( .*)?|n|nr|false|0|wt|hc|hd|sham|alive|pre"
)
_FEWEST_CLUSTERS = 6


def named(table: pd.DataFrame, name: str) -> str:
    """The table's own spelling of a column."""
    if name in table.columns:
        return name
    if found := find_column(table.columns, str(name)):
        return found
    raise UsageError(f"The samples have no column {name!r}. {suggest(str(name), table.columns)}")


def text(value: object) -> str | None:
    """A cell as a label, or None if it is empty."""
    label = f"{value:.15g}" if isinstance(value, float) else tidy(str(value))
    return None if value is None or label in MISSING else label.removesuffix(" 00:00:00")


def labels(column: pd.Series) -> pd.Series:
    return pd.Series(_texts(column), column.index, object, column.name)


def levels(column: pd.Series, *, timed: bool = False) -> pd.Series:
    """Labels in order: visits by time, and groups with the likely control first."""
    found = _texts(column)
    distinct = {label for label in found if label is not None}
    if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered:
        order = list(dict.fromkeys(t for t in map(text, column.cat.categories) if t in distinct))
    elif pd.api.types.is_any_real_numeric_dtype(column):
        order = [*sorted(distinct, key=float)]
    elif timed:
        order = [*visit_order(distinct)]
    else:
        order = [*sorted(distinct, key=lambda level: (not _is_control(level), level))]
    place: dict[str | None, int] = {label: at for at, label in enumerate(order)}
    codes = [place.get(label, -1) for label in found]
    return pd.Series(pd.Categorical.from_codes(codes, order), column.index, name=column.name)


def _texts(column: pd.Series) -> list[str | None]:
    found = list(map(text, column.tolist()))
    _refuse_twins(column, found, str.casefold)
    return found


def require_one_spelling(column: pd.Series) -> None:
    """`P-01` beside `P1` would pass for two subjects, and so for two independent ones."""

    def bare(label: str) -> tuple[str, ...]:
        spaced = re.sub(r"(?<=\w)-(?=\w)|\.0$|_", " ", label.casefold())
        parts = re.findall(r"\d+\.\d+|\d+|[^\d\s](?:\s*[^\d\s])*", spaced)
        return tuple(part.lstrip("0").replace(" ", "") for part in parts)

    _refuse_twins(column, _texts(column), bare)


def _refuse_twins(column: pd.Series, found: list[str | None], key: Callable[[str], object]) -> None:
    spellings: dict[object, str] = {}
    for label in sorted(filter(None, set(found))):
        if (twin := spellings.setdefault(key(label), label)) != label:
            raise InputError(
                f"{column.name} holds both {twin!r} and {label!r}. Spell them alike if they are "
                "the same, and rename one if not."
            )


def _is_control(level: str) -> bool:
    return bool(_CONTROL.fullmatch(" ".join(words(level))))


def level_named(column: pd.Series, wanted: object) -> str:
    known = list(column.cat.categories)
    if (label := text(wanted)) not in known:
        raise UsageError(f"No sample has {column.name} {wanted!r}. {suggest(str(wanted), known)}")
    return str(label)


def numbers(column: pd.Series) -> pd.Series:
    """Floats, with infinite values missing."""
    if not pd.api.types.is_numeric_dtype(column):
        cells = pd.Series([text(value) for value in column], column.index, name=column.name)
        column = pd.to_numeric(cells, errors="coerce")
        if len(wrong := cells[cells.notna() & column.isna()].unique()):
            raise InputError(
                f"{column.name} must hold numbers, but holds {some(map(repr, wrong), 3)}. "
                "Correct those cells or leave them empty."
            )
    column = column.astype(np.float64)
    return column.where(np.isfinite(column))


def covariate(column: pd.Series) -> pd.Series:
    """Numbers if it mostly holds numbers, so that one stray word cannot make ages categories."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return levels(column)
    if pd.api.types.is_datetime64_any_dtype(column):
        return (column - column.min()).dt.total_seconds()
    if pd.api.types.is_numeric_dtype(column):
        return numbers(column)
    cells = labels(column).dropna()
    numeric = pd.to_numeric(cells, errors="coerce").notna().sum() > len(cells) / 2
    return numbers(column) if numeric else levels(column)


def coded(column: pd.Series) -> np.ndarray:
    """A column of a regression for a number, or one for each level of a category."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = column.cat.codes.to_numpy()
        return (codes[:, None] == np.unique(codes)).astype(np.float64)
    values = column.to_numpy(np.float64)
    return ((values - values.mean()) / (values.std() or 1))[:, None]


def overlooked_subject(table: pd.DataFrame, design: Design, taken: Iterable[str]) -> str | None:
    """A column that plainly says who the samples came from, by its name or by how it repeats."""
    guessed, _ = guess_design(table)
    if guessed.subject:
        return guessed.subject if may_repeat(labels(table[guessed.subject])) else None
    occasions = [name for name in (design.visit or guessed.visit, design.group) if name]
    for name in table.columns.difference([*taken, *occasions], sort=False):
        column = table[name]
        if not occasions or pd.api.types.is_float_dtype(column) or column.hasnans:
            continue
        once_each = not table.duplicated([name, *occasions]).any()
        if once_each and column.nunique() > 2 and column.duplicated(keep=False).mean() > 0.5:
            return name
    return None


def may_repeat(subjects: pd.Series) -> bool:
    """A sample of nobody might be a repeat of anybody, as under a spreadsheet's merged cell."""
    return bool(subjects.count()) and subjects.nunique() < len(subjects)


def possible_subject(table: pd.DataFrame, group: str | None, taken: Iterable[str]) -> str | None:
    """A column of text that divides the groups into many small sets, as subjects or cages do."""
    for name in table.columns.difference([*taken], sort=False) if group else ():
        if pd.api.types.is_numeric_dtype(table[name]):
            continue
        sets = table[group].groupby(table[name].map(text).to_numpy())
        repeats = (sets.size() > 1).sum() >= _FEWEST_CLUSTERS
        if repeats and (sets.nunique() <= 1).all():
            return name
    return None
