"""The box plot of log odds ratios."""

import numpy as np
import pandas as pd

from cytolake.errors import UsageError
from cytolake.report.figures.style import ACCENT, INK, WARM, Spec, layer, layered, number

PAIRS = 45
_VERDICTS = {"Together": ACCENT, "Varies": "#9aa5b1", "Apart": WARM}


def log_odds_boxes(quantities: pd.DataFrame, *, pairs: int = PAIRS) -> Spec:
    """Each marker pair's log10 odds ratio (the `U3` columns of `quantities`) over the samples.

    A box spans the middle half of the samples, and its line the middle 90%. If there are more than
    `pairs`, those with the highest and the lowest medians are shown.
    """
    if "U3" not in quantities:
        raise UsageError("There are no U3 quantities to draw: co-expression needs two markers.")
    boxes = quantities["U3"].quantile(np.array([0.05, 0.25, 0.5, 0.75, 0.95])).T.dropna()
    boxes = boxes.set_axis(["low", "q1", "median", "q3", "high"], axis=1)
    boxes = boxes.sort_values("median", ascending=False, kind="stable")
    if len(boxes) > pairs:
        boxes = pd.concat([boxes.head(pairs - pairs // 2), boxes.tail(pairs // 2)])
    boxes = boxes.assign(
        pair=boxes.index,
        verdict=np.select([boxes["q1"] > 0, boxes["q3"] < 0], ["Together", "Apart"], "Varies"),
    )
    axis = {"title": None, "ticks": False, "labelColor": INK, "labelLimit": 260, "grid": True}
    y = {"field": "pair", "type": "nominal", "sort": None, "axis": axis | {"labelPadding": 8}}
    colour = {
        "field": "verdict",
        "type": "nominal",
        "scale": {"domain": list(_VERDICTS), "range": list(_VERDICTS.values())},
        "legend": {"title": "In most samples", "symbolType": "square"},
    }
    scale = {"title": "log10 odds ratio (0: the two markers are independent)", "tickCount": 8}
    tooltip = {"field": "median", "type": "quantitative", "format": ".2f"}
    whisker, box = {"type": "rule"}, {"type": "bar", "size": 10, "tooltip": False}
    middle = {"type": "tick", "color": INK, "size": 10, "thickness": 1.5, "opacity": 1}
    layers = [
        layer(boxes, whisker, x=number("low", axis=scale), x2={"field": "high"}, y=y, color=colour),
        layer(boxes, box, x=number("q1"), x2={"field": "q3"}, y=y, color=colour, tooltip=tooltip),
        layer(boxes, middle, x=number("median"), y=y),
        layer(pd.DataFrame({"zero": [0]}), {"type": "rule", "color": INK}, x=number("zero")),
    ]
    return layered(layers, width=620, height=max(15 * len(boxes), 40))
