from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from cytolake.audit import allocate
from cytolake.audit.allocation import Plan
from cytolake.errors import UsageError
from cytolake.store.bounded import Sampling

TOTALS = st.lists(st.integers(0, 500), min_size=1, max_size=8)


def test_flowcyt_as_published(data):
    totals = pd.read_csv(data / "published/flowcyt_class_totals.csv", index_col="patient")
    drawn, events = allocate(totals, 20_000), totals.to_numpy()
    assert events.sum() == 21_254_866
    assert allocate(totals.loc[1], 20_000).tolist() == [2441, 432, 469, 2, 133, 16523]
    errors = drawn / 20_000 - events / events.sum(axis=1, keepdims=True)
    assert np.abs(errors).max() == 3.385435322773422e-05
    assert (drawn[:, 3] == 0).sum() == 4
    assert (allocate(totals, 20_000, minimum=10) >= np.minimum(events, 10)).all()


@given(TOTALS, st.integers(0, 600))
def test_matches_handing_out_one_event_at_a_time(totals, budget):
    budget, shares = min(budget, sum(totals)), [0] * len(totals)
    for _ in range(budget):
        owed = [Fraction(budget * t, sum(totals)) - s for t, s in zip(totals, shares, strict=True)]
        shares[owed.index(max(owed))] += 1
    assert allocate(totals, budget).tolist() == shares


@given(TOTALS, st.integers(160, 600), st.integers(0, 20))
def test_minimum_is_met_and_weights_restore_the_composition(totals, budget, minimum):
    drawn = allocate(totals, budget, minimum=minimum)
    assert drawn.sum() == min(budget, sum(totals))
    assert (np.minimum(totals, minimum) <= drawn).all() and (drawn <= totals).all()
    if (drawn != allocate(totals, budget)).any():
        weights = Plan(Sampling(budget=budget, minimum=minimum), tuple(totals), "").weights
        np.testing.assert_allclose(drawn * weights / budget, np.divide(totals, sum(totals)))


def test_ties_go_to_the_earlier_class():
    assert allocate({"b": 5, "a": 5, "c": 5}, 4).tolist() == [2, 1, 1]


@pytest.mark.parametrize("bad", [[-1, 5], [1.5], [np.nan], ["a"], 7, None])
def test_bad_totals(bad):
    with pytest.raises(UsageError, match="whole numbers"):
        allocate(bad, 5)


def test_minimum_beyond_the_budget():
    with pytest.raises(UsageError, match="Lower the minimum"):
        allocate([100, 100], 10, minimum=6)


@given(TOTALS.filter(any), st.integers(1, 600), st.sampled_from([None, 1, 16]))
def test_picks_are_distinct_and_follow_the_allotment(totals, budget, strata):
    picks = Plan(Sampling(budget=budget, strata=strata), tuple(totals), "").picks()
    assert (np.diff(picks) > 0).all()
    classes = np.searchsorted(np.cumsum(totals), picks, side="right")
    assert (np.bincount(classes, minlength=len(totals)) == allocate(totals, budget)).all()


def test_one_run_in_each_stratum():
    picks = Plan(Sampling(budget=160, strata=16), (16_000,), "").picks().reshape(16, 10)
    assert (np.diff(picks) == 1).all()
    assert (picks // 1_000 == np.arange(16)[:, None]).all()


def test_every_event_is_as_likely():
    plan = Plan(Sampling(budget=30), (130,), "")
    picks = np.concatenate([plan.picks(f"replay {n}") for n in range(2_000)])
    assert chisquare(np.bincount(picks)).pvalue > 0.01


def test_draws_never_change():
    """Frozen samples are rebuilt from their seeds."""
    assert Plan(Sampling(budget=4), (1_000, 1_000), "abc").picks().tolist() == [
        454,
        728,
        1901,
        1933,
    ]
