"""Repeated subjects, unsuitable designs and untidy tables."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform

from cytolake import CytolakeError, CytolakeWarning, stats
from tests.stats.nulls import ROLES, Scenario


@pytest.fixture
def trial():
    rng = np.random.default_rng(0)
    sheet = Scenario().sheet(rng)
    return sheet.assign(
        y=Scenario().values(sheet, rng, 1)["level 0"],
        months=rng.exponential(9, 18)[sheet["subject"]],
        died=sheet["subject"] % 4 > 0,
    )


def distances(table):
    return pd.DataFrame(squareform(pdist(table[["y"]])), table.index, table.index)


def log_rank(table, **roles):
    return stats.survival(table, time="months", event="died", **roles)


TESTS = {
    "compare": lambda t, **roles: stats.compare(t, "y", **roles)["p"].tolist(),
    "ranks": lambda t, **roles: stats.compare(t, "y", test="mann-whitney", **roles)["p"].tolist(),
    "permanova": lambda t, **r: stats.permanova(distances(t), t, terms="arm", **r)["p"].tolist(),
    "classify": lambda t, **r: (
        stats.classify(t, "y", models="threshold", **r).scores["auc"].tolist()
    ),
    "intervals": lambda t, **roles: stats.intervals(t, "y", **roles)["low"].tolist(),
    "survival": lambda t, **roles: [log_rank(t, **roles).p],
}
REFUSING = ["compare", "ranks", "permanova", "classify"]


@pytest.mark.parametrize("test", TESTS)
def test_copies_of_a_subjects_samples_add_nothing(trial, test):
    copied = pd.concat([trial] * 3, ignore_index=True)
    assert TESTS[test](copied, **ROLES) == pytest.approx(TESTS[test](trial, **ROLES))


@pytest.mark.parametrize("test", TESTS)
def test_row_order_and_subject_names_change_nothing(trial, test):
    shuffled = trial.sample(frac=1, random_state=1)
    shuffled["subject"] = [f" P{99 - s}" if s % 2 else f"x{s}" for s in shuffled["subject"]]
    assert TESTS[test](shuffled, **ROLES) == TESTS[test](trial, **ROLES)


@pytest.mark.parametrize("test", TESTS)
@pytest.mark.parametrize("heading", ["Patient ID", "child"])
def test_a_subject_column_that_was_not_named_is_found(trial, test, heading):
    with pytest.warns(CytolakeWarning, match=f"{heading} repeats"):
        found = TESTS[test](trial.rename(columns={"subject": heading}), group="arm")
    assert found == TESTS[test](trial, subject="subject", group="arm")


def test_dropout_does_not_pass_for_an_effect_when_the_visit_is_not_named():
    rng, scenario = np.random.default_rng(0), Scenario(60, 60, dropout=0.7)
    sheet = scenario.sheet(rng)
    sheet["y"] = 5 * sheet["visit"] + rng.normal(size=len(sheet))
    [row] = stats.compare(sheet, "y", subject="subject", group="arm").itertuples()
    assert row.adjusted_for == "visit" and row.low < 0 < row.high


@pytest.mark.parametrize("test", REFUSING)
def test_unsuitable_designs_get_a_message(trial, test):
    treated = trial["arm"] == "treated"
    with pytest.raises(CytolakeError, match="arm is confounded with site"):
        TESTS[test](trial.assign(site=treated), **ROLES)
    with pytest.raises(CytolakeError, match="arm is almost confounded with site"):
        TESTS[test](
            trial.assign(site=trial["subject"].between(1, 8) * 1 + 2 * (trial["subject"] > 9)),
            **ROLES,
        )
    with pytest.raises(CytolakeError, match="'treated' has 1 subject"):
        TESTS[test](trial[~treated | (trial["subject"] == 0)], **ROLES)
    with pytest.raises(CytolakeError, match="No sample has a value for arm"):
        TESTS[test](trial.assign(arm=None), **ROLES)


def test_changes_and_visits_are_not_tested_across_a_confounding_batch(trial):
    with pytest.raises(CytolakeError, match="visit is confounded with site"):
        stats.compare_visits(trial.assign(site=trial["visit"]), "y", **ROLES)
    with pytest.raises(CytolakeError, match="arm is confounded with site"):
        stats.compare_changes(trial.assign(site=trial["arm"]), "y", **ROLES)


def test_survival_keeps_its_curves_when_there_is_no_test(trial):
    for table, message in [
        (trial.assign(site=trial["arm"]), "confounded with site"),
        (trial[trial["subject"] > 7], "has 1 subject"),
        (trial.assign(died="no"), "happened 0 times"),
    ]:
        with pytest.warns(CytolakeWarning, match=message):
            found = log_rank(table, **ROLES)
        assert np.isnan(found.p) and len(found.groups) == 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.assign(died=t["died"] + 1), "not clear who had the event"),
        (lambda t: t.assign(died=np.where(t["died"], "dead", "relapsed")), "not clear who"),
        (lambda t: t.assign(died=np.nan), "No sample has a value for died"),
        (lambda t: t.assign(months=t["y"] ** 2), "differs between samples of one subject"),
        (lambda t: t.assign(months=-1), "negative times"),
        (lambda t: t.assign(months=">12"), "must hold numbers"),
    ],
)
def test_unclear_outcomes_are_refused(trial, change, message):
    with pytest.raises(CytolakeError, match=message):
        log_rank(change(trial), **ROLES)


@pytest.mark.parametrize("heading", ["censored", "CNSR", "is alive", "Survival", "event-free"])
def test_flags_that_may_mean_the_opposite_are_refused(trial, heading):
    with pytest.raises(CytolakeError, match="either the event or its absence"):
        stats.survival(trial.assign(**{heading: ~trial["died"]}), time="months", event=heading)


@pytest.mark.parametrize("words", [("1:DECEASED", "0:LIVING"), ("Relapse", "No relapse")])
def test_events_may_be_words(trial, words):
    found = log_rank(trial.assign(died=np.where(trial["died"], *words)), **ROLES)
    assert found.groups["events"].tolist() == [7, 6]


@pytest.mark.parametrize(
    ("role", "one", "other"),
    [("subject", "P1", "P-01"), ("subject", "7", "7.0"), ("arm", "non responder", "nonresponder")],
)
def test_two_spellings_do_not_pass_for_two_subjects_or_groups(trial, role, one, other):
    trial[role] = [one, other, *trial[role].astype(str).add("x")[2:]]
    with pytest.raises(CytolakeError, match="Spell them alike"):
        stats.compare(trial, "y", **ROLES)


def test_similar_names_stay_apart(trial):
    names = [
        "1-11",
        "11-1",
        "111",
        "1.1",
        "1.01",
        "A+",
        "A-",
        "A",
        *(f"P{10**n}" for n in range(10)),
    ]
    trial["subject"] = trial["subject"].map(names.__getitem__)
    assert set(stats.compare(trial, "y", **ROLES)["n"]) == {9}


def test_repeats_under_a_merged_cell_are_not_new_subjects(trial):
    merged = trial.assign(subject=trial["subject"].where(trial.pop("visit") == 0))
    with pytest.warns(CytolakeWarning, match="lack of subject: 36 samples"):
        assert stats.compare(merged, "y", subject="subject", group="arm")["n"].tolist() == [9]


def test_replicates_under_an_unknown_heading_get_a_warning(trial):
    table = trial[["arm", "y"]].assign(child="c" + trial["subject"].astype(str))
    with pytest.warns(CytolakeWarning, match="some share a child"):
        stats.compare(table, "y", group="arm")


def test_a_baseline_before_randomisation_serves_both_arms(trial):
    pending = trial.assign(arm=trial["arm"].mask(trial["visit"] == 0, "untreated"))
    with pytest.warns(CytolakeWarning, match="changes between visits in 18 subjects"):
        found = stats.compare_changes(pending, "y", **ROLES)
    assert found["p"].tolist() == pytest.approx(stats.compare_changes(trial, "y", **ROLES)["p"])


def test_one_early_sample_does_not_become_the_baseline(trial):
    screened = pd.concat([trial, trial[:1].assign(visit=-14)], ignore_index=True)
    assert set(stats.compare_changes(screened, "y", **ROLES)["baseline"]) == {"0"}
    assert stats.classify(screened, "y", models="threshold", **ROLES).visit == "0"


def test_a_balanced_batch_predicts_at_chance_and_a_leaning_one_above(trial):
    def by_batch(table):
        return stats.classify(table, "y", models="threshold", **ROLES).scores["auc"].iloc[-1]

    assert by_batch(trial) == 0.5
    assert by_batch(trial.assign(site=trial["subject"].between(2, 10))) > 0.6


@pytest.mark.parametrize("pair", [("CR", "refractory"), ("no event", "event")])
def test_the_control_is_not_mistaken(trial, pair):
    trial["arm"] = np.where(trial["arm"] == "placebo", *pair)
    assert set(stats.compare(trial, "y", **ROLES)["group"]) == {pair[1]}


def test_missing_outcomes_are_counted(trial):
    trial["arm"] = trial["arm"].mask(trial["subject"] == 0, "N/A")
    with pytest.warns(CytolakeWarning, match="lack of arm: 3 samples"):
        assert set(stats.compare(trial, "y", **ROLES)["n"]) == {8}


def test_three_groups_and_quantities_without_a_test(trial):
    trial = trial.assign(arm=np.array(["high", "low", "placebo"])[trial["subject"] // 6])
    trial = trial.assign(flat=1.0, rare=trial["y"].where(trial["subject"] % 6 == 0))
    with pytest.warns(CytolakeWarning, match="No test for 18 of 27 rows"):
        found = stats.compare(trial, ["y", "flat", "rare"], **ROLES)
    assert set(found["group"] + found["reference"]) == {"highplacebo", "lowplacebo", "lowhigh"}
    assert set(found.dropna(subset="q")["measure"]) == {"y"}
    assert set(stats.compare(trial, "y", reference="low", **ROLES)["reference"]) == {"low"}


def test_folds_hold_whole_subjects_of_both_outcomes():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"donor": [*range(10)] * 2, "stim": ["no"] * 10 + ["yes"] * 10})
    table["y"] = rng.normal(size=20)
    found = stats.classify(table, subject="donor", group="stim", models="threshold").predictions
    assert (found["fold"].groupby(found["sample"] % 10).nunique() == 1).all()
    assert (found.groupby("fold")["case"].mean() == 0.5).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: stats.compare(t, "y", group="amr"), "Did you mean 'arm'"),
        (lambda t: stats.compare(t, "y", groups="arm"), "Did you mean 'group'"),
        (lambda t: stats.compare(t, "y", subject="subject"), "No group column"),
        (lambda t: stats.compare(t, "y", test="t", **ROLES), "`test` is wrong"),
        (lambda t: stats.compare(t, "y", reference="placbo", **ROLES), "Did you mean 'placebo'"),
        (lambda t: stats.compare(t, "y", scale="log", **ROLES), "negative values"),
        (lambda t: stats.compare(t, "y", subject="subject", group="months"), "at most 12"),
        (lambda t: stats.compare(t, "y", group="subject"), "Name it as the `subject`"),
        (lambda t: stats.compare(t, [], design=ROLES), "nothing to test"),
        (
            lambda t: stats.compare(t, "y", covariates=t.columns[:2], **ROLES),
            "subject is given two",
        ),
        (lambda t: stats.survival(t, time="died", event="died"), "died is given two roles"),
        (lambda t: stats.compare(t.iloc[:0], "y", **ROLES), "no rows"),
        (lambda t: stats.compare(t.replace({"site": {"A": "b"}}), **ROLES), "both 'B' and 'b'"),
        (lambda t: stats.compare([1, 2], group="arm"), "DataFrame or a cohort"),
        (lambda t: stats.permanova(np.ones((54, 54)), t, **ROLES), "not distances"),
        (lambda t: stats.permanova(np.zeros((5, 5)), t, **ROLES), "for 54 samples"),
        (lambda t: stats.permanova(np.zeros((54, 54)), t, **ROLES), "do not vary"),
        (lambda t: stats.permanova(distances(t), t[3:], **ROLES), "lacks samples"),
        (lambda t: stats.classify(t, "y", subject="subject", group="site"), "two outcomes"),
    ],
)
def test_wrong_calls_name_the_remedy(trial, call, message):
    with pytest.raises(CytolakeError, match=message):
        call(trial)
