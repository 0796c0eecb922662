"""Explanatory components: the direction on the map along which each quantity grows."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.cluster import hierarchy
from threadpoolctl import threadpool_limits

from cytolake.errors import InputError, UsageError, some
from cytolake.kernels.discoveries import q_values
from cytolake.ordination.association import MIN_SUBJECTS, Association
from cytolake.ordination.maps import coordinates_of
from cytolake.settings import Design

MIN_SAMPLES = 4
SIGNIFICANT = 0.05
"""The q-value up to which a component counts as more than chance."""
MODULE_ANGLE = 45
"""The widest angle, in degrees, between two marker pairs of one module."""
_SAMPLES_AN_AXIS = 3
_ID_NAME = re.compile(r"(?i:(^|[\W_])id)$|[a-z]I[Dd]$")

Row = dict[str, Any]


def components(
    space: xr.Dataset,
    quantities: pd.DataFrame,
    *,
    subjects: pd.Series | None = None,
    design: Design | None = None,
    axes: int = 5,
    permutations: int = 999,
    seed: int = 0,
) -> pd.DataFrame:
    """Relate each column (kind, quantity) of a table indexed by sample to the map `space`.

    A number gets one row: the unit direction `LSC1`, ... of its first PLS component on the leading
    `axes`, and the `r2` along it. Text gets one row with the share of those axes' variance between
    its levels as `r2`, then a row for each `level` with its centroid. `r2_permuted`, `r2_cv` and
    `p` take the subject as the unit, and are missing below 5 subjects; `q` corrects `p` within each
    kind. Identifiers, constants and columns with fewer than 4 values get no row. The batch and the
    group of a `design` are categories even where they are coded as numbers.
    """
    if axes < 1 or permutations < 1:
        raise UsageError("Components need at least one axis and one permutation.")
    coordinates = coordinates_of(space).to_pandas()
    if quantities.columns.nlevels == 1:
        quantities = pd.concat({"covariate": quantities}, axis=1)
    if missing := sorted(set(space["sample"].values) - set(quantities.index)):
        raise InputError(f"The quantities lack rows for {some(missing)}. Index them by sample id.")
    # Ordered by position, so that no draw depends on what the samples are called.
    coordinates = coordinates.iloc[np.lexsort(coordinates.to_numpy().T), :axes]
    table = quantities.loc[coordinates.index]
    if subjects is not None:
        table = table.drop(columns=[("covariate", subjects.name)], errors="ignore")
    if design is not None:
        table = _with_codes_as_text(table, {design.batch, design.group})
    subject = _subject_numbers(subjects, coordinates.index)
    with threadpool_limits(1):
        rows = [
            row
            for known, columns in _batches(table, subject)
            for row in _fit(coordinates[known], columns, subject[known], permutations, seed)
        ]
    place = {key: number for number, key in enumerate(table.columns)}
    rows.sort(key=lambda row: place[row["kind"], row["quantity"]])
    types = {
        **dict.fromkeys(["kind", "quantity", "level"], "str"),
        **dict.fromkeys([*coordinates, "r2", "r2_permuted", "r2_cv", "p", "q"], "float64"),
        **dict.fromkeys(["axes", "samples", "subjects"], "int64"),
        "plotted": "bool",
    }
    result = pd.DataFrame(rows, columns=list(types))
    result = result.astype(types).assign(
        level=lambda new: new["level"].mask(result["level"].isna())
    )
    result["q"] = result.groupby("kind")["p"].transform(q_values).astype("float64")
    result["module"] = _modules(result, list(coordinates))
    return result


def _with_codes_as_text(table: pd.DataFrame, names: set[str | None]) -> pd.DataFrame:
    """Site 2 does not lie between sites 1 and 3, so a trend would miss its effect."""
    table = table.copy()
    for key in (("covariate", name) for name in names if ("covariate", name) in table):
        codes = table[key]
        if pd.api.types.is_any_real_numeric_dtype(codes) and 2 * codes.nunique() <= codes.count():
            table[key] = codes.map(lambda code: f"{code:.15g}", na_action="ignore")
    return table


def _subject_numbers(subjects: pd.Series | None, samples: pd.Index) -> np.ndarray:
    """A number for each sample's subject. A sample without one is its own subject."""
    alone = len(samples) + np.arange(len(samples))
    if subjects is None:
        return alone
    numbers = pd.factorize(subjects.reindex(samples))[0]
    return np.where(numbers < 0, alone, numbers)


