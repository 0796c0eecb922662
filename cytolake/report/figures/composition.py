"""How samples divide into populations, and what marks each population."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from cytolake.report.figures.style import (
    ACCENT,
    INK,
    PALETTE,
    RULE,
    WARM,
    Spec,
    layer,
    layered,
    number,
)

BARS = 150
"""With more samples than this, a bar is the mean of several alike."""
COLOURS = [
    *PALETTE,
    *["#a9d6b8", "#f3c98b", "#d9a3c7", "#8fa3b8", "#e89b92"],
    *["#b6abdb", "#d3d383", "#bf9f89", "#0f5a48"],
]
REST = "All other events"
_WIDTH = 800
_LABELS = {
    "labelLimit": 260,
    "labelColor": INK,
    "labelFontSize": 12,
    "ticks": False,
    "labelPadding": 6,
}


def composition_bars(percent: pd.DataFrame, groups: pd.Series | None = None) -> Spec:
    """A stacked bar for each row of a (sample, population) table of percentages.

    Samples are ordered by group, and then so that neighbours are alike.
    """
    largest = percent.mean().nlargest(len(COLOURS)).index
    shown = percent.loc[:, percent.columns.isin(largest)]
    names, colours = list(shown), COLOURS[: shown.shape[1]]
    rest = (100 - shown.sum(axis=1)).clip(lower=0).to_numpy()
    values = shown.to_numpy()
    if rest.max() > 0.05:
        names, colours, values = [*names, REST], [*colours, RULE], np.column_stack([values, rest])
    centred = values - values.mean(axis=0)
    axis = np.linalg.svd(centred, full_matrices=False)[2][0]
    order = np.argsort(centred @ axis * np.sign(axis[np.abs(axis).argmax()]), kind="stable")

    levels = pd.Series("", percent.index) if groups is None else groups
    each = -(-len(values) // BARS)
    bars, titles, left = [], [], 0.0
    for level in levels.unique():
        own = order[levels.to_numpy()[order] == level]
        titles.append({"at": left + len(own) / 2, "group": level})
        for rows in np.array_split(own, -(-len(own) // each)):
            means = values[rows].mean(axis=0)
            sample = f"{percent.index[rows[0]]}" + f" and {len(rows) - 1} alike" * (len(rows) > 1)
            span = (left, left + len(rows) * (0.92 if len(values) < 100 else 1))
            bars += [
                (sample, *span, *part) for part in zip(names, means, means.cumsum(), strict=True)
            ]
            left += len(rows)
        left += (gap := len(values) / 50)
    table = pd.DataFrame(bars, columns=["sample", "left", "right", "population", "percent", "top"])
    across = {"axis": None, "scale": {"domain": [0, left - gap], "nice": False}}
    return layered(
        [
            layer(
                table[table["percent"] > 0],
                {"type": "rect"},
                x=number("left", **across),
                x2={"field": "right"},
                y=number("top", title="Percent of events", scale={"nice": False}),
                y2={"field": "bottom"},
                color={
                    "field": "population",
                    "scale": {"domain": names[::-1], "range": colours[::-1]},
                    "legend": {"title": None},
                },
                tooltip=_tooltip("sample", "population", percent=".3~r"),
            )
            | {"transform": [{"calculate": "datum.top - datum.percent", "as": "bottom"}]},
            layer(
                pd.DataFrame(titles),
                {
                    "type": "text",
                    "y": -10,
                    "color": INK,
                    "fontSize": 12,
                    "limit": _WIDTH / len(titles),
                },
                x=number("at", **across),
                text={"field": "group"},
            ),
        ],
        width=_WIDTH,
        height=400,
    )


def population_ranges(percent: pd.DataFrame, groups: pd.Series | None = None) -> Spec:
    """Each population's median, quartiles and 5th to 95th percentile, for each group."""
    levels = pd.Series("All samples", percent.index) if groups is None else groups
    parts = [
        pd.DataFrame(
            np.percentile(percent[levels == level], [5, 25, 50, 75, 95], axis=0).T,
            columns=["p5", "p25", "median", "p75", "p95"],
        ).assign(population=list(percent), group=level)
        for level in levels.unique()
    ]
    table, names = pd.concat(parts), list(levels.unique())
    legend = None if groups is None else {"title": str(groups.name)}
    shared: dict[str, Spec] = {
        "y": _names("population", list(percent), grid=True, tickBand="extent"),
        "yOffset": {"field": "group", "scale": {"domain": names}},
        "color": {"field": "group", "scale": {"domain": names, "range": PALETTE}, "legend": legend},
    }
    ticks = [
        t for t in (0, 0.3, 1, 2, 5, 10, 20, 30, 50, 75, 100) if t <= table["p95"].max() * 1.05
    ]
    across = {
        "scale": {"type": "sqrt"},
        "axis": {"values": ticks, "format": ".1~f"},
        "title": "Percent of events (square-root scale)",
    }
    tooltip = _tooltip("population", "group", median=".3~r")
    lines = [
        layer(
            table,
            {"type": "rule", "strokeWidth": width},
            x=number(low, **across),
            x2={"field": high},
            **shared,
        )
        for low, high, width in (("p5", "p95", 1), ("p25", "p75", 4))
    ]
    dot = {"type": "circle", "size": 60, "opacity": 1, "stroke": "white", "strokeWidth": 1}
    medians = layer(table, dot, x=number("median", **across), tooltip=tooltip, **shared)
    return layered([*lines, medians], width=620, height=percent.shape[1] * (10 + 9 * len(names)))


def enrichment_heatmap(enrichment: pd.DataFrame, medians: pd.DataFrame) -> Spec:
    """From (population, marker) tables of MEM scores and of medians."""
    populations, markers = list(enrichment.index), list(enrichment)
    cells = pd.MultiIndex.from_product([populations, markers], names=["population", "marker"])
    table = cells.to_frame(index=False).assign(
        MEM=enrichment.to_numpy().ravel(), median=medians.to_numpy().ravel()
    )
    scale = {"domain": [-10, 0, 10], "range": [ACCENT, "white", WARM], "interpolate": "lab"}
    tiles = layer(
        table,
        {"type": "rect", "stroke": "white"},
        x=_names("marker", markers, orient="top", labelAngle=-45),
        y=_names("population", populations),
        color=number("MEM", scale=scale, legend={"title": ["Enrichment", "(MEM)"]}),
        tooltip=_tooltip("population", "marker", MEM="+.1f", median=".3~r"),
    )
    return layered([tiles], width=min(40 * len(markers), _WIDTH), height=22 * len(populations))


def _names(field: str, domain: Sequence[str], **axis: object) -> Spec:
    return {
        "field": field,
        "title": None,
        "scale": {"domain": list(domain)},
        "axis": _LABELS | axis,
    }


def _tooltip(*texts: str, **formats: str) -> Any:
    numbers = (number(field, format=pattern) for field, pattern in formats.items())
    return [*({"field": field} for field in texts), *numbers]
