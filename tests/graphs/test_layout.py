from itertools import combinations

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.stats import spearmanr

from cytolake.errors import UsageError
from cytolake.graphs import phenotype_layout
from cytolake.graphs.layout import gaps, phenotype_distances
from cytolake.simulate.phenotypes import EXPERT_EDGES, T_CELLS

PAPER = {name: {w[:-1]: w[-1] for w in signs.split()} for name, signs in T_CELLS.items()}
PHENOTYPES = st.lists(
    st.dictionaries(st.sampled_from("abcd"), st.sampled_from(["-", "low", "+", "++", "DC"])),
    min_size=1,
    max_size=16,
)


@pytest.fixture(scope="module")
def paper():
    return phenotype_layout(PAPER)


@given(PHENOTYPES)
def test_hamming_skips_what_either_does_not_care_about(phenotypes):
    def slow(a, b):
        cared = [{a[m], b[m]} for m in a.keys() & b.keys() if "DC" not in (a[m], b[m])]
        return sum(0.6 if both == {"+", "++"} else len(both) - 1 for both in cared)

    expected = [[slow(a, b) for b in phenotypes] for a in phenotypes]
    np.testing.assert_allclose(phenotype_distances(phenotypes, [("++", "+", 0.6)]), expected)


@settings(max_examples=7)
@given(PHENOTYPES)
def test_no_two_populations_collide(phenotypes):
    positions = phenotype_layout({f"p{i}": p for i, p in enumerate(phenotypes)}).positions
    assert np.isfinite(positions).all()
    assert gaps(positions).min() > 0.4 / np.sqrt(len(phenotypes))


def test_the_layout_follows_phenotypes_and_not_their_order(paper):
    upper = np.triu_indices(13, 1)
    assert spearmanr(gaps(paper.positions)[upper], paper.distances[upper]).statistic > 0.6
    backwards = phenotype_layout(dict(reversed(PAPER.items())), edges="tree")
    np.testing.assert_array_equal(backwards.positions[::-1], paper.positions)
    tree = paper.with_edges("tree").edge_names
    assert set(map(frozenset, backwards.edge_names)) == set(map(frozenset, tree))


def test_the_four_edge_sets(paper):
    assert paper.edge_names == list(combinations(PAPER, 2))
    tree = paper.with_edges("tree")
    assert nx.is_tree(nx.Graph(tree.edge_names))
    least = minimum_spanning_tree(paper.distances + 1).sum() - 12  # SciPy takes 0 for no edge
    assert (len(tree.edges), paper.distances[tuple(tree.edges.T)].sum()) == (12, least)
    lengths = paper.distances[tuple(paper.edges.T)]
    for threshold, limit in [(None, lengths.mean()), (1, 1), (0, 0)]:
        kept = paper.with_edges("threshold", threshold).edges
        np.testing.assert_array_equal(kept, paper.edges[lengths <= limit])
    listed = paper.with_edges([*EXPERT_EDGES, ("NKT", "NK")]).edge_names
    assert sorted(map(sorted, listed)) == sorted(map(sorted, EXPERT_EDGES))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"edges": "mst"}, "Choose from: complete"),
        ({"edges": [("A", "b")]}, "Did you mean 'B'"),
        ({"edges": [("A", "A")]}, "two different populations"),
        ({"edges": ["AB"]}, "two different populations"),
        ({"level_costs": [("+", "high", 1)]}, "no level 'high'"),
        ({"level_costs": [("+", "-", -1)]}, "cost of 0 or more"),
        ({"phenotypes": {}}, "1 to 100 populations"),
        ({"phenotypes": {str(i): {} for i in range(101)}}, "not 101"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(UsageError, match=message):
        phenotype_layout(**{"phenotypes": {"A": {}, "B": {}}} | arguments)
