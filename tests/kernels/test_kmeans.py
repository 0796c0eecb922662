import numpy as np
import pytest
from hypothesis import given
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

from cytolake.kernels import kmeans
from cytolake.kernels.kmeans import assign, fit_centres
from tests.kernels.twins import DISTORTIONS, cloud_pairs, mixture


def plain_kmeans(points, k, rng):
    centres = [points[rng.integers(len(points))]]
    for draw in rng.random(k)[1:]:
        gaps = cdist(points, centres, "sqeuclidean").min(axis=1).cumsum()
        if gaps[-1] > 0:
            centres.append(points[np.searchsorted(gaps, draw * gaps[-1], side="right")])
    for _ in range(10):
        labels = cdist(points, centres).argmin(axis=1)
        centres = [points[labels == label].mean(axis=0) for label in np.unique(labels)]
    return np.array(centres)


@given(cloud_pairs())
def test_centres_agree_with_the_plain_method(clouds):
    found = fit_centres(clouds[0], 12, np.random.default_rng(1))
    expected = plain_kmeans(clouds[0], 12, np.random.default_rng(1))
    np.testing.assert_allclose(found, expected, atol=1e-12)


def test_centres_are_about_as_good_as_those_of_scikit_learn():
    points = mixture(np.random.default_rng(0), 4_000, 8)
    centres = fit_centres(points, 100, np.random.default_rng(0))
    inertia = cdist(points, centres, "sqeuclidean").min(axis=1).sum()
    assert inertia < 1.05 * KMeans(100, random_state=0).fit(points).inertia_


def test_few_distinct_points_are_their_own_centres():
    points = np.repeat([[0.1, 5.0], [2.0, 0.3], [7.0, 7.0]], 50, axis=0)
    centres = fit_centres(points, 256, np.random.default_rng(0))
    np.testing.assert_array_equal(centres[centres[:, 0].argsort()], points[::50])


def test_an_offset_only_moves_the_centres():
    points = mixture(np.random.default_rng(0), 500, 4)
    near, far = (fit_centres(points + by, 20, np.random.default_rng(0)) for by in (0, 1e9))
    np.testing.assert_allclose(far - 1e9, near, atol=1e-6)


@pytest.mark.parametrize("distortion", DISTORTIONS)
def test_each_point_gets_the_first_of_its_nearest_centres(distortion):
    @given(cloud_pairs(distortion))
    def check(clouds):
        expected = cdist(*clouds, "sqeuclidean").argmin(axis=1)
        np.testing.assert_array_equal(assign(*clouds), expected)

    check()


def test_measuring_every_pair_and_searching_agree(monkeypatch):
    points = mixture(np.random.default_rng(0), 700, 5).round(1)
    found = []
    for limit in 0, np.inf:
        monkeypatch.setattr(kmeans, "_MOST_MEASURED", limit)
        centres = fit_centres(points, 70, np.random.default_rng(0))
        found.append((centres, assign(points, points[:99])))
    np.testing.assert_allclose(found[0][0], found[1][0], atol=1e-12)
    np.testing.assert_array_equal(found[0][1], found[1][1])


def test_no_points_get_no_centres():
    assert assign(np.zeros((0, 3)), np.ones((2, 3))).shape == (0,)
