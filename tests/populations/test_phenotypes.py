import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import cytolake as cl
from cytolake.cohort.events import Block
from cytolake.errors import InputError, UsageError
from cytolake.formats.phenotype_tables import LEVELS, read_phenotype, read_phenotype_table
from cytolake.populations import Phenotypes, population_table
from cytolake.populations.cuts import CUTS, suggest_cuts
from cytolake.populations.labelling import make_labels
from cytolake.populations.matching import Match, Matcher
from tests.populations.cohorts import (
    TABLE,
    THRESHOLDS,
    cells,
    in_memory,
    ingested,
    membership,
    names_of,
)

SIGNS = st.sampled_from([*LEVELS, "-/low", "low/+", "+/++"])
ROWS = st.tuples(st.dictionaries(st.sampled_from("ABC"), SIGNS, min_size=1), st.integers(-4, 2))


@given(st.lists(ROWS, min_size=1, max_size=5))
def test_matching_equals_a_loop_over_events(rows):
    table = {
        f"p{at}": signs | ({"parent": f"p{parent}"} if 0 <= parent < at else {})
        for at, (signs, parent) in enumerate(rows)
    }
    try:
        matcher = Matcher(table)
    except InputError:
        assume(False)
    values = np.random.default_rng(0).integers(0, 8, (150, 3)) / 2
    pairs = [
        ("ABC".index(m), CUTS.index(c) + 1.0) for m, cuts in matcher.cuts.items() for c in cuts
    ]
    members, _ = Match(matcher, *zip(*pairs, strict=True))(Block(values, values, values))

    def level(marker, value):
        named = {sign for own in table.values() for sign in own.get(marker, "").split("/")}
        if value > 2:
            return "++" if value > 3 and "++" in named else "+"
        return "low" if value > 1 and "low" in named else "-"

    for event, found in zip(values, members, strict=True):
        inside, spent = [], set()
        for name, own in table.items():
            parent = own.get("parent")
            fits = all(
                level(m, v) in own[m].split("/")
                for m, v in zip("ABC", event, strict=True)
                if m in own
            )
            if fits and parent in [None, *inside] and parent not in spent:
                inside.append(name)
                spent.add(parent)
        assert [name for name, is_in in zip(table, found, strict=True) if is_in] == inside


def test_suggested_thresholds_find_the_populations_and_are_explained():
    cohort = in_memory({"a": cells(0), "b": cells(1)})
    done = cl.label(cohort, Phenotypes(table=TABLE))
    assert names_of(cohort, done.labels, "b") == list(cells(1)["label"])
    assert [c.setting for c in done.choices] == [f"thresholds.{m}" for m in THRESHOLDS]
    assert "valley" in done.choices[0].reason
    again = cl.label(cohort, Phenotypes.model_validate(done.method.model_dump()))
    assert again.labels == done.labels and not again.choices


@pytest.mark.parametrize("sizes", [(6, 1, 2, 1), (1, 1, 6, 1), (3, 3, 3, 3)])
def test_low_and_bright_cuts_fall_in_further_valleys(sizes):
    rng = np.random.default_rng(0)
    peaks = [rng.normal(2 * at, 0.25, 3_000 * size) for at, size in enumerate(sizes)]
    cuts, _ = suggest_cuts(np.concatenate(peaks), CUTS, {})
    assert list(cuts.values()) == pytest.approx([1, 3, 5], abs=0.4)
    cuts, _ = suggest_cuts(np.concatenate(peaks[:3]), CUTS[:2], {})
    assert list(cuts.values()) == pytest.approx([1, 3], abs=0.4)
    cuts, how = suggest_cuts(np.concatenate(peaks[:2]), CUTS, {"positive": 1.0})
    assert cuts["low"] < cuts["positive"] == 1 < cuts["bright"] and "median" in how["bright"]


