import numpy as np
import ot
import pytest

import cytolake as cl
from cytolake.kernels import sinkhorn
from tests.kernels.twins import COHORTS, entropic_transport, mixture, real_samples

SKETCHED = ["sinkhorn", "wasserstein"]


def twin(x, y, epsilon):
    between, *own = (entropic_transport(*p, epsilon).dual for p in ((x, y), (x, x), (y, y)))
    return np.sqrt(between - sum(own) / 2)


def exact(x, y):
    return np.sqrt(ot.emd2([], [], ot.dist(x, y), numItermax=10**7))


def matrix(metric, *samples, **parameters):
    return cl.distances(dict(enumerate(samples)), metric, **parameters)


@pytest.fixture(scope="module")
def clouds():
    rng = np.random.default_rng(0)
    return mixture(rng, 1_000, 3), mixture(rng, 800, 3)


@pytest.mark.parametrize("cohort", COHORTS)
def test_small_real_samples_and_their_halves_agree_with_the_twins(data, cohort):
    # With fewer events than centres, a sample is its own sketch.
    first, second = (np.random.default_rng(0).permutation(x) for x in real_samples(data, cohort))
    x, *others = first[:250], first[250:500], second[:200]
    wide = {str(marker): (-1e9, 1e9) for marker in range(x.shape[1])}
    blurred, sharp = (matrix(metric, x, *others, clip=wide) for metric in SKETCHED)
    assert blurred["converged"].all() and sharp["converged"].all()
    expected = [twin(x, y, blurred.attrs["epsilon"]) for y in others]
    np.testing.assert_allclose(blurred["distance"][0, 1:], expected, rtol=1e-3)
    np.testing.assert_allclose(sharp["distance"][0, 1:], [exact(x, y) for y in others], rtol=1e-9)


def test_sketches_stand_for_all_events(clouds):
    clouds = clouds[0][:600], clouds[1][:500]
    d = matrix("sinkhorn", *clouds)
    assert d["distance"][0, 1] == pytest.approx(twin(*clouds, d.attrs["epsilon"]), rel=0.005)
    assert matrix("wasserstein", *clouds)["distance"][0, 1] == pytest.approx(exact(*clouds), 0.005)


def test_two_halves_of_a_sample_agree_with_the_twin():
    # The divergence is then a tiny difference of large terms. Repeats keep the sketches exact.
    rng = np.random.default_rng(0)
    levels = mixture(rng, 200, 6)
    counts = rng.multinomial(50_000, np.full(200, 1 / 200), size=2)
    d = matrix("sinkhorn", *(levels.repeat(half, axis=0) for half in counts))
    between, *own = (
        entropic_transport(levels, levels, d.attrs["epsilon"], counts[i], counts[j]).dual
        for i, j in ((0, 1), (0, 0), (1, 1))
    )
    assert d["distance"][0, 1] == pytest.approx(np.sqrt(between - sum(own) / 2), rel=0.01)


def test_epsilon_is_a_twentieth_of_the_mean_cost(clouds):
    pooled = np.vstack([cloud[:800] for cloud in clouds])
    epsilon = matrix("sinkhorn", pooled[:800], pooled[800:]).attrs["epsilon"]
    assert epsilon == pytest.approx(0.05 * ot.dist(pooled).mean(), rel=0.01)


@pytest.mark.parametrize("metric", SKETCHED)
def test_a_shift_is_measured_in_the_markers_units(metric, clouds):
    x = clouds[0][:200] + 1e6
    d = matrix(metric, x, x + np.array([3, 4, 0]), x[::-1])["distance"].values
    assert d[0, 1] == pytest.approx(5, rel=1e-4)
    assert d[0, 2] < 0.01


@pytest.mark.parametrize("metric", SKETCHED)
def test_one_wild_event_is_clipped_and_counted(metric):
    x, y = np.random.default_rng(0).normal(size=(2, 10_000, 3))
    wild = np.vstack([x, [1e6, 0, 0]])
    d = matrix(metric, y + 0.5, x, wild)
    assert d["clipped"].values.tolist() == [0, 0, 1]
    assert d["distance"][0, 2] == pytest.approx(float(d["distance"][0, 1]), rel=0.05)


def test_a_wild_event_agrees_with_the_twin_once_clipped(clouds):
    x, y = np.vstack([clouds[0][:200], [1e6, 0, 0]]), clouds[1][:200]
    d = matrix("sinkhorn", x, y, clip=dict.fromkeys("012", (-60, 60)), epsilon=1)
    assert d["distance"][0, 1] == pytest.approx(twin(x.clip(-60, 60), y, 1), rel=1e-3)


def test_unconverged_pairs_are_marked(clouds, monkeypatch):
    monkeypatch.setattr(sinkhorn, "_MAX_ITERATIONS", 3)
    with pytest.warns(cl.CytolakeWarning, match="1 pair.*did not converge"):
        d = matrix("sinkhorn", *clouds)
    np.testing.assert_array_equal(d["converged"], np.eye(2, dtype=bool))
    assert d["noise_floor"].isnull().all()
