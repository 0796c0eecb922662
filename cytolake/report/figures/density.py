"""Density plots with their gates. All marks are placed in pixels, so any grid is one chart."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from cytolake.errors import UsageError, counted
from cytolake.populations.densities import Density, Drawn, Scale
from cytolake.report.figures.outlines import Taken, free_place, within
from cytolake.report.figures.raster import picture
from cytolake.report.figures.style import FAINT, INK, MUTED, Spec, layered, number
from cytolake.report.figures.ticks import ticks

_LEFT, _ABOVE, _BELOW, _RIGHT = 58, 26, 56, 14
_LETTER, _LINE = 6.2, 13
"""Pixels across a letter of a gate's label, and down a line."""
_MOST_OUTLINES = 30

_TEXT = {"type": "text", "color": INK, "fontSize": 12, "baseline": "middle"}
_SMALL = _TEXT | {"fontSize": 11, "color": MUTED}
_MARKS: dict[str, Spec] = {
    "events": {"type": "image", "aspect": False, "smooth": False},
    "backing": {"type": "rect", "color": "white", "opacity": 0.7, "cornerRadius": 2},
    "frame": {"type": "rect", "fill": None, "stroke": FAINT},
    "tick": {"type": "rule", "color": MUTED, "strokeWidth": 0.7},
    "threshold": {"type": "rule", "color": INK, "strokeDash": [4, 3]},
    "outline": {"type": "line", "color": INK, "strokeWidth": 1.2, "interpolate": "linear-closed"},
    "name": _SMALL | {"color": INK},
    "share": _SMALL | {"color": INK, "fontWeight": "bold"},
    "x label": _SMALL,
    "y label": _SMALL | {"align": "right"},
    "power": _SMALL | {"align": "left", "fontSize": 8},
    "x title": _TEXT,
    "y title": _TEXT | {"angle": 270},
    "population": _TEXT | {"align": "left", "fontWeight": "bold"},
    "total": _SMALL | {"align": "right"},
}
Marks = defaultdict[str, list[dict[str, Any]]]


