from dataclasses import replace
from functools import cache
from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import vl_convert
import xarray as xr

from cytolake.graphs import PopulationGraphs, phenotype_layout, trajectories
from cytolake.metrics.ged import GED
from cytolake.metrics.population_graphs import GraphResults, GraphSettings
from cytolake.report import graphs as section
from cytolake.report import page
from cytolake.report.figures import captions
from cytolake.report.figures.graph_panels import Panel
from cytolake.report.figures.graphs import comparison_graph, graph_series, population_graph
from cytolake.report.figures.style import as_chart
from cytolake.settings import Design
from tests.graphs.made import graph_of, random_graph

HOSTILE = "</script>'\"{{x}}"


@cache
def layout_of(count):
    signs = np.random.default_rng(count).choice(["-", "+"], (count, 6)).tolist()
    phenotypes = [
        dict(zip(["CD3", "CD4", "CD8", "CCR7", "CD45RA", "IgM"], s, strict=True)) for s in signs
    ]
    names = [
        f"{n} {' '.join(map(''.join, list(p.items())[n % 6 :]))}" for n, p in enumerate(phenotypes)
    ]
    return phenotype_layout(dict(zip([HOSTILE, *names[1:]], phenotypes, strict=True)))


def study_of(count, design, populations=13):
    rng, layout = np.random.default_rng(0), layout_of(populations)
    ids = pd.Index([f"s{n}" for n in range(count)], name="sample")
    subject, visit = np.divmod(np.arange(count), 3)
    columns = {"who": subject, "when": 7.0 * visit, "arm": np.array([HOSTILE, "b"])[subject % 2]}
    sheet = pd.DataFrame(columns, ids)
    graphs = PopulationGraphs(
        {name: random_graph(rng, layout, name) for name in ids}, layout, sheet
    )
    d = xr.Dataset({"distance": graphs.edit_distances(), "noise_floor": pd.Series(1.0, ids)})
    study = SimpleNamespace(samples=sheet, design=design, outliers=pd.DataFrame({"sample": ["s1"]}))
    courses = trajectories(d, study) if design.visit else None
    return study, GraphResults(graphs, d, courses, GED(labels=HOSTILE), GraphSettings(), [], [])


@pytest.mark.parametrize(
    ("count", "seed", "compact"), [(2, 0, False), (7, 1, True), (13, 2, True), (30, 3, False)]
)
def test_labels_cover_no_label_or_circle(count, seed, compact):
    graph = random_graph(np.random.default_rng(seed), layout_of(count).with_edges("tree"))
    panel = Panel.holding([graph], graph.layout, [["0.01%, too small"] * count], compact=compact)
    radii = np.sqrt(panel.circles(graph, np.zeros(2))["size"].to_numpy()) / 2
    for (low, high), (other_low, other_high) in combinations(panel.boxes, 2):
        assert ((high <= other_low + 1e-9) | (other_high <= low + 1e-9)).any()
    for low, high in panel.boxes:
        assert (np.linalg.norm(panel.centres.clip(low, high) - panel.centres, axis=1) > radii).all()
        assert (low >= -1e-9).all() and (high <= panel.size).all()
    for i, j in combinations(range(count), 2):
        assert np.linalg.norm(panel.centres[i] - panel.centres[j]) > radii[i] + radii[j]


@pytest.mark.parametrize(
    "text", ["CD45RA+ CCR7-", "0.01%, too small", "Monocytes", "MMW γδ", "-8.4 points"]
)
def test_text_is_no_wider_than_the_room_it_is_given(text):
    mark = {"type": "text", "text": text, "fontSize": captions.FONT, "font": "Liberation Sans"}
    spec = {"data": {"values": [{}]}, "mark": mark, "width": 1, "height": 1, "padding": 0}
    assert vl_convert.vegalite_to_scenegraph(spec)["width"] <= captions.text_width(text) + 4


def test_figures_say_what_cannot_be_trusted(tmp_path):
    layout = phenotype_layout({"A": {"x": "+"}, "B": {"x": "-"}, "C": {}, "D": {}})
    before = graph_of([60, 39.9, 0.1, 0], [1, 2, 0, 3, 0, 0], layout=layout, name="before")
    after = graph_of([50, 30, 20, 0], [0.25, 2, 0, 3, 0, 0], layout=layout, name="after")
    unsolved = replace(after, converged=np.eye(4, dtype=bool))
    as_chart(graph_series)([before, unsolved]).save(tmp_path / "series.svg")
    drawn = (tmp_path / "series.svg").read_text()
    for words in ("0.1%, too small", "absent", "too few cells", "did not converge", "after"):
        assert words in drawn
    change = comparison_graph(before, after)
    assert {row["value"] for row in change["layer"][1]["data"]["values"]} == {0.75}
    assert "+19.9 points" in vl_convert.vegalite_to_svg(change)
    alone = graph_of([100], [], layout=layout_of(1))
    assert "100%" in vl_convert.vegalite_to_svg(population_graph(alone))


@pytest.mark.parametrize(
    ("count", "design", "heading"),
    [
        (2_000, Design(subject="who", visit="when", group="arm"), "The subject who ends furthest"),
        (2_000, Design(), "The most typical sample"),
        (9, Design(group="arm"), "Mean graphs by arm"),
        (1, Design(), "Each circle is a population"),
    ],
)
def test_the_section_is_small_and_its_figures_draw(count, design, heading):
    study, results = study_of(count, design)
    context = section.context(study, results)
    html = page._templates().get_template("graphs.html").render(context, study=study)
    assert heading in html
    assert len(html) < 120_000
    assert HOSTILE not in html
    parts = [context, context["example"] or {}, context["courses"] or {}]
    for spec in (
        v for part in parts for v in part.values() if isinstance(v, dict) and "layer" in v
    ):
        assert "NaN" not in vl_convert.vegalite_to_svg(spec)


def test_findings_count_subjects_and_name_a_doubt():
    study, results = study_of(12, Design(subject="who", visit="when", group="arm"))
    found = next(section.findings(study, results))
    assert found.headline == "The populations changed from baseline in 4 of 4 subjects."
    assert "2 of 2 in b" in found.detail
    assert "An outlying sample may be the cause in 0." in found.detail
    quiet = replace(
        results, trajectories=trajectories(results.distances, study, noise_multiple=999)
    )
    assert next(section.findings(study, quiet)).headline.startswith("No subject's populations")
