"""Signal and event rate against time, with the stretches that were masked."""

import numpy as np
import pandas as pd

from cytolake.quality.traces import Trace
from cytolake.report.figures.style import (
    FAINT,
    INK,
    MUTED,
    PALETTE,
    WARM,
    Spec,
    layer,
    layered,
    number,
    plain,
)

NAMED = 3
"""The channels that move most get a colour."""
_COLOURS = [PALETTE[0], PALETTE[3], PALETTE[2]]
MOST_CHANNELS = 16
_RATE_TOP, _RATE_BOTTOM = -6, -30
"""The strip for the event rate, below the percentiles and on their scale."""


def time_plot(trace: Trace, *, width: float = 640, height: float = 220) -> Spec:
    """Each channel's mean percentile against time, above the event rate. Masked time is shaded."""
    domain = {"domain": [0, float(trace.edges[-1])], "nice": False}
    x = number("time", title=f"Time ({trace.unit})", scale=domain, axis={"grid": False})
    ticks = {"values": [0, 25, 50, 75, 100]}
    scale = {"domain": [_RATE_BOTTOM, 100], "nice": False}
    y = number("level", title="Mean percentile", scale=scale, axis=ticks)
    order = np.argsort(-np.abs(trace.percentiles - 50).max(axis=0), kind="stable")[:MOST_CHANNELS]
    colour = {
        "field": "channel",
        "title": "Moving most",
        "scale": {"domain": [trace.channels[n] for n in order[:NAMED]], "range": _COLOURS},
    }
    spans = pd.DataFrame(trace.spans, columns=["time", "until"])
    rates, peak = _rates(trace)
    caption = f"Event rate, up to {peak:,.0f} a second" if trace.unit == "s" else "Event rate"
    text = {"type": "text", "align": "left", "dx": 6, "color": MUTED, "fontSize": 11, "x": "width"}
    until = {"field": "until"}
    shade = {"type": "rect", "color": WARM, "opacity": 0.18, "stroke": WARM}
    area = {"type": "area", "interpolate": "step-after", "color": FAINT}
    layers = [
        layer(rates, area, x=x, y=y, y2={"datum": _RATE_BOTTOM}),
        layer(spans, shade, x=x, x2=until),
        _lines(trace, order[NAMED:], {"color": FAINT}, x=x, y=y, detail={"field": "channel"}),
        _lines(trace, order[:NAMED], {}, x=x, y=y, color=colour),
        layer(pd.DataFrame({"level": [-18], "say": [caption]}), text, y=y, text={"field": "say"}),
    ]
    title = {"text": trace.sample, "anchor": "start", "color": INK, "fontSize": 13}
    return layered(layers, width=width, height=height, title=title)


def _lines(trace: Trace, channels: np.ndarray, style: Spec, **encoding: Spec) -> Spec:
    """A row holds a whole line, which keeps the page small."""
    times = plain((trace.edges[1:] + trace.edges[:-1]) / 2)
    rows = [
        {"channel": trace.channels[n], "time": times, "level": plain(trace.percentiles[:, n], 3)}
        for n in channels
    ]
    return {
        "data": {"values": rows},
        "transform": [{"flatten": ["time", "level"]}],
        "mark": {"type": "line", "strokeWidth": 1.2, **style},
        "encoding": encoding,
    }


def _rates(trace: Trace) -> tuple[pd.DataFrame, float]:
    """Bins that share a tick of a coarse clock are joined."""
    times, firsts = np.unique(trace.edges, return_index=True)
    rates = np.diff(np.append(0, trace.counts.cumsum())[firsts]) / np.diff(times)
    levels = _RATE_BOTTOM + (_RATE_TOP - _RATE_BOTTOM) * rates / rates.max()
    return pd.DataFrame({"time": times, "level": np.append(levels, levels[-1])}), rates.max()
