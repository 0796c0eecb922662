import numpy as np
import pytest
from hypothesis import given, settings
from scipy import stats
from scipy.spatial import KDTree

import cytolake as cl
from cytolake.kernels.neighbours import build_index, cross_distances, own_distances
from tests.kernels.twins import COHORTS, cloud_pairs, mixture, real_samples


def one_way(x, y):
    own, cross = KDTree(x).query(x, 2)[0][:, 1], KDTree(y).query(x)[0]
    distinct = (own > 0) & (cross > 0)
    ratios = np.log10(own[distinct] / cross[distinct])
    levels = (np.arange(len(ratios)) + 0.5) / len(ratios)
    null = stats.logistic.ppf(levels, scale=1 / (x.shape[1] * np.log(10)))
    return stats.wasserstein_distance(ratios, null)


def twin(x, y):
    return max(one_way(x, y), one_way(y, x))


def matrix(*samples, **parameters):
    return cl.distances(dict(enumerate(samples)), **parameters)


def between(x, y):
    return float(matrix(x, y)["distance"][0, 1])


def normal(seed, n=2_000, p=3):
    return np.random.default_rng(seed).normal(size=(n, p))


@settings(max_examples=10)
@given(cloud_pairs().filter(lambda clouds: min(map(len, clouds)) > 1))
def test_simulated_samples_agree_with_the_twin(clouds):
    x, y = (cloud[: min(map(len, clouds))] for cloud in clouds)
    assert between(x, y) == pytest.approx(twin(x, y), abs=1e-10)


@pytest.mark.parametrize("cohort", COHORTS)
def test_real_samples_agree_with_the_twin(data, cohort):
    x, y = (sample[:: len(sample) // 2_500][:2_500] for sample in real_samples(data, cohort))
    assert between(x, y) == pytest.approx(twin(x, y), abs=1e-10)


@pytest.mark.parametrize("p", [2, 3, 5, 8, 15])
def test_log_ratios_follow_the_papers_variance_law(p):
    x, y = normal(1, 10_000, p), normal(2, 10_000, p)
    a, b = build_index(x), build_index(y)
    ratios = np.log10(own_distances(a) / cross_distances(a, b)[0])
    assert abs(ratios.mean()) < 0.05 / p
    assert ratios.var() == pytest.approx(10 ** (-0.24 - 1.95 * np.log10(p)), rel=0.11)
    # The reference is the limit for many events, which 15 dimensions are slower to reach.
    assert ratios.var() == pytest.approx(0.6205 / p**2, rel=0.11 if p <= 8 else 0.16)
    assert between(x, y) < 0.1 * ratios.std()


@pytest.mark.parametrize(
    ("change", "amounts"),
    [
        (lambda x, separation: x + separation, [0, 0.5, 1, 2, 4]),
        (lambda x, spread: x * spread, [1, 1.5, 2, 3, 5]),
        (lambda x, r: x @ np.linalg.cholesky(r + (1 - r) * np.eye(3)).T, [0, 0.4, 0.6, 0.8, 0.95]),
    ],
    ids=["separation", "spread", "correlation"],
)
def test_it_rises_with(change, amounts):
    changed = [change(normal(seed), amount) for seed, amount in enumerate(amounts, 1)]
    row = matrix(normal(0), *changed)["distance"].values[0, 1:]
    assert row[0] < 0.025
    assert (np.diff(row) > 0).all()


def test_it_follows_exact_wasserstein_on_random_mixtures():
    rng = np.random.default_rng(0)
    samples = {i: mixture(rng, 10_000, 5, populations=rng.integers(1, 6)) for i in range(20)}
    pairs = np.triu_indices(len(samples), 1)
    ours, exact = (cl.distances(samples, name) for name in ("densitymorph", "wasserstein"))
    assert np.corrcoef(ours["distance"].values[pairs], exact["distance"].values[pairs])[0, 1] > 0.8


def test_halves_of_a_coarse_integer_sample_are_at_the_noise_floor():
    smooth = mixture(np.random.default_rng(0), 10_000, 4)
    coarse = np.rint(smooth)
    assert len(np.unique(coarse, axis=0)) < 3_000
    d = matrix(coarse[:5_000], coarse[5_000:], coarse[5_000:] + 1)
    floor = between(smooth[:5_000], smooth[5_000:])
    assert max(d["distance"][0, 1], *d["noise_floor"].values) < 2 * floor < 0.03
    assert d["distance"][0, 2] > 10 * floor


def test_twin_events_raise_the_noise_floor():
    x = normal(0, 4_000, 8)
    twinned = np.vstack([x[:3_000], x[:1_000] + 0.01 * normal(1, 1_000, 8)])
    plain, raised = matrix(x, twinned)["noise_floor"].values
    assert plain < 0.02 < 0.2 < raised


def test_copied_markers_explain_the_noise_floor_of_leukaemia(data):
    samples = real_samples(data, "leukaemia", 7)
    # Some events repeat another's CD10, CD20, CD58 and CD66 exactly, and the rest very nearly.
    single = [x[np.unique(x[:, [0, 2, 6, 7]], axis=0, return_index=True)[1]] for x in samples]
    raised, plain = (matrix(*xs, events=5_000)["noise_floor"].median() for xs in (samples, single))
    assert plain < 0.03 < 0.06 < raised


def test_exact_duplicates_are_counted_and_left_out():
    x, y = normal(0, 500), normal(1, 500)
    x[:10], y[:3] = x[10:20], x[-3:]
    d = matrix(x, y)
    assert (d["duplicates"].values.tolist(), d["ties"][0, 1]) == ([20, 0], 6)
    assert d["distance"][0, 1] == pytest.approx(twin(x, y), abs=1e-10)


def test_the_same_events_are_at_distance_zero():
    assert between(normal(0), normal(0)) == between(normal(0), normal(0)[::-1]) == 0


def test_units_and_a_constant_marker_change_nothing():
    x, y = normal(0), normal(1) + 1
    expected = between(x, y)
    assert between(x * 1e5 + 1e8, y * 1e5 + 1e8) == pytest.approx(expected)
    assert between(*(np.c_[z, np.full(len(z), 7)] for z in (x, y))) == pytest.approx(expected)


def test_one_number_of_events_serves_a_study():
    with pytest.warns(cl.CytolakeWarning, match="draws 1,500 events"):
        d = matrix(normal(0, 3_000), normal(1, 1_500), normal(2, 2_500), normal(3, 200))
    assert (d.attrs["events"], d["sample"].values.tolist()) == (1_500, [0, 1, 2])
    assert list(d.attrs["left_out"]) == ["3"]
