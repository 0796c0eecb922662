"""Means with their intervals, by group and visit, against a reference group's band."""

from typing import TYPE_CHECKING

import pandas as pd

from cytolake.errors import UsageError, suggest
from cytolake.formats.visits import visit_order
from cytolake.report.figures.graph_panels import footnote
from cytolake.report.figures.style import INK, PALETTE, Spec, layer, layered, number

if TYPE_CHECKING:
    import altair

PANELS = 48
_FEW_SUBJECTS = 30
_BAND = PALETTE[2]
_COLOURS = [*PALETTE[:2], *PALETTE[3:]]


def group_colours(groups: list[str], title: str | None) -> Spec:
    """The encoding of a field `group`, in the same colours in every figure."""
    scale = {"domain": groups, "range": _COLOURS[: len(groups)]}
    return {"field": "group", "type": "nominal", "scale": scale, "legend": {"title": title}}


def interval_panels(
    table: pd.DataFrame, *, band: str | None = None, columns: int = 4, legend: str | None = None
) -> Spec:
    """A panel for each quantity in a table from `cl.stats.intervals`.

    Args:
        band: A group, such as healthy donors, to draw as a band behind every visit.
        legend: The title of the legend.
    """
    if missing := [name for name in ("measure", "n", "mean", "low", "high") if name not in table]:
        raise UsageError(f"The table lacks {missing[0]!r}. Give one from `cl.stats.intervals`.")
    blank = pd.Series("", table.index)
    group, visit = (
        table[role] if role in table and table[role].count() else blank
        for role in ("group", "visit")
    )
    groups = _in_order(group, list(group.dropna().unique()))
    if band is not None and band not in groups:
        raise UsageError(f"There is no group {band!r} for the band. {suggest(band, groups)}")
    behind = group == band
    if visit[behind].nunique() > 1:
        raise UsageError(f"{band} has several visits, and a band shows one. Keep one of them.")
    sizes = table.groupby(group, observed=True)["n"].max()
    labels = {name: f"{name or 'All'} ({sizes[name]:,})" for name in groups}
    rows = table[["measure", "n", "mean", "low", "high"]].assign(
        group=group.astype(object).map(labels),
        visit=visit.astype(object).fillna(""),
        population=table.get("population", blank),
    )
    shown = [labels[name] for name in groups if name != band]
    colour = group_colours(shown, f"{legend or 'Group'} (subjects)")
    visits = _in_order(visit[~behind], visit_order(visit[~behind].dropna()))
    by_quantity = rows.assign(behind=behind).groupby(["population", "measure"], sort=False)
    if not 0 < len(by_quantity) <= PANELS:
        raise UsageError(f"Choose 1 to {PANELS} quantities to draw, not {len(by_quantity):,}.")
    panels = [_panel(own, visits, colour, *quantity) for quantity, own in by_quantity]
    key = "Dots are means of subjects, and lines their 95% bootstrap intervals."
    if table["n"].min() < _FEW_SUBJECTS:
        key += " With few subjects, skewed values make them too short."
    if band is not None:
        key += f" Dashed line and band: {labels[band]}."
    config, *_ = [panel.pop("config") for panel in panels]
    return {
        "config": config,
        "concat": panels,
        "columns": columns,
        "spacing": 22,
        "title": footnote([key]) | {"offset": 14},
    }


def interval_plot(
    table: pd.DataFrame, *, band: str | None = None, columns: int = 4, legend: str | None = None
) -> "altair.ConcatChart":
    """`interval_panels` as an Altair chart."""
    import altair

    spec = interval_panels(table, band=band, columns=columns, legend=legend)
    return altair.ConcatChart.from_dict(spec, validate=False)


def _in_order(levels: pd.Series, otherwise: list[str]) -> list[str]:
    if isinstance(levels.dtype, pd.CategoricalDtype):
        return list(levels.cat.remove_unused_categories().cat.categories)
    return otherwise or [""]


def _panel(
    rows: pd.DataFrame, visits: list[str], colour: Spec, population: str, measure: str
) -> Spec:
    behind = rows.pop("behind")
    band, points = rows.loc[behind, ["mean", "low", "high"]], rows[~behind]
    axis = {"labelAngle": 0 if len(visits) < 4 else -40, "ticks": False, "labelPadding": 6}
    x = {"field": "visit", "type": "nominal", "scale": {"domain": visits}, "title": None}
    offset = {"field": "group", "type": "nominal", "scale": {"domain": colour["scale"]["domain"]}}
    place: Spec = {"x": x | {"axis": axis}, "xOffset": offset, "color": colour}
    shared = {"title": measure if population else None, "scale": {"zero": False}}
    mean, low = (number(name, **shared, axis={"tickCount": 5}) for name in ("mean", "low"))
    span = {"y": low, "y2": {"field": "high"}}
    tips = [number(name, format=".3~r") for name in ("mean", "low", "high")]
    dot = {"type": "circle", "size": 60, "opacity": 1}
    layers = [
        layer(band, {"type": "rect", "color": _BAND, "opacity": 0.16}, **span),
        layer(band, {"type": "rule", "color": _BAND, "strokeDash": [5, 4]}, y=mean),
        layer(points, {"type": "rule", "strokeWidth": 2}, **place, **span),
        layer(points, dot, **place, y=mean),
    ]
    layers[-1]["encoding"]["tooltip"] = [*tips, number("n", title="subjects")]
    title = {"text": population or measure, "fontSize": 12, "color": INK, "limit": 200}
    return layered(layers[0 if len(band) else 2 :], width=168, height=150, title=title)
