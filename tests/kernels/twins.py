"""Slow, obvious float64 versions of the kernels, and the clouds that they are tried on."""

from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from cytolake.prepare import make_recipe
from tests.prepare.samples import read, settle

COHORTS = ("leukaemia", "bcrxl", "activation", "flowcyt")


def mixture(rng, n, p, *, populations=4):
    """Gaussian populations of random place, size and spread."""
    labels = rng.choice(populations, n, p=rng.dirichlet(np.full(populations, 2)))
    means, spreads = rng.normal(0, 3, (populations, p)), rng.uniform(0.3, 1.5, (populations, p))
    return means[labels] + spreads[labels] * rng.normal(size=(n, p))


def _with_wild_points(rng, points):
    wild = rng.random(points.shape) < 0.01
    return np.where(wild, points * 10.0 ** rng.integers(1, 13, points.shape), points)


DISTORTIONS = {
    "plain": lambda rng, x: x,
    "ties": lambda rng, x: np.rint(x / 2),
    "duplicates": lambda rng, x: x[rng.integers(len(x) // 8 + 1, size=len(x))],
    "near duplicates": lambda rng, x: np.rint(x / 4) + 1e-9 * rng.normal(size=x.shape),
    "wild points": _with_wild_points,
    "large offset": lambda rng, x: x + 1e9,
    "tiny units": lambda rng, x: x * 1e-30,
    "huge units": lambda rng, x: x * 1e30,
    "one wide marker": lambda rng, x: x * np.r_[1e6, np.ones(x.shape[1] - 1)],
    "one point": lambda rng, x: np.full(x.shape, 0.1),
}


@st.composite
def cloud_pairs(draw, distortion="plain", most=400):
    """Two clouds from one mixture, with 1 to 50 markers."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    sizes = st.integers(1, 5) | st.sampled_from([63, 64, 65, 257]) | st.integers(6, most)
    n, m, p = draw(sizes), draw(sizes), draw(st.integers(1, 50))
    points = DISTORTIONS[distortion](rng, mixture(rng, n + m, p))
    return points[:n], points[n:]


def real_samples(data, cohort, count=2):
    """The first and last samples of a real cohort, and evenly between, with default preparation."""
    paths = sorted((data / "cohorts" / cohort).glob("[fc]*/*.*"))
    probes = [read(paths[i]) for i in np.linspace(0, len(paths) - 1, count, dtype=int)]
    preparation, _ = settle(probes)
    return [make_recipe(probe.header, preparation).apply(probe.stored) for probe in probes]


class Solved(NamedTuple):
    cost: float
    dual: float


def entropic_transport(x, y, epsilon, a=None, b=None, cost="sqeuclidean", tolerance=1e-5):
    """Sinkhorn's iteration to an L1 marginal error, with the scalings absorbed as they grow."""
    a, b = (np.ones(len(z)) if w is None else np.asarray(w) for z, w in ((x, a), (y, b)))
    costs = cdist(x[a > 0], y[b > 0], cost)
    a, b = a[a > 0] / a.sum(), b[b > 0] / b.sum()
    g = np.zeros(len(b))
    halvings = int(np.log2(max(costs.max() / epsilon, 1)))
    for level in epsilon * 2.0 ** np.arange(halvings, -1, -1):
        for _ in range(5_000):
            f = -level * logsumexp((g - costs) / level + np.log(b), axis=1)
            plan = np.outer(a, b) * np.exp((f[:, None] + g - costs) / level)
            if np.abs(plan.sum(axis=0) - b).sum() < (tolerance if level == epsilon else 1e-2):
                break
            scaling = np.ones(len(b))
            for _ in range(50):
                scaling = b / (a / (plan @ scaling) @ plan)
            g = g + level * np.log(scaling)
        else:
            raise AssertionError("the twin did not converge")
    return Solved((plan * costs).sum(), a @ f + b @ g)
