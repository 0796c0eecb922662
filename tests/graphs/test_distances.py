import numpy as np
import ot
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import cytolake as cl
from cytolake.errors import CytolakeWarning, UsageError
from cytolake.kernels.pairwise import as_rows, cost_range
from cytolake.kernels.rescaled import Cloud, rescaled_cost
from cytolake.metrics import between_populations
from cytolake.metrics.population_graphs import population_graphs
from cytolake.store.events import CHUNK_ROWS
from tests.graphs.made import blobs, labelled_arrays


def by_pot(x, y, a=None, b=None):
    costs = cdist(x, y)
    if np.ptp(costs) == 0:
        return costs.max()
    a, b = (ot.unif(len(p)) if w is None else w / w.sum() for p, w in [(x, a), (y, b)])
    plan = ot.sinkhorn(
        a, b, (costs - costs.min()) / np.ptp(costs), 0.1, stopThr=1e-8, numItermax=9999
    )
    return (plan * costs).sum()


def awkward_cloud(rng, size, markers, modes, shape):
    points = (
        rng.normal(0, 1, (size, markers)) + modes[rng.choice(3, size, p=rng.dirichlet([1] * 3))]
    )
    if shape == "outlier":
        points[0] += 300
    weights = rng.random(size) ** 4 + 1e-12 if shape == "weighted" else np.ones(size)
    return Cloud(points.round() if shape == "ties" else points + 1e6 * (shape == "offset"), weights)


@given(
    st.tuples(st.sampled_from([1, 5, 300, 650]), st.sampled_from([1, 40, 401])),
    st.sampled_from([1, 3, 13, 40]),
    st.sampled_from([0, 1, 8]),
    st.sampled_from(["plain", "outlier", "weighted", "ties", "offset"]),
    st.sampled_from([0, 2, 1e4]),
)
def test_the_papers_recipe_matches_pot(sizes, markers, separation, shape, apart):
    rng = np.random.default_rng([*sizes, markers])
    modes = rng.normal(0, separation, (3, markers))
    x, y = (
        awkward_cloud(rng, n, markers, modes + at, shape)
        for n, at in zip(sizes, [0, apart], strict=True)
    )
    squares = cdist(x.points, y.points, "sqeuclidean")
    rows = [as_rows(cloud.points - x.points[-1], 1.0) for cloud in (x, y)]
    np.testing.assert_allclose(
        np.square(cost_range(*rows)),
        [squares.min(), squares.max()],
        atol=3e-6 * max(own[:, -1].max() for own in rows),
    )
    value, converged = rescaled_cost(x, y)
    assert converged
    assert value == pytest.approx(by_pot(x.points, y.points, x.weights, y.weights), rel=1e-3)


@pytest.mark.parametrize("strays", [1, 9])
@pytest.mark.parametrize("markers", [2, 13])
def test_outliers_that_pair_up_do_not_fool_the_papers_recipe(strays, markers):
    rng = np.random.default_rng(markers)
    x, y = rng.normal(0, 1, (600, markers)), rng.normal(0, 1, (250, markers))
    x[:strays] += 300
    y[:strays] += 300
    value, _ = rescaled_cost(Cloud(x, np.ones(600)), Cloud(y, np.ones(250)))
    assert value == pytest.approx(by_pot(x, y), rel=1e-3)


@pytest.fixture(scope="module")
def samples():
    rng = np.random.default_rng(0)
    sizes = {"a": [500, 300, 1, 0], "b": [350, 400, 60, 30], "c": [500, 300, 40, 3]}
    return {name: blobs(rng, own) for name, own in sizes.items()}


@pytest.fixture(scope="module")
def cohort(samples):
    return labelled_arrays(samples, "ABCD")


def test_a_samples_graph_by_both_recipes(samples, cohort):
    values, members = samples["b"]
    paper, default = population_graphs(cohort, recipe="paper"), population_graphs(cohort, epsilon=1)
    for i, j in paper.layout.edges:
        x, y = values[members[:, i]], values[members[:, j]]
        assert paper["b"].weights[i, j] == pytest.approx(by_pot(x, y), rel=1e-3)
        xy, xx, yy = (cl.sinkhorn(*two, epsilon=1).dual for two in [(x, y), (x, x), (y, y)])
        assert default["b"].weights[i, j] == pytest.approx(np.sqrt(xy - (xx + yy) / 2), rel=0.02)
    first = default["a"]
    np.testing.assert_allclose(first.percent, np.array([500, 300, 1, 0]) / 8.01)
    assert first.too_small.tolist() == [False, False, True, True]
    assert first.edges["weight"].isna().tolist() == [False, False, True, False, True, True]


