"""Samples that have no close relatives, and the markers that set them apart."""

import numpy as np
import pandas as pd
import xarray as xr

from cytolake.ordination.maps import canonical_order, square_matrix

MIN_COHORT = 6
"""Fewer samples cannot say what is usual."""
MIN_SCORE = 2.0
_CLOSE_PAIRS = 0.1
_DEVIATIONS = 3.5
_MAD_TO_SD = 1.4826


def outliers(d: xr.Dataset, emd: xr.Dataset | None = None) -> pd.DataFrame:
    """The outlying samples of `d`, worst first: `sample`, `score` and `markers`.

    A sample's isolation is its distance to its k-th nearest sample (k is 2 to 5, by the size of the
    cohort), so a site or arm of more than k samples is not isolated, however far off it lies.
    `score` divides that by the largest of: the median isolation in the cohort and among those
    neighbours, the 10th percentile of all distances, and the sample's noise floor. An outlier
    scores at least 2 and is 3.5 robust standard deviations above the cohort. Given the `emd`
    distances, `markers` says where its excess distance comes from, as in `CD4 (61%), CD8 (22%)`.
    """
    matrix = square_matrix(d)
    score = np.zeros(len(matrix))
    if len(matrix) >= MIN_COHORT:
        neighbours = _neighbours(d, matrix)
        isolation = matrix[np.arange(len(matrix)), neighbours[:, -1]]
        typical = np.median(isolation)
        fence = typical + _DEVIATIONS * _MAD_TO_SD * np.median(np.abs(isolation - typical))
        # Repeated visits and large cohorts make nearest neighbours closer than is meaningful.
        close = np.quantile(matrix[np.triu_indices_from(matrix, 1)], _CLOSE_PAIRS)
        usual = np.maximum(max(typical, close), np.median(isolation[neighbours], axis=1))
        if "noise_floor" in d:
            usual = np.fmax(usual, d["noise_floor"].values)
        np.divide(isolation, usual, out=score, where=(isolation > fence) & (usual > 0))
    flagged = np.argsort(-score, kind="stable")[: (score >= MIN_SCORE).sum()]
    samples = d["sample"].values[flagged]
    markers = _responsible(emd, samples) if emd is not None and len(samples) else ""
    table = pd.DataFrame({"sample": samples, "score": score[flagged], "markers": markers})
    return table.astype({"sample": "str", "markers": "str"})


def _neighbours(d: xr.Dataset, matrix: np.ndarray) -> np.ndarray:
    """The positions (sample, k) of each sample's nearest others, nearest first."""
    order = canonical_order(d, matrix)
    others = matrix + np.diag(np.full(len(matrix), np.inf))
    count = np.clip(len(matrix) // 8, 2, 5)
    return order[np.argsort(others[:, order], axis=1, kind="stable")[:, :count]]


def _responsible(emd: xr.Dataset, samples: np.ndarray) -> list[str]:
    """Each sample's distance to its neighbours by marker, beyond theirs to their own neighbours."""
    neighbours = _neighbours(emd, square_matrix(emd))
    by_marker = emd["by_marker"].sel(other=emd["sample"].values)
    positions = emd.indexes["sample"].get_indexer(samples)
    known = positions[positions >= 0]
    if not len(known):
        return [""] * len(samples)
    needed = np.union1d(known, neighbours[known])
    pairs = {
        "sample": xr.Variable("pair", np.repeat(needed, neighbours.shape[1])),
        "other": xr.Variable("pair", neighbours[needed].ravel()),
    }
    gaps = by_marker.isel(pairs).transpose("pair", "marker").values
    gap = np.zeros((len(neighbours), gaps.shape[1]))
    gap[needed] = np.median(gaps.reshape(len(needed), -1, gaps.shape[1]), axis=1)
    return [
        _shares(gap[at] - np.median(gap[neighbours[at]], axis=0), emd["marker"].values)
        if at >= 0
        else ""
        for at in positions
    ]


def _shares(excess: np.ndarray, markers: np.ndarray) -> str:
    """The leading marker and up to two more that matter beside it."""
    excess = np.maximum(excess, 0)
    leading = np.argsort(-excess, kind="stable")[:3]
    return ", ".join(
        f"{markers[at]} ({excess[at] / excess.sum():.0%})"
        for at in leading
        if excess[at] > excess.max() / 4
    )
