"""Drift, judged in the order in which samples arrived."""

import math

import numpy as np
import pandas as pd
import pytest

from cytolake import audit
from cytolake.audit.watch import arrivals
from cytolake.audit.watch.shifts import judge_batch
from tests.audit.lakes import add_samples, new_lake


def outcomes(lake, **settings):
    batches = audit.audit_lake(lake, **settings).batches
    return [(b.verdict, b.samples[0], len(b.samples), b.compared_with) for b in batches]


@pytest.fixture
def quick_ingests(monkeypatch):
    """However slow the machine, no commit is taken for a part of a longer ingest."""
    monkeypatch.setattr(arrivals, "SECONDS_BETWEEN_COMMITS", math.inf)


def test_the_first_audit_flags_a_late_batch_and_later_ones_do_not_dilute_it(
    tmp_path, quick_ingests
):
    lake = new_lake(tmp_path, 10, events=600)
    add_samples(lake, tmp_path / "late", range(10, 15), events=600, shift=0.6)
    add_samples(lake, tmp_path / "sound", range(15, 20), events=600)
    drifted = ("drifted", "s10", 5, 10)
    assert outcomes(lake) == [("first", "s00", 10, 0), drifted, ("steady", "s15", 5, 10)]
    add_samples(lake, tmp_path / "more", range(20, 50), events=600)
    assert outcomes(lake) == [drifted, ("steady", "s20", 30, 15)]
    assert outcomes(lake, accept_drift=True) == outcomes(lake) == []


def test_a_baseline_too_small_to_test_against_grows(tmp_path, quick_ingests):
    lake = new_lake(tmp_path, 2, events=300)
    for numbers in (range(2, 5), [5], [6]):
        add_samples(lake, tmp_path / f"from{numbers[0]}", numbers, events=300)
    expected = [("first", "s00", 2, 0), ("first", "s02", 3, 2), ("too few", "s05", 2, 5)]
    assert outcomes(lake) == expected


def test_many_arrivals_are_pooled_and_none_is_lost(tmp_path, quick_ingests, monkeypatch):
    monkeypatch.setattr(arrivals, "MOST_ARRIVALS", 3)
    lake = new_lake(tmp_path, 1, events=50)
    for number in range(1, 5):
        add_samples(lake, tmp_path / str(number), [number], events=50)
    held = arrivals.arrivals(lake.cohort().bucket, lake.snapshot(), 0)
    assert list(map(len, held)) == [1, 3, 5]


@pytest.mark.parametrize(
    ("seconds", "ends"),
    [
        ([0], []),
        ([0, 2, 4], [1, 2]),
        ([0, 16, 33, 36], [3]),
        ([0, 16, 33, 36, 9_000, 9_017, 20_000], [3, 5, 6]),
        ([0, np.nan, 40], [1, 2]),
    ],
)
def test_the_commits_of_one_long_ingest_are_one_arrival(seconds, ends):
    assert arrivals.last_commits(seconds) == ends


def test_batches_alike_drift_at_the_stated_rate_though_subjects_repeat():
    rng, alarms = np.random.default_rng(0), 0
    units = [(subject < 4, f"P{subject}") for subject in range(12) for _ in range(3)]
    for _ in range(40):
        levels = np.repeat(rng.normal(0, 2, (12, 1, 4)), 3, axis=0) + np.c_[[-1, 0, 1]]
        profiles = [pd.DataFrame(own, columns=["A", "B", "C", "D"]) for own in levels]
        alarms += judge_batch(profiles, units, 0.1)["verdict"] == "drifted"
    assert 1 <= alarms <= 9


def test_more_arrangements_of_subjects_than_a_float_can_count():
    units = [(subject % 2 == 0, str(subject)) for subject in range(1_100)]
    profiles = [pd.DataFrame({"A": np.array([-1, 0, 1]) + new}) for new, _ in units]
    assert judge_batch(profiles, units, 0.1)["verdict"] == "drifted"
