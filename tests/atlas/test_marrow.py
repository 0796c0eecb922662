"""The paper's two levels on a simulated cohort with a planted clone."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cytolake as cl
from cytolake.report import monitoring


@pytest.fixture(scope="module")
def monitored(marrow):
    return cl.atlas.monitor(marrow.cohort, "atlas")


def test_both_levels_recover_the_planted_types(marrow, monitored):
    normal = marrow.cells.query("truth != 'leukaemic'")
    assert (normal["population"].astype(str) == normal["truth"]).mean() > 0.995
    # UMAP's layout depends on the CPU, and may split a stage into islands that share its name.
    assert all("so some share one" in caution for caution in monitored.cautions)
    assert len(marrow.warnings) == 1 + len(monitored.cautions)
    parents = {one.name: one.parent for one in marrow.done.labels.populations}
    assert [name for name in parents if parents[name] == "B"] == [
        "mature",
        "transition",
        "pro-B/pre-B",
    ]


def test_the_clone_is_forced_into_precursors_but_is_novel(marrow):
    cells = marrow.cells[marrow.cells["sample"].str.startswith("L")]
    clone = cells["truth"] == "leukaemic"
    assert (cells["population"][clone] == "pro-B/pre-B").mean() > 0.99
    assert cells["novel"][clone].mean() > 0.99
    assert 0.003 < cells["novel"][~clone].mean() < 0.02


@pytest.mark.parametrize("withheld", ["mature", "transition", "erythroblast", "myeloid"])
def test_a_withheld_population_is_novel(marrow, withheld):
    known = marrow.cells["sample"].str.startswith("R")
    donors = marrow.cells[known & (marrow.cells["truth"] != withheld)].groupby("sample")
    reference = {name: own[list(marrow.atlas.markers)] for name, own in donors}
    atlas = cl.atlas.fit(reference, levels=[{"embedding": "pca"}])
    others = marrow.cells[~known].query("truth != 'leukaemic'")
    novel = atlas.place(others)["novel"].groupby(others["truth"] == withheld).mean()
    assert novel[True] > 0.95
    assert novel[False] < 0.02


@given(st.integers(1, 3_000), st.integers(0, 99))
def test_a_cell_is_placed_alike_in_any_company(marrow, size, seed):
    some = marrow.cells.sample(size, random_state=seed)
    strangers = pd.DataFrame(1e300, [-1, -2], marrow.atlas.markers).mul([1, np.nan], axis=0)
    placed = marrow.atlas.place(pd.concat([strangers, some]))
    pd.testing.assert_frame_equal(placed[2:], some[placed.columns], check_exact=True)
    assert placed["novel"][-1]
    assert pd.isna(placed["population"][-2])


def test_labels_are_an_ordinary_set(marrow, monitored):
    table = cl.populations.population_table(marrow.cohort, "atlas")
    shared = ["count", "percent", "percent_of_parent", "mean CD19"]
    pd.testing.assert_frame_equal(monitored.table[shared], table[shared])
    mature = marrow.cells.query("population == 'mature'")
    inside = cl.atlas.cells(marrow.cohort.within("atlas:mature"), "atlas").compute()
    np.testing.assert_array_equal(inside[["event", "x_2"]], mature[["event", "x_2"]])
    narrowed = cl.atlas.monitor(marrow.cohort.within("atlas:B"), "atlas")
    pd.testing.assert_frame_equal(narrowed.table, monitored.table)


def test_monitoring_counts_the_clone_in_each_sample(marrow, monitored):
    clone = (marrow.cells["truth"] == "leukaemic").groupby(marrow.cells["sample"]).mean() * 100
    samples = monitored.samples
    assert (samples["percent_novel"] - clone.to_numpy()).between(-0.1, 3).all()
    assert list(samples["unusual"].dropna().index) == list(clone.index[clone > 0])
    assert list(samples.index[samples["reference"]]) == [f"R00{at}" for at in range(1, 6)]
    assert set(monitored.subjects) >= {"L001", "L004", "L007"}
    assert monitored.subjects["L001"].visits == ["day 0", "day 33", "day 78"]


def test_courses_set_groups_against_the_reference(monitored):
    rows = monitored.courses.query("population == 'B' and measure == 'percent_of_parent'")
    band, start = rows.query("group == 'reference'").iloc[0], rows.query("visit == 'day 0'")
    own = monitored.table["percent"].xs("B", level="population")[monitored.samples["reference"]]
    assert (band["n"], band["mean"]) == (5, pytest.approx(own.mean()))
    assert dict(zip(start["group"], start["n"], strict=True)) == {"no relapse": 6, "relapse": 3}
    assert (start["low"] > band["high"]).all()


def test_the_section_and_figures_are_drawn(marrow, monitored, tmp_path):
    from cytolake.report.page import _templates

    context = monitoring.context(marrow.cohort, monitored)
    page = _templates().get_template("monitoring.html").render(context)
    assert "L001_day78" in page
    finding, *cautions = monitoring.findings(marrow.cohort, monitored)
    assert len(cautions) == bool(monitored.cautions)
    assert finding.headline.startswith("15 of 27 samples hold")
    charts = {
        "monocyte/T": monitoring.label_maps(marrow.atlas),
        "CD66": monitoring.marker_maps(marrow.atlas, 2),
        "day 33": monitoring.subject_maps(cl.atlas.follow(marrow.cohort, "L002", "atlas"), 2),
        "mean CD19": monitoring.course_plot(monitored, "B"),
    }
    for text, chart in charts.items():
        chart.save(tmp_path / "figure.svg")
        assert text in (tmp_path / "figure.svg").read_text()
    for name, table in monitored.tables().items():
        table.to_parquet(tmp_path / f"{name}.parquet")


def test_trials_show_what_settings_do(marrow):
    reference = marrow.lake.cohort(where="group == 'recovered'")
    swept = cl.atlas.sweep(reference, cells=400, neighbours=30, eps=[0.5, 100])
    assert swept.table["found"].tolist() == [6, 1]
    assert swept.places[0] is swept.places[1]
    compared = cl.atlas.compare_methods(reference, 4, cells=400, neighbours=30)
    assert compared.table["found"][[0, 2, 3]].tolist() == [4, 4, 6]
    np.testing.assert_array_equal(compared.places[3], swept.places[0])
    assert "UMAP and DBSCAN" in monitoring.trial_maps(compared).to_json(validate=False)
    with pytest.raises(cl.CytolakeError, match="1 to 36"):
        cl.atlas.sweep(reference, eps=range(1, 99))
