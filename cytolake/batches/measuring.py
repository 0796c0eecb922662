"""A batch's quantiles within each cluster."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from cytolake.batches.clustering import LARGEST, Clustering, shortened
from cytolake.cohort.events import Sample
from cytolake.cohort.pooled import fit_to_stored
from cytolake.kernels.curves import Clusters
from cytolake.store.normalisation import Part, Quantiles

TOO_FEW_CELLS = 50
"""A cluster with no more than this in a batch's aggregate is left as it is."""
ONE_SUBJECT = 0.75
"""So is one that owes more than this share to one subject, unless controls are measured."""

_FENCE = 3
"""Interquartile ranges beyond the quartiles."""
_FEWEST_TO_JUDGE = 10
_LONE_SHARE = 0.05


def measure_batch(
    rows: pd.DataFrame,
    members: Mapping[str, Sample],
    clustering: Clustering,
    percentiles: list[float],
    *,
    controls: bool,
) -> Part:
    """`rows` are as `aggregates.weighted` gives them."""
    samples = [members[name] for name in rows.index]
    measure = partial(
        _measure,
        samples,
        rows["weight"].to_numpy(),
        None if controls else pd.factorize(rows["subject"])[0],
        clustering,
        np.array(percentiles) / 100,
    )
    sizes, quantiles = fit_to_stored(samples, measure)
    return Part(
        batch=rows["batch"].iloc[0],
        samples=dict(zip(rows["content"], rows["kind"], strict=True)),
        sizes=sizes,
        quantiles=quantiles,
    )


def mean_quantiles(parts: Sequence[Part]) -> Quantiles:
    """Over the batches in which each cluster was measured, whatever their order."""
    by_cluster = zip(*(part.quantiles for part in parts), strict=True)
    found = ([own for own in cluster if own] for cluster in by_cluster)
    return [shortened(np.sort(known, axis=0).mean(axis=0)) if known else None for known in found]


def weighted_quantiles(values: np.ndarray, weights: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """(markers, shares): actual values, so that ties stay ties and a wild value has no pull."""
    return np.quantile(values, shares, axis=0, weights=weights, method="inverted_cdf").T


def _measure(
    samples: Sequence[Sample],
    weights: np.ndarray,
    subjects: np.ndarray | None,
    clustering: Clustering,
    shares: np.ndarray,
    draws: list[np.ndarray],
) -> tuple[list[float], Quantiles]:
    values = np.concatenate([s.prepare(draw) for s, draw in zip(samples, draws, strict=True)])
    origin = np.repeat(np.arange(len(draws)), list(map(len, draws)))
    usable = (np.abs(values) < LARGEST).all(axis=1)
    values, origin = values[usable], origin[usable]
    weight = weights[origin] / np.bincount(origin)[origin]
    clusters = Clusters(np.array(clustering.centres), clustering.clusters).of(values)
    sizes = np.bincount(clusters, weight, max(clustering.clusters) + 1)

    def within(cluster: int) -> list | None:
        inside = np.flatnonzero(clusters == cluster)
        if subjects is not None and inside.size:
            inside = inside[_typical(values[inside], weight[inside], origin[inside], subjects)]
        own = weight[inside]
        # The events of a tiny file weigh much, and then count as fewer than they are.
        if not own.size or own.sum() ** 2 / (own @ own) < TOO_FEW_CELLS + 0.5:
            return None
        largest = 0 if subjects is None else np.bincount(subjects[origin[inside]], own).max()
        if largest > ONE_SUBJECT * own.sum():
            return None
        return shortened(weighted_quantiles(values[inside], own, shares))

    return shortened(sizes / (sizes.sum() or 1)), list(map(within, range(len(sizes))))


def _typical(
    values: np.ndarray, weights: np.ndarray, origin: np.ndarray, subjects: np.ndarray
) -> np.ndarray:
    """A cluster's events, but for those of a lone sample that lies far out, as a failed stain does.

    Averaged into the reference, it would make up a population halfway between in every batch.
    """
    low, high = weighted_quantiles(values, weights, np.array([0.25, 0.75])).T
    reach = np.where(high > low, _FENCE * (high - low), np.inf)
    beyond = pd.DataFrame((values < low - reach) | (values > high + reach)).groupby(origin)
    stray = (beyond.mean() > 0.5).any(axis=1) & (beyond.size() >= _FEWEST_TO_JUDGE)
    strays = stray.index[stray].to_numpy()
    if len(set(subjects[strays])) > max(1, _LONE_SHARE * (subjects.max() + 1)):
        strays = strays[:0]  # So many are a kind of subject, which other batches have too.
    return ~np.isin(origin, strays)
