"""What the directions of a map mean."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
import xarray as xr

from cytolake.cohort import Cohort
from cytolake.cohort.arrays import as_cohort
from cytolake.errors import UsageError, some
from cytolake.ordination.explanatory import components
from cytolake.ordination.quantities import quantities


def explain(
    space: xr.Dataset,
    cohort: Cohort | Mapping[Any, Any],
    *,
    thresholds: Mapping[str, float] | None = None,
    axes: int = 5,
    permutations: int = 999,
) -> pd.DataFrame:
    """The explanatory component of U1, U2, U3 and each column of the sample sheet.

    Args:
        space: A map from `pcoa`.
        cohort: The cohort, or the arrays, that the map was made from.
        thresholds: Above which a marker is positive, on the prepared scale; else estimated.
        axes: How many leading axes to relate each quantity to.
        permutations: For the baseline and the p-value. Subjects are permuted, not samples.

    Returns:
        A row for each quantity, with its direction on the axes, `r2`, `r2_cv` and `q`.

    Example::

        cl.explain(cl.pcoa(d), cohort).nlargest(5, "r2")
    """
    cohort = as_cohort(cohort)
    table = quantities(cohort, thresholds=thresholds)
    if strangers := [name for name in space.indexes["sample"] if name not in table.index]:
        raise UsageError(
            f"The map has samples that the cohort lacks ({some(strangers)}). "
            "Pass the cohort that the distances came from."
        )
    subject = cohort.design.subject
    return components(
        space,
        table,
        subjects=cohort.samples[subject] if subject else None,
        design=cohort.design,
        axes=axes,
        permutations=permutations,
        seed=cohort.seed,
    )
