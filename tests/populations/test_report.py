from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import vl_convert

import cytolake as cl
from cytolake.populations import Phenotypes
from cytolake.populations.labelling import make_labels
from cytolake.populations.results import describe_populations
from cytolake.report import composition
from cytolake.report.figures.composition import BARS
from cytolake.report.page import _templates
from cytolake.settings import Design
from tests.populations.cohorts import cells, in_memory

AWKWARD = "<b>T</b> \"a.b[0]\" 'x'"


@pytest.fixture(scope="module")
def results():
    cohort = in_memory({f"s{seed}": cells(seed) for seed in range(4)})
    table = {AWKWARD: "CD3+", "helper": {"parent": AWKWARD, "CD4": "+"}, "none": "CD3- CD4+"}
    make_labels(cohort, Phenotypes(table=table), "mine")
    return describe_populations(cohort)


def study_of(results):
    names = results.table.index.unique("sample")
    arms = np.resize(np.array(["A", "B", "A", None]), len(names))
    samples = pd.DataFrame({"arm": arms}, names)
    return SimpleNamespace(samples=samples, design=Design(group="arm"), graphs=None)


def test_the_section_draws_and_keeps_names_as_text(results):
    context = composition.context(study_of(results), results)
    page = _templates().get_template("composition.html").render(context)
    assert "<b>T" not in page and "&lt;b&gt;T" in page
    figures = [*context["views"]["arm"].values(), context["heatmap"]]
    drawn = [vl_convert.vegalite_to_svg(figure) for figure in figures]
    assert all("helper" in svg for svg in drawn) and "no value (1)" in drawn[0]
    assert results.tables()["phenotypes"]["CD4"].tolist() == ["DC", "+", "+"]


def test_findings_name_rare_populations_and_unlabelled_cells(results):
    sizes, unlabelled = composition.findings(study_of(results), results)
    assert "helper (" in sizes.detail and "under 10 cells: none" in sizes.detail
    assert unlabelled.caution
    sizes, _ = composition.findings(SimpleNamespace(graphs=True), results)
    assert "under 10 cells" not in sizes.detail


def test_a_narrowed_cohort_shows_only_its_own_branch():
    cohort = in_memory({"a": cells(0)})
    table = {"T": "CD3+", "B": "CD19+", "CD4": {"parent": "T", "CD4": "+"}, "rest": {"parent": "T"}}
    make_labels(cohort, Phenotypes(table=table), "mine")
    shown = describe_populations(cohort.within("T"))
    truth = cells(0)["label"].value_counts()[["CD4 T", "other T"]]
    assert shown.table["count"]["a"].to_dict() == dict(zip(["CD4", "rest"], truth, strict=True))
    assert shown.tables()["phenotypes"]["population"].tolist() == ["CD4", "rest"]
    assert list(cl.population_graphs(cohort.within("T"))["a"].vertices.index) == ["CD4", "rest"]


def test_thousands_of_samples_share_a_limited_number_of_bars(results):
    copies = [results.table.rename(f"{{}}-{copy}".format, level=0) for copy in range(500)]
    many = replace(results, table=pd.concat(copies))
    bars = composition.context(study_of(many), many)["views"]["arm"]["bars"]
    helper = pd.DataFrame(bars["layer"][0]["data"]["values"]).query("population == 'helper'")
    assert len(helper) <= BARS + 3
    mean = np.average(helper["percent"], weights=helper["right"] - helper["left"])
    assert mean == pytest.approx(results.table["percent"].xs("helper", level=1).mean(), rel=1e-3)
