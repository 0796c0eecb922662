"""The marrow paper's tables, and the known answers of public cohorts."""

import pandas as pd
import pytest

import cytolake as cl
from cytolake import stats
from cytolake.report.figures.intervals import interval_plot


@pytest.fixture(scope="module")
def marrow(data):
    """A row for each sample, with columns such as `B` (percent) and `B CD19` (intensity)."""
    percent = pd.read_csv(data / "published" / "marrow_percent.csv")
    mfi = pd.read_csv(data / "published" / "marrow_mfi.csv")
    mfi = mfi.assign(population=mfi["population"] + " " + mfi["marker"], percent=mfi["mfi"])
    index = ["patient", "group", "time"]
    wide = pd.concat([percent, mfi]).pivot(index=index, columns="population", values="percent")
    return wide.reset_index()


def test_all_published_p_values_are_reproduced(data, marrow):
    # The paper takes the regenerated marrows for new subjects, though all nine are NR patients.
    table = marrow.assign(patient=marrow["patient"] + marrow["group"])
    found = {}
    for time in ("t0", "t1", "t2"):
        then = table[table["time"].isin([time, "regenerated"])]
        for row in stats.compare(then, group="group", test="mann-whitney").itertuples():
            found[time, row.measure, frozenset([row.group, row.reference])] = row.p
    published = pd.read_csv(data / "published" / "marrow_p_values.csv").fillna("")
    ours = [
        found[r.time, f"{r.population} {r.marker}".strip(), frozenset([r.group_a, r.group_b])]
        for r in published.itertuples()
    ]
    assert len(ours) == 309
    assert ours == pytest.approx(published["p_published"].tolist(), abs=0.00050001)


def test_regenerated_marrows_are_paired_with_their_own_patients(marrow):
    then = marrow[marrow["time"].isin(["t2", "regenerated"])].drop(columns="time")
    with pytest.warns(cl.CytolakeWarning, match="patient repeats"):
        found = stats.compare(then, "B", group="group", reference="RBM", test="mann-whitney")
    rows = found[["group", "test", "n", "n_reference"]].to_numpy().tolist()
    assert rows == [["NR", "Wilcoxon", 9, 9], ["R", "Mann-Whitney", 14, 9]]


def test_the_interval_figure_is_drawn_from_the_tables(marrow):
    names = ["B", "Myeloid", "Erythroblast", "MonocyteT"]
    table = stats.intervals(marrow, names, subject="patient", group="group", visit="time")
    b = table[table["measure"] == "B"].set_index(["group", "visit"])
    # At t2 the relapsed are near the regenerated, and the others above them.
    assert b.loc[("NR", "t2"), "mean"] > b.loc[("R", "t2"), "high"]
    assert b["n"].tolist() == [61] * 3 + [14] * 3 + [9]
    panels = interval_plot(table, band="RBM").to_dict()["concat"]
    assert [panel["title"]["text"] for panel in panels] == names
    assert {layer["mark"]["type"] for layer in panels[0]["layer"]} == {"rect", "rule", "circle"}


def test_the_papers_best_accuracy_is_below_the_majority_baseline(marrow):
    roles = {"subject": "patient", "visit": "time", "group": "group"}
    found = stats.classify(marrow, ["B CD19", "B CD20"], at="t2", models="threshold", **roles)
    assert (found.case, found.cases, found.controls) == ("R", 14, 61)
    majority = found.scores.set_index("model").loc["majority"]
    assert (round(majority["accuracy"], 3), majority["balanced_accuracy"]) == (0.813, 0.5)


def test_paired_permanova_finds_stimulation(data, tmp_path):
    folder, lake = data / "cohorts" / "bcrxl", cl.Lake(tmp_path / "lake")
    lake.ingest(folder / "fcs", samples=folder / "sample_table_bodenmiller_2012.csv")
    cohort = lake.cohort()
    [row] = stats.permanova(cl.distances(cohort, "emd"), cohort).itertuples()
    assert (row.term, row.unit, row.subjects, row.p) == ("condition", "within subjects", 8, 2 / 256)


def test_permanova_finds_the_hospital(data, tmp_path):
    folder, lake = data / "cohorts" / "leukaemia", cl.Lake(tmp_path / "lake")
    lake.ingest(folder / "fcs", samples=folder / "Annotation.xlsx")
    cohort = lake.cohort()
    found = stats.permanova(cl.distances(cohort, "emd"), cohort).set_index("term")
    assert found.loc["HOSPITAL", ["p", "subjects"]].tolist() == [0.001, 188]
