"""Rank tests of two groups and of pairs, with a column for each quantity."""

from typing import Any

import numpy as np

from cytolake.stats.regression import tied

_PERMUTATIONS = 9_999
_BLOCK = 909
_MOST_COUNTED = 50


def rank_sums(y: np.ndarray, ours: np.ndarray, strata: np.ndarray) -> dict[str, Any]:
    """Mann-Whitney's test or, ranking within each of several batches, van Elteren's."""
    from scipy import stats

    ranks, (most, variance), step = np.zeros(y.shape), np.zeros((2, y.shape[1])), 0.0
    for rows in (strata == stratum for stratum in np.unique(strata)):
        n, pairs = rows.sum(), (rows & ours).sum() * (rows & ~ours).sum()
        ranks[rows] = stats.rankdata(y[rows], axis=0) / (n + 1) - 0.5
        step = max(step, bool(pairs) / (n + 1))
        most += pairs / (2 * (n + 1))
        variance += pairs * (ranks[rows] ** 2).sum(axis=0) / max(n * (n - 1), 1)
    variance[variance < 1e-12] = np.nan
    lead = ranks[ours].sum(axis=0)
    corrected = np.maximum(np.abs(lead) - step / 2, 0)  # for continuity
    p = 2 * stats.norm.sf(corrected / np.sqrt(variance))
    # A few values among many zeros are far from normal: p could be a thousand times too small.
    if (lumpy := tied(y, 0.5)).any():
        p[lumpy] = np.maximum(p[lumpy], permuted_p(ours * 1.0, ranks[:, lumpy], strata))
    title = "van Elteren" if strata.any() else "Mann-Whitney"
    return {"p": p, "effect_size": lead / np.maximum(most, 1e-12), "test": title}


def permuted_p(
    dealt: np.ndarray, fixed: np.ndarray, strata: np.ndarray, *, jointly: bool = False
) -> np.ndarray:
    """How often `dealt`, shuffled within strata, goes with each column of `fixed` as strongly.

    Args:
        jointly: One p-value, for the sum of squares over the columns.
    """

    def strength(sums: np.ndarray) -> np.ndarray:
        return (sums**2).sum(axis=-1, keepdims=True) if jointly else sums**2

    least, rng = strength(dealt @ fixed) * (1 - 1e-9) - 1e-18, np.random.default_rng(0)
    blocks, hits = [strata == stratum for stratum in np.unique(strata)], np.zeros(len(least))
    for _ in range(_PERMUTATIONS // _BLOCK):
        sums = [rng.permuted(np.tile(dealt[r], (_BLOCK, 1)), axis=1) @ fixed[r] for r in blocks]
        hits += (strength(np.sum(sums, axis=0)) >= least).sum(axis=0)
    return (1 + hits) / (1 + _PERMUTATIONS)


def signed_ranks(changes: np.ndarray) -> dict[str, Any]:
    from scipy import stats

    p, effect = np.full((2, changes.shape[1]), np.nan)
    for at, column in enumerate(changes.T):
        # Subtraction leaves equal changes unequal in their last digits.
        if len(moved := column[column != 0].astype(np.float32).astype(np.float64)):
            ranks = stats.rankdata(np.abs(moved))
            effect[at] = np.sign(moved) @ ranks / ranks.sum()
            if len(moved) > _MOST_COUNTED:
                p[at] = stats.wilcoxon(moved).pvalue
            else:
                p[at] = _counted_p(np.rint(2 * ranks).astype(int), moved > 0)
    return {"p": p, "effect_size": effect, "test": "Wilcoxon"}


def _counted_p(ranks: np.ndarray, rose: np.ndarray) -> float:
    """Over every way to give the ranks signs. With ties, SciPy takes a second for each quantity."""
    chances = np.zeros(ranks.sum() + 1)
    chances[0] = 1
    for rank in ranks:
        chances = (chances + np.roll(chances, rank)) / 2
    return min(2 * chances[: min(ranks[rose].sum(), ranks[~rose].sum()) + 1].sum(), 1)
