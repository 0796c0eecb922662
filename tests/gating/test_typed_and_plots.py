"""Typed gates, and the plots that check them."""

import re

import numpy as np
import pytest

import cytolake as cl
from cytolake.errors import CytolakeError, UsageError
from cytolake.populations.densities import density
from cytolake.populations.gates import Gates
from cytolake.prepare import Log, Logicle, NoTransform
from cytolake.report import gating
from cytolake.report.figures.density import density_plots
from cytolake.report.figures.style import as_chart
from cytolake.report.figures.ticks import ticks
from cytolake.report.page import _templates
from cytolake.settings import from_arguments
from tests.gating.gated import events, lake_of, members, write

GATES = [
    {"parent": "Big", "quadrants": {"cd3": 4.5, "CD4": 5}},
    {"name": "Big", "units": "linear", "rectangle": {"FSC-A": (300, None)}},
    {"name": "<b>Corner", "polygon": {"PE-A": (0, 0, 9), "FITC-A": (0, 9, 0)}},
    {"name": "Oval", "ellipse": {"centre": {"CD3": 5, "CD4": 5}, "radii": (1, 0.2), "angle": 45}},
    {"name": "Bright", "parent": "Big", "units": "linear", "rectangle": {"CD3": (500, 900)}},
    {"name": "Either", "any_of": ["Oval", "Bright"]},
    {"name": "Rest", "all_of": ["Big"], "none_of": ["Oval", "Bright"]},
]


def columns(seed):
    (a, b), (size, _) = events(seed), events(seed + 9)
    return {"FSC-A": size * seed**2 / 4, "FITC-A|CD3": a, "PE-A|CD4": b}


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    folder = tmp_path_factory.mktemp("typed")
    return lake_of(folder, *(write(folder / f"s{n}.fcs", columns(n)) for n in (1, 2, 4)))


@pytest.fixture(scope="module")
def cohort(lake):
    return lake.cohort(transform={"name": "arcsinh", "cofactor": 5})


def test_every_kind_of_typed_gate(cohort):
    size, a, b = columns(2).values()
    x, y, big = np.arcsinh(a / 5), np.arcsinh(b / 5), size >= 300
    oval = (x + y - 10) ** 2 / 2 + (x - y) ** 2 / 2 / 0.04 <= 1
    bright = big & (a >= 500) & (a < 900)
    expected = {"Big": big, "cd3+ CD4-": big & (x >= 4.5) & (y < 5), "<b>Corner": x + y <= 9}
    expected |= {"Oval": oval, "Bright": bright, "Either": oval | bright}
    expected["Rest"] = big & ~oval & ~bright
    found = members(cohort, gates=GATES)["s2"]
    for name, mask in expected.items():
        assert 0 < mask.sum() < 500
        assert (found[name] == mask).all(), name
    assert (found.filter(like="cd3").sum(axis=1) == big).all()
    assert cohort.within("Bright").census.usable["s2"] == bright.sum()


def test_gates_on_analysed_markers_work_within_a_population(cohort):
    big = members(cohort, gates=GATES)["s2"]["Big"]
    inner = members(cohort.within("Big"), gates=[{"name": "T", "rectangle": {"CD3": (5, None)}}])
    assert (inner["s2"]["T"] == (big & (np.arcsinh(columns(2)["FITC-A|CD3"] / 5) >= 5))).all()


@pytest.mark.parametrize(
    ("gate", "message"),
    [
        ({"rectangle": {"CD33": (0, 1)}}, "Did you mean 'CD3'"),
        ({"rectangle": {"FSC-A": (400, None)}}, "units: linear"),
        ({"rectangle": {"CD3": (0, 1)}, "parent": "G"}, "in a circle"),
        ({"rectangle": {"CD3": (0, 1)}, "any_of": ["G"]}, "give one of"),
        ({"rectangel": {"CD3": (0, 1)}}, "Did you mean 'rectangle'"),
        ({"polygon": {"CD3": (0, 1), "CD4": (0, 1)}}, "3 to 10,000 vertices"),
        ({"polygon": {"CD3": (0, 1, 2), "CD4": (0, 1)}}, "for each vertex"),
        ({"ellipse": GATES[3]["ellipse"], "units": "linear"}, "would bend"),
    ],
)
def test_a_wrong_gate_is_refused(cohort, gate, message):
    with pytest.raises(CytolakeError, match=message):
        cl.label(cohort, from_arguments(Gates, {"gates": [{"name": "G", **gate}]}))


@pytest.mark.parametrize("sample", ["s2", None])
def test_plots_count_what_the_lake_stores(cohort, sample):
    found = members(cohort, gates=GATES)
    counts = sum(table.sum() for name, table in found.items() if sample in (None, name))
    plots = density(cohort, Gates(gates=GATES), sample=sample)
    drawn = {gate.name: gate.events for plot in plots for gate in plot.gates}
    assert drawn == counts.drop(["Either", "Rest"]).to_dict()
    assert {(plot.population, plot.events) for plot in plots} == {
        ("All events", 500 if sample else 1500),
        ("Big", counts["Big"]),
    }


def test_two_markers_are_binned_as_numpy_bins_them(cohort):
    (plot,) = density(cohort, ["CD4", "FITC-A"], sample="s1", thresholds={"cd3": 4}, bins=20)
    _, a, b = (np.arcsinh(values / 5) for values in columns(1).values())
    x, y = plot.scales
    expected = np.histogram2d(a, b, 20, [(y.low, y.high), (x.low, x.high)])[0]
    assert (plot.counts == expected).all()
    assert (x.title, x.thresholds, y.title, y.thresholds) == ("CD4", (), "CD3", (4,))


@pytest.mark.parametrize(
    ("asked", "message"),
    [({"gate": "Rest"}, "is Boolean"), ({"gate": "Ovall"}, "'Oval'"), ({"sample": "s"}, "usable")],
)
def test_a_wrong_plot_is_refused(cohort, asked, message):
    with pytest.raises(UsageError, match=message):
        density(cohort, Gates(gates=GATES), **asked)


def test_the_figure_names_each_gate_with_its_percent_of_parent(cohort, tmp_path):
    plots = density(cohort, Gates(gates=GATES), sample="s2", gate="Bright")
    as_chart(density_plots)(plots).save(tmp_path / "plot.svg")
    found = members(cohort, gates=GATES)["s2"].sum()
    texts = set(re.findall(r">([^<>]+)</text>", (tmp_path / "plot.svg").read_text()))
    assert {"Big", "Bright", "CD3", f"{found['Bright'] / found['Big']:.1%}"} <= texts


def test_ticks_show_linear_values():
    def labels(*axis):
        return [label for _, label in ticks(*axis) if label]

    assert labels(Logicle(t=262144, w=1, m=4.5), 0.1, 1) == ["0", "10^3", "10^4", "10^5"]
    assert labels(NoTransform(), -10, 262144) == ["0", "50K", "100K", "150K", "200K", "250K"]
    assert (pytest.approx(0.5), "10^2") in ticks(Log(t=1e4, m=4), 0, 1)


def test_the_report_shows_the_median_sample_and_keeps_names_as_text(cohort):
    gates = Gates(gates=GATES)
    check = gating.check_gates(cohort, gates, cl.label(cohort, gates).labels)
    assert (check.sample, check.among, check.boolean) == ("s2", 3, ["Either", "Rest"])
    page = _templates().get_template("gating.html").render(gating.context(None, {"gates": check}))
    assert "Corner" in page
    assert "<b>Corner" not in page
