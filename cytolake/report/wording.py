"""How metrics, quantities and numbers are put into words."""

from datetime import date
from typing import Any

import numpy as np
import pandas as pd

METRICS = {
    "densitymorph": (
        "DensityMorph",
        "asks, for every cell, whether the nearest similar cell lies in its own sample or in the "
        "other one. It responds to any change in how markers combine "
        "(doi:10.1101/2021.10.28.466371).",
    ),
    "sinkhorn": (
        "Sinkhorn",
        "is the work needed to move one sample's cells onto the other's, slightly smoothed. It "
        "responds most to large populations that shift, grow or shrink.",
    ),
    "wasserstein": (
        "Wasserstein",
        "is the least work needed to move a summary of one sample's cells onto the other's.",
    ),
    "emd": (
        "Marker-wise EMD",
        "compares the histograms of one marker at a time and adds up the differences. It cannot "
        "see co-expression, but it shows which marker differs.",
    ),
    "ged": (
        "Graph edit distance",
        "adds up the changes in the populations' sizes, in percentage points, and in the distances "
        "between them. It says what changed in terms of cell types.",
    ),
}
KINDS = {
    "U1": "Share of positive cells",
    "U2": "Brightness of positive cells",
    "U3": "Co-expression",
    "population": "Populations",
    "covariate": "Sample sheet",
}
_PHRASES = {
    "U1": "the share of {}-positive cells",
    "U2": "the brightness of {}",
    "U3": "the co-expression of {}",
    "population": "the share of the population {}",
}


def metric_name(metric: str) -> str:
    return METRICS[metric][0] if metric in METRICS else metric


def quantity_phrase(kind: str, quantity: str) -> str:
    return _PHRASES.get(kind, "{}").format(quantity)


def listed(items: list[str], word: str = "and") -> str:
    """`a, b and c`."""
    return f" {word} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def figures(value: float, digits: int = 2) -> str:
    """A number to a few significant figures, without an exponent."""
    if pd.isna(value):
        return "n/a"
    return np.format_float_positional(value, digits, fractional=False, trim="-")


def percent(share: float) -> str:
    return "n/a" if pd.isna(share) else f"{round(100 * share)}%"


def cell(value: Any) -> str:
    """A value of the sample sheet, as its author would write it."""
    if isinstance(value, date):
        return str(value).removesuffix(" 00:00:00")
    return f"{value:.15g}" if isinstance(value, float) else str(value)
