"""One factor against the distances between samples."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from cytolake.batches.distributions import Distributions
from cytolake.batches.factors import Factor
from cytolake.cohort import Cohort
from cytolake.errors import InputError, UsageError
from cytolake.settings import Design
from cytolake.stats.observations import Observations
from cytolake.stats.partition import Shuffling, observe_distances, partition_terms

MOST_SAMPLES = 1_000
DISTANCE_COLUMNS = (
    *("unit", "subjects", "samples", "df", "pseudo_f", "r2", "r2_chance", "p", "dispersion_p"),
    *("neighbours", "neighbours_chance", "note"),
)

Row = dict[str, Any]


def drawn(cohort: Cohort, subjects: pd.Series) -> list[str]:
    """Up to `MOST_SAMPLES`, by whole subjects. Hash order is random, and ignores names."""
    content = pd.Series({name: cohort.members[name].stored.content for name in subjects.index})
    order = content.groupby(subjects).transform("min") + content
    return list(order.sort_values().index[:MOST_SAMPLES])


def explain_distances(
    cohort: Cohort,
    factor: Factor,
    matrices: Mapping[str, xr.Dataset | pd.DataFrame],
    shapes: Distributions,
    shuffling: Shuffling,
) -> tuple[list[Row], list[Row]]:
    """A row for each metric, and one for each marker."""
    sheet = cohort.samples.assign(**{factor.name: factor.levels})
    design = cohort.design.model_copy(update={"batch": factor.name})
    tests, markers = [], []
    for metric, matrix in matrices.items():
        try:
            seen, test = _test(_among(matrix, shapes.names), sheet, design, shuffling)
        except (InputError, UsageError) as error:  # A diagnosis must not stop the analysis.
            tests.append({"metric": metric, "note": str(error)})
            continue
        tests.append({"metric": metric, **test})
        if metric == "emd" and "r2_chance" in test:
            within = test["unit"] == "within subjects"
            markers = [
                {"marker": marker, "r2": r2, "r2_chance": test["r2_chance"]}
                for marker, r2 in shapes.explained(seen, factor.name, within=within).items()
            ]
    return tests, markers


def shared_neighbours(
    matrix: np.ndarray, level: np.ndarray, subject: np.ndarray
) -> tuple[float, float]:
    """How often the nearest sample of another subject has the same level, and by chance.

    Negative codes are missing: such a level is left out, and such a subject is like no other.
    """
    eligible = ~np.eye(len(level), dtype=bool) & (level >= 0) & (level >= 0)[:, None]
    eligible &= (subject != subject[:, None]) | (subject < 0)
    if not (rows := eligible.any(axis=1)).any():
        return np.nan, np.nan
    nearest = np.where(eligible, matrix, np.inf).argmin(axis=1)
    chance = ((level == level[:, None]) & eligible)[rows].sum(axis=1) / eligible[rows].sum(axis=1)
    return (level[nearest] == level)[rows].mean(), chance.mean()


def _among(matrix: xr.Dataset | pd.DataFrame, names: pd.Index) -> xr.Dataset | pd.DataFrame:
    if isinstance(matrix, pd.DataFrame):
        return matrix
    if not len(rows := np.flatnonzero(np.isin(matrix["sample"].values, names))):
        raise UsageError("These distances are between other samples than the cohort's.")
    return matrix[["distance"]].isel(sample=rows, other=rows)


def _test(
    distances: Any, sheet: pd.DataFrame, design: Design, shuffling: Shuffling
) -> tuple[Observations, Row]:
    """Given the groups and visits or, where the design cannot tell those apart, by itself."""
    name, note = str(design.batch), ""
    for asked in (design, Design(subject=design.subject, batch=name)):
        seen, matrix = observe_distances(distances, sheet, {"design": asked})
        test = partition_terms(seen, matrix, shuffling, [name]).iloc[0].dropna().to_dict()
        if "r2" in test or not (others := " or ".join(filter(None, [asked.group, asked.visit]))):
            break
        note = f"It cannot be told apart from {others}, whose effect is included."
    if "r2" in test:
        between = test["unit"] == "between subjects"
        spare = test["subjects"] - 1 if between else test["samples"] - test["subjects"]
        test |= {"r2_chance": test["df"] / spare, "note": " ".join([note, *seen.notes]).strip()}
    same, chance = shared_neighbours(matrix, seen.sheet[name].cat.codes.to_numpy(), seen.subject)
    return seen, test | {"neighbours": same, "neighbours_chance": chance}
