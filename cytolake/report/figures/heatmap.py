"""The clustered heat map of distances."""

from itertools import pairwise

import numpy as np
import pandas as pd
import xarray as xr
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from cytolake.errors import InputError
from cytolake.ordination.maps import canonical_order, square_matrix
from cytolake.report.figures.colours import colouring, column, rows_for
from cytolake.report.figures.style import INK, Spec, layer, layered, number, plain
from cytolake.settings import Design, from_arguments

CELLS = 200
"""The most rows that are drawn. Beyond that, a row is the mean of adjacent samples."""
_NAMED, _STRIP = 45, 14
_SHADED = 0.95
_SHADES = ["#10263a", "#2b6588", "#86b1c6", "#f3f6f4"]


def distance_heatmap(
    d: xr.Dataset, samples: pd.DataFrame | None = None, *, design: Design | None = None
) -> Spec:
    """The distances of `d`, in the order of an average-linkage clustering.

    Strips above it show the batch, group and visit that `design` names among the columns of
    `samples`. A cross marks a pair whose solver did not converge.
    """
    matrix = square_matrix(d)
    if len(matrix) < 2:
        raise InputError("A heat map needs at least 2 samples. Add more.")
    order = _clustered(d, matrix)
    ids = d["sample"].values[order]
    n, cells = len(ids), min(len(ids), CELLS)
    edges = np.linspace(0, n, cells + 1).round().astype(int)
    pairs = _block_sums(1 - np.eye(n), edges)
    means = _block_sums(matrix[np.ix_(order, order)], edges) / np.maximum(pairs, 1)
    names = [
        str(ids[start]) + (f" and {end - start - 1} more" if end - start > 1 else "")
        for start, end in pairwise(edges)
    ]
    side = int(np.clip(40 * cells, 200, 560) / cells + 0.5) * cells  # Whole pixels leave no seams.
    layers = [_cells(means, between=means[pairs > 0])]
    if "converged" in d:
        failed = ~d["converged"].sel(sample=ids, other=ids).values
        layers.append(_crosses(_block_sums(failed.astype(float), edges) > 0, side / cells))
    if samples is not None and design is not None:
        layers += _strips(rows_for(samples, ids), from_arguments(Design, dict(design)), cells)
    return layered(
        layers,
        width=side,
        height=side,
        params=[{"name": "names", "value": names}],
        resolve={"scale": {"color": "independent"}},
    )


def _clustered(d: xr.Dataset, matrix: np.ndarray) -> np.ndarray:
    order = canonical_order(d, matrix)
    condensed = squareform(matrix[np.ix_(order, order)], checks=False)
    tree = hierarchy.linkage(condensed, "average", optimal_ordering=len(order) <= CELLS)
    return order[hierarchy.leaves_list(tree)]


def _block_sums(matrix: np.ndarray, edges: np.ndarray) -> np.ndarray:
    return np.add.reduceat(np.add.reduceat(matrix, edges[:-1], axis=0), edges[:-1], axis=1)


def _cells(means: np.ndarray, *, between: np.ndarray) -> Spec:
    cells = len(means)
    labels: Spec = {
        "values": plain(np.arange(cells) + 0.5),
        "labelExpr": "names[datum.value - 0.5]",
    }
    labels |= {"title": None, "grid": False, "ticks": False, "labelOverlap": False}
    labels |= {"labelColor": INK, "labelLimit": 220, "labelPadding": 6, "labelFlush": False}
    labels |= {"tickCount": cells}
    axis = labels if cells <= _NAMED else None
    scale = {"domain": [0, cells], "nice": False}
    # A few far samples would otherwise leave all other pairs in one shade.
    darkest, palest = np.quantile(between, [0, _SHADED]).tolist()
    shades: Spec = {"domain": [darkest, palest] if darkest < palest else [0, palest or 1]}
    shades |= {"clamp": True, "range": _SHADES, "interpolate": "lab", "zero": False, "nice": False}
    return {
        "data": {"values": [{"distance": plain(means.ravel(), 3), "at": 0}]},
        "transform": [
            {"flatten": ["distance"]},
            {"window": [{"op": "row_number", "as": "at"}]},
            {"calculate": f"(datum.at - 1) % {cells}", "as": "x"},
            {"calculate": f"floor((datum.at - 1) / {cells})", "as": "y"},
            {"calculate": "datum.x + 1", "as": "x2"},
            {"calculate": "datum.y + 1", "as": "y2"},
        ],
        "mark": {
            "type": "rect",
            "tooltip": {
                "expr": "{Row: names[datum.y], Column: names[datum.x], Distance: datum.distance}"
            },
        },
        "encoding": {
            "x": number("x", scale=scale, axis=axis and axis | {"labelAngle": -90}),
            "y": number("y", scale=scale | {"reverse": True}, axis=axis),
            "x2": {"field": "x2"},
            "y2": {"field": "y2"},
            "color": number(
                "distance",
                scale=shades,
                legend={"title": "Distance"},
            ),
        },
    }


def _crosses(failed: np.ndarray, pixels: float) -> Spec:
    y, x = np.nonzero(failed)
    mark = {"type": "point", "shape": "M-1,-1L1,1M-1,1L1,-1", "color": "#e0301e", "opacity": 1}
    mark |= {"size": min(pixels, 12) ** 2, "strokeWidth": 1.2}
    return layer(pd.DataFrame({"x": x + 0.5, "y": y + 0.5}), mark, x=number("x"), y=number("y"))


def _strips(samples: pd.DataFrame, design: Design, cells: int) -> list[Spec]:
    edges = np.linspace(0, cells, len(samples) + 1)
    strips = []
    names = dict.fromkeys(filter(None, [design.batch, design.group, design.visit]))
    for place, name in enumerate(names):
        colours = colouring(column(samples, name), design, shift=3 * place)
        top = -(len(names) - place) * (_STRIP + 3) - 2
        strips += [
            layer(
                pd.DataFrame({"x": edges[:-1], "x2": edges[1:], "colour": colours.values}),
                {"type": "rect", "y": top, "y2": top + _STRIP},
                x=number("x"),
                x2={"field": "x2"},
                color=colours.encoding,
                tooltip={"field": "colour"},
            ),
            layer(
                pd.DataFrame({"name": [name]}),
                {"type": "text", "x": -6, "y": top + _STRIP / 2, "align": "right", "limit": 140},
                text={"field": "name"},
            ),
        ]
    return strips