@pytest.mark.parametrize("recipe", ["paper", "debiased"])
@pytest.mark.parametrize("cells", [10_000, 400])
def test_weights_count_as_repeated_cells(recipe, cells):
    rng = np.random.default_rng(1)
    values = rng.normal(0, 1, (900, 3))
    copies = np.where(values[:, :1] > 0, [4, 1], [1, 3])
    cohort = labelled_arrays({"s": (values, (copies / 8).astype(np.float32))}, "AB")
    graph = population_graphs(cohort, recipe=recipe, cells=cells, epsilon=0.5, centres=1024)["s"]
    np.testing.assert_allclose(graph.cells, copies.sum(axis=0) / 8)
    x, y = (values.repeat(own, axis=0) for own in copies.T)
    if recipe == "paper":
        expected, close = by_pot(values, values, *copies.T), 1e-3
    else:
        xy, xx, yy = (cl.sinkhorn(*two, epsilon=0.5).dual for two in [(x, y), (x, x), (y, y)])
        expected, close = np.sqrt(xy - (xx + yy) / 2), 0.01
    assert graph.weights[0, 1] == pytest.approx(expected, rel=close if cells > 900 else 0.15)


def test_the_draw_is_even_over_chunks():
    values = np.stack([np.linspace(0, 1, 2 * CHUNK_ROWS + 5), np.zeros(2 * CHUNK_ROWS + 5)], axis=1)
    members = np.arange(len(values))[:, None] % [2, 50_000] == 0
    sample = labelled_arrays({"s": (values, members)}, "AB").members["s"]
    summary = between_populations.BetweenPopulations(positions=(0, 1), cells=2_000, sketch=None)
    analysed, cells, (common, rare) = summary.draw(sample.open())
    assert (analysed, cells.tolist()) == (len(values), members.sum(axis=0).tolist())
    np.testing.assert_array_equal(rare.points, values[members[:, 1]])
    assert np.ptp(common.weights) == 0
    assert np.abs(common.points[:, 0] - np.linspace(0, 1, 2_000)).max() < 0.04


def test_the_metric_is_the_distance_between_the_graphs_and_reuses_them(cohort, monkeypatch):
    d = cl.distances(cohort, "ged")
    assert (d["noise_floor"] > 0).all()
    np.testing.assert_array_equal(d["distance"], d["vertex_term"] + d["edge_term"])
    monkeypatch.setattr(between_populations.BetweenPopulations, "summarise", None)
    np.testing.assert_array_equal(d["distance"], population_graphs(cohort).edit_distances())
    assert cl.distances(cohort, "ged", tile=1).attrs["pairs_computed"] == 0
    doubled = cl.distances(cohort, "ged", vertex_cost=2, edge_cost=2)
    np.testing.assert_allclose(doubled["noise_floor"], 2 * d["noise_floor"])


@pytest.mark.parametrize("edges", ["tree", "threshold", [["A", "C"]], []])
def test_the_metric_follows_the_edge_set(cohort, edges):
    asked = {"edges": edges, "edge_cost": 3, "populations": ["C", "A", "B"]}
    graphs = population_graphs(cohort, **asked)
    np.testing.assert_array_equal(
        cl.distances(cohort, "ged", **asked)["distance"], graphs.edit_distances()
    )
    whole = population_graphs(cohort)["b"].weights
    np.testing.assert_array_equal(graphs["b"].weights, whole[np.ix_([2, 0, 1], [2, 0, 1])])


def test_arrays_need_no_setting_and_their_names_and_order_change_nothing(samples):
    arrays = {name: values for name, (values, _) in samples.items()}
    d = cl.distances(arrays, "ged")
    other = cl.distances({3: arrays["c"], 2: arrays["b"], 1: arrays["a"]}, "ged", tile=1)
    assert d.attrs["labels"] == "clusters"
    assert d["distance"].values[np.triu_indices(3, 1)].min() > 0
    np.testing.assert_array_equal(d["distance"], other["distance"][::-1, ::-1])


def test_unconverged_edges_are_marked(samples, monkeypatch):
    monkeypatch.setattr(between_populations, "rescaled_cost", lambda x, y: (1, len(y.points) != 3))
    cohort = labelled_arrays(samples, "ABCD")
    with pytest.warns(CytolakeWarning, match="3 pairs.*in 1 sample"):
        edges = population_graphs(cohort, recipe="paper").edges.query("not converged")
    assert set(zip(edges["sample"], edges["other"], strict=True)) == {("c", "D")}
    with pytest.warns(CytolakeWarning, match="did not converge"):
        d = cl.distances(cohort, "ged", recipe="paper")
    assert d["converged"].sel(sample="a").values.tolist() == [True, True, False]


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"populations": ["A", "b"]}, "Did you mean 'B'"),
        ({"populations": ["A", "A"]}, "repeats A"),
        ({"populations": []}, "1 to 100"),
        ({"edges": "tre"}, "Did you mean 'tree'"),
        ({"edges": ["A", "B"]}, "not a pair"),
        ({"edges": [["A", "D"]], "populations": ["A", "B"]}, "not in the graph"),
        ({"threshold": 2}, "only with `edges: threshold`"),
        ({"labels": "givn"}, "Did you mean 'given'"),
        ({"vertex_cost": 0, "edge_cost": 0}, "both 0"),
    ],
)
def test_mistakes_are_named(cohort, asked, message):
    with pytest.raises(UsageError, match=message):
        cl.distances(cohort, "ged", **asked)
