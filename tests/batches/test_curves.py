import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import PchipInterpolator
from scipy.spatial.distance import cdist

from cytolake.batches.adjustments import ToUnitRange
from cytolake.batches.clustering import joined
from cytolake.batches.measuring import weighted_quantiles
from cytolake.kernels.curves import Clusters, Curves
from cytolake.kernels.kmeans import assign, fit_centres

SHARES = np.arange(1, 100) / 100
SEEDS = st.integers(0, 2**32)


def one_curve(source, target, limits=(-100, 100), slope=1):
    curves = Curves.identity(Clusters(np.zeros((1, 1)), [0]), np.array([limits]))
    curves.bend((0, 0), np.asarray(source, float), np.asarray(target, float), slope)

    def apply(x):
        x = np.array(x, float)[:, None]
        curves.apply(x)
        return x[:, 0]

    return apply


@given(SEEDS, st.integers(1, 100), st.integers(1, 40))
def test_clusters_are_the_nearest_centres(seed, count, markers):
    rng = np.random.default_rng(seed)
    centres, points = rng.normal(size=(count, markers)), rng.normal(size=(300, markers))
    gaps = cdist(points, centres)
    found = gaps[np.arange(300), Clusters(centres, range(count)).of(points).astype(int)]
    np.testing.assert_allclose(found, gaps.min(axis=1), atol=1e-5)


def test_an_event_with_gaps_is_placed_by_its_other_markers():
    clusters = Clusters(np.array([[0.0, 0], [5, 5]]), [0, 1])
    events = np.array([[np.nan, 5], [0, np.inf], [1e300, 4], [np.nan, np.nan]])
    assert clusters.of(events).tolist() == [1, 0, 1, 0]


@given(SEEDS, st.integers(1, 20), st.integers(1, 4))
def test_curves_agree_with_scipys_splines_whatever_the_chunks(seed, count, markers):
    rng = np.random.default_rng(seed)
    centres, x = rng.normal(size=(count, markers)), rng.normal(0, 2, (700, markers + 1))
    curves = Curves.identity(Clusters(centres, range(count)), np.tile([-99.0, 99], (markers, 1)))
    nearest, expected = cdist(x[:, :markers], centres).argmin(axis=1), x.copy()
    for cluster, marker in list(np.ndindex(count, markers))[1:]:
        source = np.quantile(rng.normal(size=5000), SHARES)
        target = source * rng.uniform(0.7, 1.4) + 0.3 * np.sin(source) + rng.normal()
        curves.bend((cluster, marker), source, target)
        own = x[nearest == cluster, marker]
        inside = own.clip(source[0], source[-1])
        expected[nearest == cluster, marker] = (
            PchipInterpolator(source, target)(inside) + own - inside
        )
    whole, pieces = x.copy(), x.copy()
    curves.apply(whole)
    for piece in np.split(pieces, [1, 300, 300]):
        curves.apply(piece)
    np.testing.assert_allclose(whole, expected, atol=1e-4)
    np.testing.assert_array_equal(whole, pieces)
    np.testing.assert_array_equal(whole[nearest == 0, 0], x[nearest == 0, 0])


@given(SEEDS, st.sampled_from([1e-12, 1, 1e6]), st.integers(0, 3))
def test_order_is_kept_and_no_value_leaves_the_range(seed, scale, decimals):
    rng = np.random.default_rng(seed)
    source, target = np.sort(rng.standard_cauchy((2, 99)).round(decimals)) * scale
    limits = -20 * scale, 20 * scale
    near = [source, np.nextafter(source, np.inf), np.nextafter(source, -np.inf)]
    x = np.sort(np.concatenate([rng.standard_cauchy(3000) * scale, *near, [-1e308, 1e308]]))
    y = one_curve(source, target, limits)(x)
    assert (y[1:] >= y[:-1]).all()
    assert ((y >= np.minimum(x, limits[0])) & (y <= np.maximum(x, limits[1]))).all()


@pytest.mark.parametrize("slope", [1, 10])
def test_a_value_outside_the_training_range_stays_near_where_it_was(slope):
    """Splines that extrapolate turn one such value into infinity or 1e30."""
    curve = one_curve([0, 1, 1.001], [0, 1, 3], limits=(-1, 5), slope=slope)
    far = [-1e308, -50, 50, 1e308]
    np.testing.assert_array_equal(curve(far), far)
    np.testing.assert_array_equal(curve([np.nan, np.inf, -np.inf]), [np.nan, np.inf, -np.inf])


def test_zeros_stay_zeros():
    counts = np.random.default_rng(0).normal(size=9000)
    source, target = (np.quantile((counts + shift).clip(0), SHARES) for shift in (-0.5, 1))
    assert one_curve(source, target)([0]) == 0
    assert one_curve(target + 0.5, source, limits=(0, 9))([0]) == 0


@given(SEEDS)
def test_weights_count_as_repeats(seed):
    rng = np.random.default_rng(seed)
    x, repeats = rng.normal(size=(101, 2)), rng.integers(1, 5, 101)
    shares = SHARES + 1e-7
    plain = np.sort(x.repeat(repeats, axis=0), axis=0)[(shares * repeats.sum()).astype(int)]
    np.testing.assert_array_equal(weighted_quantiles(x, repeats, shares), plain.T)


def test_rescaling_bounds_wild_values_and_keeps_gaps():
    x = np.array([[1.5, 3, 7], [1e308, -1e308, 7], [np.nan, np.inf, 7]])
    ToUnitRange((1, 2), (1.5, 2)).apply(x)
    np.testing.assert_array_equal(x, [[1, 1, 7], [6, -5, 7], [np.nan, np.inf, 7]])


@pytest.mark.parametrize("seed", range(5))
def test_centres_are_joined_into_populations_despite_scattered_events(seed):
    rng = np.random.default_rng(seed)
    means = 8 * np.eye(4)
    kinds = rng.choice(4, 20_000, p=[0.6, 0.25, 0.1, 0.05])
    points = np.vstack([means[kinds] + rng.normal(size=(20_000, 4)), rng.uniform(0, 8, (400, 4))])
    centres = fit_centres(points, 16, rng)
    found = joined(points, centres)[assign(points[:20_000], centres)]
    homes = np.array([np.bincount(found[kinds == kind]).argmax() for kind in range(4)])
    assert len(set(homes)) == 4 and (found == homes[kinds]).mean() > 0.99
