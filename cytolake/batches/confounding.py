"""Whether a technical factor goes together with the groups or the visits."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from cytolake.stats import columns
from cytolake.stats.regression import Untestable, basis, separate

UNEVEN_BELOW = 0.01
"""The p-value."""
UNEVEN_FROM = 0.05
"""The overlap."""


def confounding(subjects: pd.Series, wanted: pd.Series, factor: pd.Series) -> dict[str, Any] | None:
    """How a column of the design is spread over a factor. A subject counts once at each level.

    `overlap` is the share of the column that the factor predicts, beyond chance. The verdict is
    `confounded` where no test could tell the two apart.
    """
    table = pd.DataFrame({"subject": subjects, "wanted": wanted, "factor": factor}).dropna()
    if min(table["wanted"].nunique(), table["factor"].nunique()) < 2:
        return None
    units = [table["subject"], table["wanted"]]
    term, batches = (
        pd.DataFrame(columns.coded(table[name].astype("category")), table.index)
        .groupby(units)
        .mean()
        .to_numpy()
        for name in ("wanted", "factor")
    )
    mean = np.full((len(term), 1), len(term) ** -0.5)
    own, others = basis(term, mean), basis(batches, mean)
    shared, df = ((own.T @ others) ** 2).sum(), own.shape[1] * others.shape[1]
    chance = df / (len(term) - 1)
    overlap = max(shared - chance, 0) / max(own.shape[1] - chance, 1e-6)
    p = special.chdtrc(df, (len(term) - 1) * shared) if df else 1.0
    verdict = "uneven" if p < UNEVEN_BELOW and overlap >= UNEVEN_FROM else "balanced"
    try:
        apart = separate("it", term, mean, {"the factor": batches})[1]
        verdict = "confounded" if apart.shape[1] < own.shape[1] else verdict
    except Untestable as reason:
        verdict = "confounded" if "confounded" in str(reason) else "too few subjects"
    return {"subjects": table["subject"].nunique(), "overlap": overlap, "p": p, "verdict": verdict}
