"""The geometry and the layers that figures of population graphs are made of."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cytolake.graphs import Layout, PopulationGraph
from cytolake.graphs.layout import gaps
from cytolake.report.figures import captions
from cytolake.report.figures.style import (
    ACCENT,
    FAINT,
    INK,
    MUTED,
    WARM,
    Spec,
    layer,
    layered,
    number,
)

_HEADING, _GUTTER = 30, 24
_FILL = "#cfe3f2"
_BENDS = np.array([0, 0.06, -0.06, 0.12, -0.12, 0.18, -0.18, 0.25, -0.25])
_CURVE = np.vander(np.linspace(0, 1, 40), 3) @ np.linalg.inv(np.vander([0, 0.5, 1]))
"""Times three points, it gives points along the parabola through them."""


@dataclass(frozen=True)
class Panel:
    """The geometry, in pixels, that the graphs of one figure share."""

    layout: Layout
    centres: np.ndarray
    unit: float
    """The radius of 1%."""
    routes: np.ndarray
    """(edges, 3, 2) the start, middle and end of each edge."""
    boxes: np.ndarray
    leaders: np.ndarray
    size: np.ndarray

    @classmethod
    def holding(
        cls,
        graphs: Sequence[PopulationGraph],
        layout: Layout,
        texts: Sequence[Sequence[str]],
        *,
        compact: bool,
    ) -> "Panel":
        wordy = any(len(captions.wrapped(name)) > 1 for name in layout.populations)
        span = (140 if not compact else 105 if wordy else 80) * math.sqrt(
            max(len(layout.populations), 5)
        )
        centres = layout.positions * [span, -span]
        largest = np.max([graph.percent for graph in graphs], axis=0)
        unit = min(46, 0.42 * gaps(centres).min()) / math.sqrt(largest.max() or 1)
        radii = _radii(largest, unit)
        widest = [max(own, key=captions.text_width) for own in zip(*texts, strict=True)]
        lines = [[*captions.wrapped(n), t] for n, t in zip(layout.populations, widest, strict=True)]
        routes = np.array([_route(centres, radii, ends) for ends in layout.edges]).reshape(-1, 3, 2)
        boxes = captions.place_labels(centres, radii, lines, (_CURVE @ routes).reshape(-1, 2))
        inked = np.vstack(
            [*boxes, routes[:, 1], centres - radii[:, None], centres + radii[:, None]]
        )
        shift = np.array([0, _HEADING]) - inked.min(axis=0)
        centres, boxes = centres + shift, boxes + shift
        size = np.maximum(inked.max(axis=0) + shift + _GUTTER, [240, 160])
        leaders = captions.leaders(centres, radii, boxes)
        return cls(layout, centres, unit, routes + shift, boxes, leaders, size)

    def lines(
        self, graphs: Sequence[PopulationGraph], values: np.ndarray, corner: np.ndarray
    ) -> pd.DataFrame:
        """Three rows for each edge that has a value."""
        i, j = self.layout.edges.T
        small = np.any([graph.too_small[i] | graph.too_small[j] for graph in graphs], axis=0)
        solved = np.all([graph.converged[i, j] for graph in graphs], axis=0)
        kind = np.where(solved, np.where(small, "small", "sound"), "unconverged")
        points = pd.DataFrame(self.routes.reshape(-1, 2) + corner, columns=["x", "y"])
        return points.assign(value=values[i, j].repeat(3), kind=kind.repeat(3)).dropna()

    def circles(self, graph: PopulationGraph, corner: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(self.centres + corner, columns=["x", "y"]).assign(
            size=4 * _radii(graph.percent, self.unit) ** 2,  # Vega's is the enclosing square's
            fill=np.where(graph.too_small, "white", _FILL),
        )


def _route(centres: np.ndarray, radii: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Straight, unless it would cross a third circle and so seem to end there."""
    start, end = centres[ends]
    middles = (start + end) / 2 + _BENDS[:, None] * (end - start)[::-1] * [1, -1]
    routes = np.stack(np.broadcast_arrays(start, middles, end), axis=1)
    clearance = np.linalg.norm((_CURVE @ routes)[:, :, None] - centres, axis=3).min(axis=1) - radii
    intrusion = np.delete(9 - clearance, ends, axis=1).clip(0).sum(axis=1)
    return routes[np.argmin(intrusion + 10 * np.abs(_BENDS))]


