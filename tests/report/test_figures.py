import altair
import numpy as np
import pandas as pd
import pytest

from cytolake import report
from cytolake.errors import UsageError
from cytolake.ordination import pcoa
from tests.ordination.geometry import distances


def rows(chart, layer):
    spec = chart.to_dict(validate=False)
    data = spec["layer"][layer].get("data") or spec["data"]
    return pd.DataFrame(data["values"] if "values" in data else spec["datasets"][data["name"]])


@pytest.fixture(scope="module")
def charts(study):
    space, design = study.maps["emd"], study.design
    return {
        "map": report.sample_map(space, study.samples, colour="site", design=design),
        "arrows": report.explanatory_arrows(space, study.components["emd"], kind="U3"),
        "boxes": report.log_odds_boxes(study.quantities),
        "heat map": report.distance_heatmap(study.distances["emd"], study.samples, design=design),
    }


@pytest.mark.parametrize(
    ("name", "label"),
    [("map", "A (21)"), ("arrows", "CD1 &amp; CD3"), ("boxes", "Together"), ("heat map", "C (18)")],
)
def test_a_figure_is_a_valid_chart_that_exports(charts, tmp_path, name, label):
    assert isinstance(charts[name], altair.LayerChart)
    for suffix, start in {"svg": b"<svg", "png": b"\x89PNG", "pdf": b"%PDF"}.items():
        charts[name].save(tmp_path / f"figure.{suffix}")
        assert (tmp_path / f"figure.{suffix}").read_bytes().startswith(start)
    assert label in (tmp_path / "figure.svg").read_text()
    charts[name].to_dict(validate=True)


def test_arrows_join_visits_in_the_order_of_time(study):
    space = study.maps["emd"].isel(sample=[2, 0, 1])
    steps = rows(report.sample_map(space, study.samples, design=study.design), 0)
    x = space["coordinates"].sel(sample=["P000_0", "P000_1", "P000_2"], axis="LSC1").values
    np.testing.assert_allclose(steps[["x", "x2"]], [x[:2], x[1:]], rtol=1e-4)


def test_a_map_needs_no_sheet_and_has_one_scale_for_both_axes(study):
    spec = report.sample_map(study.maps["emd"]).to_dict()
    x, y = (np.ptp(spec["layer"][-1]["encoding"][axis]["scale"]["domain"]) for axis in "xy")
    assert x / spec["width"] == pytest.approx(y / spec["height"])


def test_the_box_plot_keeps_both_extremes(study):
    boxes = rows(report.log_odds_boxes(study.quantities, pairs=4), 0)
    medians = study.quantities["U3"].median().sort_values(ascending=False).iloc[[0, 1, -2, -1]]
    assert list(boxes["pair"]) == list(medians.index)
    np.testing.assert_allclose(boxes["median"], medians, rtol=1e-4)


def test_a_large_heat_map_averages_clustered_samples():
    cells = rows(report.distance_heatmap(distances(np.arange(600)[:, None] % 2 * 7.0)), 0)
    expected = np.kron([[0, 7], [7, 0]], np.ones((100, 100)))
    np.testing.assert_array_equal(np.reshape(cells["distance"][0], (200, 200)), expected)


def test_unconverged_pairs_are_crossed():
    d = distances([[0.0], [1], [9]])
    d["converged"] = d["distance"] != 8
    chart = report.distance_heatmap(d)
    cells = np.reshape(rows(chart, 0)["distance"][0], (3, 3))
    assert [cells[int(y), int(x)] for x, y in rows(chart, 1).to_numpy()] == [8, 8]


def test_wrong_names_get_the_right_ones(study):
    space = study.maps["emd"]
    with pytest.raises(UsageError, match="Did you mean 'site'"):
        report.sample_map(space, study.samples, colour="Sites")
    with pytest.raises(UsageError, match="LSC1, LSC2"):
        report.sample_map(space, axes=("LSC1", "PC2"))
    with pytest.raises(UsageError, match="Did you mean 'U1'"):
        report.explanatory_arrows(space, study.components["emd"], kind="u1")


def test_a_table_is_matched_by_id_or_refused():
    space = pcoa(distances(np.eye(3), ids=["7", "8", "9"]))
    table = pd.DataFrame({"arm": ["C", "B", "A"]}, index=[9, 8, 7])
    chart = report.sample_map(space, table, colour="arm", design={"group": "arm"})
    colours = [row["colour"] for row in chart.to_dict(validate=False)["datasets"]["samples"]]
    assert colours == ["A (1)", "B (1)", "C (1)"]
    for wrong in table.reset_index(), table.set_axis([7, 7, 8]):
        with pytest.raises(UsageError, match="one row for each sample id"):
            report.sample_map(space, wrong, colour="arm")
