"""Intervals of means, from resampling subjects."""

from typing import Unpack

import numpy as np
import pandas as pd
from pydantic import Field
from scipy import special

from cytolake.settings import Settings, from_arguments
from cytolake.stats.comparisons import tidied
from cytolake.stats.contrasts import by_subject, patterns
from cytolake.stats.observations import FEWEST_SUBJECTS, Data, Observations, Roles, Values, observe

_CELLS = 2**20
_QUANTITIES = 128


class Resampling(Settings):
    resamples: int = Field(10_000, ge=200, le=100_000)
    widen: bool = True
    seed: int = Field(0, ge=0)


def intervals(
    data: Data,
    values: Values = None,
    *,
    resamples: int = 10_000,
    widen: bool = True,
    seed: int = 0,
    **roles: Unpack[Roles],
) -> pd.DataFrame:
    """The mean of each group at each visit, with its 95% BCa bootstrap interval of subjects.

    Args:
        widen: Allow for few subjects as Student's t does. The textbook interval is too narrow.

    Returns:
        `n` subjects, `mean`, `low` and `high`. Fewer than three subjects get no interval.
    """
    asked = from_arguments(Resampling, {"resamples": resamples, "widen": widen, "seed": seed})
    seen = observe(data, values, roles)
    seen.warn()
    return mean_intervals(seen, asked)


def mean_intervals(seen: Observations, asked: Resampling) -> pd.DataFrame:
    quantities, parts = seen.values.columns.to_frame(index=False), []
    for group, own in seen.split("group").items():
        for visit, then in own.split("visit").items():
            values = by_subject(then.subject, then.values.to_numpy())
            mean, low, high = found = np.full((3, values.shape[1]), np.nan)
            for rows, alike in patterns(~np.isnan(values)):
                if rows.any():
                    mean[alike] = values[rows][:, alike].mean(axis=0)
                for start in range(0, len(alike) * (rows.sum() >= FEWEST_SUBJECTS), _QUANTITIES):
                    some = alike[start : start + _QUANTITIES]
                    found[1:, some] = _bca(values[rows][:, some], asked)
            labels = {"group": group, "visit": visit, "n": (~np.isnan(values)).sum(axis=0)}
            parts.append(quantities.assign(**labels, mean=mean, low=low, high=high))
    table = tidied(pd.concat(parts, ignore_index=True))
    for role in table.columns.intersection(["group", "visit"]):
        table[role] = table[role].astype(seen.role(role).dtype).cat.as_ordered()
    return table


def _bca(values: np.ndarray, asked: Resampling) -> np.ndarray:
    """Limits (2, column). A resample is a row of counts, so that one product gives all means."""
    n, mean, rng = len(values), values.mean(axis=0), np.random.default_rng(asked.seed)
    centred = np.sort(values, axis=0) - mean
    blocks, step = [], max(_CELLS // n, 1)
    for start in range(0, asked.resamples, step):
        size = min(step, asked.resamples - start)
        drawn = rng.integers(n, size=(size, n)) + n * np.arange(size)[:, None]
        blocks.append(centred.T @ np.bincount(drawn.ravel(), minlength=size * n).reshape(size, n).T)
    means = np.sort(np.hstack(blocks) / n, axis=1)

    tie = 1e-9 * np.abs(centred).max(axis=0)[:, None]
    bias = special.ndtri(((means < -tie).mean(axis=1) + (means <= tie).mean(axis=1)) / 2)
    squares = np.maximum((centred**2).sum(axis=0), 1e-100)
    acceleration = (centred**3).sum(axis=0) / (6 * squares**1.5)
    z = (
        special.stdtrit(n - 1, 0.975) * np.sqrt(n / (n - 1))
        if asked.widen
        else special.ndtri(0.975)
    )
    shifted = bias + np.array([[-z], [z]])
    shares = special.ndtr(bias + shifted / np.maximum(1 - acceleration * shifted, 1e-9))
    places = np.rint(np.nan_to_num(shares, nan=0.5) * (asked.resamples - 1)).astype(int)
    return mean + means[np.arange(len(mean)), places]
