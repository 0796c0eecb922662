"""An atlas's maps: by label, by marker, for one subject over time, and under trial settings.

Each map is a small image, and all marks are placed in pixels, so that any grid is one chart.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cytolake.atlas import FrozenAtlas, Trials
from cytolake.atlas.footprints import BINS, Footprints, binned, squares
from cytolake.atlas.placing import LevelMap
from cytolake.errors import UsageError, counted
from cytolake.report.figures.captions import text_width
from cytolake.report.figures.density import pixel_layer
from cytolake.report.figures.graph_panels import footnote
from cytolake.report.figures.raster import png_url
from cytolake.report.figures.style import FAINT, INK, MUTED, PALETTE, RULE, Spec, layered, number
from cytolake.report.wording import figures

_ABOVE, _GAP, _LINE = 38, 14, 17
_FEWEST_RINGED = 5
_NOVEL = "#d6202a"
_MARKER_RAMP = ["#440154", "#3b528b", "#21918c", "#5ec962", "#f4e021"]
_DENSITY_RAMP = ["#8fbfe0", "#0d3a5c"]
_TEXT = {"type": "text", "align": "left", "baseline": "middle", "fontSize": 12, "color": INK}
_MARKS: dict[str, Spec] = {
    "image": {"type": "image", "aspect": False, "smooth": False},
    "frame": {"type": "rect", "fill": None, "stroke": FAINT},
    "spot": {"type": "point", "color": _NOVEL, "strokeWidth": 1, "opacity": 0.6},
    "title": _TEXT | {"fontWeight": "bold"},
    "detail": _TEXT | {"fontSize": 11, "color": MUTED},
    "name": _TEXT,
}


class _Panel(NamedTuple):
    title: str
    detail: str
    colours: np.ndarray
    """(BINS, BINS, 3)."""
    key: Sequence[tuple[str, np.ndarray]] = ()
    """Names with their colours, listed below."""
    spots: Sequence[tuple[int, int, float]] = ()
    """The row, column and share of cells of the squares to ring."""


def label_maps(atlas: FrozenAtlas, *, columns: int = 3, size: int = 270) -> Spec:
    """Each level's reference cells, coloured by population."""
    panels, first = [], 0
    for level in atlas.levels:
        names, sizes = level.fitted.populations, np.bincount(level.populations)
        colours = _distinct(first + len(names))[first:]
        shares = [
            f"{n} ({figures(100 * s / sizes.sum())}%)" for n, s in zip(names, sizes, strict=False)
        ]
        painted = _by_class(level.places, level.populations, colours)
        detail = counted(len(level.rows), "reference cell")
        panels.append(
            _Panel(level.title, detail, painted, list(zip(shares, colours, strict=False)))
        )
        first += len(names)
    return _grid(panels, columns, size, "Distances between islands mean little.")


def marker_maps(atlas: FrozenAtlas, level: int = 1, *, columns: int = 4, size: int = 180) -> Spec:
    """One level's reference cells, coloured by each marker. The first level is 1."""
    one = _level(atlas, level)
    square, panels = squares(one.places, one.places), []
    counts = binned(square)
    for marker, column in atlas.cells.items():
        # One range for all levels, so that a negative marker does not look bright in a part.
        low, high = np.quantile(column, [0.005, 0.995])
        means = binned(square, column.to_numpy()[one.rows]) / np.maximum(counts, 1)
        shades = _ramp((means - low) / (high - low or 1), _MARKER_RAMP)
        detail = f"{figures(low)} to {figures(high)}"
        panels.append(_Panel(str(marker), detail, np.where(counts[..., None], shades, 255)))
    return _grid(panels, columns, size, f"{one.title}. Purple is dim and yellow is bright.")


def subject_maps(found: Footprints, level: int = 1, *, columns: int = 4, size: int = 180) -> Spec:
    """The reference, and then a subject's cells at each visit. From `cytolake.atlas.follow`."""
    one = _level(found.atlas, level)
    reference = binned(squares(one.places, one.places))
    ground = np.where(reference[..., None], _rgb([RULE])[0], 255)

    def painted(cells: np.ndarray, novel: np.ndarray) -> np.ndarray:
        shades = _ramp(np.log(np.maximum(cells, 1)) / np.log(max(cells.max(), 8)), _DENSITY_RAMP)
        shades[2 * novel > cells] = _rgb([_NOVEL])[0]
        return np.where(cells[..., None], shades, ground)

    detail = counted(len(one.rows), "cell")
    panels = [_Panel("Reference", detail, painted(reference, 0 * reference))]
    for visit, (cells, novel) in zip(found.visits, found.counts[:, level - 1], strict=True):
        share = f", {figures(100 * novel.sum() / cells.sum())}% novel" if cells.any() else ""
        detail = counted(int(cells.sum()), "cell") + share
        ringed = np.argwhere((2 * novel > cells) & (novel >= _FEWEST_RINGED)).tolist()
        spots = [(up, across, float(novel[up, across] / cells.sum())) for up, across in ringed]
        panels.append(_Panel(visit, detail, painted(cells, novel), spots=spots))
    note = f"{found.subject}: {one.title}. Darker is denser. Red rings grow with novel cells."
    if found.skipped:
        note += f" Not shown: {counted(found.skipped, 'visit')}."
    return _grid(panels, columns, size, note)


