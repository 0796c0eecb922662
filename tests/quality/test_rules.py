"""Each fast rule beside a slow, obvious one."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import rankdata

from cytolake.kernels.ranks import TOP, add_ranks, any_equal, as_bits, rank_tables
from cytolake.quality.stability import unstable_runs

seeds = st.integers(0, 2**32 - 1)


@given(seeds, st.integers(1, 700), st.integers(1, 50), st.integers(0, 700))
def test_rank_sums_are_those_of_scipy_however_the_events_are_cut(seed, events, width, cut):
    rng = np.random.default_rng(seed)
    values = rng.integers(-100, 100, (events, 3)) * 2.0 ** rng.integers(-9, 9, 3)
    columns, bits = np.array([2, 0], np.uintp), as_bits(values)
    tables, sums = rank_tables(bits, columns), np.zeros((-(-events // width), 2), np.int32)
    add_ranks(bits[:cut], columns, tables, 0, width, sums)
    add_ranks(bits[cut:], columns, tables, cut, width, sums)
    ranks = TOP * (rankdata(values[:, columns], axis=0) - 0.5) / events
    expected = np.add.reduceat(ranks, np.arange(0, events, width))
    np.testing.assert_allclose(sums, expected, atol=0.501 * width)


@given(seeds)
def test_any_equal(seed):
    values = np.random.default_rng(seed).integers(4, size=(50, 4)).astype(float)
    found = any_equal(values, np.array([1, 3], np.uintp), np.array([2.0, 0.0]))
    assert found.tolist() == [row[1] == 2 or row[3] == 0 for row in values]


@given(seeds)
def test_unstable_runs_follow_the_stated_rule(seed):
    rng = np.random.default_rng(seed)
    ranks = rng.normal(0.5, 0.026, (60, 2))
    ranks[rng.integers(60, size=5), 0] += rng.normal(0, 0.3, 5)
    bins = np.array([ranks[n : n + 2].mean(axis=0) for n in range(59)])
    gaps = np.abs(bins - np.median(bins, axis=0))
    score = (gaps / np.maximum(1.4826 * np.median(gaps, axis=0), (12 * 250) ** -0.5)).max(axis=1)
    bad = {n for n in range(59) if score[n] > 6}
    for _ in range(59):
        bad |= {n for n in range(59) if score[n] > 3 and bad & {n - 1, n + 1}}
    expected = [any(n - 1 <= run <= n + 2 for n in bad) for run in range(60)]
    assert unstable_runs(ranks).tolist() == expected
