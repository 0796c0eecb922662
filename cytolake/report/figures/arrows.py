"""Explanatory components, drawn over the map."""

from itertools import cycle

import numpy as np
import pandas as pd
import xarray as xr
from scipy.optimize import isotonic_regression

from cytolake.errors import UsageError, suggest
from cytolake.ordination.explanatory import SIGNIFICANT
from cytolake.report.figures.colours import colouring, rows_for
from cytolake.report.figures.plane import FIRST_AXES, arrowheads, axis_title, positions, segments
from cytolake.report.figures.style import (
    FAINT,
    INK,
    PALETTE,
    RULE,
    Spec,
    layer,
    layered,
    number,
)
from cytolake.report.wording import KINDS
from cytolake.settings import Design

# In pixels, as all positions here are.
_RADIUS, _LABEL_GAP, _LABEL_WIDTH, _LINE = 180, 14, 140, 16
_HALF_WIDTH, _HALF_HEIGHT = _RADIUS + _LABEL_GAP + _LABEL_WIDTH, _RADIUS + 2 * _LINE
_BELOW = {"orient": "bottom", "titleOrient": "left", "columns": 5, "labelLimit": 110, "offset": 6}
ARROWS = 12


def strongest(components: pd.DataFrame, kind: str) -> pd.DataFrame:
    """The plotted quantities of one kind, by falling R², those beyond chance first."""
    rows = components[components["plotted"] & components["level"].isna()]
    rows = rows[rows["kind"] == kind].sort_values("r2", ascending=False, kind="stable")
    return rows.sort_values("q", key=lambda q: ~(q <= SIGNIFICANT), kind="stable")


def explanatory_arrows(
    space: xr.Dataset,
    components: pd.DataFrame,
    *,
    kind: str = "U1",
    colour: pd.Series | None = None,
    axes: tuple[str, str] = FIRST_AXES,
) -> Spec:
    """The 12 strongest components of one `kind` over the samples; faint if within chance.

    An arrow's length is its correlation with the map (1 at the circle), shortened as far as it
    points out of the plane of `axes`. A diamond marks the centroid of a category's level.
    `colour`, indexed by sample, tints the samples.
    """
    if kind not in (kinds := {*KINDS, *components["kind"]}):
        raise UsageError(
            f"There are no quantities of kind {kind!r}. {suggest(kind, sorted(kinds))}"
        )
    points = positions(space, axes)
    pixels = 0.97 * _RADIUS / np.hypot(points["x"], points["y"]).max()
    tips = _tips(components, kind, axes, pixels)
    x, y = (
        number(
            field,
            scale={"domain": [-half, half], "nice": False},
            axis={"title": axis_title(space, axis), "values": [0], "labels": False, "ticks": False},
        )
        for field, axis, half in zip("xy", axes, [_HALF_WIDTH, _HALF_HEIGHT], strict=True)
    )
    ring = {"type": "point", "size": (2 * _RADIUS) ** 2, "color": RULE, "strokeWidth": 1}
    dots = {"type": "circle", "color": FAINT, "opacity": 0.6}
    dots["size"] = float(np.clip(450 / np.sqrt(len(points)), 10, 70))
    arrows, centroids = tips[~tips["centroid"]], tips[tips["centroid"]]
    coloured = [
        segments(arrows.assign(x2=0.0, y2=0.0), strokeWidth=1.8),
        arrowheads(arrows, arrows[["x", "y"]].to_numpy(), size=100, opacity=1),
        layer(
            centroids,
            {"type": "point", "shape": "diamond", "filled": True, "size": 170, "opacity": 1},
            x=x,
            y=y,
        ),
    ]
    for marks in coloured:
        marks["encoding"] |= {"color": _colours(tips), "opacity": number("opacity", scale=None)}
    backdrop = layer(points * pixels, dots, x=x, y=y)
    if colour is not None:
        tint = colouring(rows_for(colour, points.index.to_numpy()), Design())
        legend = {"legend": tint.encoding["legend"] | _BELOW}
        tinted = (points * pixels).assign(colour=tint.values)
        backdrop = layer(tinted, dots | {"opacity": 0.4}, x=x, y=y, color=tint.encoding | legend)
    layers = [
        layer(pd.DataFrame({"x": [0], "y": [0]}), ring | {"opacity": 1}, x=x, y=y),
        backdrop,
        *_labels(tips[tips["x"] < 0], side=-1),
        *_labels(tips[tips["x"] >= 0], side=1),
        {"layer": coloured},
    ]
    return layered(
        layers,
        width=2 * _HALF_WIDTH,
        height=2 * _HALF_HEIGHT,
        resolve={"scale": {"color": "independent"}},
    )