def trial_maps(trials: Trials, *, size: int = 220) -> Spec:
    """The clusters of each trial from `cytolake.atlas.sweep` or `compare_methods`."""
    panels = []
    for at, row in enumerate(trials.table.to_dict("records")):
        colours = np.vstack([_rgb([FAINT]), _distinct(row["found"])])
        detail = (
            f"{counted(row['found'], 'cluster')}, {figures(row['noise'])}% noise, "
            f"silhouette {figures(row['silhouette'])}"
        )
        painted = _by_class(trials.places[at], trials.clusters[at] + 1, colours)
        panels.append(_Panel(trials.titles[at], detail, painted))
    note = "Grey cells are in no cluster. A silhouette near 1 means distinct markers."
    return _grid(panels, trials.columns if 1 < trials.columns <= 6 else 3, size, note)


def _level(atlas: FrozenAtlas, level: int) -> LevelMap:
    if level not in range(1, len(atlas.levels) + 1):
        raise UsageError(f"Give a level from 1 to {len(atlas.levels)}, not {level!r}.")
    return atlas.levels[level - 1]


def _rgb(colours: Sequence[str]) -> np.ndarray:
    return np.array([list(bytes.fromhex(colour[1:])) for colour in colours], float)


def _distinct(count: int) -> np.ndarray:
    """The palette, and then lighter rounds of it."""
    rounds, at = np.divmod(np.arange(count), len(PALETTE))
    return 255 - (255 - _rgb(PALETTE)[at]) * (1 - 0.3 * (rounds[:, None] % 3))


def _ramp(shares: np.ndarray, colours: Sequence[str]) -> np.ndarray:
    stops = np.linspace(0, 1, len(colours))
    return np.stack([np.interp(shares, stops, channel) for channel in _rgb(colours).T], axis=-1)


def _by_class(places: np.ndarray, classes: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """Each square takes the mean colour of its cells."""
    square = squares(places, places)
    counts = binned(square)[..., None]
    sums = np.stack([binned(square, channel[classes]) for channel in colours.T], axis=-1)
    return np.where(counts, sums / np.maximum(counts, 1), 255)


def _grid(panels: Sequence[_Panel], columns: int, size: int, note: str) -> Spec:
    if columns < 1 or size < 100:
        raise UsageError("Give at least one column, and a size of 100 pixels.")
    marks: dict[str, list[dict[str, Any]]] = {kind: [] for kind in _MARKS}

    def picture(colours: np.ndarray, x: float, y: float, side: float) -> None:
        box = {"x": x, "y": y, "x2": x + side, "y2": y + side}
        marks["image"].append(box | {"url": png_url(colours.round().astype(np.uint8))})
        marks["frame"] += [box] * (len(colours) == BINS)

    top = 0
    for start in range(0, len(panels), columns):
        row = panels[start : start + columns]
        for column, panel in enumerate(row):
            left, below = column * (size + _GAP), top + _ABOVE + size
            marks["title"].append({"x": left, "y": top + 12, "text": panel.title})
            marks["detail"].append({"x": left, "y": top + 27, "text": panel.detail})
            picture(panel.colours, left, top + _ABOVE, size)
            for up, across, share in panel.spots:
                x, y = left + (across + 0.5) * size / BINS, below - (up + 0.5) * size / BINS
                marks["spot"].append({"x": x, "y": y, "size": 10 + share * size**2 / 12})
            for line, (name, colour) in enumerate(panel.key, 1):
                picture(colour[None, None], left, below + _LINE * line - 5, 10)
                marks["name"].append({"x": left + 16, "y": below + _LINE * line, "text": name})
        top += _ABOVE + size + _LINE * max(len(panel.key) for panel in row) + 8
    layers = {
        kind: pixel_layer(mark, marks[kind], size) for kind, mark in _MARKS.items() if marks[kind]
    }
    if "spot" in layers:
        layers["spot"]["encoding"]["size"] = number("size", scale=None)
    return layered(
        list(layers.values()),
        width=max(min(columns, len(panels)) * (size + _GAP) - _GAP, text_width(note)),
        height=top,
        view={"stroke": None},
        title=footnote([note]),
    )
