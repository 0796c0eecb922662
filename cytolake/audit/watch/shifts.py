"""The test of whether one set of samples differs from another, in any marker."""

import math

import numpy as np
import pandas as pd

from cytolake.audit.watch.records import Shift
from cytolake.prepare.spelling import marker_key

QUANTILES = (0.1, 0.5, 0.9)
LEAST_SHIFT = 0.25
"""In within-sample SDs. Enough samples make any difference significant."""
_SDS_BETWEEN_DECILES = 2.563


def judge_batch(
    profiles: list[pd.DataFrame], units: list[tuple[bool, str]], false_alarms: float
) -> dict[str, object]:
    """A permutation test of the largest standardised difference over markers and quantiles.

    A profile has a row for each quantile; a unit is whether the sample is new, and its subject.
    """
    markers = {marker_key(name): name for name in profiles[0]}
    values = np.stack([p.rename(columns=marker_key)[list(markers)] for p in profiles])
    values = _comparable(values).reshape(len(values), -1)
    by_unit = pd.DataFrame(values).groupby(pd.MultiIndex.from_tuples(units), sort=False).mean()
    new = np.array([is_new for is_new, _ in by_unit.index])
    # With a margin: where the least p-value barely reaches the level, `steady` would say nothing.
    count = int(new.sum())
    if math.comb(len(new), count) < 2 * (1 + (2 * count == len(new))) / false_alarms:
        return {"verdict": "too few"}
    centred = np.nan_to_num((by_unit - by_unit.mean()).to_numpy())
    standard = centred / centred.std(axis=0).clip(1e-9)
    own = np.abs(standard[new].sum(axis=0)) * (1 - 1e-9)
    rng = np.random.default_rng(0)
    permutations = math.ceil(max(10 / false_alarms, min(100_000, 100 / false_alarms)))
    null = np.array(
        [
            np.abs(standard[rng.choice(len(new), count, replace=False)].sum(axis=0)).max()
            for _ in range(permutations)
        ]
    )
    p_values = (1 + permutations - np.searchsorted(np.sort(null), own)) / (1 + permutations)
    sizes = centred[new].mean(axis=0) - centred[~new].mean(axis=0)
    shifts: dict[str, Shift] = {}
    for at in np.argsort(-np.abs(sizes)):
        if p_values[at] <= false_alarms and abs(sizes[at]) >= LEAST_SHIFT:
            level, marker = QUANTILES[at // len(markers)], [*markers.values()][at % len(markers)]
            shifts.setdefault(marker, Shift(marker=marker, quantile=level, size=sizes[at]))
    verdict = "drifted" if shifts else "steady"
    return {"verdict": verdict, "p_value": p_values.min(), "shifts": list(shifts.values())}


def _comparable(values: np.ndarray) -> np.ndarray:
    """(samples, quantiles, markers) on an arcsinh scale, in typical within-sample SDs."""

    def typical_sd(levels: np.ndarray) -> np.ndarray:
        spans = pd.DataFrame(levels[:, -1] - levels[:, 0]).median().to_numpy()
        return np.where(spans > 0, spans / _SDS_BETWEEN_DECILES, 1)

    compressed = np.arcsinh(values / typical_sd(values))
    return compressed / typical_sd(compressed)
