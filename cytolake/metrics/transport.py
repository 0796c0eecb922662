"""Optimal transport between samples, each reduced to a sketch of weighted centres."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import Field, PositiveFloat

from cytolake.cohort import Cohort
from cytolake.cohort.events import Events
from cytolake.cohort.pooled import fit_to_pooled, tidy
from cytolake.kernels.kmeans import assign, fit_centres
from cytolake.kernels.sinkhorn import transport_values
from cytolake.kernels.tallies import summed_offsets
from cytolake.metrics.metric import Metric
from cytolake.metrics.ranges import Range, pooled_ranges
from cytolake.notes import Choice
from cytolake.store.derived import Arrays

EVENTS_A_CENTRE = 40
"""In the draw that places the centres. Every event then counts toward one of them."""
EPSILON_SHARE = 0.05
_MOST_PIVOTS = 10_000_000


class _Sketched(Metric):
    columns: ClassVar = {"value": 0.0, "converged": True}
    tallies: ClassVar = {"clipped": "Far outside the cohort's range, and clipped for transport."}

    centres: Annotated[int, Field(ge=1, le=4_096)] = 256
    """The k-means centres that stand for each sample."""
    clip: dict[str, Range] = Field(default_factory=dict)
    """Limits for each marker, without which one wild event could outweigh all the others."""

    def fitted(self, cohort: Cohort) -> tuple[Self, list[Choice]]:
        def widened() -> dict[str, Range]:
            return {
                name: (tidy(2 * low - high, high - low), tidy(2 * high - low, high - low))
                for name, (low, high) in pooled_ranges(cohort).items()
            }

        clip = cohort.by_column("clip", self.clip, widened)
        reason = "The 0.1-99.9% range of pooled events, widened by that range on each side."
        chosen = [self.choice("clip", "limits for each marker", reason)]
        return self.model_copy(update={"clip": clip}), chosen if clip != self.clip else []

    @property
    def draw(self) -> tuple[str, int]:
        return f"the {self.title} sketches", EVENTS_A_CENTRE * self.centres

    def summarise(self, events: Events) -> Arrays:
        low, high = self._limits
        drawn = events.draw(self.draw[1]).values.clip(low, high)
        seeds = fit_centres(drawn, self.centres, events.rng("centres"))
        total = events.total(partial(_gather, seeds, low, high))
        filled = np.flatnonzero(total["counts"])
        counts = total["counts"][filled]
        # Padded with weightless copies, so that every sketch has one shape.
        centres = seeds[filled] + total["offsets"][filled] / counts[:, None]
        padding = 0, self.centres - len(filled)
        return {
            "centres": np.pad(centres, [padding, (0, 0)], mode="edge"),
            "weights": np.pad(counts / counts.sum(), padding),
            "clipped": total["clipped"],
        }

    @property
    def _limits(self) -> np.ndarray:
        return np.array(list(self.clip.values())).T


class Sinkhorn(_Sketched):
    """The square root of the debiased Sinkhorn divergence, with squared Euclidean cost."""

    name, title, version = "sinkhorn", "Sinkhorn", 1

    epsilon: PositiveFloat | None = None
    """The entropic blur, in units of squared distance. Smaller is sharper and slower."""

    def fitted(self, cohort: Cohort) -> tuple[Self, list[Choice]]:
        metric, choices = super().fitted(cohort)
        if metric.epsilon is not None:
            return metric, choices
        mean_cost, _ = cohort.pinned(
            ["mean cost", metric.clip],
            lambda: (
                fit_to_pooled(cohort.usable.values(), partial(_mean_cost, metric._limits)),
                [],
            ),
        )
        epsilon = tidy(EPSILON_SHARE * mean_cost, EPSILON_SHARE * mean_cost) or 1.0
        reason = f"{EPSILON_SHARE:.0%} of the mean squared distance between pooled events."
        choices.append(self.choice("epsilon", f"{epsilon:g}", reason))
        return metric.model_copy(update={"epsilon": epsilon}), choices

    def pair_seconds(self, dimensions: int) -> float:
        return 1e-5 + 4e-9 * self.centres**2

    def summarise(self, events: Events) -> Arrays:
        sketch = super().summarise(events)
        own, converged = self._solve([sketch], np.zeros((1, 2), np.int64))
        return {**sketch, "own": own[0], "converged": converged[0]}

    def compare(self, summaries: Sequence[Arrays], pairs: np.ndarray) -> Arrays:
        between, converged = self._solve(summaries, pairs)
        divergence = between - _stack(summaries, "own")[pairs].sum(axis=1) / 2
        return {
            "value": np.sqrt(divergence.clip(0)),
            "converged": converged & _stack(summaries, "converged")[pairs].all(axis=1),
        }

    def _solve(
        self, sketches: Sequence[Arrays], pairs: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        assert self.epsilon is not None, "the metric is fitted before it is used"
        centres, weights = _stack(sketches, "centres"), _stack(sketches, "weights")
        return transport_values(centres, weights, pairs, epsilon=self.epsilon)


class Wasserstein(_Sketched):
    """The exact 2-Wasserstein distance between sketches."""

    name, title, version = "wasserstein", "Wasserstein", 1

    def pair_seconds(self, dimensions: int) -> float:
        return 1e-3 + 1e-7 * self.centres**2

    def compare(self, summaries: Sequence[Arrays], pairs: np.ndarray) -> Arrays:
        # Each takes seconds to import, which the default metrics should not pay.
        from ot import emd2
        from scipy.spatial.distance import cdist

        costs, optimal = np.empty(len(pairs)), np.empty(len(pairs), bool)
        for pair, (i, j) in enumerate(pairs):
            a, b = summaries[i], summaries[j]
            ground = cdist(a["centres"], b["centres"], "sqeuclidean")
            scale = ground.max() or 1.0  # the solver's tolerances are absolute
            cost, log = emd2(
                a["weights"], b["weights"], ground / scale, numItermax=_MOST_PIVOTS, log=True
            )
            costs[pair], optimal[pair] = cost * scale, log["warning"] is None
        return {"value": np.sqrt(costs.clip(0)), "converged": optimal}


def _gather(centres: np.ndarray, low: np.ndarray, high: np.ndarray, values: np.ndarray) -> Arrays:
    """The events nearest to each centre: their number, and their summed offset from it."""
    inside = values.clip(low, high)
    nearest = assign(inside, centres)
    return {
        "counts": np.bincount(nearest, minlength=len(centres)),
        "offsets": summed_offsets(inside, centres, nearest),
        "clipped": np.array(np.count_nonzero((inside != values).any(axis=1))),
    }


def _mean_cost(limits: np.ndarray, pool: np.ndarray) -> float:
    """Two independent events differ by twice the total variance, on average."""
    return float(2 * pool.clip(*limits).var(axis=0).sum())


def _stack(summaries: Sequence[Arrays], name: str) -> np.ndarray:
    return np.stack([summary[name] for summary in summaries])
