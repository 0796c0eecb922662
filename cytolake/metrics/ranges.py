"""Where nearly all of a cohort's events lie in each column."""

from typing import Annotated

import numpy as np
from pydantic import AfterValidator

from cytolake.cohort import Cohort
from cytolake.cohort.pooled import fit_to_pooled, tidy

PERCENTILES = 0.1, 99.9


def _ordered(limits: tuple[float, float]) -> tuple[float, float]:
    if limits[0] > limits[1]:
        raise ValueError("put the lower limit first")
    return limits


Range = Annotated[tuple[float, float], AfterValidator(_ordered)]


def pooled_ranges(cohort: Cohort) -> dict[str, Range]:
    """Each column's 0.1st and 99.9th percentile."""
    limits, _ = cohort.pinned(
        "ranges", lambda: (fit_to_pooled(cohort.usable.values(), _percentiles), [])
    )
    return {column: (low, high) for column, (low, high) in zip(cohort.columns, limits, strict=True)}


def _percentiles(pool: np.ndarray) -> list[Range]:
    # Actual events: interpolation would let one wild event pull the range of a small pool.
    low, high = np.percentile(pool, PERCENTILES, axis=0, method="nearest")
    return [(tidy(a, b - a), tidy(b, b - a)) for a, b in zip(low, high, strict=True)]
