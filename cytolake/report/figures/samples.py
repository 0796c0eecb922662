"""The sample map."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from cytolake.report.figures.colours import colouring, column, ranks, rows_for
from cytolake.report.figures.plane import FIRST_AXES, arrowheads, axis_title, positions, segments
from cytolake.report.figures.style import ACCENT, INK, MUTED, Spec, layer, layered, number
from cytolake.report.wording import cell
from cytolake.settings import Design, from_arguments

_WIDTH, _HEIGHT = 720, 480
_DETAILS = 10
_NAMED_DOTS = 10
_CLEAR_STEPS = 150
"""More arrows than this would hide the samples, so only the pointed-at subject's are drawn."""


def sample_map(
    space: xr.Dataset,
    samples: pd.DataFrame | None = None,
    *,
    colour: str | None = None,
    design: Design | None = None,
    axes: tuple[str, str] = FIRST_AXES,
) -> Spec:
    """The samples of `space` on two of its axes, coloured by a column of `samples`.

    `samples` is indexed by sample id. A `design` that names the subject joins each subject's
    samples, with arrows if it also names the visit.
    """
    design, ids = from_arguments(Design, dict(design or {})), space["sample"].values
    samples = pd.DataFrame(index=ids) if samples is None else rows_for(samples, ids)
    spec = bare_map(space, samples, design=design, axes=axes)
    rows = sample_rows(samples, design)
    if colour is not None:
        colours = colouring(column(samples, colour), design)
        rows = [row | {"colour": value} for row, value in zip(rows, colours.values, strict=True)]
        spec["layer"][-1]["encoding"]["color"] = colours.encoding
    return spec | {"datasets": {"samples": rows}}


def sample_rows(samples: pd.DataFrame, design: Design) -> list[dict[str, Any]]:
    """The dataset `samples`, which all maps of a study share."""
    roles = [name for name in design.model_dump().values() if name in samples]
    shown = samples[list(dict.fromkeys([*roles, *samples]))[:_DETAILS]]
    return [
        {
            "row": row,
            # The colon keeps a column called `image` or `title` from instructing the tooltip.
            "details": {"title": str(sample)}
            | {f"{name}:": cell(v) for name, v in zip(shown, values, strict=True) if pd.notna(v)},
        }
        for row, (sample, *values) in enumerate(shown.itertuples(name=None))
    ]


def bare_map(
    space: xr.Dataset, samples: pd.DataFrame, *, design: Design, axes: tuple[str, str]
) -> Spec:
    """The map without its dataset `samples` and without colour. Its last layer is the points."""
    points = positions(space, axes)
    row = samples.index.get_indexer(points.index)
    subject = pd.factorize(column(samples, design.subject))[0][row] if design.subject else -1
    points = points.assign(row=row, subject=subject)
    low, high = points[["x", "y"]].min().to_numpy(), points[["x", "y"]].max().to_numpy()
    size = np.array([_WIDTH, _HEIGHT])
    reach = 0.55 * size * ((high - low) / size).max()
    x, y = (
        number(
            field,
            scale={"domain": [centre - half, centre + half], "nice": False},
            axis={"title": axis_title(space, axis), "tickCount": 6},
        )
        for field, axis, centre, half in zip(
            "xy", axes, ((low + high) / 2).tolist(), reach.tolist(), strict=True
        )
    )
    mark = {"type": "circle", "color": ACCENT, "opacity": 0.88, "stroke": "white", "clip": True}
    mark |= {"size": float(np.clip(1000 / np.sqrt(len(points)), 22, 150)), "strokeWidth": 0.6}
    dots = layer(points, mark, x=x, y=y, tooltip={"field": "details"})
    shared = {"data": {"name": "samples"}, "key": "row", "fields": ["details", "colour"]}
    dots["transform"] = [{"lookup": "row", "from": shared}]
    zoom = {"type": "interval", "zoom": "wheel![event.ctrlKey]"}
    hover = {"type": "point", "fields": ["subject"], "on": "pointerover", "toggle": False}
    params = [
        {"name": "zoom", "select": zoom, "bind": "scales", "views": ["dots"]},
        {"name": "pointed", "select": hover, "views": ["dots"]},
    ]
    layers = _paths(points, samples.iloc[row], design)
    if len(points) <= _NAMED_DOTS:
        text = {"type": "text", "dy": -14, "color": MUTED, "limit": 140, "clip": True}
        named = points.assign(name=points.index.map(str))
        layers.append(layer(named, text, x=x, y=y, text={"field": "name", "type": "nominal"}))
    layers.append(dots | {"name": "dots"})
    return layered(layers, width=_WIDTH, height=_HEIGHT, params=params)


def _paths(points: pd.DataFrame, samples: pd.DataFrame, design: Design) -> list[Spec]:
    """Lines from each sample to its subject's next, with heads where time passes between them."""
    time = ranks(column(samples, design.visit)).to_numpy() if design.visit else 0.0
    visits = points.assign(time=time).query("subject >= 0").dropna()
    visits = visits.sort_values(["subject", "time", "x"])
    steps = visits.join(visits.groupby("subject").shift(-1).add_suffix("2")).dropna()
    if steps.empty:
        return []
    later = steps[steps["time2"] > steps["time"]]
    towards = later[["x2", "y2"]].to_numpy() - later[["x", "y"]].to_numpy()
    tips = (later[["x", "y"]] + 0.6 * towards).assign(subject=later["subject"])
    paths = [
        segments(steps[["x", "y", "x2", "y2", "subject"]], clip=True),
        arrowheads(tips, towards, size=70, clip=True),
    ]
    pointed = {"param": "pointed", "empty": False}
    for path in paths:
        path["encoding"]["color"] = {"condition": pointed | {"value": INK}, "value": MUTED}
        path["encoding"]["opacity"] = {"condition": pointed | {"value": 1}, "value": 0.4}
        if len(steps) > _CLEAR_STEPS:
            path["transform"] = [{"filter": pointed}]
    return paths
