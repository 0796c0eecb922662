"""Population graphs: of one sample, of several on one scale, and of the change between two."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cytolake.errors import UsageError
from cytolake.graphs import EditCosts, Layout, PopulationGraph, edit_distance
from cytolake.graphs.edges import EdgeSet
from cytolake.graphs.editing import DEFAULT_COSTS
from cytolake.graphs.graph import shared_layout
from cytolake.report.figures.graph_panels import (
    Panel,
    circle_layer,
    edge_layers,
    figure,
    label_layers,
)
from cytolake.report.figures.style import INK, Spec
from cytolake.report.wording import figures

MOST_PANELS = 12
_MOST_EDGES = 15
"""Of a complete graph that is still drawn whole."""
_PAGE = 1_500


def population_graph(graph: PopulationGraph, *, edges: EdgeSet | None = None) -> Spec:
    """One graph. A circle's area is its population's size; alike populations have heavy edges.

    `edges` are those to draw. By default they are the graph's own, but a complete graph of more
    than six populations is drawn as its spanning tree.
    """
    return graph_series([graph], edges=edges)


def graph_series(
    graphs: Iterable[PopulationGraph] | Mapping[Any, PopulationGraph],
    *,
    edges: EdgeSet | None = None,
) -> Spec:
    """Graphs side by side and on one scale, such as a subject's visits or the means of groups."""
    shown = list(graphs.values() if isinstance(graphs, Mapping) else graphs)
    layout, notes = _drawn_layout(shown, edges)
    if len(shown) > MOST_PANELS:
        raise UsageError(f"A figure takes {MOST_PANELS} graphs, not {len(shown):,}. Choose some.")
    texts = [list(map(_share, graph.percent, graph.too_small)) for graph in shown]
    panel = Panel.holding(shown, layout, texts, compact=len(shown) > 1)
    across = max(1, int(_PAGE // panel.size[0]))
    across = math.ceil(len(shown) / math.ceil(len(shown) / across))  # rows of even length
    corners = [np.array(divmod(at, across))[::-1] * panel.size for at in range(len(shown))]
    placed = list(zip(shown, texts, corners, strict=True))

    lines = pd.concat(panel.lines([g], g.weights, corner) for g, _, corner in placed)
    sound = lines.loc[lines["kind"] == "sound", "value"]
    spread = (sound if sound.nunique() > 1 else lines["value"]).agg(["min", "max"]).fillna(0)
    scale = {"domain": spread.tolist(), "clamp": True}
    colours = scale | {"range": ["#9c3410", "#ecc9a8"], "interpolate": "lab"}
    key = {"title": "Sinkhorn distance", "orient": "bottom" if across > 1 else "right"}
    layers = [
        *edge_layers(lines, colours, scale | {"range": [7, 1.2]}, **key),
        circle_layer(pd.concat(panel.circles(g, corner) for g, _, corner in placed)),
        *label_layers(panel, [(g.name, text, corner) for g, text, corner in placed]),
    ]
    notes = ["Area: share of events. Heavier edge: more alike.", *notes, *_cautions(lines)]
    return figure(layers, np.max(corners, axis=0) + panel.size, notes)


def comparison_graph(
    earlier: PopulationGraph,
    later: PopulationGraph,
    *,
    edges: EdgeSet | None = None,
    costs: EditCosts = DEFAULT_COSTS,
) -> Spec:
    """What changed between two graphs. `costs` are for the edit distance in the heading."""
    both, corner = [earlier, later], np.zeros(2)
    layout, notes = _drawn_layout(both, edges)
    changes = (later.percent - earlier.percent).round(1) + 0.0  # never -0.0
    texts = [f"{change:+.1f} points".replace("+0.0", "0.0") for change in changes]
    panel = Panel.holding(both, layout, [texts], compact=False)
    lines = panel.lines(both, earlier.weights - later.weights, corner)
    sound = lines.loc[lines["kind"] == "sound", "value"]
    most = float(np.abs(sound if len(sound) else lines["value"]).to_numpy().max(initial=0)) or 1.0
    scale = {"domain": [-most, 0, most], "clamp": True}
    colours = scale | {"range": ["#6a3fa0", "#d5d9de", "#12805c"], "interpolate": "lab"}
    legend = ["Distance, earlier − later", "(positive: more alike)"]  # noqa: RUF001
    dotted = {"fill": None, "stroke": INK, "strokeDash": [1.5, 2.5], "strokeWidth": 1.4}
    edit = edit_distance(earlier, later, costs)
    heading = f"{earlier.name} (dotted) to {later.name} (solid)"
    layers = [
        *edge_layers(lines, colours, scale | {"range": [7, 1.2, 7]}, title=legend),
        circle_layer(panel.circles(later, corner)),
        circle_layer(panel.circles(earlier, corner), **dotted),
        *label_layers(panel, [(heading, texts, corner)]),
    ]
    total = (
        f"Graph edit distance {edit.distance:.2f}: {edit.vertex_term:.2f} from sizes and "
        f"{edit.edge_term:.2f} from edges. Labels: change in percentage points."
    )
    return figure(layers, panel.size, [total, *notes, *_cautions(lines)])


def _drawn_layout(
    graphs: Sequence[PopulationGraph], edges: EdgeSet | None
) -> tuple[Layout, list[str]]:
    layout = shared_layout(graphs)
    if edges is not None:
        return layout.with_edges(edges), []
    if _MOST_EDGES < len(layout.edges) == math.comb(len(layout.populations), 2):
        note = f"Of {len(layout.edges):,} edges, a spanning tree of the phenotypes is drawn."
        # Populations that are too small become leaves, so that none links two sound ones.
        small = np.any([graph.too_small for graph in graphs], axis=0) * (layout.distances.max() + 1)
        apart = replace(layout, distances=layout.distances + small + small[:, None])
        return apart.with_edges("tree"), [note]
    return layout, []


def _share(percent: float, too_small: bool) -> str:
    return "absent" if not percent else f"{figures(percent)}%{', too small' * bool(too_small)}"


def _cautions(lines: pd.DataFrame) -> list[str]:
    said = {
        "small": "Dashed edge: a population has too few cells for it to be trusted.",
        "unconverged": "Dotted edge: the solver did not converge.",
    }
    return [text for kind, text in said.items() if kind in set(lines["kind"])]