def test_overlaps_strays_and_gaps_are_counted_but_a_catch_all_is_not():
    frame = cells(0)
    frame.loc[:6, "CD19"] = np.nan
    sizes = frame["label"][7:].value_counts()
    table = {"helper": "CD4+", "T": "CD3+ CD19-", "CD3+ rest": "CD3+"}
    done = make_labels(in_memory({"a": frame}), Phenotypes(table=table, thresholds=THRESHOLDS), "x")
    assert {o.reason.split(",")[0]: o.count for o in done.omissions} == {
        "A marker of the phenotypes is NaN or infinite": 7,
        "They match no phenotype": sizes["B"],
        "They match both 'helper' and 'T'": sizes["CD4 T"],
        "They match both 'helper' and 'CD3+ rest'": sizes["CD4 T"],
    }
    table = {"CD4 T": "CD3+ CD4+", "Other CD3+": "CD3+", "rest": None}
    assert not make_labels(in_memory({"a": cells(0)}), Phenotypes(table=table), "x").omissions


def test_parents_overrides_and_markers_that_are_not_analysed(tmp_path):
    frames = {name: cells(at).assign(Viability=[0.0, 0, 5] * 200) for at, name in enumerate("ab")}
    cohort = ingested(tmp_path, frames).cohort()
    assert "Viability" not in cohort.markers
    method = Phenotypes(
        table={"live": "viability-", "T": {"parent": "live", "CD3": "+"}},
        overrides={"b": {"CD-3": 99}},
    )
    with pytest.warns(cl.CytolakeWarning):
        labels = cl.label(cohort, method).labels
    live_t = (frames["a"]["Viability"] == 0) & (frames["a"]["label"] != "B")
    assert list(membership(cohort, labels, "a")["T"]) == list(live_t)
    table = population_table(cohort)
    assert table.loc[("a", "T"), "percent_of_parent"] == pytest.approx(live_t.sum() / 4)
    assert table.loc["b", "count"].to_dict() == {"live": 400, "T": 0}
    assert labels.populations[1].phenotype == {"viability": "-", "CD3": "+"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"table": {"NK": "CD56+"}}, "CD56"),
        ({"table": {"T": "CD3+", "CD4": "CD3+ CD4+"}}, "No event can be 'CD4'"),
        ({"table": {"T": "CD3+", "x": {"parent": "T", "CD3": "-"}}}, "contradicts its parent"),
        ({"table": {"x": {"parent": "T", "CD3": "-"}}}, "no population above it"),
        ({"table": {}}, "needs 1 to 63 thresholds"),
        ({"table": TABLE, "thresholds": {"CD8": 1}}, "'CD8', which no phenotype uses"),
        ({"table": TABLE, "overrides": {"z": {"CD3": 1}}}, "names no sample: 'z'"),
        ({"table": {"x": "CD3++"}, "overrides": {"a": {"CD3": 99}}}, "do not rise"),
    ],
)
def test_mistakes_are_refused_with_the_cause(tmp_path, settings, message):
    with pytest.raises((InputError, UsageError), match=message):
        cl.label(ingested(tmp_path, {"a": cells(0)}).cohort(), Phenotypes(**settings))


def test_a_marker_may_leave_the_table_while_its_threshold_stays():
    method = Phenotypes(table={"T": "CD3+", "rest": None}, thresholds=THRESHOLDS)
    assert cl.label(in_memory({"a": cells(0)}), method).method.thresholds == {"CD3": 2.5}


def test_typed_phenotypes():
    assert read_phenotype("HLA-DR+ Ki-67\u2212, CD38low/+ CD56 bright") == {
        "HLA-DR": "+",
        "Ki-67": "-",
        "CD38": "low/+",
        "CD56": "++",
    }
    assert read_phenotype("CD3-CD19+PD-1++") == {"CD3": "-", "CD19": "+", "PD-1": "++"}
    for wrong in ("CD3", "CD3+ CD4", "CD3+++", "CD3+/-", {"CD3": 1}, {"CD3": True}):
        with pytest.raises(ValueError, match="sign"):
            read_phenotype(wrong)


