from dataclasses import replace
from itertools import permutations

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cytolake.errors import StorageError, UsageError
from cytolake.graphs import (
    EditCosts,
    PopulationGraphs,
    edit_distance,
    general_edit_distance,
    mean_graph,
)
from tests.graphs.made import bare_layout, graph_of, graphs, random_graph

COSTS = st.builds(
    EditCosts,
    vertex_cost=st.floats(0.1, 3),
    edge_cost=st.floats(0, 3),
    fade_below=st.sampled_from([0, 1, 5]),
)


def priced(graph, costs):
    """The populations that are present, with the price of each part worked out afresh."""
    plain = graph.to_networkx()
    percent = dict(plain.nodes(data="percent"))
    found = nx.Graph()
    for name, share in percent.items():
        if share:
            found.add_node(name, name=name, price=costs.vertex_cost * share)
    for u, v, weight in plain.edges(data="weight"):
        rarer = min(percent[u], percent[v])
        fade = min(1, rarer / costs.fade_below) if costs.fade_below else 1
        found.add_edge(u, v, price=costs.edge_cost * weight * fade)
    return found


@given(graphs(4), graphs(4), COSTS)
def test_the_closed_form_is_networkx_exact_value_when_names_must_match(a, b, costs):
    def change(x, y):
        return abs(x["price"] - y["price"]) if x.get("name") == y.get("name") else 1e6

    prices = {
        f"{p}_{e}_cost": lambda x: x["price"] for p in ("node", "edge") for e in ("del", "ins")
    }
    exact = nx.graph_edit_distance(
        priced(a, costs), priced(b, costs), node_subst_cost=change, edge_subst_cost=change, **prices
    )
    assert edit_distance(a, b, costs).distance == pytest.approx(exact, abs=1e-9)


@given(graphs(6), graphs(6), graphs(6), COSTS)
def test_it_is_a_metric(a, b, c, costs):
    def d(x, y):
        return edit_distance(x, y, costs).distance

    assert d(a, a) == 0
    assert d(a, b) == d(b, a) >= 0
    assert d(a, b) > 0 or np.array_equal(a.percent, b.percent)
    assert d(a, c) <= d(a, b) + d(b, c) + 1e-9


def test_both_terms_by_hand():
    a, b = graph_of([60, 39.5, 0.5], [2, 4, 6]), graph_of([70, 30, 0], [3, 9, 9])
    found = edit_distance(a, b)
    assert (found.vertex_term, found.edge_term, found.distance) == (20, 1 + 2 + 3, 26)
    assert edit_distance(a, b, EditCosts(fade_below=0)).edge_term == 1 + 4 + 6
    with pytest.raises(UsageError, match="general_edit_distance"):
        edit_distance(a, graph_of([50, 50], [1]))


@given(graphs(4), graphs(3))
def test_the_general_distance_is_the_best_of_all_matchings(a, b):
    def matrix(graph):
        sizes = np.zeros((7, 7))
        own, count = EditCosts().sizes_of(graph), len(graph.percent)
        sizes[tuple(graph.layout.edges.T)] = own.edges
        return sizes + sizes.T + 2 * np.diag(np.pad(own.vertices, (0, 7 - count)))

    # Merging a deletion with an insertion never costs more, so four places are enough.
    x, y = matrix(a), matrix(b)
    best = min(np.abs(x[:4, :4] - y[np.ix_(p, p)]).sum() / 2 for p in permutations(range(4)))
    found = general_edit_distance(a, b)
    assert found.exact
    assert found.distance == pytest.approx(best, abs=1e-9)


def test_the_general_distance_ignores_names_and_says_when_time_ran_out():
    a = graph_of([50, 30, 20], [1, 2, 3])
    b = graph_of([20, 50, 30], [2, 3, 1], layout=bare_layout("xyz"))
    found = general_edit_distance(a, b)
    assert (found.distance, dict(found.pairs)) == (0, {"A": "y", "B": "z", "C": "x"})
    rng, layout = np.random.default_rng(0), bare_layout("abcdefghijklm")
    hurried = general_edit_distance(*(random_graph(rng, layout) for _ in "ab"), seconds=1e-9)
    assert not hurried.exact
    assert 0 < hurried.distance < 278
    assert len(hurried.pairs) == 13
    large = random_graph(rng, bare_layout([str(i) for i in range(40)]))
    with pytest.raises(UsageError, match="at most 500"):
        general_edit_distance(large, large)


def test_a_mean_takes_edges_from_sound_populations_where_it_can():
    mean = mean_graph([graph_of([90, 9.9, 0.1], [1, 8, 6]), graph_of([80, 0.1, 0], [5, 0, 0])])
    np.testing.assert_allclose(mean.percent, [85, 5, 0.05])
    assert mean.edges["weight"].tolist() == [1, 8, 6]
    assert mean.too_small.tolist() == [False, False, True]


def test_graphml_keeps_everything_whatever_the_names(tmp_path):
    layout = bare_layout(["<CD4> & co", "γδ T\x07", "gone"])
    ids = ["../up", "a/b", "a_b", "A_B", "plain"]
    each = {name: graph_of([60, 40, 0], [1.5, 0, 0], layout=layout, name=name) for name in ids}
    each["plain"] = replace(each["plain"], converged=np.eye(3, dtype=bool))
    collection = PopulationGraphs(each, layout, pd.DataFrame(index=ids))
    collection.write_graphml(tmp_path / "out")
    read = {g.name: g for g in map(nx.read_graphml, (tmp_path / "out").iterdir())}
    assert sorted(read) == sorted(ids)
    assert list(read["plain"].edges(data=True)) == [
        ("<CD4> & co", "γδ T\ufffd", {"weight": 1.5, "converged": False, "too_small": False})
    ]
    assert read["plain"].nodes["gone"]["too_small"] is True
    assert "other" not in collection
    with pytest.raises(UsageError, match="Did you mean 'plain'"):
        collection["plane"]
    with pytest.raises(StorageError, match="Cannot write"):
        each["plain"].write_graphml(tmp_path / "missing" / "x.graphml")
