"""The summary's sentences say what was tested, and no more."""

import numpy as np
import pandas as pd
import pytest

from cytolake import stats
from cytolake.report.claims import claims
from cytolake.report.differences import difference
from tests.stats.nulls import Scenario
from tests.stats.test_analysis import DESIGN, section, study_tables


def run(sheet, table, design=DESIGN, **settings):
    results = stats.run_statistics(sheet, table, {}, stats.Statistics(**settings), design=design)
    return results, {found.headline: found.detail for found in claims(results)}


def test_one_lucky_family_among_ten_is_weak_evidence():
    results, said = run(*study_tables(Scenario())[:2])
    [lucky] = results.comparisons.query("q <= 0.05").itertuples()
    assert lucky.q_family == pytest.approx(10 * lucky.q)
    assert [line for line in said if "found to" not in line] == [
        "There is weak evidence that the share of <b>T cells fell from visit 0 to visit 2 in the "
        "“placebo” group."
    ]
    assert "No population was found to differ by arm." in said


@pytest.mark.parametrize(("cells", "told"), [(17, False), (500, True)])
def test_a_marker_on_a_handful_of_cells_is_no_headline(cells, told):
    sheet, table, _ = study_tables(Scenario())
    table["median CD3"] += np.outer(sheet["relapse"], [0, 50]).ravel()
    results, said = run(sheet, table.assign(count=cells))
    headline = "The level of CD3 on B cells is higher in the “relapse = 1” group"
    assert any(line.startswith(headline) for line in said) == told
    assert ("(about 17 cells)" in section(results, {})) != told


def test_a_sentence_follows_the_test_when_plain_means_disagree():
    results, _ = run(*study_tables(Scenario())[:2], test="mann-whitney")
    row = results.comparisons.iloc[0].copy()
    row[["effect_size", "estimate", "mean", "mean_reference"]] = [0.8, -4.0, 1.0, 5.0]
    headline, detail = difference(row, results)
    assert "is higher in the “treated” group" in headline and "point the other way" in detail


def test_an_outcome_written_once_serves_every_visit():
    sheet, table, _ = study_tables(Scenario())
    once, _ = run(sheet.assign(relapse=sheet["relapse"].where(sheet["visit"] == 2)), table)
    pd.testing.assert_frame_equal(once.comparisons, run(sheet, table)[0].comparisons)
    assert once.classification.visit == "0"


def test_unclear_outcomes_are_named_and_not_predicted():
    sheet, table, _ = study_tables(Scenario())
    later, _ = run(sheet.assign(relapse=sheet["relapse"] * (sheet["visit"] == 2)), table)
    assert later.classification is None
    assert later.not_tested["reason"].str.contains("not clear what to predict").any()
    three, _ = run(sheet.assign(relapse=sheet["relapse"].mask(sheet["subject"] == 0, 9)), table)
    assert three.classification is None and "more than two values" in three.remarks[0]


def test_the_arm_can_be_a_covariate_of_the_outcome():
    results, _ = run(*study_tables(Scenario())[:2], covariates=["arm"])
    adjusted = results.comparisons.groupby("column")["adjusted_for"].first()
    assert adjusted.to_dict() == {"arm": "site", "relapse": "site, arm"}


def test_survival_is_not_compared_by_its_own_event():
    sheet, table, _ = study_tables(Scenario())
    design = stats.Design(subject="subject", group="relapse")
    results, _ = run(sheet.assign(**{"OS event": sheet["relapse"]}), table, design)
    assert results.survival.groups[["group", "subjects"]].to_numpy().tolist() == [["all", 18]]
