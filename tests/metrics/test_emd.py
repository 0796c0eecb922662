import numpy as np
import pytest
from scipy.stats import wasserstein_distance

import cytolake as cl
from tests.kernels.twins import COHORTS, mixture, real_samples


def assert_agrees_with_scipy(x, y, tolerance=1e-3):
    d = cl.distances({"x": x, "y": y}, "emd").sel(sample="x", other="y")
    expected = [wasserstein_distance(a, b) for a, b in zip(x.T, y.T, strict=True)]
    np.testing.assert_allclose(d["by_marker"], expected, rtol=tolerance, atol=1e-12)
    assert d["distance"] == pytest.approx(float(d["by_marker"].sum()))


@pytest.mark.parametrize("cohort", COHORTS)
def test_real_samples_agree_with_scipy(data, cohort):
    assert_agrees_with_scipy(*real_samples(data, cohort))


def test_every_event_of_a_long_sample_counts():
    rng = np.random.default_rng(0)
    assert_agrees_with_scipy(np.sort(mixture(rng, 150_000, 2), axis=0), mixture(rng, 900, 2))


def test_events_far_out_of_range_count_in_full():
    x, y = np.random.default_rng(0).normal(size=(2, 5_000, 2))
    x[0], y[0] = (1e9, 0), (0, -1e4)
    assert_agrees_with_scipy(x, y)


def test_a_constant_marker_adds_its_difference():
    assert_agrees_with_scipy(np.full((50, 2), 3.0), np.tile([3.0, 5.5], (70, 1)), 1e-12)


def test_it_is_a_metric_with_a_low_noise_floor():
    rng = np.random.default_rng(0)
    result = cl.distances({i: mixture(rng, 4_000, 3) for i in range(6)}, "emd")
    d = result["distance"].values
    assert (d[:, None, :] <= d[:, :, None] + d + 1e-12).all()
    assert 0 < result["noise_floor"].max() < d[d > 0].min() / 4
