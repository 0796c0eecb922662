"""Maps and clusters of a reference under several settings, from which to choose a level's own."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from cytolake.atlas.embedding import cluster, embed, require_umap
from cytolake.atlas.levels import Level
from cytolake.atlas.reference import Drawing, Reference, widened
from cytolake.cohort import Cohort
from cytolake.cohort.arrays import as_cohort
from cytolake.errors import UsageError
from cytolake.settings import from_arguments

MOST_TRIALS = 36
_SILHOUETTE_CELLS = 2_000


@dataclass(frozen=True, eq=False, repr=False)
class Trials:
    """Drawn by `cytolake.report.trial_maps`."""

    table: pd.DataFrame
    """A row a trial: its settings, the clusters `found`, the percent of cells that are `noise` and
    in the `smallest` cluster, and the clusters' `silhouette` on the markers, from -1 to 1."""
    titles: list[str]
    places: list[np.ndarray]
    clusters: list[np.ndarray]
    columns: int
    """How many trials in a row share a map."""

    def __repr__(self) -> str:
        return repr(self.table)


def sweep(
    reference: Cohort, *, markers: Sequence[str] | None = None, cells: int = 10_000, **values: Any
) -> Trials:
    """Try every combination of some of a `Level`'s settings. Each distinct map is fitted once.

    Args:
        reference: For a lower level, narrow it to the population that the level divides.
        cells: From each sample. Density depends on it, so use what the atlas will have.
        **values: One value, or a list, for `neighbours`, `min_dist`, `eps` or other settings.

    Example::

        cl.atlas.sweep(healthy, neighbours=[15, 50], eps=[0.25, 0.5, 1])
    """
    values = values or {"neighbours": [15, 50, 200], "eps": [0.25, 0.5, 1.0]}
    lists = {k: list(v) if np.ndim(v) else [v] for k, v in values.items()}
    if not 0 < (count := np.prod([len(v) for v in lists.values()], dtype=float)) <= MOST_TRIALS:
        raise UsageError(f"Give 1 to {MOST_TRIALS} combinations of settings, not {count:,.0f}.")
    asked = [dict(zip(lists, one, strict=True)) for one in product(*lists.values())]
    levels = [from_arguments(Level, one) for one in asked]
    maps = list(dict.fromkeys(map(_map_of, levels)))
    order = sorted(range(len(levels)), key=lambda at: maps.index(_map_of(levels[at])))
    varied = [name for name, own in lists.items() if len(own) > 1] or list(lists)
    titles = [", ".join(f"{name} {asked[at][name]}" for name in varied) for at in order]
    return _tried(reference, markers, cells, [levels[at] for at in order], titles, list(lists))


def compare_methods(
    reference: Cohort,
    clusters: int,
    *,
    markers: Sequence[str] | None = None,
    cells: int = 10_000,
    **settings: Any,
) -> Trials:
    """PCA and UMAP, each with DBSCAN and with k-means for the number of `clusters` expected."""
    pairs = list(product(("pca", "umap"), (clusters, None)))
    levels = [from_arguments(Level, settings | {"embedding": e, "clusters": k}) for e, k in pairs]
    titles = [f"{e.upper()} and {'k-means' if k else 'DBSCAN'}" for e, k in pairs]
    return _tried(reference, markers, cells, levels, titles, ["embedding", "clusters"])


def _tried(
    reference: Cohort,
    markers: Sequence[str] | None,
    cells: int,
    levels: list[Level],
    titles: list[str],
    shown: list[str],
) -> Trials:
    cohort = as_cohort(reference)
    markers = from_arguments(Level, {"markers": markers or cohort.markers}).markers or ()
    if any(level.embedding == "umap" for level in levels):
        require_umap()
    drawing = Drawing.of(widened(cohort, markers), markers, cells)
    places, clusters, scores = zip(*drawing.fit("Trying", partial(_try, levels)), strict=True)
    settings = pd.DataFrame([{name: getattr(one, name) for name in shown} for one in levels])
    columns = len(levels) // len(set(map(_map_of, levels)))
    return Trials(settings.join(pd.DataFrame(scores)), titles, [*places], [*clusters], columns)


def _map_of(level: Level) -> tuple[object, ...]:
    return level.embedding, *(
        (level.neighbours, level.min_dist, level.layout) * (level.embedding == "umap")
    )


def _try(
    levels: list[Level], reference: Reference
) -> list[tuple[np.ndarray, np.ndarray, dict[str, float]]]:
    from sklearn.metrics import silhouette_score

    values, maps, found = reference.cells.to_numpy(), {}, []
    drawn = np.random.default_rng(reference.seed).permutation(len(values))[:_SILHOUETTE_CELLS]
    for level in levels:
        if (key := _map_of(level)) not in maps:
            maps[key] = embed(values, level, reference.seed)
        clusters = cluster(maps[key], level, reference.seed)
        sizes, judged = np.bincount(clusters[clusters >= 0]), drawn[clusters[drawn] >= 0]
        several = 1 < len(np.unique(clusters[judged])) < len(judged)
        scores = {
            "found": len(sizes),
            "noise": 100 * np.mean(clusters < 0),
            "smallest": 100 * sizes.min() / len(values) if len(sizes) else np.nan,
            "silhouette": silhouette_score(values[judged], clusters[judged]) if several else np.nan,
        }
        found.append((maps[key], clusters, scores))
    return found
