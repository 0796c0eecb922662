"""Reading Gating-ML 2.0."""

import bisect
import math
from collections import Counter
from collections.abc import Callable, Iterator
from xml.etree.ElementTree import Element

import numpy as np

from cytolake.errors import InputError
from cytolake.formats.recording import Spillover
from cytolake.gating.hierarchy import (
    Axis,
    Boolean,
    Gate,
    Hierarchy,
    Operand,
    Ratio,
    arrange,
    check_count,
    concerning,
)
from cytolake.gating.markup import attribute, child, flag, number, numbers, referred, unsupported
from cytolake.gating.regions import Box, Ellipsoid, Polygon, Region
from cytolake.prepare.compensation import Matrix
from cytolake.prepare.transforms import (
    Arcsinh,
    BaseTransform,
    Hyperlog,
    Linear,
    Log,
    Logicle,
    NoTransform,
)

SHAPES = "a rectangle, polygon, ellipse, quadrant or Boolean gate"
_TRANSFORMS: dict[str, tuple[Callable[..., BaseTransform], str]] = {
    "flin": (Linear, "TA"),
    "flog": (Log, "TM"),
    "fasinh": (Arcsinh, "TMA"),
    "logicle": (Logicle, "TWMA"),
    "hyperlog": (Hyperlog, "TWMA"),
}


def read_gatingml(root: Element) -> Hierarchy:
    document = _Document(root)
    gates = []
    for element in document.gates:
        with concerning(f"Gate {attribute(element, 'id')!r}"):
            gates += document.read(element)
    return arrange(gates)


def read_transform(element: Element) -> BaseTransform:
    if element.tag not in _TRANSFORMS:
        raise unsupported("transform", element.tag, "a linear, log, arcsinh or logicle scale")
    make, parameters = _TRANSFORMS[element.tag]
    return make(**{letter.lower(): number(element, letter) for letter in parameters})


def read_limits(dimension: Element) -> tuple[float, float]:
    return number(dimension, "min", -math.inf), number(dimension, "max", math.inf)


def channel_of(element: Element) -> str:
    return attribute(child(element, "fcs-dimension"), "name")


class _Document:
    def __init__(self, root: Element) -> None:
        self.gates = [element for element in root.iter() if element.tag.endswith("Gate")]
        check_count(len(self.gates) + len(root.findall(".//Quadrant")))
        self.transforms = {attribute(e, "id"): e for e in root.iter("transformation")}
        self.matrices: dict[str, Matrix] = {"uncompensated": "none", "FCS": "file"}
        self.matrices |= {attribute(e, "id"): _matrix(e) for e in root.iter("spectrumMatrix")}
        # Cytobank's ids are serial numbers, and the names are beside them.
        titles = {attribute(e, "id"): e.findtext("custom_info/cytobank/name") for e in self.gates}
        uses = Counter([*titles, *titles.values()])
        self.names = {
            key: title if uses[title] == 1 else f"{title} ({key})"
            for key, title in titles.items()
            if title and title != key
        }

    def read(self, element: Element) -> list[Gate]:
        name = self._name(attribute(element, "id"))
        parent = self._name(element.get("parent_id", "")) or None
        if element.tag == "QuadrantGate":
            return list(self._quadrants(element, parent))
        if element.tag == "BooleanGate":
            return [Gate(name, parent, self._boolean(element))]
        shape = _region(element)
        return [Gate(name, parent, shape, tuple(map(self._axis, element.iterfind("dimension"))))]

    def _name(self, key: str) -> str:
        return self.names.get(key, key)

    def _boolean(self, element: Element) -> Boolean:
        operation = next((inner for inner in element if inner.tag in ("and", "or", "not")), None)
        if operation is None:
            raise InputError("It lacks <and>, <or> or <not>. Export the gates again.")
        operands = tuple(
            Operand(
                self._name(attribute(reference, "ref")),
                flag(reference, "use-as-complement") != (operation.tag == "not"),
            )
            for reference in operation.iterfind("gateReference")
        )
        return Boolean("or" if operation.tag == "or" else "and", operands)

    def _quadrants(self, element: Element, parent: str | None) -> Iterator[Gate]:
        dividers = {attribute(divider, "id"): divider for divider in element.iterfind("divider")}
        child(element, "Quadrant")
        for quadrant in element.iterfind("Quadrant"):
            axes, lows, highs = [], [], []
            for position in quadrant.iterfind("position"):
                divider = referred(attribute(position, "divider_ref"), dividers, "divider")
                cuts = sorted(number(value, None) for value in divider.iterfind("value"))
                place = bisect.bisect_right(cuts, number(position, "location"))
                axes.append(self._axis(divider))
                lows.append([-math.inf, *cuts][place])
                highs.append([*cuts, math.inf][place])
            box = Box(tuple(lows), tuple(highs))
            yield Gate(attribute(quadrant, "id"), parent, box, tuple(axes))

    def _axis(self, dimension: Element) -> Axis:
        matrix = referred(attribute(dimension, "compensation-ref"), self.matrices, "matrix")
        if (derived := dimension.find("new-dimension")) is None:
            channel, ratio = channel_of(dimension), None
        else:
            channel, ratio = _ratio(child(self._transformation(derived), "fratio"))
        if "transformation-ref" not in dimension.attrib:
            return Axis(channel, matrix, NoTransform(), ratio)
        transformation = self._transformation(dimension)
        function = next((e for e in transformation if e.tag != "custom_info"), transformation)
        low = number(transformation, "boundMin", -math.inf)
        high = number(transformation, "boundMax", math.inf)
        return Axis(channel, matrix, read_transform(function), ratio, (low, high))

    def _transformation(self, element: Element) -> Element:
        return referred(attribute(element, "transformation-ref"), self.transforms, "transform")


def _region(element: Element) -> Region:
    match element.tag:
        case "RectangleGate":
            limits = [read_limits(dimension) for dimension in element.iterfind("dimension")]
            return Box(tuple(low for low, _ in limits), tuple(high for _, high in limits))
        case "PolygonGate":
            return Polygon(tuple(map(numbers, element.iterfind("vertex"))))
        case "EllipsoidGate":
            size = number(child(element, "distanceSquare"))
            rows = [numbers(row, "entry") for row in element.iterfind("covarianceMatrix/row")]
            covariance = tuple(tuple(size * entry for entry in row) for row in rows)
            return Ellipsoid(numbers(child(element, "mean")), covariance)
    raise unsupported("kind of gate", element.tag, SHAPES)


def _ratio(element: Element) -> tuple[str, Ratio]:
    names = [attribute(dimension, "name") for dimension in element.iterfind("fcs-dimension")]
    if len(names) != 2:
        raise InputError("Its ratio needs two channels. Export the gates again.")
    return names[0], Ratio(names[1], *(number(element, letter) for letter in "ABC"))


def _matrix(element: Element) -> Spillover:
    dyes, detectors = (
        tuple(attribute(dimension, "name") for dimension in child(element, side))
        for side in ("fluorochromes", "detectors")
    )
    rows = tuple(numbers(row, "coefficient") for row in element.iterfind("spectrum"))
    name = attribute(element, "id")
    if flag(element, "matrix-inverted-already"):
        if len(rows) != len(detectors) or {*map(len, rows)} != {len(dyes)}:
            raise InputError(f"The inverted matrix {name!r} needs a row for each detector.")
        rows = tuple(map(tuple, np.linalg.pinv(rows).tolist()))
    return Spillover(dyes, detectors, rows, f"the gates' {name!r}")
