"""Each method beside SciPy, statsmodels, scikit-learn, scikit-bio or a slow twin."""

import warnings
from itertools import product

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist, squareform

from cytolake import CytolakeWarning, stats
from tests.stats.nulls import ROLES, Scenario

seeds = st.integers(0, 10**6)


def two_groups(seed, a=7, b=12):
    rng = np.random.default_rng(seed)
    y = np.r_[rng.normal(1, rng.uniform(0.3, 3), a), rng.normal(0, 1, b)]
    others = {"age": rng.normal(50, 9, a + b), "site": np.arange(a + b) % 2}
    return pd.DataFrame({"arm": ["treated"] * a + ["placebo"] * b, "y": y, **others}), y[:a], y[a:]


@given(seeds, st.integers(3, 9), st.integers(3, 20))
def test_two_group_tests_match_scipy(seed, a, b):
    table, ours, theirs = two_groups(seed, a, b)
    found = {
        test: stats.compare(table, "y", group="arm", test=test).iloc[0]
        for test in ("welch", "regression", "mann-whitney")
    }
    welch, student = (scipy.stats.ttest_ind(ours, theirs, equal_var=e) for e in (False, True))
    expected = [welch.pvalue, *welch.confidence_interval()]
    assert found["welch"][["p", "low", "high"]].tolist() == pytest.approx(expected)
    symmetric = abs(scipy.stats.skew(max(ours, theirs, key=len))) < np.sqrt(6 / max(a, b))
    trusted = min(a, b) >= 8 and a != b and symmetric
    assert found["regression"].p == pytest.approx(max(welch.pvalue, student.pvalue * (not trusted)))
    cliff = np.sign(ours[:, None] - theirs).mean()
    assert found["mann-whitney"].effect_size == pytest.approx(cliff)


def test_paired_tests_match_scipy():
    _, before, after = two_groups(0, 9, 9)
    table = pd.DataFrame({"who": [*range(9)] * 2, "day": [0] * 9 + [7] * 9, "y": [*before, *after]})
    for test, oracle in (("regression", scipy.stats.ttest_rel), ("wilcoxon", scipy.stats.wilcoxon)):
        [p] = stats.compare_visits(table, "y", subject="who", visit="day", test=test)["p"]
        assert p == pytest.approx(oracle(after, before).pvalue)


@pytest.mark.parametrize(("ones", "exact"), [([0], 4 / 64), ([0, 1, 9], 364 / 41_664)])
def test_ranks_of_a_few_values_among_zeros_get_the_hypergeometric_p(ones, exact):
    table = pd.DataFrame({"arm": ["a"] * 4 + ["b"] * 60, "y": np.isin(range(64), ones) * 1.0})
    [p] = stats.compare(table, "y", group="arm", test="mann-whitney")["p"]
    assert p == pytest.approx(exact, abs=3 * np.sqrt(exact / 9_999))


def test_signed_ranks_with_ties_match_scipy():
    changes = np.array([1, 1, 2, -1, 3, 3, 0, 2.0])
    table = pd.DataFrame({"who": [*range(8)] * 2, "day": [0] * 8 + [7] * 8})
    table["y"] = np.r_[np.zeros(8), changes]
    [p] = stats.compare_visits(table, "y", subject="who", visit="day", test="wilcoxon")["p"]
    assert p == pytest.approx(scipy.stats.wilcoxon(changes).pvalue)


def test_a_crossover_is_the_t_test_of_period_differences():
    rng, drug_first = np.random.default_rng(0), np.arange(14) < 7
    first, second = rng.normal(size=(2, 14)) + rng.normal(size=14) + [[0], [5]]
    table = pd.DataFrame({"who": [*range(14)] * 2, "period": [1] * 14 + [2] * 14})
    table["arm"] = np.where(np.r_[drug_first, ~drug_first], "drug", "placebo")
    table["y"] = np.r_[first, second] + (table["arm"] == "drug")
    with pytest.warns(CytolakeWarning, match="read as a crossover"):
        [row] = stats.compare(table, "y", subject="who", visit="period", group="arm").itertuples()
    halves = (table["y"][:14].to_numpy() - table["y"][14:].to_numpy()) / 2
    a, b = halves[drug_first], halves[~drug_first]
    expected = a.mean() - b.mean(), scipy.stats.ttest_ind(a, b).pvalue
    assert (row.estimate, row.p) == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("seed", range(4))
def test_adjusted_regression_matches_statsmodels_and_a_dense_twin(seed):
    from statsmodels.formula.api import ols

    table, *_ = two_groups(seed)
    [row] = stats.compare(table, "y", group="arm", batch="site", covariates="age").itertuples()
    model = ols("y ~ arm + C(site) + age", table)
    classic, robust, term = model.fit(), model.fit(cov_type="HC2"), "arm[T.treated]"
    weights = np.linalg.pinv(model.exog)[model.exog_names.index(term)]
    residual = np.eye(len(table)) - model.exog @ np.linalg.pinv(model.exog)
    instability = 0
    for own in (table["arm"] == "treated", table["arm"] == "placebo"):
        w = np.diag(own * weights**2 / residual.diagonal())
        df = np.trace(w @ residual) ** 2 / np.trace(w @ residual @ w @ residual)
        instability += (classic.resid @ w @ classic.resid) ** 2 / df
    p = 2 * scipy.stats.t.sf(abs(robust.tvalues[term]), robust.bse[term] ** 4 / instability)
    expected = classic.params[term], max(p, classic.pvalues[term])
    assert (row.estimate, row.p) == pytest.approx(expected)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=30))
