"""Samples that have no close relatives, and the markers that set them apart."""

import numpy as np
import pandas as pd
import xarray as xr

from cytolake.ordination.maps import canonical_order, square_matrix

MIN_COHORT = 6
"""Fewer samples cannot say what is usual."""
MIN_SCORE = 2.0
_MIN_MARKER_SCORE = 5.0
"""Higher, because distances scatter more in one marker, and there are many markers to try."""
_CLOSE_PAIRS = 0.1
_DEVIATIONS = 3.5
_MAD_TO_SD = 1.4826
_VALUES_IN_MEMORY = 4_000_000


def outliers(d: xr.Dataset, emd: xr.Dataset | None = None) -> pd.DataFrame:
    """The outlying samples of `d`, worst first: `sample`, `score` and `markers`.

    A sample's isolation is its distance to its k-th nearest sample (k is 2 to 5, by the size of the
    cohort), so a site or arm of more than k samples is not isolated, however far off it lies.
    `score` is the isolation over what is usual, and an outlier's is at least 2. If `d` has
    `by_marker`, each marker is also judged alone, from 5. Given the `emd` distances, `markers`
    says where the excess comes from, as in `CD4 (61%), CD8 (22%)`.
    """
    matrix = square_matrix(d)
    score = np.zeros(len(matrix))
    if len(matrix) >= MIN_COHORT:
        noise = d["noise_floor"].fillna(0).values if "noise_floor" in d else score
        score = _overall_scores(d, matrix, noise)
        if "by_marker" in d:
            score = np.maximum(score, _marker_scores(d, matrix, noise).max(axis=1))
    flagged = np.argsort(-score, kind="stable")[: (score >= MIN_SCORE).sum()]
    samples = d["sample"].values[flagged]
    markers = _responsible(emd, samples) if emd is not None and len(samples) else ""
    table = pd.DataFrame({"sample": samples, "score": score[flagged], "markers": markers})
    return table.astype({"sample": "str", "markers": "str"})


def _overall_scores(d: xr.Dataset, matrix: np.ndarray, noise: np.ndarray) -> np.ndarray:
    neighbours = _neighbours(d, matrix)
    isolation = matrix[np.arange(len(matrix)), neighbours[:, -1]]
    # Repeated visits and large cohorts make nearest neighbours closer than is meaningful.
    close = np.quantile(matrix[np.triu_indices_from(matrix, 1)], _CLOSE_PAIRS)
    usual = np.maximum(np.median(isolation[neighbours], axis=1), noise)
    return _scores(isolation, np.maximum(usual, close))


def _marker_scores(d: xr.Dataset, matrix: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """(sample, marker). One failed stain among many markers hardly moves the sum over them."""
    n, markers = len(matrix), d.sizes["marker"]
    order, count = canonical_order(d, matrix), _neighbour_count(n)
    by_marker = d["by_marker"].transpose("sample", "other", "marker")
    columns = d.indexes["other"].get_indexer(d["sample"].values[order])
    isolation, middle = np.empty((2, n, markers))
    neighbours = np.empty((n, count + 1, markers), dtype=np.intp)
    step = max(1, _VALUES_IN_MEMORY // (n * markers))
    for rows in (slice(start, start + step) for start in range(0, n, step)):
        block = by_marker[rows].values[:, columns]
        ranked = np.argpartition(block, [count, n // 2], axis=1)
        neighbours[rows] = order[ranked[:, : count + 1]]  # The sample itself is one of them.
        isolation[rows], middle[rows] = np.take_along_axis(
            block, ranked[:, [count, n // 2]], axis=1
        ).transpose(1, 0, 2)
    typical = np.median(middle, axis=0)
    # In a marker that hardly varies, a large ratio would be a trifling difference.
    usual = np.maximum(np.maximum(typical, np.median(typical)), noise[:, None] / markers)
    local = np.median(isolation[neighbours, np.arange(markers)], axis=1)
    scores = _scores(isolation, np.maximum(usual, local))
    return np.where(scores >= _MIN_MARKER_SCORE, scores, 0)


def _scores(isolation: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Isolation over what is usual, or 0 where it is within the cohort's own scatter."""
    typical = np.median(isolation, axis=0)
    fence = typical + _DEVIATIONS * _MAD_TO_SD * np.median(np.abs(isolation - typical), axis=0)
    usual = np.maximum(usual, typical)
    beyond = (isolation > fence) & (usual > 0)
    return np.divide(isolation, usual, out=np.zeros(isolation.shape), where=beyond)


def _neighbour_count(samples: int) -> int:
    return min(max(samples // 8, 2), 5)


def _neighbours(d: xr.Dataset, matrix: np.ndarray) -> np.ndarray:
    """The positions (sample, k) of each sample's nearest others, nearest first."""
    order = canonical_order(d, matrix)
    others = (matrix + np.diag(np.full(len(matrix), np.inf)))[:, order]
    nearest = np.argpartition(others, range(_neighbour_count(len(matrix))), axis=1)
    return order[nearest[:, : _neighbour_count(len(matrix))]]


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
