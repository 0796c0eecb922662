from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from cytolake.kernels import grid, packed
from cytolake.kernels import search as searching
from cytolake.kernels.neighbours import build_index, cross_distances, nearest, own_distances
from cytolake.kernels.search import search
from tests.kernels.twins import COHORTS, DISTORTIONS, cloud_pairs, mixture, real_samples


def assert_exact(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-14, atol=0)


def assert_agrees_with_scipy(x, y):
    a, b = build_index(x), build_index(y)
    there, back = cross_distances(a, b)
    assert_exact(there, KDTree(y).query(a.points)[0])
    assert_exact(back, KDTree(x).query(b.points)[0])
    assert_exact(own_distances(a), KDTree(x).query(a.points, 2)[0][:, 1])


@pytest.mark.parametrize("distortion", DISTORTIONS)
def test_every_search_agrees_with_brute_force(distortion):
    @given(cloud_pairs(distortion))
    def check(clouds):
        x, y = clouds
        a, b = build_index(x), build_index(y)
        between, within = cdist(x, y), cdist(x, x)
        np.fill_diagonal(within, np.inf)
        there, back = cross_distances(a, b)
        assert_exact(there, between.min(axis=1)[a.order])
        assert_exact(back, between.min(axis=0)[b.order])
        assert_exact(own_distances(a), within.min(axis=1)[a.order])
        rows, distances = nearest(b, x)
        assert_exact(distances, between.min(axis=1))
        assert_exact(between[np.arange(len(x)), rows], distances)

    check()


def test_spare_slots_of_the_last_block_write_nothing():
    # Exact matches leave bounds of -2 behind, which once woke the slots past the last query.
    points = np.random.default_rng(0).normal(size=(256, 3))
    shared = grid.spanning(grid.extent(points))
    queries = grid.place(np.vstack([points, points]), shared)
    rows, squares = np.zeros(512, np.int64), np.full(512, np.inf)
    compiled = searching._search
    with patch.object(searching, "_search", lambda *given: compiled(*given[:-2], rows, squares)):
        search(queries._replace(points=queries.points[:257]), grid.place(points, shared))
    assert np.isfinite(squares).sum() == 257


@given(cloud_pairs())
def test_an_index_holds_every_point_once(clouds):
    index = build_index(clouds[0])
    np.testing.assert_array_equal(np.sort(index.order), np.arange(len(clouds[0])))
    np.testing.assert_array_equal(index.points, clouds[0][index.order])


@pytest.mark.parametrize("p", [1, 2, 3, 8, 13, 24, 50])
def test_larger_clouds_agree_with_scipy(p):
    rng = np.random.default_rng(p)
    assert_agrees_with_scipy(mixture(rng, 2_100, p), mixture(rng, 1_700, p))


@pytest.mark.parametrize("shift", [1e2, 1e6, 1e15])
def test_clouds_far_apart_agree_with_scipy(shift):
    x, y = np.random.default_rng(0).normal(size=(2, 600, 5))
    assert_agrees_with_scipy(x, y + shift)


@pytest.mark.parametrize("cohort", COHORTS)
def test_real_samples_agree_with_scipy(data, cohort):
    assert_agrees_with_scipy(*(x[:: len(x) // 2_500] for x in real_samples(data, cohort)))


@pytest.mark.parametrize("dtype", [np.int16, np.int8][: 1 + packed.HAS_BYTES])
@pytest.mark.parametrize("scale", [1e-3, 1.0, 30.0, 1e4])
@given(cloud_pairs("ties", most=200))
def test_any_grid_finds_the_first_of_the_nearest(dtype, scale, clouds):
    x, y = clouds
    poor = grid.Grid(np.full(x.shape[1], 0.3), np.full(x.shape[1], 127.0), scale, dtype)
    rows, _ = search(grid.place(x, poor), grid.place(y, poor))
    np.testing.assert_array_equal(rows, cdist(x, y, "sqeuclidean").argmin(axis=1))


@given(cloud_pairs("ties"))
def test_a_query_does_not_depend_on_the_others(clouds):
    x, y = clouds
    index = build_index(y)
    pieces = [nearest(index, piece)[0] for piece in np.array_split(x, 3)]
    np.testing.assert_array_equal(np.concatenate(pieces), nearest(index, x)[0])


def test_the_layout_of_an_array_does_not_matter():
    x, y = np.random.default_rng(0).normal(size=(2, 200, 6)).astype(np.float32)
    expected = cdist(x, y).argmin(axis=1)
    frozen = x.astype(np.float64)
    frozen.flags.writeable = False
    for queries in x, np.asfortranarray(x), x.repeat(2, axis=0)[::2], frozen:
        np.testing.assert_array_equal(nearest(build_index(y), queries)[0], expected)
