"""What one pass keeps of a sample, of its subsample and of each replay: counts in shared bins."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtr, ndtri

from cytolake.audit.bounded.corpus import Walk, class_counts
from cytolake.audit.transport.moments import Moments
from cytolake.kernels.binning import BINS, count_rows, find_bins

LEVELS = ndtr(np.linspace(-3.1, 3.1, BINS - 1))
"""The quantiles at which bins end: from 0.1% to 99.9%, and closest together in the tails."""
_RAREST = 5e-4


def normal_scores(counts: np.ndarray) -> np.ndarray:
    """For (..., bins) counts, the normal quantile at the middle rank of each bin."""
    middles = (counts.cumsum(axis=-1) - counts / 2) / counts.sum(axis=-1, keepdims=True).clip(1e-9)
    return ndtri(middles.clip(_RAREST, 1 - _RAREST))


class Ruler(NamedTuple):
    """The bins of one sample. Group 0 is all events; with several classes, each is a group too."""

    edges: np.ndarray
    """(groups, markers, bins - 1)"""
    scores: np.ndarray
    """(markers, bins): normal scores among all events, for the joint test."""

    @classmethod
    def of(cls, values: np.ndarray, classes: np.ndarray, weights: np.ndarray) -> Self:
        """From a pilot draw, and the weight of each class in it."""
        finite = np.isfinite(values).all(axis=1)
        values, classes = values[finite].astype(np.float64), classes[finite]
        divided = len(weights) > 1
        edges = np.zeros((1 + len(weights) * divided, values.shape[1], BINS - 1))
        counts = np.ones((values.shape[1], BINS))
        for j, column in enumerate(values.T if len(values) else ()):
            order = np.argsort(column)
            ranked = column[order]
            below = np.concatenate([[0], weights[classes[order]].cumsum()])
            edges[0, j] = ranked[np.searchsorted(below[1:], LEVELS * below[-1])]
            reached = below[np.searchsorted(ranked, edges[0, j], side="right")]
            counts[j] = np.diff(reached, prepend=0, append=below[-1])
        for k in np.unique(classes) if divided else ():
            own = np.sort(values[classes == k], axis=0)
            edges[k + 1] = own[(LEVELS * len(own)).astype(int)].T
        return cls(edges, normal_scores(counts))


class Tally:
    """Sums over events, in any chunks. `weights` are those of the classes in group 0."""

    def __init__(self, ruler: Ruler, weights: np.ndarray, *, squares: bool = False) -> None:
        groups, markers, _ = ruler.edges.shape
        self.ruler, self.weights = ruler, weights
        self.classes = np.zeros(len(weights), np.int64)
        self.counts = np.zeros((groups, markers, BINS))
        self.gaps = np.zeros((groups, markers, BINS))
        self.products = np.zeros((markers, markers))
        self.squares = np.zeros((markers, markers)) if squares else None
        """Of the products, whose variance stands in for replays."""
        self._moments = Moments.empty(len(weights), markers)

    @property
    def moments(self) -> Moments:
        return self._moments.with_total(self.weights)

    @property
    def usable(self) -> int:
        """The events that are finite in every marker."""
        return int(self._moments.sums[:, 0, 0].sum())

    def add(
        self, values: np.ndarray, columns: np.ndarray, classes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns the events' bins, and their classes with -1 for unusable ones."""
        self.classes += class_counts(classes, len(self.classes))
        self._moments, usable = self._moments.plus(values, columns, classes)
        bins = find_bins(values, columns, usable, self.weights, self.ruler.edges, self.gaps)
        rows = np.arange(len(values))
        scored = count_rows(rows, bins, usable, self.weights, self.ruler.scores, self.counts)
        self.products += scored.T @ scored
        if self.squares is not None:
            scored *= scored
            self.squares += scored.T @ scored
        return bins, usable


@dataclass(frozen=True)
class Draws:
    """The tallies of a subsample and, after it, of the replays of its design."""

    classes: np.ndarray
    counts: np.ndarray
    products: np.ndarray

    @classmethod
    def of(cls, drawn: Tally, replays: int) -> Self:
        firsts = drawn.classes, drawn.counts, drawn.products
        return cls(*(np.pad(a[None], [(0, replays), *[(0, 0)] * a.ndim]) for a in firsts))

    def replay(
        self,
        drawn: Tally,
        walk: Walk,
        picks: Sequence[np.ndarray],
        classes: np.ndarray,
        binned: tuple[np.ndarray, np.ndarray],
    ) -> None:
        """Add each replay's rows of the next chunk."""
        walk.enter(classes)
        scores = drawn.ruler.scores.astype(np.float32)
        for number, own in enumerate(picks, 1):
            rows = walk.rows(own)
            self.classes[number] += np.bincount(classes[rows], minlength=len(drawn.classes))
            scored = count_rows(rows, *binned, drawn.weights, scores, self.counts[number])
            self.products[number] += scored.T @ scored
