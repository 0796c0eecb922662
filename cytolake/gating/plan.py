"""One sample's gates, ready to judge a chunk of its events."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cytolake.gating.coordinates import Coordinates
from cytolake.gating.hierarchy import Boolean, Hierarchy
from cytolake.store.keys import digest

ROWS = 8192
"""Events that are judged together, so that their coordinates stay in the processor's cache."""


class Gated(NamedTuple):
    members: np.ndarray
    """(events, gates) booleans."""
    missing: int
    """Events that lack a finite value on a gated channel, and so are in no gate."""
    undefined: int
    """Other events that some gate cannot judge, such as negative ones on a log scale."""


@dataclass(frozen=True, eq=False)
class Plan:
    gates: Hierarchy
    coordinates: Coordinates

    @cached_property
    def key(self) -> str:
        recipe = self.coordinates.recipe
        return digest(repr(self.gates), [*self.coordinates.columns.values()], recipe and recipe.key)

    @cached_property
    def positions(self) -> dict[str, int]:
        return {gate.name: position for position, gate in enumerate(self.gates)}

    def apply(self, stored: np.ndarray, prepared: np.ndarray) -> Gated:
        """Judge the same rows, as stored and as the cohort prepares them."""
        from cytolake.kernels.geometry import by_event

        members = np.empty((len(stored), len(self.gates)), bool)
        undefined = np.empty(len(stored), bool)
        for start in range(0, len(stored), ROWS):
            rows = slice(start, start + ROWS)
            verdicts = self._verdicts(self.coordinates(stored[rows], prepared[rows]))
            by_event(verdicts, members[rows], undefined[rows])
        gaps = self.coordinates.gaps(stored, prepared)
        members[gaps] = undefined[gaps] = False
        return Gated(members, len(gaps), int(np.count_nonzero(undefined)))

    @cached_property
    def _axes(self) -> list[np.ndarray]:
        return [np.array([self.coordinates.rows[a] for a in gate.axes]) for gate in self.gates]

    def _verdicts(self, values: np.ndarray) -> np.ndarray:
        from cytolake.kernels.geometry import INSIDE

        verdicts = np.empty((len(self.gates), values.shape[1]), np.uint8)
        for gate, axes, verdict in zip(self.gates, self._axes, verdicts, strict=True):
            if isinstance(gate.shape, Boolean):
                found = [(verdicts[self.positions[o.gate]], o.negated) for o in gate.shape.operands]
                parts = [INSIDE - part if negated else part for part, negated in found]
                (np.max if gate.shape.operator == "or" else np.min)(parts, axis=0, out=verdict)
            else:
                gate.shape.judge(values, axes, verdict)
            if gate.outside:
                np.subtract(INSIDE, verdict, out=verdict)
            if gate.parent is not None:
                np.minimum(verdict, verdicts[self.positions[gate.parent]], out=verdict)
        return verdicts
