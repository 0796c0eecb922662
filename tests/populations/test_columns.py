import numpy as np
import pytest

import cytolake as cl
from cytolake.errors import InputError, UsageError
from cytolake.populations import Column, Probabilities, population_table
from cytolake.populations.signatures import phenotypes
from tests.populations.cohorts import MARKERS, cells, ingested, membership, names_of


def test_text_labels_agree_although_files_number_them_differently(tmp_path):
    frames = {"a": cells(0).sort_values("label"), "b": cells(1).sort_values("label")[::-1]}
    lake = ingested(tmp_path, frames)
    assert lake.header("a").channels[-1].levels != lake.header("b").channels[-1].levels
    labels = cl.label(lake.cohort(), Column()).labels
    for name, frame in frames.items():
        assert names_of(lake.cohort(), labels, name) == list(frame["label"])
    signs = phenotypes(lake.cohort().with_labels(labels))
    assert signs["other T"] == {"CD3": "+", "CD4": "-", "CD19": "-"}


def test_numbers_are_named_or_merged_and_missing_labels_are_counted(tmp_path):
    frames = {
        "numbers": cells(0, 60).assign(label=[0, 1, 2, 10, np.nan, -0.0] * 10),
        "text": cells(1, 60).assign(label=["0.0", "x", None] * 20),
        "bare": cells(2).drop(columns="label"),
    }
    cohort = ingested(tmp_path, frames).cohort()
    with pytest.warns(cl.CytolakeWarning):
        done = cl.label(cohort, Column(names={0: "T", 1.0: "T", 7: "absent"}))
    assert done.labels.names == ["T", "absent", "2", "10", "x"]
    assert names_of(cohort, done.labels, "numbers")[:6] == ["T", "T", "2", "10", "", "T"]
    assert names_of(cohort, done.labels, "text")[:3] == ["T", "x", ""]
    assert {(o.kind, o.name, o.count) for o in done.omissions} == {
        ("sample", "bare", 1),
        ("events", "numbers", 10),
        ("events", "text", 20),
    }


def test_one_file_a_population(tmp_path):
    parts = {f"p1_{n}": f.drop(columns="label") for n, f in cells(0).groupby("label")}
    lake = ingested(tmp_path, parts, populations="{sample}_{population}")
    counts = population_table(lake.cohort()).loc["p1", "count"]
    assert counts.to_dict() == cells(0)["label"].value_counts().to_dict()


def test_a_wrong_column_is_refused(tmp_path):
    cohort = ingested(tmp_path, {"a": cells(0, 2_000)}).cohort()
    with pytest.raises(InputError, match=r"no column 'lable'. Did you mean 'label'"):
        cl.label(cohort, Column(column="lable"))
    with pytest.raises(InputError, match="more than 1,000 values"):
        cl.label(cohort, Column(column="CD3"))


def test_flowcyt_has_its_published_totals(data, tmp_path):
    lake = cl.Lake(tmp_path)
    lake.ingest(data / "cohorts" / "flowcyt" / "csv")
    table = population_table(lake.cohort())
    assert list(table["count"].groupby("population").sum()) == [6363, 1907, 1700, 17, 1217, 88796]
    assert table.xs("3", level="population")["median CD117"].isna().all()


def classified(seed):
    share = np.random.default_rng(seed).random(600).round(2)
    return cells(seed).drop(columns="label").assign(p_T=share, p_B=1 - share)


def test_probabilities_weigh_every_statistic(tmp_path):
    frame = classified(0)
    frame.loc[:4, "p_B"] = np.nan
    cohort = ingested(tmp_path, {"a": frame}).cohort(markers=MARKERS)
    with pytest.warns(cl.CytolakeWarning, match="5 events.*missing"):
        labels = cl.label(cohort, Probabilities(columns={"p_T": "T", "p_B": "B"})).labels
    weights = frame["p_T"].where(frame["p_B"].notna(), 0)
    np.testing.assert_allclose(membership(cohort, labels, "a")["T"], weights, rtol=1e-6)
    row = population_table(cohort).loc["a", "T"]
    assert row["count"] == pytest.approx(weights.sum())
    assert row["mean CD3"] == pytest.approx(np.average(frame["CD3"], weights=weights))
    repeated = np.repeat(frame["CD3"], (100 * weights).round().astype(int))
    assert row["median CD3"] == pytest.approx(np.median(repeated), abs=0.015)
    assert cohort.within("T").census.usable["a"] == pytest.approx(weights.sum(), abs=35)
    assert cl.quantities(cohort.with_labels(labels)).loc["a", ("population", "T")] == pytest.approx(
        weights.mean()
    )


def test_probabilities_that_are_markers_or_percentages_are_refused(tmp_path):
    lake = ingested(tmp_path, {"a": classified(0).assign(p_T=lambda f: 100 * f["p_T"])})
    with pytest.raises(UsageError, match="also analysed as markers"):
        cl.label(lake.cohort(markers=[*MARKERS, "p_B"]), Probabilities(columns=["p_B"]))
    with pytest.raises(InputError, match=r"a: 'p_T' holds .* percentage"):
        cl.label(lake.cohort(markers=MARKERS), Probabilities(columns=["p_T", "p_B"]))
    assert not lake.labels