def _radii(percent: np.ndarray, unit: float) -> np.ndarray:
    return np.maximum(unit * np.sqrt(percent), 2.5)


def _segments(ends: np.ndarray, corner: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(ends + np.tile(corner, 2), columns=["x", "y", "x2", "y2"])


def _layer(data: pd.DataFrame, mark: Spec, **encoding: Spec) -> Spec:
    """Positions are in pixels, so that labels stay where they were found to fit."""
    ends = {name: {"field": name} for name in ("x2", "y2") if name in data}
    places = {name: number(name, scale=None, axis=None) for name in "xy"}
    return layer(data.round(dict.fromkeys([*places, *ends], 1)), mark, **places, **ends, **encoding)


def edge_layers(lines: pd.DataFrame, colours: Spec, widths: Spec, **key: object) -> list[Spec]:
    legend = {"type": "symbol", "symbolType": "stroke", "symbolSize": 500, **key}
    sound = {
        "color": number("value", scale=colours, legend=legend),
        "strokeWidth": number("value", scale=widths, legend=legend),
    }
    lines = lines.assign(edge=np.arange(len(lines)) // 3)
    curve = {"type": "line", "interpolate": "natural", "order": False}
    each = {"field": "edge", "type": "nominal"}
    styles: dict[str, tuple[Spec, Spec]] = {
        "small": ({"strokeDash": [5, 4], "color": FAINT, "strokeWidth": 1.2}, {}),
        "unconverged": ({"strokeDash": [1, 4], "color": WARM, "strokeWidth": 2}, {}),
        "sound": ({"strokeCap": "round"}, sound),
    }
    return [
        _layer(own.drop(columns="kind"), curve | mark, detail=each, **encoding)
        for kind, (mark, encoding) in styles.items()
        if len(own := lines[lines["kind"] == kind])
    ]


def circle_layer(circles: pd.DataFrame, **style: object) -> Spec:
    mark = {"type": "point", "opacity": 1, "stroke": ACCENT, "strokeWidth": 1.3, **style}
    fill = {} if "fill" in style else {"fill": {"field": "fill", "type": "nominal", "scale": None}}
    return _layer(circles, mark, size=number("size", scale=None), **fill)


def label_layers(
    panel: Panel, panels: Sequence[tuple[str, Sequence[str], np.ndarray]]
) -> list[Spec]:
    rows = [
        (box[:, 0].mean() + x, box[0, 1] + y + captions.LINE * (at + 0.55), line, ink)
        for _, texts, (x, y) in panels
        for name, text, box in zip(panel.layout.populations, texts, panel.boxes, strict=True)
        for at, (line, ink) in enumerate(
            [*((n, INK) for n in captions.wrapped(name)), (text, MUTED)]
        )
    ]
    labels = pd.DataFrame(rows, columns=["x", "y", "text", "ink"])
    headings = pd.DataFrame([(*at, name) for name, _, at in panels], columns=["x", "y", "text"])
    leaders = pd.concat(_segments(panel.leaders, corner) for _, _, corner in panels)
    text = {"field": "text", "type": "nominal"}
    small = {"type": "text", "fontSize": captions.FONT, "baseline": "middle"}
    halo = {"stroke": "white", "strokeWidth": 3, "strokeJoin": "round", "opacity": 0.8}
    bold = {"fontSize": 14, "fontWeight": "bold", "align": "left", "baseline": "top", "color": INK}
    limit = panel.size[0] - _GUTTER if len(panels) > 1 else 0
    return [
        _layer(leaders, {"type": "rule", "color": MUTED, "strokeWidth": 0.6}),
        _layer(labels.drop(columns="ink"), small | halo, text=text),
        _layer(labels, small, text=text, fill={"field": "ink", "type": "nominal", "scale": None}),
        _layer(headings, {"type": "text", "limit": limit, **bold}, text=text),
    ]


def figure(layers: list[Spec], size: np.ndarray, notes: list[str]) -> Spec:
    width, height = size.round().tolist()
    plain = {"title": footnote(notes), "view": {"stroke": None}}
    return layered(layers, width=width, height=height - 12, **plain)


def footnote(lines: list[str]) -> Spec:
    """A key under the figure, so that it explains itself once it is saved."""
    style = {"fontSize": 11, "fontWeight": "normal", "color": MUTED, "lineHeight": 15}
    return {"text": lines, "orient": "bottom", "anchor": "start", **style}
