"""The kernels against exact arithmetic, and FlowJo's scales against FlowKit."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from cytolake.gating.flowjo_scales import Biex
from cytolake.gating.regions import Box, Ellipsoid, Polygon
from cytolake.kernels.geometry import INSIDE, OUTSIDE, UNDEFINED, count_in_bins

GRID = np.array([(x, y) for x in range(-1, 10) for y in range(-1, 10)], float)
corner = st.tuples(st.integers(0, 8), st.integers(0, 8))


def verdicts(region, points):
    out = np.empty(len(points), np.uint8)
    region.judge(np.array(points, float).T.copy(), np.arange(region.dimensions), out)
    return out


def slow_polygon(corners, x, y):
    crossings = 0
    for (x0, y0), (x1, y1) in zip(corners, [*corners[1:], corners[0]], strict=True):
        between = min(x0, x1) <= x <= max(x0, x1) and min(y0, y1) <= y <= max(y0, y1)
        if between and (x1 - x0) * (y - y0) == (y1 - y0) * (x - x0):
            return True
        if (x0 > x) != (x1 > x):  # A ray upward, where the kernel casts one to the right.
            crossings += y0 + Fraction((x - x0) * (y1 - y0), x1 - x0) > y
    return crossings % 2 == 1


@given(st.lists(corner, min_size=3, max_size=9), st.sampled_from([1, 0.1, 1 / 3.67, 1e5]))
def test_polygons_hold_their_outline_in_any_units(corners, unit):
    polygon = Polygon(tuple(((x + 2) * unit, (y + 2) * unit) for x, y in corners))
    expected = [slow_polygon(corners, int(x), int(y)) for x, y in GRID]
    assert (verdicts(polygon, (GRID + 2) / (1 / unit)) == INSIDE).tolist() == expected


@given(corner, corner)
def test_boxes_hold_their_lower_limits_only(one, other):
    low, high = np.minimum(one, other), np.maximum(one, other)
    expected = ((low <= GRID) & (high > GRID)).all(axis=1)
    assert ((verdicts(Box(tuple(low), tuple(high)), GRID) == INSIDE) == expected).all()


@given(st.integers(0, 99), st.integers(2, 5))
def test_ellipsoids_match_mahalanobis_distance(seed, dimensions):
    rng = np.random.default_rng(seed)
    root, centre = rng.normal(size=(dimensions, dimensions)), rng.normal(size=dimensions)
    covariance, points = root @ root.T + np.eye(dimensions), rng.normal(size=(300, dimensions))
    distances = cdist(points, [centre], "mahalanobis", VI=np.linalg.inv(covariance))[:, 0]
    inside = verdicts(Ellipsoid.of(centre, covariance), points) == INSIDE
    assert (inside == (distances <= 1)).all()


@pytest.mark.parametrize(
    ("region", "at_infinity"),
    [
        (Box((0, 0), (np.inf, 2)), INSIDE),
        (Polygon(((0, 0), (2, 0), (2, 2))), OUTSIDE),
        (Ellipsoid((1, 1), ((1, 0), (0, 1))), OUTSIDE),
    ],
)
def test_nan_is_undefined_and_infinity_is_far(region, at_infinity):
    found = verdicts(region, [(np.nan, 1), (1, np.nan), (np.inf, 1), (-np.inf, 1)])
    assert found.tolist() == [UNDEFINED, UNDEFINED, at_infinity, OUTSIDE]


def test_bins_match_numpy_and_keep_outliers():
    values = np.random.default_rng(0).normal(size=(2000, 3))
    chosen, views, counts = values[:, 1] > 0, np.array([(-1.0, 2), (-2, 1)]), np.zeros((9, 9), int)
    count_in_bins(values.T.copy(), np.array([2, 0]), views, chosen, counts)
    x, y = values[chosen][:, [2, 0]].clip(*views.T).T
    assert (counts == np.histogram2d(y, x, 9, views[::-1])[0]).all()


@pytest.mark.parametrize(
    ("width", "negative", "positive", "steps"),
    [  # From FlowKit 1.3.2's WSPBiexTransform.
        (-10, 0, 4.418539922, [270.81, 463.0, 828.66, 1816.82, 2778.29]),
        (-1000, 1, 4.418539922, [1882.60, 1889.0, 1901.79, 2016.43, 2804.63]),
        (-31.6, 0.5, 4.0, [1104.32, 1137.0, 1202.29, 1706.07, 2768.82]),
    ],
)
def test_biex_is_within_half_a_step_of_flowkit(width, negative, positive, steps):
    biex = Biex(top=262144, width=width, positive=positive, negative=negative)
    assert 4096 * biex([-50, 0, 100, 1000, 10_000]) == pytest.approx(steps, abs=0.5)
