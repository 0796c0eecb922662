import numpy as np
import ot
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import cytolake as cl
from cytolake.kernels.sinkhorn import transport_values
from tests.kernels.twins import COHORTS, cloud_pairs, entropic_transport, mixture, real_samples

SHARES = (0.005, 0.02, 0.1, 0.5)


def mean_cost(x, y, cost="sqeuclidean"):
    return cdist(x, y, cost).mean()


def assert_close(found, expected):
    assert found.converged
    assert (found.cost, found.dual) == pytest.approx((expected.cost, expected.dual), rel=1e-3)


def with_outliers(sample, rng, count=500):
    """Random events, and the five that lie farthest out."""
    remoteness = np.linalg.norm(sample - np.median(sample, axis=0), axis=1)
    return sample[np.r_[rng.choice(len(sample), count - 5, False), remoteness.argsort()[-5:]]]


@pytest.fixture(scope="module")
def clouds():
    rng = np.random.default_rng(0)
    return mixture(rng, 150, 5), mixture(rng, 130, 5)


@pytest.mark.parametrize("cohort", COHORTS)
def test_real_samples_are_within_a_thousandth(data, cohort):
    rng = np.random.default_rng(0)
    x, y = (with_outliers(sample, rng) for sample in real_samples(data, cohort))
    for epsilon in np.multiply(SHARES, mean_cost(x, y)):
        assert_close(cl.sinkhorn(x, y, epsilon=epsilon), entropic_transport(x, y, epsilon))


@pytest.mark.parametrize("cost", ["sqeuclidean", "euclidean"])
@given(cloud_pairs(most=120) | cloud_pairs("duplicates", most=120), st.sampled_from([0.05, 0.5]))
def test_weighted_points_agree_with_the_twin(cost, clouds, share):
    x, y = clouds
    rng = np.random.default_rng(0)
    a, b = (np.r_[1, rng.integers(0, 9, len(cloud) - 1) ** 2] for cloud in clouds)
    epsilon = share * mean_cost(x, y, cost) or 1.0
    found = cl.sinkhorn(x, y, a=a, b=b, epsilon=epsilon, cost=cost)
    assert_close(found, entropic_transport(x, y, epsilon, a, b, cost))


@pytest.mark.parametrize("cost", ["sqeuclidean", "euclidean"])
def test_the_twin_and_the_kernel_agree_with_pot(clouds, cost):
    epsilon = 0.03 * mean_cost(*clouds, cost)
    peer = ot.solve(cdist(*clouds, cost), reg=epsilon, reg_type="KL", tol=1e-9)
    twin = entropic_transport(*clouds, epsilon, cost=cost)
    assert twin == pytest.approx((peer.value_linear, peer.value), rel=1e-4)
    assert_close(cl.sinkhorn(*clouds, epsilon=epsilon, cost=cost), twin)


def test_a_small_epsilon_nears_exact_transport(clouds):
    found = cl.sinkhorn(*clouds, epsilon=1e-4 * mean_cost(*clouds))
    assert found.converged
    assert found.cost == pytest.approx(ot.emd2([], [], ot.dist(*clouds)), rel=1e-3)


def test_a_huge_epsilon_gives_the_mean_cost(clouds):
    found = cl.sinkhorn(*clouds, epsilon=1e15)
    assert (found.cost, found.dual) == pytest.approx([mean_cost(*clouds)] * 2, rel=1e-5)


@pytest.mark.parametrize("distance", [30, 1e3, 1e5])
def test_a_wild_point_is_moved_in_full(clouds, distance):
    x, y = clouds[0].copy(), clouds[1]
    x[0] += distance
    epsilon = 0.05 * mean_cost(*clouds)
    for pair in (x, y), (y, x):
        assert_close(cl.sinkhorn(*pair, epsilon=epsilon), entropic_transport(*pair, epsilon))


@pytest.mark.parametrize(("unit", "offset"), [(1, 1e9), (1e-20, 0), (1e20, 0)])
def test_units_and_offsets_do_not_matter(clouds, unit, offset):
    moved = cl.sinkhorn(*(c * unit + offset for c in clouds), epsilon=2 * unit**2)
    assert moved.cost / unit**2 == pytest.approx(cl.sinkhorn(*clouds, epsilon=2).cost, rel=1e-3)


@pytest.mark.parametrize("shift", [1e2, 1e4])
def test_clouds_far_apart_agree_with_the_twin(clouds, shift):
    x, y = clouds[0], clouds[1] + shift
    assert_close(cl.sinkhorn(x, y, epsilon=5), entropic_transport(x, y, 5))


@pytest.mark.parametrize("budget", [1, 2, 3, 5, 10, 20, 40, 80, 1_000])
def test_a_value_is_right_or_marked(clouds, budget):
    epsilon = 0.005 * mean_cost(*clouds)
    found = cl.sinkhorn(*clouds, epsilon=epsilon, max_iterations=budget)
    assert found.iterations <= budget
    assert np.isfinite([found.cost, found.dual]).all()
    if found.converged or budget == 1_000:
        assert_close(found, entropic_transport(*clouds, epsilon))
    else:
        assert found.iterations == budget


def test_a_pair_depends_on_neither_the_others_nor_the_padding():
    rng = np.random.default_rng(0)
    centres, weights = np.stack([mixture(rng, 40, 3) for _ in range(4)]), rng.random((4, 40))
    pairs = np.argwhere(np.ones((4, 4)))
    values, converged = transport_values(centres, weights, pairs, epsilon=2)
    assert converged.all()
    padded = np.pad(centres, [(0, 0), (0, 50), (0, 0)]), np.pad(weights, [(0, 0), (0, 50)])
    for (i, j), value in zip(pairs, values, strict=True):
        assert transport_values(*padded, np.array([[i, j]]), epsilon=2)[0] == value
        twin = entropic_transport(centres[i], centres[j], 2, weights[i], weights[j])
        assert value == pytest.approx(twin.dual, rel=1e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": [[0, np.nan]]}, "missing or infinite value in row 0"),
        ({"x": [[0, 1], [2]]}, "cannot be read as numbers"),
        ({"x": [[1j, 0]]}, "complex"),
        ({"x": []}, "at least one point"),
        ({"x": [[1, 2, 3]]}, "the same columns"),
        ({"x": [[1e200, 0]]}, "Remove the extreme points"),
        ({"x": np.zeros(30_000), "y": np.zeros(30_000)}, "above the limit"),
        ({"a": [1, 1]}, "one a point"),
        ({"a": [-1]}, "0 or more"),
        ({"b": [0]}, "not all 0"),
        ({"epsilon": 0}, "above 0"),
        ({"epsilon": "1"}, "above 0"),
        ({"tolerance": np.nan}, "above 0"),
        ({"cost": "euclidian"}, "euclidean"),
    ],
)
def test_bad_input_is_refused_with_a_remedy(change, message):
    with pytest.raises(cl.CytolakeError, match=message):
        cl.sinkhorn(**{"x": [[0, 0]], "y": [[1, 1]], "epsilon": 1} | change)