def test_q_values_match_scipy_and_skip_gaps(p):
    expected = [np.nan, *scipy.stats.false_discovery_control(p)]
    np.testing.assert_allclose(stats.q_values([np.nan, *p]), expected, atol=1e-300)


def test_the_bootstrap_matches_scipy():
    y = np.random.default_rng(0).lognormal(size=30)
    [row] = stats.intervals(pd.DataFrame({"y": y}), widen=False, resamples=100_000).itertuples()
    expected = scipy.stats.bootstrap([y], np.mean, n_resamples=100_000, rng=0).confidence_interval
    assert (row.low, row.high) == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("n", [30, 600])
def test_permanova_matches_scikit_bio(n):
    from skbio.stats.distance import DistanceMatrix, permanova

    d = squareform(pdist(np.random.default_rng(n).normal(size=(n, 4)), "cityblock"))
    table = pd.DataFrame({"arm": list("abc") * (n // 3)})
    [row] = stats.permanova(d, table, group="arm").itertuples()
    expected = permanova(DistanceMatrix(d), table["arm"].tolist(), seed=0)
    assert row.pseudo_f == pytest.approx(expected["test statistic"])
    assert row.p == pytest.approx(expected["p-value"], abs=0.07)


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.SingularMatrixWarning")
def test_permanova_in_one_dimension_is_analysis_of_variance():
    from statsmodels.formula.api import ols
    from statsmodels.stats.anova import anova_lm

    rng, scenario = np.random.default_rng(0), Scenario(dropout=0.3)
    sheet = scenario.sheet(rng)
    sheet["y"] = scenario.values(sheet, rng, 1)
    d = squareform(pdist(sheet[["y"]]))
    found = stats.permanova(d, sheet, **ROLES).set_index("term")["pseudo_f"]
    nuisance = "y ~ C(subject) + C(visit) * site"
    nested = anova_lm(ols(nuisance, sheet).fit(), ols(f"{nuisance} + C(visit) * arm", sheet).fit())
    assert found["arm x visit"] == pytest.approx(nested["F"].iloc[1])
    means = pd.get_dummies(sheet, columns=["visit"]).groupby(["subject", "arm", "site"]).mean()
    between = ols("y ~ arm + site + visit_1 + visit_2", means.reset_index()).fit()
    assert found["arm"] == pytest.approx(between.tvalues["arm[T.treated]"] ** 2)


def test_paired_permanova_is_the_count_of_all_swaps():
    points = np.random.default_rng(3).normal(size=(2, 7, 3))
    points[1] += 0.6
    table = pd.DataFrame({"donor": [*range(7)] * 2, "stim": ["no"] * 7 + ["yes"] * 7})
    d = squareform(pdist(points.reshape(14, 3)))
    [p] = stats.permanova(d, table, subject="donor", group="stim")["p"]
    shifts = np.linalg.norm(list(product([1, -1], repeat=7)) @ (points[1] - points[0]), axis=1)
    assert p == np.mean(shifts >= shifts[0] - 1e-9)


def test_survival_matches_scipy():
    rng = np.random.default_rng(0)
    time, died = rng.exponential(np.repeat([8, 14], 60)).round(), rng.random(120) < 0.7
    table = pd.DataFrame({"arm": np.repeat(["a", "b"], 60), "t": time, "died": died})
    found = stats.survival(table, time="t", event="died", group="arm")
    a, b = (
        scipy.stats.CensoredData.right_censored(own["t"], ~own["died"])
        for _, own in table.groupby("arm")
    )
    test, curve = scipy.stats.logrank(a, b), scipy.stats.ecdf(a).sf
    assert found.chi2 == pytest.approx(test.statistic**2)
    assert test.pvalue - 1e-12 <= found.p < test.pvalue + 0.01
    ours = found.curves[found.curves["group"] == "a"]
    np.testing.assert_allclose(ours["survival"], curve.evaluate(ours["time"]))
    inner = ours[ours["survival"].between(0, 1, inclusive="neither")]
    with warnings.catch_warnings(action="ignore"):  # SciPy has no limits at 0 and 1.
        limits = curve.confidence_interval(method="log-log")
    for side in ("low", "high"):
        expected = getattr(limits, side).evaluate(inner["time"])
        np.testing.assert_allclose(inner[side], expected, rtol=1e-5)


def test_classifier_scores_match_scikit_learn():
    from sklearn.metrics import balanced_accuracy_score, roc_auc_score

    table, *_ = two_groups(1, 15, 25)
    found = stats.classify(table, ["y", "age"], group="arm")
    for model, own in found.predictions.groupby("model"):
        scores = found.scores.set_index("model").loc[model]
        auc = np.mean([roc_auc_score(f["case"], f["score"]) for _, f in own.groupby("fold")])
        balanced = balanced_accuracy_score(own["case"], own["score"] > 0)
        assert scores[["auc", "balanced_accuracy"]].tolist() == pytest.approx([auc, balanced])


@pytest.mark.parametrize(("cut", "level"), [("cases", 21), ("controls", 9), ("midpoint", 15)])
def test_the_threshold_is_the_papers(cut, level):
    table = pd.DataFrame({"relapse": ["no"] * 11 + ["yes"] * 11, "y": np.r_[0:11, 20:31]})
    found = stats.classify(table, group="relapse", models="threshold", cut=cut)
    assert found.rule == f"y above {level}"
