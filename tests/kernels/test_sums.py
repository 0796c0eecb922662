"""Histograms and tallies, which add up from block to block."""

import numpy as np
import pytest
from hypothesis import given
from scipy.stats import wasserstein_distance

from cytolake.kernels.histograms import bin_edges, histogram, marker_distances, profile
from cytolake.kernels.tallies import positive_tallies, summed_offsets
from tests.kernels.twins import cloud_pairs


def edges_for(*clouds):
    return bin_edges(np.percentile(np.concatenate(clouds), [5, 95], axis=0, method="nearest").T)


def by_marker(x, y, edges):
    profiles = np.stack([profile(histogram(cloud, edges), edges) for cloud in (x, y)])
    return marker_distances(profiles, np.array([[0, 1]]))[0]


def exact(x, y):
    return np.array([wasserstein_distance(a, b) for a, b in zip(x.T, y.T, strict=True)])


@given(cloud_pairs() | cloud_pairs("ties") | cloud_pairs("wild points") | cloud_pairs("one point"))
def test_a_profile_is_the_area_under_the_distribution(clouds):
    x = clouds[0][:, :3]
    edges = edges_for(x)
    areas = profile(histogram(x, edges), edges)
    for marker, values in enumerate(x.T):
        up_to_each_edge = (edges[marker, :, None] - values).clip(0).mean(axis=1)
        np.testing.assert_allclose(areas[:-1, marker].cumsum(), up_to_each_edge, 1e-9, 1e-12)
        beyond = (values - edges[marker, -1]).clip(0).mean()
        assert -areas[-1, marker] == pytest.approx(beyond)


@given(cloud_pairs("wild points"))
def test_histograms_merge_and_lose_no_event(clouds):
    edges = edges_for(*clouds)
    merged, whole = sum(histogram(c, edges) for c in clouds), histogram(np.vstack(clouds), edges)
    assert (whole[..., 0].sum(axis=1) == sum(map(len, clouds))).all()
    np.testing.assert_allclose(profile(merged, edges), profile(whole, edges), 1e-9, 1e-12)


@given(cloud_pairs() | cloud_pairs("ties"))
def test_distances_agree_with_scipy_within_a_bin(clouds):
    edges = edges_for(*clouds)
    shortfall = exact(*clouds) - by_marker(*clouds, edges)
    assert (shortfall > -1e-9).all()
    assert (shortfall < edges[:, 101] - edges[:, 100]).all()


@pytest.mark.parametrize("shift", [1e-6, 1.0, -1e4, 1e12])
def test_a_shift_is_measured_exactly_however_far_out_of_range(shift):
    x = np.random.default_rng(0).normal(size=(500, 2))
    np.testing.assert_allclose(by_marker(x, x + shift, edges_for(x)), abs(shift), rtol=1e-6)


@given(cloud_pairs("ties"))
def test_positives_agree_with_a_matrix_product(clouds):
    values, thresholds = clouds[0], clouds[1][0]
    both, sums = positive_tallies(values, thresholds)
    positive = (values > thresholds).astype(int)
    np.testing.assert_array_equal(both, positive.T @ positive)
    np.testing.assert_array_equal(sums, (values * positive).sum(axis=0))


@given(cloud_pairs())
def test_offsets_agree_with_numpy(clouds):
    points, centres = clouds
    labels, expected = np.arange(len(points)) ** 2 % len(centres), np.zeros(centres.shape)
    np.add.at(expected, labels, points - centres[labels])
    np.testing.assert_array_equal(summed_offsets(points, centres, labels), expected)
