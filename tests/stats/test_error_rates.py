"""False alarms come at the nominal rate, and planted effects are found."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform

from cytolake import stats
from tests.stats.nulls import (
    ROLES,
    SCENARIOS,
    Scenario,
    comparison_p,
    log_rank_p,
    permanova_p,
    rate,
)


def ceiling(p):
    """5%, and three standard errors of the simulation."""
    return 0.05 + 3 * np.sqrt(0.05 * 0.95 / len(p))


@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.parametrize("function", [stats.compare, stats.compare_visits, stats.compare_changes])
def test_comparisons_hold_their_level(scenario, function):
    p = comparison_p(SCENARIOS[scenario], function, designs=2, count=300)
    assert len(p) > 500 and rate(p) < ceiling(p)


def test_the_regression_is_not_timid_when_the_larger_group_varies_more():
    p = comparison_p(Scenario(24, 8, spread=3), stats.compare, designs=1, count=1000)
    assert 0.02 < rate(p) < ceiling(p)


def test_the_omnibus_test_holds_its_level():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 1500)))
    found = stats.compare(table.assign(arm=list("abcd") * 10), group="arm")
    p = found.groupby("measure")["p_omnibus"].first()
    assert 0.025 < rate(p) < ceiling(p)
    assert p["0"] == min(1, 6 * found.query("measure == '0'")["p"].min())


@pytest.mark.parametrize("test", ["regression", "welch", "mann-whitney"])
def test_every_comparison_allows_for_a_batch_that_the_arms_lean_to(test):
    p = comparison_p(Scenario(20, 20, lean=0.6), stats.compare, designs=2, count=600, test=test)
    assert 0.03 < rate(p) < ceiling(p)


@pytest.mark.parametrize(
    "scenario", ["4 and 4", "12 and 12, arms lean to a site", "8 and 24, the 8 spread threefold"]
)
@pytest.mark.parametrize("term", ["arm", "visit", "arm x visit"])
def test_permanova_holds_its_level(scenario, term):
    p = permanova_p(SCENARIOS[scenario], term, designs=2, count=60)
    assert len(p) >= 60 and rate(p) < ceiling(p)


def test_the_log_rank_test_holds_its_level():
    p = log_rank_p(Scenario(8, 20, lean=0.5), studies=40)
    assert rate(p) < ceiling(p) and 0.35 < p.mean() < 0.65


def test_intervals_of_few_subjects_cover_the_mean():
    found = stats.intervals(pd.DataFrame(np.random.default_rng(0).normal(size=(9, 600))))
    assert 0.92 < ((found["low"] < 0) & (found["high"] > 0)).mean() < 0.98


@pytest.mark.parametrize(("model", "repeats"), [("threshold", 40), ("forest", 3)])
def test_classifiers_score_at_chance_on_permuted_outcomes(model, repeats):
    rng, scenario, scores = np.random.default_rng(0), Scenario(20, 60), []
    sheet = scenario.sheet(rng)
    values = scenario.values(sheet, rng, 40)
    for _ in range(repeats):
        sheet["arm"] = rng.permutation([1] * 20 + [0] * 60)[sheet["subject"]]
        found = stats.classify(sheet, values, subject="subject", group="arm", models=model)
        scores.append(found.scores.iloc[0, 1:].astype(float))
    for score in ("auc", "balanced_accuracy"):
        assert pd.DataFrame(scores)[score].mean() == pytest.approx(0.5, abs=0.3 / repeats**0.5)


def test_planted_effects_are_found():
    rng, scenario = np.random.default_rng(0), Scenario(20, 20, dropout=0.2)
    sheet = scenario.sheet(rng)
    values, treated = scenario.values(sheet, rng, 6), sheet["arm"] == "treated"
    values["level 0"] += 2 * treated * sheet["visit"]
    for function in (stats.compare, stats.compare_changes):
        found = function(sheet, values, **ROLES).query("q < 0.01")
        assert found[["measure", "visit"]].to_numpy().tolist() == [["level 0", v] for v in "12"]
        many = scenario.values(sheet, rng, 500).add(2 * treated * sheet["visit"], axis=0)
        limits = function(sheet, many, **ROLES).query("visit == '2'")
        assert 0.92 < ((limits["low"] < 4) & (limits["high"] > 4)).mean() < 0.98
    assert (stats.permanova(squareform(pdist(values)), sheet, **ROLES)["p"] < 0.01).all()
    scores = stats.classify(sheet, values, at=2, **ROLES).scores.set_index("model")
    assert (scores.loc[["threshold", "forest"], "auc_low"] > 0.6).all()
    sheet["months"] = rng.exponential(np.repeat([20, 4], 20))[sheet["subject"]]
    assert stats.survival(sheet.assign(died=1), time="months", event="died", **ROLES).p < 0.01


def test_unequal_spread_is_told_from_a_shift():
    rng, scenario = np.random.default_rng(0), Scenario(10, 30, spread=3)
    sheet = scenario.sheet(rng)
    d = squareform(pdist(scenario.values(sheet, rng, 5)))
    [row] = stats.permanova(d, sheet, terms="arm", **ROLES).itertuples()
    assert row.dispersion_p < 0.01 and row.p > 0.05
