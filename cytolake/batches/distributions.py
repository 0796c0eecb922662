"""Each sample's distribution of each marker, from the summaries that EMD stores."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cytolake.cohort import Cohort
from cytolake.engine.samples import map_samples
from cytolake.kernels.histograms import EVEN_BINS, TAIL_BINS, bin_edges, marker_distances
from cytolake.metrics.emd import EMD
from cytolake.stats.columns import coded
from cytolake.stats.observations import FEWEST_SUBJECTS, Observations
from cytolake.stats.regression import basis

BINS = 65


@dataclass(frozen=True, eq=False)
class Distributions:
    names: pd.Index
    markers: list[str]
    edges: np.ndarray
    """(markers, BINS)."""
    below: np.ndarray
    """(samples, markers, BINS): the share of events below each edge."""
    profiles: np.ndarray

    @classmethod
    def of(cls, cohort: Cohort, names: Sequence[str], emd: EMD) -> "Distributions":
        found = map_samples("Comparing batches", [cohort.members[name] for name in names], emd)
        profiles = np.stack([summary["profile"] for summary in found])
        edges = bin_edges(np.array(list(emd.ranges.values())))
        # A profile's entry is the area under the cumulative distribution between two edges.
        fine = TAIL_BINS + np.arange(0, EVEN_BINS + 1, EVEN_BINS // (BINS - 1))
        left, right = edges[:, fine], edges[:, fine + 1]
        below = profiles[:, fine + 1].swapaxes(1, 2) / (right - left)
        return cls(pd.Index(names), list(emd.ranges), (left + right) / 2, below, profiles)

    def distances(self) -> pd.DataFrame:
        """Marker-wise EMD."""
        matrix = np.zeros((len(self.names), len(self.names)))
        for row in range(1, len(matrix)):
            pairs = np.stack([np.full(row, row), np.arange(row)], axis=1)
            matrix[row, :row] = marker_distances(self.profiles, pairs).sum(axis=1)
        return pd.DataFrame(matrix + matrix.T, self.names, self.names)

    def explained(self, seen: Observations, factor: str, *, within: bool) -> pd.Series:
        """The factor's share of each marker's variation, beyond what groups and visits explain.

        It is PERMANOVA's share for the distance between cumulative distributions, which being
        Euclidean needs no matrix.
        """

        def per_unit(x: np.ndarray) -> np.ndarray:
            means = pd.DataFrame(x).groupby(seen.subject).mean().to_numpy()
            return x - means[seen.subject] if within else means - means.mean(axis=0)

        rows = self.names.get_indexer(seen.sheet.index)
        y = per_unit(self.below[rows].reshape(len(rows), -1))
        design = {seen.design.group, seen.design.visit, *seen.adjusted_for} - {None, factor}
        term = coded(seen.sheet[factor])
        rare = (pd.DataFrame(term).groupby(seen.subject).max().sum() < FEWEST_SUBJECTS).to_numpy()
        nuisance = [term[:, rare], *(coded(seen.sheet[n]) for n in seen.sheet if n in design)]
        own = basis(per_unit(term), basis(per_unit(np.hstack(nuisance))))
        part, whole = ((x**2).reshape(len(x), -1, BINS).sum(axis=(0, 2)) for x in (own.T @ y, y))
        return pd.Series(part / np.where(whole > 1e-18, whole, np.nan), self.markers)

    def by_batch(self, batches: pd.Series) -> pd.DataFrame:
        """The mean `share` of a batch's events around each `value` of each marker."""
        shares = np.diff(self.below, axis=2).clip(0)
        middles = (self.edges[:, 1:] + self.edges[:, :-1]) / 2
        levels = batches.reindex(self.names)
        tables = [
            pd.DataFrame(
                {
                    "batch": level,
                    "marker": np.repeat(self.markers, BINS - 1),
                    "value": middles.ravel(),
                    "share": shares[(levels == level).to_numpy()].mean(axis=0).ravel(),
                }
            )
            for level in sorted(levels.dropna().unique())
        ]
        return pd.concat(tables, ignore_index=True)
