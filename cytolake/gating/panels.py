"""Which gates are drawn together, and over what part of their axes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from cytolake.gating.hierarchy import Axis, Boolean, Gate

PERCENTILES = 0.05, 99.95
MARGIN = 0.05


@dataclass(frozen=True)
class Panel:
    """The gates that share a parent and their first two axes."""

    parent: str | None
    axes: tuple[Axis, ...]
    gates: tuple[Gate, ...] = ()

    def outline(self, gate: Gate) -> np.ndarray:
        """(points, 2) on the panel's axes, which a gate may have in the other order."""
        assert not isinstance(gate.shape, Boolean), "a Boolean gate is in no panel"
        return gate.shape.outline()[:, :: 1 if gate.axes[0] == self.axes[0] else -1]


def panels_of(gates: Iterable[Gate]) -> list[Panel]:
    together: dict[object, list[Gate]] = {}
    for gate in gates:
        if gate.axes:
            together.setdefault((gate.parent, frozenset(gate.axes[:2])), []).append(gate)
    return [Panel(g[0].parent, g[0].axes[:2], tuple(g)) for g in together.values()]


def view_of(axis: Axis, values: np.ndarray, marks: Sequence[float]) -> tuple[float, float]:
    """Limits that show nearly all of the values, and the marks that are anywhere near them."""
    values = values[np.isfinite(values)]
    low, high = np.percentile(values, PERCENTILES, method="nearest") if len(values) else (0, 1)
    low, high = axis.view or (low, high)
    reach = (high - low or 1) * (2 * MARGIN if axis.view else 1)
    near = [mark for mark in marks if low - reach <= mark <= high + reach]
    low, high = min([low, *near]), max([high, *near])
    margin = (high - low or 1) * (MARGIN / 4 if axis.view else MARGIN)
    return float(low - margin), float(high + margin)
