import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from cytolake.prepare import jitter


def spread(column, seed=1):
    return jitter(np.asarray(column)[:, None], np.random.default_rng(seed))[:, 0]


def counts(mean, size=10_000):
    return np.random.default_rng(0).poisson(mean, size)


@given(st.sampled_from([1, 4, 64, 0.87, 1 / 3]), st.sampled_from([0.5, 8, 2000]))
def test_a_lattice_is_spread_uniformly_within_its_step(step, mean):
    values = counts(mean) * step
    offsets = (spread(values) - values) / step
    assert np.abs(offsets).max() <= 0.5 + 1e-9
    assert stats.kstest(offsets, stats.uniform(-0.5, 1).cdf).statistic < 0.02


@pytest.mark.parametrize("transform", [lambda k: np.arcsinh(k / 5), np.log1p, np.sqrt])
@pytest.mark.parametrize("mean", [1, 5, 40])
def test_transformed_counts_fill_their_local_step(transform, mean):
    values = transform(counts(mean)).astype(np.float32)
    found, levels = spread(values), np.unique(values)
    assert len(np.unique(found)) == len(found)
    np.testing.assert_array_equal(levels[np.abs(found[:, None] - levels).argmin(axis=1)], values)
    central = np.sort(found)[1000:-1000]
    assert np.diff(central).max() < np.diff(levels).min() / 10


def test_saturation_off_the_lattice_does_not_hide_the_step():
    values = (counts(50) * 64).clip(max=60 * 64 - 1)
    assert np.abs(spread(values) - values).max() > 31


@given(st.integers(0, 10**6), st.sampled_from([30, 300, 10_000]))
def test_continuous_channels_stay_exactly_as_they_are(seed, size):
    rng = np.random.default_rng(seed)
    values = rng.normal(0, 1, size).astype(np.float32)
    columns = [values, values.clip(0, 1.5), rng.choice(values[: size // 2], size), values * 0 + 3]
    stored = np.column_stack(columns)
    found = jitter(stored, rng)
    assert found.dtype == np.float64
    np.testing.assert_array_equal(found, stored)


def test_seeded_with_gaps_kept_and_the_input_intact():
    values = counts(5, 500).astype(float)
    values[:2] = np.nan, np.inf
    for lattice in (values, values * 0.87):
        before, found = lattice.copy(), spread(lattice)
        np.testing.assert_array_equal(lattice, before)
        np.testing.assert_array_equal(found[:2], [np.nan, np.inf])
        np.testing.assert_array_equal(found, spread(lattice))
        assert (found != spread(lattice, seed=2))[2:].all()
    assert spread(values[:0]).shape == (0,)
