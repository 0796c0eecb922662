"""PERMANOVA beside scikit-bio, on the same simulated distances and 999 permutations."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist, squareform

from benchmarks.harness import Row, best_of
from cytolake import stats

_SAMPLES = 2_000


def run() -> Iterator[Row]:
    points = np.random.default_rng(0).normal(size=(_SAMPLES, 10))
    matrix = squareform(pdist(points, "cityblock"))
    for groups in (2, 3):
        yield _permanova(matrix, groups)


def _permanova(matrix: np.ndarray, groups: int) -> Row:
    from skbio.stats.distance import DistanceMatrix, permanova

    table = pd.DataFrame({"arm": np.arange(_SAMPLES) % groups})
    prepared, arms = DistanceMatrix(matrix), table["arm"].to_numpy()
    theirs: list[pd.Series] = []
    ours: list[pd.DataFrame] = []
    peer_seconds = best_of(lambda: theirs.append(permanova(prepared, arms, seed=0)), 2)
    our_seconds = best_of(lambda: ours.append(stats.permanova(matrix, table, group="arm")))
    peer, own = theirs[0], ours[0].iloc[0]
    note = (
        f"Pseudo-F {own['pseudo_f']:.6f} against {peer['test statistic']:.6f}; "
        f"p {own['p']:.3f} against {peer['p-value']:.3f}. Ours also checks dispersion."
    )
    work = f"PERMANOVA, {_SAMPLES:,} samples in {groups} groups"
    return Row(work, "scikit-bio", peer_seconds, our_seconds, note=note)
