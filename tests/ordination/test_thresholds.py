import flowio
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from cytolake.ordination import positivity_threshold


def mixture(*populations, events=100_000):
    """Populations are (share, mean, standard deviation)."""
    rng = np.random.default_rng(0)
    return np.concatenate(
        [rng.normal(mean, spread, round(share * events)) for share, mean, spread in populations]
    )


def share_positive(values):
    return np.mean(values > positivity_threshold(values)[0])


@pytest.mark.parametrize(
    ("populations", "positive"),
    [
        pytest.param([(0.6, 0, 1), (0.4, 6, 1)], 0.4, id="bimodal"),
        pytest.param([(0.1, 0, 0.5), (0.9, 6, 1)], 0.9, id="mostly positive"),
        pytest.param([(0.5, 0, 0.6), (0.2, 5, 0.5), (0.3, 8, 0.5)], 0.5, id="dim and bright"),
        pytest.param([(0.4, -1, 0.5), (0.4, 1, 0.5), (0.2, 7, 1)], 0.2, id="split negatives"),
        pytest.param([(0.99, 0, 1), (0.01, 7, 1)], 0.01, id="rare"),
        pytest.param([(0.998, 0, 1), (0.002, 8, 1)], 0.002, id="very rare"),
        pytest.param([(0.005, -7, 0.3), (0.695, 0, 1), (0.3, 6, 1)], 0.3, id="debris"),
        pytest.param([(0.7, 0, 1), (0.295, 6, 1), (0.005, 14, 0)], 0.3, id="saturation"),
        pytest.param([(0.3, 0, 0), (0.7, 4, 0.5)], 0.7, id="exact zeros"),
        pytest.param([(0.3, 0, 0), (0.7, 1, 0)], 0.7, id="two values"),
    ],
)
def test_the_threshold_finds_the_positive_populations(populations, positive):
    assert share_positive(mixture(*populations)) == pytest.approx(positive, rel=0.08)


@pytest.mark.parametrize("events", [300, 3_000, 300_000])
def test_noise_in_a_single_peak_is_no_valley(events):
    values = mixture((1, 3, 1), events=events)
    assert positivity_threshold(values) == (np.median(values), "the median of a single peak")


def test_background_counts_of_a_mass_cytometer_are_negative():
    rng = np.random.default_rng(0)
    counts = np.r_[rng.poisson(0.5, 85_000), rng.poisson(rng.lognormal(4.5, 0.6, 15_000))]
    assert share_positive(np.arcsinh(counts / 5)) == pytest.approx(0.15, abs=0.005)


def test_gaps_between_whole_numbers_are_no_valleys():
    assert "single peak" in positivity_threshold(mixture((1, 10, 2)).round())[1]


def test_a_constant_marker_has_no_positive_events():
    assert share_positive(np.full(100, 2.5)) == 0


def test_gaps_wild_events_and_order_change_nothing():
    values = mixture((0.6, 0, 1), (0.4, 6, 1))
    spoilt = np.r_[values[::-1], np.nan, np.inf, 1e30, -1e30]
    assert share_positive(spoilt) == pytest.approx(share_positive(values), abs=1e-3)


@given(arrays(np.float32, st.integers(1, 300), elements=st.floats(-1e6, 1e6, width=32)))
def test_any_values_get_a_threshold_within_their_range(values):
    assert values.min() <= positivity_threshold(values)[0] <= values.max()


def test_cd19_of_real_marrows_is_cut_between_its_peaks(data):
    files = map(flowio.FlowData, sorted((data / "cohorts/leukaemia/fcs").iterdir())[::10])
    values = np.concatenate([file.as_array()[:, file.pnn_labels.index("CD19")] for file in files])
    assert 0.35 < positivity_threshold(values)[0] < 0.6
