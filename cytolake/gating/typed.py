"""Gates as users write them in Python or in `pipeline.yaml`."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from cytolake.errors import InputError
from cytolake.gating.hierarchy import Axis, Boolean, Gate, Hierarchy, Operand, arrange, concerning
from cytolake.gating.regions import Box, Ellipsoid, Polygon, Region
from cytolake.prepare.transforms import BaseTransform, NoTransform, optional
from cytolake.settings import Settings

BEYOND_ANY_SCALE = 100
"""No transformed value comes near this, so a coordinate that does is in the wrong units."""
_SHAPES = ("rectangle", "polygon", "ellipse", "quadrants")

TransformOf = Callable[[str], BaseTransform]


class Ellipse(Settings):
    centre: dict[str, float] = Field(min_length=2, max_length=8)
    """By marker. More than two make an ellipsoid."""
    radii: tuple[float, ...]
    """Half of its length along each marker, before it is turned."""
    angle: float = 0.0
    """Degrees by which it is turned from the first marker toward the second."""

    @model_validator(mode="after")
    def _check_radii(self) -> Self:
        if len(self.radii) != len(self.centre) or min(self.radii) <= 0:
            raise ValueError("give a positive radius for each marker of the centre")
        return self

    def covariance(self) -> np.ndarray:
        cos, sin = math.cos(math.radians(self.angle)), math.sin(math.radians(self.angle))
        turn = np.eye(len(self.radii))
        turn[:2, :2] = [[cos, -sin], [sin, cos]]
        return turn * np.square(self.radii) @ turn.T


class TypedGate(Settings):
    """One gate: a shape on markers or scatter, or a combination of other gates."""

    name: str | None = optional(min_length=1)
    """Quadrants name themselves, such as `CD4+ CD8-`, after this name if there is one."""
    parent: str | None = optional()
    rectangle: dict[str, tuple[float | None, float | None]] | None = optional(min_length=1)
    """Each marker's lower and upper limit; null leaves a side open."""
    polygon: dict[str, tuple[float, ...]] | None = optional(min_length=2, max_length=2)
    """For each of two markers, the coordinates of the vertices."""
    ellipse: Ellipse | None = optional()
    quadrants: dict[str, float] | None = optional(min_length=1, max_length=4)
    """Each marker's threshold. Every combination of sides becomes a population."""
    all_of: tuple[str, ...] | None = optional(min_length=1)
    any_of: tuple[str, ...] | None = optional(min_length=1)
    none_of: tuple[str, ...] | None = optional(min_length=1)
    """By itself, or together with `all_of`."""
    units: Literal["prepared", "linear"] = "prepared"
    """`linear` coordinates are compensated but not transformed, as on a cytometer's screen."""

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        kinds = [getattr(self, shape) for shape in _SHAPES]
        if sum(map(bool, [*kinds, self.any_of, self.all_of or self.none_of])) != 1:
            raise ValueError(f"give one of {', '.join(_SHAPES)}, any_of, or all_of and none_of")
        if self.name is None and not self.quadrants:
            raise ValueError("give the gate a name")
        if self.polygon and len({*map(len, self.polygon.values())}) > 1:
            raise ValueError("give both markers a coordinate for each vertex")
        return self

    @property
    def markers(self) -> tuple[str, ...]:
        centre = self.ellipse.centre if self.ellipse else {}
        return tuple(self.rectangle or self.polygon or self.quadrants or centre)

    def gates(self, transform_of: TransformOf) -> Iterator[Gate]:
        """On the prepared scale. An axis keeps its transform only to mark linear ticks."""
        name = self.name or ""
        if not self.markers:
            operands = [Operand(gate) for gate in self.any_of or self.all_of or ()]
            operands += [Operand(gate, negated=True) for gate in self.none_of or ()]
            yield Gate(name, self.parent, Boolean("or" if self.any_of else "and", tuple(operands)))
            return
        axes = tuple(
            Axis(
                marker, transform=transform_of(marker) if self.units == "linear" else NoTransform()
            )
            for marker in self.markers
        )
        if not self.quadrants:
            yield Gate(name, self.parent, self._region(transform_of), axes)
            return
        cuts = [self._placed(m, [cut], transform_of)[0] for m, cut in self.quadrants.items()]
        for signs in itertools.product("+-", repeat=len(cuts)):
            sides = list(zip(self.markers, signs, cuts, strict=True))
            lows = tuple(cut if sign == "+" else -math.inf for _, sign, cut in sides)
            highs = tuple(math.inf if sign == "+" else cut for _, sign, cut in sides)
            title = " ".join([name, *(marker + sign for marker, sign, _ in sides)]).strip()
            yield Gate(title, self.parent, Box(lows, highs), axes)

    def _region(self, transform_of: TransformOf) -> Region:
        def place(marker: str, limit: float | None, otherwise: float) -> float:
            return otherwise if limit is None else self._placed(marker, [limit], transform_of)[0]

        if self.rectangle:
            lows = tuple(place(m, low, -math.inf) for m, (low, _) in self.rectangle.items())
            highs = tuple(place(m, high, math.inf) for m, (_, high) in self.rectangle.items())
            return Box(lows, highs)
        if self.polygon:
            sides = [self._placed(m, values, transform_of) for m, values in self.polygon.items()]
            return Polygon(tuple(zip(*sides, strict=True)))
        assert self.ellipse, "a gate with markers has a shape"
        if self.units == "linear" and any(transform_of(m).compresses for m in self.markers):
            raise InputError("A transform would bend the ellipse. Give it in prepared units.")
        centre, beside = np.transpose(
            [self._placed(m, [x, x + 1], transform_of) for m, x in self.ellipse.centre.items()]
        )
        stretch = beside - centre
        return Ellipsoid.of(centre, self.ellipse.covariance() * np.outer(stretch, stretch))

    def _placed(
        self, marker: str, given: Sequence[float], transform_of: TransformOf
    ) -> list[float]:
        transform = transform_of(marker)
        if self.units == "linear":
            if not np.isfinite(places := transform(given)).all():
                raise InputError(f"{marker} is on a log scale. Give it positive coordinates.")
            return places.tolist()
        farthest = max(given, key=abs, default=0)
        if abs(farthest) > BEYOND_ANY_SCALE and not isinstance(transform, NoTransform):
            raise InputError(
                f"{farthest:g} is far beyond the prepared scale of {marker}, {transform}. "
                "Set `units: linear` for the cytometer's units, or write null for no limit."
            )
        return list(given)


def build(typed: Sequence[TypedGate], transform_of: TransformOf) -> Hierarchy:
    gates: list[Gate] = []
    for gate in typed:
        with concerning(f"Gate {gate.name or ' and '.join(gate.markers)!r}"):
            gates += gate.gates(transform_of)
    return arrange(gates)
