"""A transport audit's two questions: is the subsample honest, and is it large enough?"""

from typing import Any

import pandas as pd

from cytolake.audit import TransportAudit
from cytolake.report.figures.style import (
    ACCENT,
    MUTED,
    WARM,
    Spec,
    as_chart,
    layer,
    layered,
    number,
)

_WIDTH, _HEIGHT = 400, 240
_MOST_POINTS = 5_000
"""Beyond that, those furthest out are drawn."""


def scores_by_sample(audit: TransportAudit) -> Spec:
    """Each sample's largest score, against the threshold for the whole corpus."""
    causes = {fault.sample: fault.cause for fault in reversed(audit.faults)}
    rows = [(s.sample, max(s.score, 1), causes.get(s.sample, "none")) for s in audit.samples]
    table = pd.DataFrame(rows, columns=["sample", "score", "fault"]).nlargest(_MOST_POINTS, "score")
    table = table.assign(rank=range(1, len(table) + 1), verdict=table["fault"] == "none")
    top = 1.3 * max(audit.threshold, table["score"].max())
    ticks = [tick for tick in (1, 2, 3, 5, 10, 20, 50, 100, 200, 500) if tick <= top]
    points = layer(
        table,
        _dots(len(table)),
        x=number(
            "rank",
            title="Samples, from the most departing",
            scale={"domain": [0.5, len(table) + 0.5], "nice": False, "zero": False},
            axis={"tickMinStep": 1, "format": ",d", "tickCount": min(len(table), 8)},
        ),
        y=number(
            "score",
            title="Largest departure (standard errors)",
            scale={"type": "log", "domain": [1, top], "nice": False},
            axis={"values": ticks},
        ),
        color=_passing("verdict"),
        tooltip=_tooltip("sample", "score", "fault"),
    )
    return layered([points, *_limit(audit.threshold, "limit of chance")], **_size())


def errors_by_size(audit: TransportAudit) -> Spec:
    """The worst error of a marker's mean in each class of each sample, against its tolerance."""
    table = audit.table().query("drawn > 0").dropna(subset="mean_error")
    table = table.nlargest(_MOST_POINTS, "mean_error")
    table = table[["sample", "class", "drawn", "events", "mean_error", "adequate"]]
    tolerance = audit.settings.tolerances.mean
    # Without classes, every sample has the same number drawn.
    size = "drawn" if table["class"].nunique() > 1 else "events"
    sizes = table[size].clip(1).tolist() or [1]
    low, high = min(sizes) / 2, 2 * max(sizes)
    steps = (1,) if high > 100 * low else (1, 2, 5)
    ticks = [t for power in range(10) for step in steps if low <= (t := step * 10**power) <= high]
    points = layer(
        table,
        _dots(len(table)),
        x=number(
            size,
            title="Events drawn from the class" if size == "drawn" else "Events in the sample",
            scale={"type": "log", "domain": [low, high], "nice": False},
            axis={"values": ticks, "format": ",d"},
        ),
        y=number("mean_error", title="Largest error of a mean (SD)", scale={"type": "sqrt"}),
        color=_passing("adequate"),
        tooltip=_tooltip(*table.columns),
    )
    return layered([points, *_limit(tolerance, "tolerance")], **_size())


scores_chart, errors_chart = as_chart(scores_by_sample), as_chart(errors_by_size)


def _size() -> Spec:
    return {"width": _WIDTH, "height": _HEIGHT}


def _dots(count: int) -> Spec:
    return {"type": "circle", "size": 55 if count < 200 else 18, "opacity": 0.8}


def _passing(field: str) -> Spec:
    scale = {"domain": [True, False], "range": [ACCENT, WARM]}
    return {"field": field, "type": "nominal", "scale": scale, "legend": None}


def _tooltip(*fields: str) -> Any:
    return [{"field": field, "title": field.replace("_", " ")} for field in fields]


def _limit(value: float, text: str) -> list[Spec]:
    table, y = pd.DataFrame({"limit": [value]}), number("limit")
    label = {"type": "text", "text": text, "align": "right", "dx": -5, "dy": -8, "color": MUTED}
    return [
        layer(table, {"type": "rule", "strokeDash": [5, 4], "color": MUTED}, y=y),
        layer(table, label, y=y, x={"value": _WIDTH}),
    ]
