"""The streamed values against plain float64 arithmetic on whole arrays."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from cytolake.kernels.binning import deviances
from cytolake.store.bounded import Sampling
from tests.audit.experiments import flowcyt, simulated


def twin(values, drawn, weights, edges):
    """Of one marker in one group. Centred first, which is exact for a large offset."""
    centre = values[0]
    values, drawn, edges = values - centre, drawn - centre, edges - centre
    mean = np.average(drawn, weights=weights)
    sd = np.sqrt(np.average((drawn - mean) ** 2, weights=weights))
    below = (values[:, None] <= edges).mean(axis=0)
    apart = np.abs(np.average(drawn[:, None] <= edges, axis=0, weights=weights) - below)
    limits = zip([-np.inf, *edges], [*edges, np.inf], strict=True)
    areas = [
        np.average(drawn.clip(*ends), weights=weights) - values.clip(*ends).mean()
        for ends in limits
    ]
    unit = values.std() or 1
    return {
        "mean_error": (mean - values.mean()) / unit,
        "spread_error": (sd - values.std()) / unit,
        "quantile_error": apart.max(),
        "tail_error": (apart * (np.minimum(below, 1 - below) <= 0.025)).max(),
        "wasserstein": np.abs(areas).sum() / unit,
    }


@pytest.mark.parametrize("offset", [0, 1e6])
@given(
    cuts=st.lists(st.integers(0, 2_003), max_size=12).map(sorted),
    design=st.sampled_from([{}, {"minimum": 15}, {"strata": 4}]),
)
def test_any_chunking_matches_the_twin(offset, cuts, design):
    full = simulated(1, events=2_003)
    full.values += offset * full.values.std(axis=0)
    sampling = Sampling(budget=400, **design)
    drawn, weights = full.draw(sampling), full.plan(sampling).weights
    found = full.measure(drawn, sampling, replays=3, cuts=cuts)
    for group in range(4):
        inside, taken = ((c == group - 1) | (group == 0) for c in (full.classes, drawn.classes))
        for j in range(3):
            own = drawn.stored[taken, j], weights[drawn.classes[taken]]
            for name, value in twin(
                full.values[inside, j], *own, full.ruler.edges[group, j]
            ).items():
                assert found[name][group, j] == pytest.approx(value, abs=1e-11), name
    shares = np.bincount(drawn.classes, weights[drawn.classes]) / 400
    expected = shares - np.bincount(full.classes) / 2_003
    np.testing.assert_allclose(found["fraction_error"], expected, atol=1e-14)
    whole = full.measure(drawn, sampling, replays=3)
    np.testing.assert_allclose(found["largest"], whole["largest"], rtol=1e-4)


def test_correlation_error_matches_the_twin():
    full, sampling = simulated(2), Sampling(budget=500)
    drawn = full.draw(sampling)

    def correlations(values):
        rulers = zip(full.ruler.scores, full.ruler.edges[0], values.T, strict=True)
        return np.corrcoef([scores[np.searchsorted(edges, own)] for scores, edges, own in rulers])

    expected = np.abs(correlations(drawn.stored) - correlations(full.values)).max()
    found = full.measure(drawn, sampling, 3, cuts=[7, 1_000])
    assert found["correlation_error"] == pytest.approx(expected, abs=1e-12)


def test_binned_distances_are_close_below_scipys(data):
    [full], sampling = flowcyt(data, [1]), Sampling(budget=2_000)
    drawn = full.draw(sampling)
    found = full.measure(drawn, sampling, 3)
    pairs = list(zip(full.values.T, drawn.stored.T, strict=True))
    exact = np.array([stats.wasserstein_distance(a, b) / a.std() for a, b in pairs])
    ratios = found["wasserstein"][0] / exact
    assert ratios.max() <= 1 + 1e-9 and np.median(ratios) > 0.93
    largest = [stats.ks_2samp(a, b, method="asymp").statistic for a, b in pairs]
    assert (found["quantile_error"][0] <= np.add(largest, 1e-12)).all()
    np.testing.assert_allclose(found["quantile_error"][0], largest, atol=0.006)


@given(st.integers(0, 30), st.integers(1, 300))
def test_deviance_is_scipys_g_statistic(drawn, undrawn):
    table = [[drawn, 100 - drawn], [undrawn, 900 - undrawn]]
    expected = stats.chi2_contingency(table, correction=False, lambda_=0).statistic
    found = deviances(
        np.array([[drawn]], float), np.array([100.0]), np.array([drawn + undrawn], float), 1e3
    )
    assert found[0, 0] == pytest.approx(expected, abs=1e-9)


def test_unusable_events_and_constant_markers_spoil_nothing():
    full, sampling = simulated(3), Sampling(budget=500)
    full.values[::10, 0], full.values[5, 2], full.values[:, 1] = np.nan, np.inf, 7
    found = full.measure(full.draw(sampling), sampling, 19)
    assert found["unusable"] == 301
    assert np.isfinite(found["largest"]).all() and found["largest"].max() < 6
    assert not found["mean_error"][:, 1].any()
