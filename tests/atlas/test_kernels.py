import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from sklearn.cluster import DBSCAN
from sklearn.metrics import adjusted_rand_score
from sklearn.svm import SVC

from cytolake.atlas import Level
from cytolake.atlas.embedding import cluster
from cytolake.atlas.zoning import Labelled, zone
from cytolake.kernels.knearest import as_targets, k_nearest
from cytolake.kernels.zones import settle

SHAPES = {
    "normal": lambda rng, size: rng.normal(size=size),
    "ties": lambda rng, size: rng.integers(3, size=size).astype(float),
    "wild": lambda rng, size: rng.standard_cauchy(size) ** 3,
    "far": lambda rng, size: 1e7 + rng.normal(size=size) / 100,
    "constant": lambda rng, size: np.ones(size),
}


@pytest.mark.parametrize("shape", SHAPES)
@given(st.integers(1, 900), st.integers(1, 30), st.integers(1, 250), st.sampled_from(list(SHAPES)))
def test_nearest_are_those_of_brute_force(shape, n, p, k, other):
    rng, k = np.random.default_rng([n, p, k]), min(k, n)
    points = SHAPES[shape](rng, (n, p))
    queries = np.vstack([points[:10], SHAPES[shape](rng, (20, p)), SHAPES[other](rng, (20, p))])
    rows, distances = k_nearest(as_targets(points), queries, k)
    squares = sum((queries[:, None, axis] - points[:, axis]) ** 2 for axis in range(p))
    np.testing.assert_array_equal(rows, squares.argsort(axis=1, kind="stable")[:, :k])
    np.testing.assert_allclose(distances, np.sort(cdist(queries, points))[:, :k], rtol=1e-12)


@pytest.mark.parametrize("shape", SHAPES)
@given(st.integers(1, 3_000), st.integers(1, 12), st.integers(1, 40), st.sampled_from(list(SHAPES)))
def test_a_short_search_misses_only_far_neighbours_in_any_company(shape, n, p, k, other):
    rng, k = np.random.default_rng([n, p, k]), min(k, n)
    points = SHAPES[shape](rng, (n, p))
    queries = np.vstack([SHAPES[shape](rng, (30, p)), SHAPES[other](rng, (10, p))])
    targets, true = as_targets(points), cdist(queries, points)
    rows, distances = k_nearest(targets, queries, k, within=0.6)
    np.testing.assert_allclose(distances, np.take_along_axis(true, rows, axis=1), rtol=1e-12)
    assert all(len(set(own)) == k for own in rows)
    np.put_along_axis(true, rows, np.inf, axis=1)
    cell = np.sqrt(p) / targets.grid.scale
    assert (true.min(axis=1) >= 0.6 * distances[:, -1] - 2 * cell).all()
    np.testing.assert_array_equal(k_nearest(targets, queries[::-3], k, within=0.6)[0], rows[::-3])


def test_nearest_agree_with_scipy_among_many_leaves():
    points = np.random.default_rng(0).lognormal(size=(20_500, 6))
    rows, _ = k_nearest(as_targets(points[500:]), points[:500], 200)
    np.testing.assert_array_equal(rows, KDTree(points[500:]).query(points[:500], 200)[1])


@pytest.mark.parametrize(("k", "axes"), [(0, 2), (6, 2), (1, 3)])
def test_impossible_searches_are_refused(k, axes):
    with pytest.raises(ValueError, match="Cannot find"):
        k_nearest(as_targets(np.eye(5, 2)), np.zeros((1, axes)), k)


@pytest.mark.parametrize("classes", [2, 3, 7])
@pytest.mark.parametrize("standardise", [False, True])
def test_zones_are_scikit_learns(classes, standardise):
    rng = np.random.default_rng(classes)
    labels = rng.integers(classes, size=3_000)
    values = (rng.normal(size=(classes, 4))[labels] + rng.normal(size=(3_000, 4))) * [
        1,
        2,
        3,
        4,
    ] + 5
    level = Level(markers=tuple("abcd"), standardise=standardise)
    known = Labelled(list("abcdefg")[:classes], labels[:600])
    made = zone(level, known, values[:600], np.zeros((600, 2)), np.arange(600) % 3, 0.01, 0)
    scaled = (values - values[:600].mean(0)) / values[:600].std(0) if standardise else values
    expected = SVC(C=10).fit(scaled[:600], labels[:600]).predict(scaled)
    assert np.mean(made.zones(values, values) == expected) >= 0.999


@given(st.integers(1, 20), st.integers(0, 99))
def test_settling_is_its_twins(k, seed):
    rng = np.random.default_rng(seed)
    places, rows = rng.normal(0, 3, (50, 2)).astype(np.float32), rng.integers(50, size=(9, k))
    distances = np.sort(rng.random((9, k)))
    near = places[rows].astype(float)
    weights = np.exp((distances[:, :1] - distances) / (np.ptp(distances, axis=1)[:, None] + 1e-300))
    pulls = weights
    for _ in range(5):
        at = (pulls[..., None] * near).sum(axis=1) / pulls.sum(axis=1)[:, None]
        pulls = weights / (0.5 + ((near - at[:, None]) ** 2).sum(axis=2))
    np.testing.assert_allclose(settle(rows.astype(np.int32), distances, places), at, atol=1e-5)


def test_a_cell_between_two_islands_joins_the_nearer():
    places = np.array([[0, 0], [20, 0]], np.float32)
    rows = np.array([[0] * 9 + [1] * 6], np.int32)
    assert settle(rows, np.linspace(1, 1.2, 15)[None], places)[0, 0] < 0.1


def test_dbscan_on_squares_finds_the_clusters_of_dbscan_on_cells():
    rng = np.random.default_rng(0)
    places = rng.normal(0, 0.6, (6_000, 2)) + 5 * rng.integers(3, size=(6_000, 2))
    found = cluster(places, Level(), 0)
    assert found.max() == 8
    assert (np.diff(np.bincount(found[found >= 0])) <= 0).all()
    assert adjusted_rand_score(found, DBSCAN(0.5, min_samples=25).fit_predict(places)) > 0.995
