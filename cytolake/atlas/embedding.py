"""A map of reference cells, and its clusters."""

import threading
import warnings
from importlib.util import find_spec

import numpy as np

from cytolake.atlas.levels import Level
from cytolake.errors import InputError, UsageError

FEWEST_CELLS = 30
_SQUARES = 12
"""To DBSCAN's radius."""
_ONE_UMAP = threading.Lock()  # numba's fallback thread pool aborts if two threads enter it.


def require_umap() -> None:
    if find_spec("umap") is None:
        raise UsageError(
            "Fitting a UMAP needs umap-learn. Install it with `pip install 'cytolake[atlas]'`, or "
            "set `embedding: pca`. Applying a frozen atlas does not need it."
        )


def embed(cells: np.ndarray, level: Level, seed: int) -> np.ndarray:
    """(n, 2) float32 places for (n, p) cells."""
    fewest = max(FEWEST_CELLS, level.neighbours + 1 if level.embedding == "umap" else 0)
    if len(cells) < fewest or not np.ptp(cells, axis=0).any():
        raise InputError(
            f"The reference has {len(cells):,} cells in {level.within or 'all'}, and its map needs "
            f"{fewest} that differ. Add reference samples, raise `cells`, or lower `neighbours`."
        )
    places = _umap(cells, level, seed) if level.embedding == "umap" else _principal(cells)
    return np.ascontiguousarray(places, np.float32)


def cluster(places: np.ndarray, level: Level, seed: int) -> np.ndarray:
    """Each cell's cluster, numbered from the largest, or -1 for DBSCAN's noise."""
    from sklearn.cluster import DBSCAN, KMeans

    if level.clusters:
        count = min(level.clusters, len(np.unique(places, axis=0)))
        found = KMeans(count, n_init=10, random_state=seed).fit_predict(places)
    else:
        # DBSCAN lists every cell's neighbours, which on a tight map takes gigabytes. So it sees
        # small squares, each weighing as much as its cells.
        squares, square_of, weights = np.unique(
            np.rint(places.astype(np.float64) * (_SQUARES / level.eps)),
            axis=0,
            return_inverse=True,
            return_counts=True,
        )
        scan = DBSCAN(_SQUARES, min_samples=level.min_samples)
        found = scan.fit_predict(squares, sample_weight=weights)[square_of]
    by_size = np.argsort(np.argsort(-np.bincount(found[found >= 0]), kind="stable"))
    return np.append(by_size, -1)[found]


def _principal(cells: np.ndarray) -> np.ndarray:
    """Scaled to about the size of a UMAP, so that `eps` means much the same on both."""
    from sklearn.decomposition import PCA

    places = PCA(2, svd_solver="full").fit_transform(cells)
    return places * (5 / places[:, 0].std())


def _umap(cells: np.ndarray, level: Level, seed: int) -> np.ndarray:
    from cytolake.kernels.knearest import as_targets, k_nearest

    require_umap()
    rows, distances = k_nearest(as_targets(cells), cells, level.neighbours)
    # UMAP takes a cell to be its own first neighbour, but a duplicate in a lower row comes first.
    own = np.arange(len(cells))
    rows[own, (rows == own[:, None]).argmax(axis=1)] = rows[:, 0].copy()
    rows[:, 0] = own
    with _ONE_UMAP, warnings.catch_warnings():
        # It warns that its own `transform` will not work, and of islands, which are the aim.
        warnings.filterwarnings("ignore", module=r"umap|sklearn\.manifold")
        from umap import UMAP

        return UMAP(
            n_neighbors=level.neighbours,
            min_dist=level.min_dist,
            precomputed_knn=(rows, distances.astype(np.float32)),
            random_state=seed,
            n_jobs=1,
            compatibility_layout=level.layout == "classic",
        ).fit_transform(cells.astype(np.float32))