def _batches(
    table: pd.DataFrame, subject: np.ndarray
) -> Iterator[tuple[np.ndarray, dict[Any, np.ndarray]]]:
    """Usable columns and where they are known: each category, then numbers with the same gaps."""
    numbers: dict[bytes, dict[Any, np.ndarray]] = defaultdict(dict)
    for key, column in table.items():
        values, known = _values(column)
        values = values[known]
        if len(values) < MIN_SAMPLES or (values == values[0]).all():
            continue
        if key[0] == "covariate" and _identifies(str(key[1]), values, subject[known]):
            continue
        if values.dtype == object:
            yield known, {key: values}
        else:
            numbers[known.tobytes()][key] = values
    for gaps, columns in numbers.items():
        yield np.frombuffer(gaps, dtype=bool), columns


def _values(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """A column as floats or as text, and where it has a value."""
    if pd.api.types.is_datetime64_any_dtype(column):
        column = (column - column.min()) / pd.Timedelta(days=1)
    if pd.api.types.is_any_real_numeric_dtype(column):
        values = column.to_numpy(dtype=np.float64, na_value=np.nan)
        return values, np.isfinite(values)
    return np.array([str(value) for value in column], dtype=object), column.notna().to_numpy()


def _identifies(name: str, values: np.ndarray, subject: np.ndarray) -> bool:
    """Whether a column only names samples or subjects."""
    distinct = len(set(values))
    one_a_subject = distinct == len(set(subject)) == len(set(zip(values, subject, strict=True)))
    if values.dtype == object:
        return one_a_subject or 2 * distinct > len(values)
    counts_up = distinct >= 10 and bool((np.diff(np.unique(values)) == 1).all())
    return (one_a_subject or distinct == len(values)) and (counts_up or bool(_ID_NAME.search(name)))


def _fit(
    coordinates: pd.DataFrame,
    columns: dict[Any, np.ndarray],
    subject: np.ndarray,
    permutations: int,
    seed: int,
) -> Iterator[Row]:
    values = np.column_stack(list(columns.values()))
    categorical = values.dtype == object
    if categorical:
        level, levels = pd.factorize(values[:, 0])
        u = np.eye(len(levels))[level]
    else:
        # Squares of huge or tiny numbers would overflow or vanish. A power of two rounds nothing.
        u = np.ldexp(values, -np.frexp(np.abs(values).max(axis=0))[1])
        u = (u - u.mean(axis=0)) / u.std(axis=0)
    # Few samples lie exactly in as few dimensions, where anything would fit perfectly.
    x = coordinates.to_numpy()[:, : (len(u) - 1) // _SAMPLES_AN_AXIS]
    if not np.ptp(x, axis=0).any():
        return
    found = Association(x - x.mean(axis=0), u, pd.factorize(subject)[0], categorical)
    strength = {"r2": found.r2()}
    if found.subjects >= MIN_SUBJECTS:
        rng = np.random.default_rng(seed)
        strength["r2_cv"] = found.cross_validated_r2(rng)
        strength["r2_permuted"], strength["p"] = found.permuted(permutations, rng)
    directions = np.pad(found.directions(), ((0, coordinates.shape[1] - x.shape[1]), (0, 0)))
    for number, (kind, quantity) in enumerate(columns):
        row = {"kind": kind, "quantity": quantity, "axes": x.shape[1]}
        row["plotted"] = kind != "U3" or np.quantile(values[:, number], 0.75) >= 0
        whole = row | {name: scores[number] for name, scores in strength.items()}
        whole |= {"samples": len(u), "subjects": found.subjects}
        if not categorical:
            yield whole | dict(zip(coordinates, directions[:, number], strict=True))
            continue
        yield whole
        for code in np.argsort(levels):
            members = level == code
            size = {"samples": members.sum(), "subjects": len(set(subject[members]))}
            centroid = coordinates.to_numpy()[members].mean(axis=0)
            yield (
                row
                | size
                | {"level": levels[code], **dict(zip(coordinates, centroid, strict=True))}
            )


def _modules(table: pd.DataFrame, axes: list[str]) -> pd.Series:
    """Number the bundles of plotted marker pairs that point one way, the strongest first."""
    pairs = table[(table["kind"] == "U3") & table["plotted"] & (table["q"] <= SIGNIFICANT)]
    if len(pairs) < 2:
        return pd.Series(pd.NA, index=table.index, dtype="Int64")
    chord = 2 * np.sin(np.radians(MODULE_ANGLE) / 2)
    tree = hierarchy.linkage(pairs[axes].to_numpy(), "complete")
    bundle = pd.Series(hierarchy.fcluster(tree, chord, "distance"), index=pairs.index)
    bundle = bundle[bundle.duplicated(keep=False)]
    rank = pairs["r2"].groupby(bundle).sum().rank(method="first", ascending=False)
    return bundle.map(rank).reindex(table.index).astype("Int64")
