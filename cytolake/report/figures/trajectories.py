"""Each subject's distance from baseline over the visits."""

import numpy as np
import pandas as pd

from cytolake.errors import UsageError
from cytolake.formats.visits import visit_order
from cytolake.graphs import Trajectories
from cytolake.graphs.visits import CLASSES
from cytolake.report.figures.graph_panels import footnote
from cytolake.report.figures.style import ACCENT, MUTED, PALETTE, WARM, Spec, layer, layered, number
from cytolake.report.wording import cell

LINES = 120
"""The most subjects that get a line of their own."""
_MOST_VISITS = 16
_COLOURS = dict(zip(CLASSES, [WARM, ACCENT, PALETTE[6], "#97a2ae", PALETTE[2]], strict=True))


def trajectory_lines(courses: Trajectories) -> Spec:
    """A thin line for each subject and a heavy one for the median of each responder class."""
    visits, subjects = courses.visits, courses.subjects
    if subjects.empty:
        raise UsageError("No subject has both a baseline and a later visit, so nothing is drawn.")
    named = courses.baseline is not None and visits["visit"].nunique() <= _MOST_VISITS
    steps = visits["visit"] if named else visits.groupby("subject").cumcount() + 1
    sizes = subjects["responder"].value_counts()
    labels = {name: f"{name} ({sizes[name]:,})" for name in CLASSES if name in sizes}
    table = pd.DataFrame(
        {
            "subject": visits["subject"].map(cell),
            "step": steps.map(cell),
            "distance": visits["distance"],
            "class": visits["responder"].map(labels),
        }
    )
    # Evenly through each class by its peak, with its extremes.
    drawn = [
        own.index[
            np.linspace(0, len(own) - 1, max(2, LINES * len(own) // len(subjects))).astype(int)
        ]
        for _, own in subjects.sort_values("peak", kind="stable").groupby("responder")
    ]
    lines = table[visits["subject"].isin(np.concatenate(drawn))]
    medians = table.groupby(["class", "step"], as_index=False)["distance"].median()
    order = list(map(cell, visit_order(steps)))
    x = {
        "field": "step",
        "type": "ordinal",
        "scale": {"type": "point", "domain": order, "padding": 0.15},
        "axis": {"labelAngle": 0 if len(order) < 7 else -40, "labelOverlap": not named},
        "title": "Visit" if named else "Visit number",
    }
    y = number("distance", title="Graph edit distance from baseline")
    colour = {
        "field": "class",
        "type": "nominal",
        "scale": {"domain": list(labels.values()), "range": [_COLOURS[name] for name in labels]},
        "legend": {"title": "Responder class (subjects)", "symbolType": "stroke"},
    }
    subject = {"field": "subject", "type": "nominal"}
    shared = {"x": x, "y": y, "color": colour}
    in_time = {"order": number("rank")}
    ranks = {step: rank for rank, step in enumerate(order)}
    lines, medians = (part.assign(rank=part["step"].map(ranks)) for part in (lines, medians))
    floor = pd.DataFrame({"distance": [visits["noise_floor"].median()]}).dropna()
    thin = {"type": "line", "strokeWidth": 1.1, "opacity": 0.5}
    layers = [
        layer(floor, {"type": "rule", "strokeDash": [4, 4], "color": MUTED}, y=y),
        layer(lines, thin, **shared, **in_time, detail=subject, tooltip=subject),
        layer(medians, {"type": "line", "strokeWidth": 3.5}, **shared, **in_time),
        layer(medians, {"type": "circle", "size": 60, "opacity": 1}, **shared),
    ]
    count = lines["subject"].nunique()
    thinned = "subjects" if count == len(subjects) else f"{count} of {len(subjects):,} subjects"
    note = f"Thin: {thinned}. Heavy: the median of each class. Dashed: the noise floor."
    return layered(layers, width=520, height=340, title=footnote([note]))
