"""Kaplan-Meier curves, and the ROC curves of classifiers."""

import pandas as pd

from cytolake.report.differences import probability
from cytolake.report.figures.graph_panels import footnote
from cytolake.report.figures.intervals import group_colours
from cytolake.report.figures.style import FAINT, MUTED, Spec, layer, layered, number
from cytolake.stats import Classification, Survival

MODELS = {
    "threshold": "Threshold rule",
    "forest": "Random forest",
    "majority": "Always the commoner outcome",
    "batch alone": "Batch alone",
}
_SHARE = {"scale": {"domain": [0, 1]}, "axis": {"format": "%", "tickCount": 5}}
_HEIGHT, _ROW = 280, 17


def survival_curves(found: Survival) -> Spec:
    """A curve for each group, with its interval, its censored subjects and the numbers at risk."""
    labels = {
        row.group: f"{row.group} ({row.events:,} of {row.subjects:,})"
        for row in found.groups.itertuples()
    }
    start = found.groups[["group"]].assign(time=0.0, survival=1.0, low=1.0, high=1.0, censored=0)
    curves = pd.concat([start, found.curves])[list(start)].reset_index(names="step")
    curves = curves.assign(group=curves["group"].map(labels))
    ticks = _round_times(found.curves["time"].max())
    axis = {"values": ticks, "grid": False}
    x = number("time", title=found.time, axis=axis, scale={"nice": False})
    y = number("survival", title="Free of the event", **_SHARE)
    colour = group_colours(list(labels.values()), f"{found.group or 'Group'} (events)")
    steps = {"interpolate": "step-after"}
    band = {"y": number("low", title=y["title"], **_SHARE), "y2": {"field": "high"}}
    cross = {"type": "tick", "orient": "vertical", "size": 8, "thickness": 1.3, "opacity": 1}
    layers = [
        layer(curves, {"type": "area", "opacity": 0.13, **steps}, x=x, color=colour, **band),
        layer(curves, {"type": "line", "strokeWidth": 2, **steps}, x=x, y=y, color=colour),
        layer(curves[curves["censored"] > 0], cross, x=x, y=y, color=colour),
    ]
    for row, (group, own) in enumerate(found.curves.groupby("group", sort=False)):
        left = [own.loc[own["time"] >= tick, "at_risk"].to_numpy().max(initial=0) for tick in ticks]
        table = pd.DataFrame({"time": ticks, "left": left, "group": labels[group]})
        mark = {"type": "text", "y": _HEIGHT + 58 + _ROW * row, "fontSize": 11}
        layers.append(layer(table, mark, x=x, text=number("left"), color=colour))
    key = ["Bands: 95% intervals. Ticks: last seen without the event. Numbers: subjects at risk."]
    if pd.notna(found.p):
        key.append(f"Log-rank {probability('p', found.p)}.")
    return layered(layers, width=520, height=_HEIGHT, title=footnote(key) | {"offset": 12})


def roc_curves(found: Classification) -> Spec:
    """Cases found against false alarms, for subjects that each model had not seen."""
    scores = found.scores[found.scores["model"] != "majority"]
    labels = {row.model: f"{MODELS[row.model]} ({row.auc:.2f})" for row in scores.itertuples()}
    curves = found.roc().reset_index(names="step")
    curves = curves.assign(group=curves.pop("model").map(labels)).dropna()
    x = number("false_alarms", title="Controls taken for cases", **_SHARE)
    y = number("sensitivity", title="Cases found", **_SHARE)
    colour = group_colours(list(labels.values()), "Model (AUC)")
    if "batch alone" in labels:
        colour["scale"]["range"][-1] = MUTED
    chance = pd.DataFrame({"false_alarms": [0.0, 1.0], "sensitivity": [0.0, 1.0]})
    line = {"type": "line", "strokeWidth": 2}
    layers = [
        layer(chance, {"type": "line", "strokeDash": [4, 4], "color": FAINT}, x=x, y=y),
        layer(curves, line, x=x, y=y, color=colour, order=number("step")),
    ]
    key = footnote([f"Cases: {found.outcome} {found.case}. Dashed: chance."])
    return layered(layers, width=_HEIGHT, height=_HEIGHT, title=key)


def _round_times(last: float) -> list[float]:
    sizes = (n * 10.0**power for power in range(-3, 13) for n in (1, 2, 5))
    step = next((size for size in sizes if last / size < 8), last)
    return [step * at for at in range(int(last / step) + 1)]
