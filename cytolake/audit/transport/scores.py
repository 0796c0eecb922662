"""Every check on one scale: how many standard errors a draw lies from its full sample.

The verdict takes the largest score in the corpus, so one check with heavy tails would hide faults
in all the others. Hence checks use ranks, and rare counts and lumpy sums are put through the
bounds of Chernoff and Bennett, which give them no more than a normal's tails.

The subsample and its replays are scored alike, each against all the others. An honest subsample
is then exchangeable with them, which is what makes the verdict exact.
"""

from dataclasses import dataclass

import numpy as np

from cytolake.audit.transport.tallies import Draws, Tally, normal_scores
from cytolake.kernels.binning import BINS, deviances

CHECKS = ("location", "spread", "wasserstein", "quantiles", "lower tail", "upper tail")
TAIL = 0.025
_OUTER_BINS = np.r_[:12, BINS - 12 : BINS]
"""Also checked one by one, since clipping piles a tail up in one of them."""
_TESTS_A_MARKER = 3 + BINS - 1 + len(_OUTER_BINS)


@dataclass(frozen=True)
class Scores:
    """The first axis is the draws."""

    classes: np.ndarray
    markers: np.ndarray
    """(draws, groups, markers, checks)"""
    pairs: np.ndarray
    """(draws, markers, markers)"""
    inflation: np.ndarray
    """For each group, the design's variance as a multiple of a uniform draw's, at least 1."""

    @property
    def largest(self) -> np.ndarray:
        parts = self.classes, self.markers, self.pairs
        return np.max([part.reshape(len(part), -1).max(axis=1) for part in parts], axis=0)

    @property
    def tests(self) -> int:
        by_marker = self.markers[0, ..., 0].size * _TESTS_A_MARKER
        return self.classes[0].size + by_marker + self.pairs[0].size // 2


def score(full: Tally, draws: Draws, heaviest: float) -> Scores:
    """`heaviest` is the largest weight of an event. Without replays, the draw must be uniform."""
    groups = [
        _group(counts, draws.counts[:, group], 1.0 if group else heaviest)
        for group, counts in enumerate(full.counts)
    ]
    classes, _ = _cells(draws.classes, draws.classes.sum(axis=1), full.classes, full.classes.sum())
    markers, inflation = zip(*groups, strict=True)
    pairs = _pairs(full, draws, heaviest)
    return Scores(classes, np.stack(markers, axis=1), pairs, np.array(inflation))


def _group(full: np.ndarray, draws: np.ndarray, heaviest: float) -> tuple[np.ndarray, float]:
    """From (markers, bins) and (draws, markers, bins) counts."""
    total, sizes = full[0].sum(), draws[:, 0].sum(axis=1)
    if not total:
        return np.zeros((*draws.shape[:2], len(CHECKS))), 1.0
    shares, scores = full / total, normal_scores(full)
    roots = np.sqrt(sizes.clip(1))[:, None]
    excess = (draws - sizes[:, None, None] * shares) / roots[..., None]
    undrawn = max(0.0, 1 - sizes[0] / total)

    def of_mean(values: np.ndarray) -> np.ndarray:
        centred = values - (values * shares).sum(axis=1, keepdims=True)
        jump = heaviest * np.abs(centred).max(axis=1) / roots
        variance = undrawn * (centred**2 * shares).sum(axis=1)
        return _bennett(np.einsum("dmb,mb->dm", excess, centred), jump, variance)

    steps, below = np.diff(scores), shares.cumsum(axis=1)[:, :-1]
    moved = np.einsum("dmb,mb->dm", np.abs(excess.cumsum(axis=2)[..., :-1]), steps)
    # The widest that its variance can be: as if all bins moved together.
    widest = undrawn * (np.sqrt((below * (1 - below)).clip(0)) * steps).sum(axis=1) ** 2
    wasserstein = _bennett(moved, heaviest * np.abs(scores).max(axis=1) / roots, widest)

    def cells(counts: np.ndarray) -> np.ndarray:
        return np.concatenate([counts.cumsum(axis=-1)[..., :-1], counts[..., _OUTER_BINS]], axis=-1)

    flat, variances = _cells(
        cells(draws).reshape(len(draws), -1), sizes, cells(full).ravel(), total
    )
    by_cell = flat.reshape(*draws.shape[:2], -1)
    through = shares.cumsum(axis=1)[:, _OUTER_BINS]
    lower = np.hstack([below, through]) <= TAIL
    upper = np.hstack([below, through - shares[:, _OUTER_BINS]]) >= 1 - TAIL
    regions = [(by_cell * region).max(axis=2) for region in (~(lower | upper), lower, upper)]
    checks = [of_mean(scores), of_mean(np.abs(scores)), wasserstein, *regions]
    inflation = variances.reshape(len(full), -1).mean(axis=1).max()
    return np.stack(checks, axis=2), max(1.0, inflation)


def _cells(
    drawn: np.ndarray, sizes: np.ndarray, full: np.ndarray, total: float
) -> tuple[np.ndarray, np.ndarray]:
    """Scores for (draws, cells) counts, and each cell's variance in the replays."""
    drawn, sizes, full = (np.ascontiguousarray(a, np.float64) for a in (drawn, sizes, full))
    squared = deviances(drawn, sizes, full, float(total))
    if len(squared) == 1:
        return np.sqrt(squared), np.ones(len(full))
    others = _mean_of_others(squared)
    return np.sqrt(squared / others.clip(1)), others[0]


def _pairs(full: Tally, draws: Draws, heaviest: float) -> np.ndarray:
    """The joint test: the mean product of each two markers' normal scores."""
    total = max(full.counts[0, 0].sum(), 1)
    sizes = draws.counts[:, 0, 0].sum(axis=1)[:, None, None]
    roots, mean = np.sqrt(sizes.clip(1)), full.products / total
    reach = np.abs(full.ruler.scores).max(axis=1)
    variance = 0.0 if full.squares is None else (full.squares / total - mean**2).clip(0)
    jump = heaviest * (np.outer(reach, reach) + np.abs(mean)) / roots
    undrawn = (1 - sizes[0] / total).clip(0)
    found = _bennett((draws.products - sizes * mean) / roots, jump, undrawn * variance)
    return found * (1 - np.eye(len(mean)))


def _bennett(excess: np.ndarray, jump: np.ndarray, uniform: np.ndarray | float) -> np.ndarray:
    """A z-score for sums that one event moves by at most `jump`, shrunk where that is much.

    The variance is that of the other draws or, if there are none, a `uniform` draw's.
    """
    jump = jump.clip(1e-6)
    variance = _mean_of_others(excess**2) if len(excess) > 1 else uniform
    # As if one draw in 200 had met an event that none of these did.
    variance = variance + jump**2 / 200
    ratio = np.abs(excess) * jump / variance
    return np.sqrt(2 * variance / jump**2 * ((1 + ratio) * np.log1p(ratio) - ratio).clip(0))


def _mean_of_others(squares: np.ndarray) -> np.ndarray:
    return (squares.sum(axis=0) - squares).clip(0) / (len(squares) - 1)
