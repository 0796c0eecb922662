"""The tree of gates under one sample or group of a FlowJo 10 workspace."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element

import numpy as np

from cytolake.errors import InputError
from cytolake.formats.recording import Spillover
from cytolake.gating.flowjo_scales import on_screen, read_axis
from cytolake.gating.gatingml import SHAPES, channel_of, read_limits
from cytolake.gating.hierarchy import Axis, Boolean, Gate, Operand, concerning
from cytolake.gating.markup import attribute, child, flag, number, numbers, referred, unsupported
from cytolake.gating.regions import Box, Ellipsoid, Polygon, Region
from cytolake.prepare.compensation import Matrix

Path = tuple[str, ...]
PIXELS = 256
"""Across the plot in whose coordinates FlowJo stores an ellipse."""


def populations_under(node: Element, above: Path = ()) -> Iterator[tuple[Path, Element]]:
    """Each before its children. Statistics and other platforms are no populations."""
    for inner in node.iterfind("Subpopulations/*"):
        if inner.tag in ("Population", "AndNode", "OrNode", "NotNode"):
            path = (*above, attribute(inner, "name"))
            yield path, inner
            yield from populations_under(inner, path)


def short_names(paths: Sequence[Path]) -> dict[Path, str]:
    """A gate's own name, with as many of its parents as tell it from its namesakes."""
    lengths = dict.fromkeys(paths, 1)
    while True:
        names = {path: "/".join(path[-length:]).strip() for path, length in lengths.items()}
        uses = Counter(names.values())
        short = [path for path in paths if uses[names[path]] > 1 and lengths[path] < len(path)]
        if not short:
            return names
        for path in short:
            lengths[path] += 1


@dataclass(frozen=True)
class Display:
    """How FlowJo shows a sample: its scales and its compensated parameters, by name."""

    scales: Mapping[str, Element]
    compensated: Mapping[str, tuple[str, Matrix]]

    @classmethod
    def of(cls, sample: Element, *, for_other_files: bool = False) -> "Display":
        """Where a sample has the matrix that it was acquired with, other files take theirs."""
        scales = {
            attribute(child(scale, "parameter"), "name"): scale
            for scale in sample.iterfind("Transformations/*")
        }
        if (element := sample.find("spilloverMatrix")) is None:
            return cls(scales, {})
        matrix, prefix, suffix = _matrix(element), element.get("prefix"), element.get("suffix")
        shown = {f"{prefix or ''}{dye}{suffix or ''}": dye for dye in matrix.dyes}
        if for_other_files and element.get("name") == "Acquisition-defined":
            # The mark makes a file without a matrix fail, where it would go uncompensated.
            return cls(scales, {name: (f"Comp-{dye}", "file") for name, dye in shown.items()})
        return cls(scales, {name: (dye, matrix) for name, dye in shown.items()})

    def axis(self, dimension: Element) -> Axis:
        name = channel_of(dimension)
        channel, matrix = self.compensated.get(name, (name, "none"))
        scaled = channel if name not in self.scales and channel in self.scales else name
        return read_axis(channel, matrix, referred(scaled, self.scales, "scale of"))


def read_gate(path: Path, node: Element, display: Display, names: Mapping[Path, str]) -> Gate:
    name, parent = names[path], names.get(path[:-1])
    with concerning(f"Gate {name!r}"):
        if node.tag != "Population":
            return Gate(name, parent, _boolean(path, node, names))
        element = node.find("Gate/*")
        if element is None:
            raise unsupported("kind of gate", "population without a shape", SHAPES)
        if element.tag not in ("RectangleGate", "PolygonGate", "EllipsoidGate"):
            raise unsupported("kind of gate", element.tag, SHAPES)
        axes = tuple(map(display.axis, element.iterfind("dimension")))
        outside = not flag(element, "eventsInside", default=True)
        return Gate(name, parent, _region(element, axes), axes, outside)


def _boolean(path: Path, node: Element, names: Mapping[Path, str]) -> Boolean:
    by_path = {"/".join(other): name for other, name in names.items()}
    siblings = {other[-1]: name for other, name in names.items() if other[:-1] == path[:-1]}
    operands = tuple(
        Operand(
            referred(attribute(dependent, "name").lstrip("/"), siblings | by_path, "gate"),
            node.tag == "NotNode",
        )
        for dependent in node.iterfind("Dependents/Dependent")
    )
    return Boolean("or" if node.tag == "OrNode" else "and", operands)


def _region(element: Element, axes: tuple[Axis, ...]) -> Region:
    if element.tag == "RectangleGate":
        limits = [
            on_screen(axis, sorted(read_limits(dimension))).tolist()
            for axis, dimension in zip(axes, element.iterfind("dimension"), strict=True)
        ]
        return Box(tuple(low for low, _ in limits), tuple(high for _, high in limits))
    if len(axes) != 2:
        raise InputError("It needs two dimensions. Draw it again.")
    if element.tag == "PolygonGate":
        corners = _points(element, "vertex")
        xs, ys = (on_screen(axis, corners[:, n].tolist()).tolist() for n, axis in enumerate(axes))
        return Polygon(tuple(zip(xs, ys, strict=True)))
    foci, edge = _points(element, "foci/vertex") / PIXELS, _points(element, "edge/vertex") / PIXELS
    if (len(foci), len(edge)) != (2, 4):
        raise InputError("An ellipse needs two foci and four points on its edge. Draw it again.")
    centre, to_focus = foci.mean(axis=0), (foci[1] - foci[0]) / 2
    major = np.linalg.norm(edge[:, None] - edge, axis=2).max() / 2
    minor_squared = major**2 - to_focus @ to_focus
    return Ellipsoid.of(centre, minor_squared * np.eye(2) + np.outer(to_focus, to_focus))


def _points(element: Element, path: str) -> np.ndarray:
    points = [numbers(vertex) for vertex in element.iterfind(path)]
    if {*map(len, points)} != {2}:
        raise InputError("Each of its vertices needs two coordinates. Draw it again.")
    return np.array(points)


def _matrix(element: Element) -> Spillover:
    weighting = element.get("weightOptAlgorithmType", "OLS")
    if flag(element, "spectral") and weighting != "OLS":
        raise unsupported("weighting of a spectral matrix", weighting, "unmixed files")
    rows = {
        attribute(row, "parameter"): {attribute(c, "parameter"): number(c) for c in row}
        for row in element.iterfind("spillover")
    }
    detectors = tuple(dict.fromkeys(name for row in rows.values() for name in row))
    if set(detectors) == set(rows):
        detectors = tuple(rows)
    values = tuple(tuple(row.get(name, 0.0) for name in detectors) for row in rows.values())
    return Spillover(tuple(rows), detectors, values, f"the workspace's {element.get('name')!r}")
