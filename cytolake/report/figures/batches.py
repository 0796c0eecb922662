"""What a batch does to each marker: its share of the variation, and the distributions."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from cytolake.batches import Diagnosis
from cytolake.batches.diagnosis import AS_ANALYSED, BEFORE
from cytolake.errors import UsageError, suggest
from cytolake.report.figures.colours import colouring
from cytolake.report.figures.style import (
    ACCENT,
    FAINT,
    MUTED,
    WARM,
    Spec,
    as_chart,
    layer,
    layered,
    number,
    records,
)
from cytolake.settings import Design

if TYPE_CHECKING:
    import altair

MARKERS_SHOWN = 12
BATCHES_SHOWN = 10

_STAGES = {BEFORE: "before", AS_ANALYSED: "after"}
_ROW = 20


def shares_by_marker(found: Diagnosis, factor: str | None = None) -> Spec:
    """A factor's share of each marker's variation. By default, the first factor's."""
    known = list(found.markers["factor"].unique())
    if (factor := factor or next(iter(known), "")) not in known:
        raise UsageError(f"No factor {factor!r} was tested. {suggest(factor, known)}")
    table = found.markers[found.markers["factor"] == factor].dropna(subset="r2")
    order = worst_first(table)
    table = table.assign(stage=table["stage"].map(_STAGES))
    x = number(
        "r2",
        title=f"Share of variation that goes with {factor}",
        scale={"domain": [0, 1]},
        axis={"format": "%", "tickCount": 5},
    )
    y: Spec = {"field": "marker", "type": "nominal", "sort": order, "title": None}
    y["axis"] = {"ticks": False, "labelPadding": 8}
    colour = {
        "field": "stage",
        "type": "nominal",
        "scale": {"domain": list(_STAGES.values()), "range": [WARM, ACCENT]},
        "legend": {"title": "Normalisation"} if found.normalisation else None,
    }
    tooltip = [{"field": "marker"}, number("r2", title="share", format=".0%")]
    chance = table[["r2_chance"]].head(1).set_axis(["r2"], axis=1)
    label = {"type": "text", "text": "chance", "dy": -8, "color": MUTED}
    return layered(
        [
            layer(table, {"type": "line", "color": FAINT}, x=x, y=y, detail={"field": "marker"}),
            layer(chance, {"type": "rule", "strokeDash": [5, 4], "color": MUTED}, x=x),
            layer(chance, label, x=x, y={"value": 0}),
            layer(table, {"type": "circle", "size": 70, "opacity": 1}, x=x, y=y, color=colour),
        ],
        width=290,
        height=_ROW * max(len(order), 3),
        encoding={"tooltip": tooltip},
    )


def distributions_by_batch(found: Diagnosis) -> Spec:
    """The markers that differ most, with a line for each of the largest batches."""
    if not found.factors:
        raise UsageError("No batch is known to divide the samples. Name one in the design.")
    factor, table = found.factors[0], found.distributions
    tested = worst_first(found.markers[found.markers["factor"] == factor.name])
    markers = (tested or list(table["marker"].unique()))[:MARKERS_SHOWN]
    largest = factor.levels.value_counts().sort_index().nlargest(BATCHES_SHOWN).index
    levels = factor.levels[factor.levels.isin(largest)].rename(factor.name)
    colours = colouring(levels, Design(batch=factor.name))
    table = table[table["marker"].isin(markers) & table["batch"].isin(largest)]

    # Square roots keep a rare positive population in sight beside a tall negative peak.
    heights = np.sqrt(table["share"] / table.groupby(["marker", "stage"])["share"].transform("max"))
    points = pd.DataFrame(
        {
            "marker": table["marker"],
            "value": table["value"],
            "height": (0.85 * heights.fillna(0) + (table["stage"] == BEFORE)).round(3),
            "colour": table["batch"].map(dict(zip(levels, colours.values, strict=True))),
            "stage": table["stage"].map(_STAGES),
        }
    )
    rows = 2 if found.normalisation else 1
    named = {"values": [0.45, 1.45], "labelExpr": "datum.value > 1 ? 'before' : 'after'"}
    axis = {**named, "title": None, "ticks": False, "grid": False} if rows == 2 else None
    lines = {
        "mark": {"type": "line", "strokeWidth": 1.4, "opacity": 0.85},
        "encoding": {
            "x": number(
                "value", title=None, scale={"zero": False, "nice": False}, axis={"tickCount": 4}
            ),
            "y": number("height", scale={"domain": [0, rows], "nice": False}, axis=axis),
            "color": colours.encoding,
            "detail": {"field": "stage"},
        },
    }
    panel = layered([lines], width=195, height=30 + 55 * rows)
    header = {"labelFontSize": 12, "labelFontWeight": "bold", "labelPadding": 4}
    return {
        "config": panel.pop("config"),
        "data": {"values": records(points)},
        "facet": {"field": "marker", "sort": markers, "title": None, "header": header},
        "columns": 4,
        "spec": panel,
        "resolve": {"scale": {"x": "independent"}},
    }


def worst_first(markers: pd.DataFrame) -> list[str]:
    return list(markers.groupby("marker")["r2"].max().sort_values(ascending=False).index)


shares_chart = as_chart(shares_by_marker)


def distributions_chart(found: Diagnosis) -> "altair.FacetChart":
    import altair

    return altair.FacetChart.from_dict(distributions_by_batch(found), validate=False)
