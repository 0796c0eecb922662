import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cytolake.errors import InputError, UsageError
from cytolake.formats.metadata import (
    control_kind,
    find_column,
    from_pattern,
    guess_design,
    typed,
    visit_order,
)
from cytolake.settings import Design


def test_design_is_found_in_any_spelling():
    table = pd.DataFrame(
        {
            "Patient ID": list("aabb"),
            "TimePoint": [0, 7, 0, 7],
            "arm": ["x"] * 4,
            "TREATMENT": list("ttpp"),
            "Hospital": list("mnmn"),
        }
    )
    design, choices = guess_design(table)
    assert design == Design(
        subject="Patient ID", visit="TimePoint", group="TREATMENT", batch="Hospital"
    )
    assert (choices[0].setting, choices[0].value) == ("design.subject", "Patient ID")


def test_contents_can_rule_a_column_out():
    table = pd.DataFrame({"donor": list("aabb"), "day": [1, 1, 2, 2], "run": [1, 2, 3, 4]})
    assert guess_design(table)[0] == Design(subject="donor")
    assert guess_design(pd.DataFrame()) == (Design(), [])


def test_find_column():
    assert find_column(["file", "Compensation "], "compensation") == "Compensation "
    assert find_column(["parole"], "role") is None


@pytest.mark.parametrize(
    ("name", "role", "kind"),
    [
        ("P01_Unstained.fcs", None, "unstained"),
        ("Compensation Controls_PE Stained Control_004.fcs", None, "single-stain"),
        ("Compensation Controls_Unstained Control.fcs", None, "unstained"),
        ("SingleStain_CD4", None, "single-stain"),
        ("CD25FMO.fcs", None, "FMO"),
        ("FMO-CD4.fcs", "", "FMO"),
        ("CompBeads_APC.fcs", None, "beads"),
        ("healthy_control_3.fcs", None, None),
        ("/data/unstained/P01.fcs", None, None),
        ("unstimulated.fcs", None, None),
        ("single_cell_suspension.fcs", None, None),
        ("P01_CD3-CD28_beads.fcs", None, None),
        ("P01_no_beads.fcs", None, None),
        ("unstained.fcs", "sample", None),
        ("a.fcs", "Control", None),
        ("FMO_CD4.fcs", "control", "FMO"),
        ("a.fcs", "Single stain", "single-stain"),
        ("a.fcs", "compensation", "single-stain"),
    ],
)
def test_controls(name, role, kind):
    assert control_kind(name, role) == kind


@pytest.mark.parametrize(
    "visits",
    [
        [
            "Screening",
            "baseline",
            "6h",
            "day 2",
            "Week 1",
            "D10",
            "3 weeks",
            "month 2",
            "EOT",
            "follow-up",
        ],
        ["pre", "on treatment", "post"],
        ["day -7", "day -1", "day 0", "day 3"],
        ["Day-1", "Day-7", "Day-14"],
        ["baseline", "Week-2", "Week-10"],
        ["V1", "V2", "V10", "V²"],
        ["C1D1 pre", "C1D1 post", "C1D15", "C2D1"],
        ["week 1 day 6", "week 2", "week 2 day 3"],
        ["Dx", "day 15", "day 33", "relapse"],
        ["2023-12-30", "2024-01-05", "2024-11-02"],
        ["01", "02", "10"],
        [-1, 2, 10.5],
    ],
)
@given(random=st.randoms(use_true_random=True))
def test_visit_order(visits, random):
    jumbled = [*visits, *visits, None, float("nan")]
    random.shuffle(jumbled)
    assert visit_order(jumbled) == visits


@pytest.mark.parametrize(
    ("pattern", "name", "fields"),
    [
        ("{subject}_day{visit}.fcs", "/x/P_007_Day14.FCS", {"subject": "P_007", "visit": "14"}),
        ("{sample}_{population}", "Case1_O.fcs", {"sample": "Case1", "population": "O"}),
        ("{site}/{subject}_*", "C:\\lyon\\P1_x_y.fcs", {"site": "lyon", "subject": "P1"}),
        ("{sample*}_{population}", "P1_d0_B.fcs", {"sample": "P1_d0", "population": "B"}),
        ("{sample}_{population*}", "P1_CD4_EM", {"sample": "P1", "population": "CD4_EM"}),
        ("x{a}_{b*}_{c}y", "x1_2_3_4y", {"a": "1", "b": "2_3", "c": "4"}),
        ("{subject}_{visit}", "Compensation Controls_PE_001.fcs", None),
        ("{subject} (a+b)", "P1 (a+b).csv", {"subject": "P1"}),
        ("{subject}_day{visit}.fcs", "unstained.fcs", None),
        ("_".join(f"{{f{n}}}" for n in range(30)) + "!", "a_" * 100, None),
    ],
)
def test_patterns(pattern, name, fields):
    assert from_pattern(pattern, name) == fields


def test_a_name_that_can_be_cut_in_two_ways_is_refused():
    with pytest.raises(InputError, match="sample could be 'P1' or 'P1_d0'"):
        from_pattern("{sample}_{population}", "P1_d0_B.fcs")


@pytest.mark.parametrize("pattern", ["plain", "{a}_{a}", "{a}{b}", "{a}_{b"])
def test_wrong_patterns(pattern):
    with pytest.raises(UsageError, match="pattern"):
        from_pattern(pattern, "a_b")


@pytest.mark.parametrize(
    ("name", "cells", "values"),
    [
        ("visit", ["0", " 14", None], [0, 14, None]),
        ("subject", ["1", "2"], ["1", "2"]),
        ("kit", ["007", "12"], ["007", "12"]),
        ("kit", ["01-02-03", "1.2.10"], ["01-02-03", "1.2.10"]),
        ("kit", ["12345678901234567"], ["12345678901234567"]),
        ("stimulus", ["+", "-", "None"], ["+", "-", "None"]),
        ("stimulus", ["-", "-"], ["-", "-"]),
        ("dose", ["1e-3", "-"], [0.001, None]),
        ("dose", ["1", "inf"], ["1", "inf"]),
        ("sex", ["F", "F"], ["F", "F"]),
        ("$DATE", ["05-JAN-2024", "7-Feb-24"], ["2024-01-05", "2024-02-07"]),
        ("seen", ["1/22/2024 1:05 PM"], ["2024-01-22T13:05:00"]),
        ("visit date", ["45296"], ["2024-01-05"]),
    ],
)
def test_columns_are_typed_as_a_whole(name, cells, values):
    assert repr(typed({name: cells})[name]) == repr(values)