def density_plots(densities: Sequence[Density], *, columns: int = 3, size: int = 240) -> Spec:
    """A grid of plots, `size` pixels square, from `cytolake.populations.density`.

    Colour runs from blue to red with the logarithm of the events in a bin, in each plot by itself.
    A gate is labelled with its percent of the events in its plot, which are its parent's.
    """
    if not densities or columns < 1 or size < 100:
        raise UsageError("Give at least one density, one column, and a size of 100 pixels.")
    marks: Marks = defaultdict(list)
    across, down = _LEFT + size + _RIGHT, _ABOVE + size + _BELOW
    for place, density in enumerate(densities):
        row, column = divmod(place, columns)
        _Plot(density, marks, (column * across + _LEFT, row * down + _ABOVE), size).draw()
    return layered(
        [pixel_layer(mark, marks[kind], size) for kind, mark in _MARKS.items() if marks[kind]],
        width=across * min(columns, len(densities)),
        height=down * -(-len(densities) // columns),
        view={"stroke": None},
    )


def pixel_layer(mark: Spec, rows: list[dict[str, Any]], size: int) -> Spec:
    encoding = {
        name: number(name, scale=None, axis=None) if name in ("x", "y") else {"field": name}
        for name in rows[0]
    }
    limit = {"limit": size} if mark["type"] == "text" else {}
    return {"data": {"values": rows}, "mark": mark | limit, "encoding": encoding}


class _Plot:
    """One plot. Places in it are pixels from its lower left corner."""

    def __init__(self, density: Density, marks: Marks, corner: tuple[int, int], size: int) -> None:
        self.density, self.marks, self.corner, self.size = density, marks, corner, size
        self.labels: list[np.ndarray] = []
        self.lines: list[np.ndarray] = []

    def draw(self) -> None:
        density, size = self.density, self.size
        self.add("events", (0, size), (size, 0), url=picture(density.counts))
        self.add("frame", (0, size), (size, 0))
        total = counted(density.events, "event")
        room = int((size - _LETTER * len(total)) / 7)
        self.add("population", (0, size + 11), text=_shortened(density.population, room))
        self.add("total", (size, size + 11), text=total)
        for side, scale in enumerate(density.scales):
            self.axis(side, scale)
        if len(density.scales) == 1:
            self.add("y title", (-14, size / 2), text="Events")
        boxes = [self.outline(gate) for gate in density.gates]
        for gate, box in zip(density.gates, boxes, strict=True):
            self.label(gate, box, [other for other in boxes if other is not box])

    def add(self, kind: str, *points: Sequence[float] | np.ndarray, **fields: Any) -> None:
        left, top = self.corner
        for suffix, (x, y) in zip(("", "2"), points, strict=False):
            fields[f"x{suffix}"] = round(float(left + x), 1)
            fields[f"y{suffix}"] = round(float(top + self.size - y), 1)
        self.marks[kind].append(fields)

    def along(self, scale: Scale, coordinates: Any) -> np.ndarray:
        return (np.asarray(coordinates) - scale.low) / (scale.high - scale.low) * self.size

    def axis(self, side: int, scale: Scale) -> None:
        def point(coordinate: float, offset: float) -> tuple[float, ...]:
            return (float(self.along(scale, coordinate)), offset)[:: -1 if side else 1]

        letter, middle = "xy"[side], (scale.low + scale.high) / 2
        for at, label in ticks(scale.transform, scale.low, scale.high):
            self.add("tick", point(at, 0), point(at, -5 if label else -2.5))
            if label:
                self.tick_label(side, point(at, -7 if side else -14), label)
        for at in scale.thresholds:
            if scale.low <= at <= scale.high:
                self.add("threshold", point(at, 0), point(at, self.size))
        self.add(f"{letter} title", point(middle, -46 if side else -33), text=scale.title)

    def tick_label(self, side: int, point: Sequence[float], label: str) -> None:
        """Powers are set apart, because few fonts have every raised digit."""
        (x, y), (base, _, power) = point, label.partition("^")
        if not power:
            self.add("y label" if side else "x label", point, text=label)
            return
        end = x - 4.5 * len(power) if side else x + _LETTER * len(base) / 2 - 2
        self.add("y label", (end, y), text=base)
        self.add("power", (end, y + 4), text=power)

    def outline(self, gate: Drawn) -> np.ndarray:
        """Draw a gate, and return the lower left and upper right corners around it."""
        points = []
        for outline in gate.outlines[:_MOST_OUTLINES]:
            corners = outline.copy()
            for side, scale in enumerate(self.density.scales):
                corners[:, side] = self.along(scale, outline[:, side])
            line, shown = len(self.marks["outline"]), within(corners, self.size)
            for order, corner in enumerate(shown):
                self.add("outline", corner, detail=line, order=order)
            points += [*shown] or [*corners.clip(0, self.size)]
            self.lines += [*np.linspace(shown, np.roll(shown, 1, axis=0), 40).reshape(-1, 2)]
        return np.array([np.min(points, axis=0), np.max(points, axis=0)])

    def label(self, gate: Drawn, box: np.ndarray, others: list[np.ndarray]) -> None:
        share = _percent(gate.events, self.density.events)
        if gate.unseen:
            share += f" on {2 + gate.unseen} axes"
        name = _shortened(gate.name, int(self.size / 2 / _LETTER) + 2)
        half = np.array([_LETTER * max(len(name), len(share) + 1) / 2, _LINE]) + 1
        taken = Taken(self.density.counts, np.reshape(self.lines, (-1, 2)), others, self.labels)
        centre = free_place(box, half, taken, self.size)
        self.labels.append(np.array([centre - half, centre + half]))
        self.add("backing", centre - half, centre + half)
        self.add("name", np.add(centre, (0, _LINE / 2)), text=name)
        self.add("share", np.add(centre, (0, -_LINE / 2)), text=share)


def _percent(events: int, total: int) -> str:
    if not total:
        return "no events"
    share = 100 * events / total
    if 99.9 < share < 100:
        return ">99.9%"
    return (
        f"{share:.1f}%"
        if share >= 1
        else f"{np.format_float_positional(share, 2, fractional=False, trim='-')}%"
    )


def _shortened(text: str, letters: int) -> str:
    return text if len(text) <= letters else text[: max(letters - 1, 1)] + "…"
