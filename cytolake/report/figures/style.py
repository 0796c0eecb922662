"""What all figures share.

A figure is built as a plain Vega-Lite dictionary, because making Altair objects would take longer
than all the rest of the report. Users' text goes into data and titles only: Vega would read it as
a path in a field name, and as code in an expression.
"""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ParamSpec

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    import altair

Spec = dict[str, Any]
Arguments = ParamSpec("Arguments")

INK, MUTED, FAINT, RULE = "#1c2733", "#5b6876", "#c3cad2", "#e4e8ec"
ACCENT, WARM = "#1f6fa8", "#d1622b"
PALETTE = [
    *[ACCENT, "#e58a1f", "#23987a", "#b8508f", "#6db8e3"],
    *["#b23a2e", "#6a55a8", "#a3a21c", "#7b5238", "#33414f"],
]

_CONFIG = {
    "font": "Helvetica Neue, Helvetica, Arial, Liberation Sans, sans-serif",
    "aria": False,  # Its descriptions would put titles into expressions.
    "view": {"stroke": RULE},
    "axis": {
        "domain": False,
        "gridColor": "#f0f2f5",
        "tickColor": FAINT,
        "labelColor": MUTED,
        "labelFontSize": 11,
        "titleColor": INK,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "titlePadding": 10,
    },
    "legend": {
        "labelColor": INK,
        "labelFontSize": 12,
        "labelLimit": 220,
        "titleColor": INK,
        "titleFontSize": 12,
        "titleLimit": 220,
        "titlePadding": 8,
        "rowPadding": 4,
        "symbolOpacity": 1,
        "gradientLength": 140,
        "gradientThickness": 12,
        "padding": 6,
    },
    "scale": {"invalid": {"color": {"value": FAINT}}},
}


def layered(layers: list[Spec], *, width: float, height: float, **settings: Any) -> Spec:
    return {"width": width, "height": height, "layer": layers, "config": _CONFIG, **settings}


def layer(data: pd.DataFrame, mark: Spec, **encoding: Spec) -> Spec:
    return {"data": {"values": records(data)}, "mark": mark, "encoding": encoding}


def number(field: str, **settings: Any) -> Spec:
    """The encoding of a numeric field."""
    return {"field": field, "type": "quantitative", **settings}


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    columns = [plain(table[name]) for name in table]
    return [dict(zip(table, row, strict=True)) for row in zip(*columns, strict=True)]


def plain(values: pd.Series | np.ndarray, digits: int = 5) -> list[Any]:
    """Values for JSON: floats shortened to `digits` significant figures, gaps as None."""
    if values.dtype.kind != "f":
        return values.tolist()
    return [float(f"{v:.{digits}g}") if abs(v) < np.inf else None for v in values.tolist()]


def as_chart(build: Callable[Arguments, Spec]) -> Callable[Arguments, "altair.LayerChart"]:
    """The function that gives the figure of `build` as an Altair chart."""

    @functools.wraps(build)
    def chart(*args: Arguments.args, **kwargs: Arguments.kwargs) -> "altair.LayerChart":
        import altair

        return altair.LayerChart.from_dict(build(*args, **kwargs), validate=False)

    return chart
