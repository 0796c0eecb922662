"""Marker-wise earth mover's distance (CytoMDS: Hauchamps et al. 2025)."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import dask.array as da
import numpy as np
from pydantic import Field

from cytolake.cohort import Cohort
from cytolake.cohort.events import Events, Sample
from cytolake.engine.samples import map_samples
from cytolake.kernels.histograms import bin_edges, histogram, marker_distances, profile
from cytolake.metrics.metric import Metric
from cytolake.metrics.ranges import Range, pooled_ranges
from cytolake.notes import Choice
from cytolake.store.derived import Arrays
from cytolake.store.keys import digest

_PAIRS_A_CHUNK = 20_000


class EMD(Metric):
    """The sum over markers of the 1-D Wasserstein distance, from all events."""

    name, title, version = "emd", "Marker-wise EMD", 1
    on_markers = True

    ranges: dict[str, Range] = Field(default_factory=dict)
    """Where each marker's bins are finest. Events outside count too, in wider bins."""

    def fitted(self, cohort: Cohort) -> tuple[Self, list[Choice]]:
        ranges = cohort.by_column("ranges", self.ranges, partial(pooled_ranges, cohort))
        reason = "The 0.1-99.9% range of pooled events."
        chosen = [self.choice("ranges", "a range for each marker", reason)]
        return self.model_copy(update={"ranges": ranges}), chosen if ranges != self.ranges else []

    def pair_seconds(self, dimensions: int) -> float:
        return 3e-7 * dimensions

    def summarise(self, events: Events) -> Arrays:
        edges = bin_edges(np.array(list(self.ranges.values())))
        total = events.total(lambda values: {"sums": histogram(values, edges)})
        return {"profile": profile(total["sums"], edges)}

    def compare(self, summaries: Sequence[Arrays], pairs: np.ndarray) -> Arrays:
        return {"value": marker_distances(_profiles(summaries), pairs).sum(axis=1)}

    def details(self, samples: Sequence[Sample]) -> dict[str, Any]:
        """Each marker's share, left lazy: it is as large as one matrix for each marker."""
        profiles = _profiles(map_samples(self.title, samples, self))
        count, _, markers = profiles.shape
        rows = da.arange(count, chunks=max(1, _PAIRS_A_CHUNK // count))
        by_marker = da.map_blocks(
            _Shares(profiles),
            rows,
            new_axis=[1, 2],
            chunks=(rows.chunks[0], count, markers),
            meta=np.empty((0, 0, 0)),
            name=f"by-marker-{digest(self.key, [sample.key for sample in samples])}",
        )
        return {
            "by_marker": (("sample", "other", "marker"), by_marker),
            "marker": ("marker", list(self.ranges)),
        }


class _Shares:
    def __init__(self, profiles: np.ndarray) -> None:
        self.profiles = profiles

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        count = len(self.profiles)
        pairs = np.stack([rows.repeat(count), np.tile(np.arange(count), len(rows))], axis=1)
        return marker_distances(self.profiles, pairs).reshape(len(rows), count, -1)


def _profiles(summaries: Sequence[Arrays]) -> np.ndarray:
    return np.stack([summary["profile"] for summary in summaries])