def _tips(
    components: pd.DataFrame, kind: str, axes: tuple[str, str], pixels: float
) -> pd.DataFrame:
    """Where each arrow ends or each centroid lies, with its `label` and `module`."""
    chosen = strongest(components, kind)
    sure = chosen.loc[chosen["q"] <= SIGNIFICANT, "quantity"]
    levels = components[(components["kind"] == kind) & components["level"].notna()]
    rows = pd.concat([chosen[chosen["LSC1"].notna()], levels])
    rows["rank"] = pd.Index(chosen["quantity"]).get_indexer(rows["quantity"])
    rows = rows[rows["rank"] >= 0].sort_values(["rank", "samples"], ascending=[True, False])
    rows = rows.groupby("rank").head(ARROWS // 2).head(ARROWS)
    centroid = rows["level"].notna()
    length = np.where(centroid, pixels, _RADIUS * np.sqrt(rows["r2"]))
    tips = rows.reindex(columns=list(axes), fill_value=0.0).set_axis(["x", "y"], axis=1)
    return tips.mul(length, axis=0).assign(
        centroid=centroid,
        opacity=np.where(rows["quantity"].isin(sure), 1.0, 0.3),
        label=[
            name if pd.isna(level) else f"{name}: {level}"
            for name, level in zip(rows["quantity"], rows["level"], strict=True)
        ],
        module=["none" if pd.isna(module) else str(module) for module in rows["module"]],
    )


def _colours(tips: pd.DataFrame) -> Spec:
    modules = sorted(set(tips["module"]) - {"none"}, key=int)
    if not modules:
        return {"value": INK}
    colours = dict(zip(modules, cycle(PALETTE), strict=False))
    if "none" in set(tips["module"]):
        colours["none"] = "#8a95a1"
    return {
        "field": "module",
        "type": "nominal",
        "scale": {"domain": list(colours), "range": list(colours.values())},
        "legend": {"title": "Module"} | _BELOW,
    }


def _labels(tips: pd.DataFrame, *, side: int) -> list[Spec]:
    """Labels around one half of the circle, a line apart, each tied to its tip."""
    if tips.empty:
        return []
    height = (_RADIUS + _LABEL_GAP) * np.sin(np.arctan2(tips["y"], tips["x"]))
    tips = tips.assign(y2=height).sort_values("y2")
    # The nearest heights that leave a line between neighbours are an isotonic regression.
    lines = _LINE * np.arange(len(tips))
    edge = _HALF_HEIGHT - _LINE / 2
    y = np.clip(isotonic_regression(tips["y2"] - lines).x, -edge, edge - lines[-1]) + lines
    x = side * np.sqrt(np.maximum((_RADIUS + _LABEL_GAP) ** 2 - y**2, _LINE**2))
    tips = tips.assign(x2=x, y2=y)
    text = {"type": "text", "align": "left" if side > 0 else "right", "dx": 4 * side}
    text |= {"limit": _LABEL_WIDTH - 6, "fontSize": 12, "color": INK}
    label = {"field": "label", "type": "nominal"}
    return [
        segments(tips, color="#9aa5b1", strokeWidth=0.7, strokeDash=[2, 3]),
        layer(tips, text, x=number("x2"), y=number("y2"), text=label, tooltip=label),
    ]
