"""One sample's populations: their sizes, and the Sinkhorn distance between every two."""

from collections.abc import Iterator

import numpy as np

from cytolake.cohort.events import Block, Events
from cytolake.engine.samples import Summary
from cytolake.graphs.edges import all_pairs
from cytolake.kernels.rescaled import Cloud, rescaled_cost
from cytolake.metrics.transport import Sinkhorn
from cytolake.store.derived import Arrays


class BetweenPopulations(Summary):
    """`cells`, `percent`, and the matrices `weights` and `converged`, from one pass."""

    name, version = "graph", 2

    positions: tuple[int, ...]
    """Of the populations in their label set."""
    cells: int
    sketch: Sinkhorn | None
    """The fitted metric to measure with, or None for the paper's recipe."""

    @property
    def key(self) -> str:
        return f"{super().key}-{Sinkhorn.version}"

    def summarise(self, events: Events) -> Arrays:
        analysed, cells, clouds = self.draw(events)
        present = np.flatnonzero(cells)
        pairs = all_pairs(len(present))
        # The solver is not quite symmetric, so the label set's order decides and not the user's.
        present = present[np.argsort(np.array(self.positions)[present])]
        weights = np.full((len(cells), len(cells)), np.nan)
        weights[present, present] = 0
        converged, clipped = np.ones(weights.shape, bool), 0
        if len(pairs):
            if self.sketch:
                drawn = [
                    _Drawn(events, clouds[at], self.positions[at], self.cells) for at in present
                ]
                sketches = [self.sketch.summarise(population) for population in drawn]
                solved = self.sketch.compare(sketches, pairs)
                clipped = sum(int(sketch["clipped"]) for sketch in sketches)
            else:
                found = [rescaled_cost(clouds[i], clouds[j]) for i, j in present[pairs]]
                solved = dict(zip(("value", "converged"), np.transpose(found), strict=True))
            i, j = present[pairs.T]
            weights[i, j] = weights[j, i] = solved["value"]
            converged[i, j] = converged[j, i] = solved["converged"]
        return {
            "cells": cells,
            "percent": 100 * cells / analysed,
            "weights": weights,
            "converged": converged,
            "clipped": np.array(clipped),
        }

    def draw(self, events: Events) -> tuple[int, np.ndarray, list[Cloud]]:
        """The events analysed, and for each population its cells and a draw of them."""
        rng, analysed = events.rng("populations"), 0
        cells = np.zeros(len(self.positions))
        reservoirs = [_Reservoir(self.cells) for _ in self.positions]
        for block in events.blocks():
            analysed += len(block.values)
            lots = 1 - rng.random(len(block.values))
            for at, shares in enumerate(
                np.ascontiguousarray(block.members.T[list(self.positions)])
            ):
                rows = np.flatnonzero(shares)
                weights = shares[rows].astype(np.float64)
                cells[at] += weights.sum()
                reservoirs[at].add(block.values, rows, weights, weights / lots[rows])
        return analysed, cells, [reservoir.cloud() for reservoir in reservoirs]


class _Reservoir:
    """Priority sampling: a uniform draw if weights are equal, and an unbiased one if not."""

    def __init__(self, size: int) -> None:
        self._size, self._bar = size, 0.0
        self._kept: list[np.ndarray] = []

    def add(
        self, values: np.ndarray, rows: np.ndarray, weights: np.ndarray, priorities: np.ndarray
    ) -> None:
        better = priorities > self._bar
        parts = [values.take(rows[better], axis=0), weights[better], priorities[better]]
        if self._kept:
            parts = [np.concatenate(both) for both in zip(self._kept, parts, strict=True)]
        if (excess := len(parts[0]) - self._size) > 0:
            order = np.argpartition(parts[2], excess - 1)
            self._bar, kept = parts[2][order[excess - 1]], np.sort(order[excess:])
            parts = [part[kept] for part in parts]
        self._kept = parts

    def cloud(self) -> Cloud:
        return Cloud(self._kept[0], np.maximum(self._kept[1], self._bar))


class _Drawn(Events):
    """A population as a sample of its own, which the Sinkhorn metric can sketch."""

    def __init__(self, whole: Events, cloud: Cloud, position: int, size: int) -> None:
        super().__init__(whole.sample)
        self._whole, self._position = whole, position
        points, weights = cloud
        if np.ptp(weights):  # Repeat each cell in proportion to its weight.
            copies = np.diff(np.round(weights.cumsum() * size / weights.sum()), prepend=0)
            points = points.repeat(copies.astype(np.int64), axis=0)
        self._block = Block(points[:, :0], points, points[:, :0])

    def blocks(self) -> Iterator[Block]:
        yield self._block

    def rng(self, purpose: str) -> np.random.Generator:
        return self._whole.rng(f"{purpose} of population {self._position}")
