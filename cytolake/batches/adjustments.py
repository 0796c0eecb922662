"""What a normalised sample carries, and applies to each chunk of its prepared events."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from cytolake.kernels.curves import Clusters, Curves
from cytolake.store.keys import digest
from cytolake.store.normalisation import ModelStore, Part, Reference

ALGORITHM = 1
"""Raise it when the same model would give other values."""
MOST_STRETCH = 10
"""By the method `percentiles`, either way."""
RESCALED_LIMITS = -5, 6

_BATCHES_KEPT = 128


@dataclass(frozen=True)
class ToReference:
    """One batch's curves. It names them and no more, because it travels with every task."""

    store: ModelStore
    batch: str
    part: str

    @property
    def key(self) -> str:
        return digest(ALGORITHM, self.store.model, self.part)

    def apply(self, values: np.ndarray) -> None:
        _stored_curves(self).apply(values)


@dataclass(frozen=True)
class ToUnitRange:
    """One sample's own two percentiles of each marker, which become 0 and 1."""

    low: tuple[float, ...]
    high: tuple[float, ...]

    @property
    def key(self) -> str:
        return digest(ALGORITHM, self.low, self.high)

    def apply(self, values: np.ndarray) -> None:
        own, span = values[:, : len(self.low)], np.subtract(self.high, self.low)
        with np.errstate(over="ignore"):
            scaled = (own - self.low) / np.where(span > 0, span, 1)
        np.copyto(own, scaled.clip(*RESCALED_LIMITS), where=np.isfinite(own))


def curves_of(reference: Reference, part: Part) -> Curves:
    clusters = Clusters(np.array(reference.centres), reference.clusters)
    curves = Curves.identity(clusters, np.array(reference.limits))
    for at, source, target, slope in bends(reference, part):
        curves.bend(at, source, target, slope)
    return curves


def bends(
    reference: Reference, part: Part
) -> Iterator[tuple[tuple[int, int], np.ndarray, np.ndarray, float]]:
    """Each (cluster, marker) that has a curve: its quantiles, their targets, its slope beyond."""
    for cluster, both in enumerate(zip(part.quantiles, reference.quantiles, strict=True)):
        if None in both:
            continue
        for marker, (source, target) in enumerate(zip(*np.array(both), strict=True)):
            if source[0] == source[-1] or target[0] == target[-1]:
                continue
            stretch = (target[-1] - target[0]) / (source[-1] - source[0])
            slope = stretch if reference.method == "percentiles" else 1
            if 1 / MOST_STRETCH <= slope <= MOST_STRETCH:
                yield (cluster, marker), source, target, slope


@lru_cache(_BATCHES_KEPT)
def _stored_curves(wanted: ToReference) -> Curves:
    return curves_of(wanted.store.reference(), wanted.store.part(wanted.batch, wanted.part))