@pytest.mark.parametrize(
    "text",
    [
        "Population,Parent,CD3,CD4\nT,,+,\nhelper,T,DC,low\nrest,,-,\n",
        "My panel\n\nCell type;parent;CD3;CD4;Notes\r\n"
        "T;;'+;NA;all\r\nhelper;T;;dim;\r\nrest;;\u2013;;\r\n",
        "\tCD3\tCD4\tparent\nT\tpos\t\t\nhelper\t\tLow\tT\nrest\tneg\t\t\n",
        "Marker,T,helper,rest\nCD3,+,,-\nCD4,,low,\nParent,,T,\n",
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    (tmp_path / "t.csv").write_text(text, "utf-8")
    assert list(read_phenotype_table(tmp_path / "t.csv").items()) == [
        ("T", {"CD3": "+"}),
        ("helper", {"parent": "T", "CD4": "low"}),
        ("rest", {"CD3": "-"}),
    ]


def test_a_workbook_with_other_sheets(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"Panel": ["T cells"], "Version": [2]}).to_excel(book, sheet_name="About")
        pd.DataFrame({"Name": ["T", "B"], "CD3": ["+", "-"], "CD19": [None, "++"]}).to_excel(book)
    expected = {"T": {"CD3": "+"}, "B": {"CD3": "-", "CD19": "++"}}
    assert read_phenotype_table(tmp_path / "t.xlsx") == expected


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("T,+,#NAME?", "line 2, CD4 of 'T': '#NAME.' is no sign"),
        ("T,+,\nT,-,", "line 3: 'T' is listed twice"),
        ("T,+,\nchecked in May,,", "line 3: 'checked in May' has no sign"),
    ],
)
def test_unclear_tables_are_refused(tmp_path, rows, message):
    (tmp_path / "t.csv").write_text(f"Population,CD3,CD4\n{rows}\n")
    with pytest.raises(InputError, match=message):
        read_phenotype_table(tmp_path / "t.csv")


def test_the_papers_table_recovers_simulated_t_cells(simulated):
    cohort, truth = simulated
    table = {"NK": "CD3- CD56+", "NKT": "CD3+ CD56+", "Treg": "CD3+ CD56- CD4+ CD8- FoxP3+"}
    stages = {"naive": "+ +", "CM": "+ -", "EM": "- -", "EMRA": "- +"}
    for lineage, signs in {"CD4": "CD4+ CD8- FoxP3-", "CD8": "CD4- CD8+"}.items():
        for stage, (ccr7, _, cd45ra) in stages.items():
            table[f"{lineage} {stage}"] = f"CD3+ CD56- {signs} CCR7{ccr7} CD45RA{cd45ra}"
    table |= {"Other CD3+": "CD3+ CD56-", "Other CD3-": "CD3- CD56-"}
    done = cl.label(cohort, Phenotypes(table=table))
    found = np.concatenate([names_of(cohort, done.labels, name) for name in cohort.usable])
    recall = (truth["population"] == found).groupby(truth["population"]).mean()[list(table)]
    assert len(recall) == 13 and recall.min() > 0.97 and not done.omissions


def test_b_cells_respond_to_stimulation_in_every_donor(data, tmp_path):
    lake = cl.Lake(tmp_path)
    lake.ingest(data / "cohorts" / "bcrxl" / "fcs")
    cohort = lake.cohort()
    fixed = cohort.events().compute().eval("CD20 > 2 and CD3 < 1").to_numpy()

    def gate(**thresholds):
        table = {"B": "CD20+ CD3-", "other": None}
        done = cl.label(cohort, Phenotypes(table=table, thresholds=thresholds))
        b_cells = population_table(cohort).xs("B", level="population")
        design = pd.MultiIndex.from_frame(b_cells.index.str.extract(r"(patient\d)_(BCR|Ref)"))
        ps6 = b_cells["median pS6"].set_axis(design).unstack()
        assert len(ps6) == 8 and (ps6["BCR"] > ps6["Ref"] + 2).all()
        found = [membership(cohort, done.labels, name)["B"] for name in cohort.members]
        return np.concatenate(found), done.choices

    # CD20 has no clear valley here, so its suggestion is generous, and says to check it.
    found, choices = gate()
    assert found[fixed].mean() > 0.85 and fixed[found].mean() > 0.7
    assert "check it on a plot" in choices[0].reason
    np.testing.assert_array_equal(gate(CD20=2, CD3=1)[0], fixed)
