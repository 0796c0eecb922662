"""Graphs and labelled cohorts, made to order."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from hypothesis import strategies as st

import cytolake as cl
from cytolake.cohort.arrays import as_cohort
from cytolake.graphs import Layout, PopulationGraph
from cytolake.graphs.edges import all_pairs
from cytolake.populations.labeller import Labelled, Labeller, Scheme
from cytolake.store.keys import digest
from cytolake.store.labels import Population


def bare_layout(names):
    count = len(names)
    zeros = np.zeros((count, count)), np.zeros((count, 2))
    return Layout(tuple(names), ({},) * count, *zeros, all_pairs(count))


def graph_of(percent, upper, *, layout=None, name="sample"):
    """Of 10,000 events, with the weights `upper` above the diagonal."""
    percent, count = np.array(percent, float), len(percent)
    weights = np.zeros((count, count))
    weights[np.triu_indices(count, 1)] = upper
    weights = np.where(np.outer(percent, percent) > 0, weights + weights.T, np.nan)
    layout = layout or bare_layout("ABCDEFGHIJKLMNOPQRSTUVWXYZ"[:count])
    converged = np.ones(weights.shape, bool)
    return PopulationGraph(name, layout, percent, 100 * percent, percent < 0.2, weights, converged)


def random_graph(rng, layout, name="sample"):
    count = len(layout.populations)
    percent = 100 * rng.dirichlet(np.full(count, 0.5))
    return graph_of(percent, rng.random(count * (count - 1) // 2), layout=layout, name=name)


def graphs(count):
    """Absent and rare populations are common."""
    percent = st.just(0.0) | st.floats(0.01, 1) | st.floats(1, 60)
    edges = count * (count - 1) // 2
    return st.builds(
        graph_of,
        st.lists(percent, min_size=count, max_size=count),
        st.lists(st.floats(0, 9), min_size=edges, max_size=edges),
    )


@dataclass(frozen=True)
class _Rule:
    members: np.ndarray
    first_column: np.ndarray

    @property
    def key(self):
        return digest(self.members.tolist())

    def __call__(self, block):
        order = np.argsort(self.first_column)
        rows = order[np.searchsorted(self.first_column[order], block.values[:, 0])]
        return Labelled(self.members[rows])


def labelled_arrays(samples, names):
    """A cohort from `{id: (values, members)}`, where the first column tells events apart."""

    class Given(Labeller):
        kind, version = "given", 1

        def scheme(self, cohort):
            rules = {name: _Rule(m, values[:, 0]) for name, (values, m) in samples.items()}
            return Scheme(tuple(Population(name=name) for name in names), rules)

    cohort = as_cohort({name: pd.DataFrame(values) for name, (values, _) in samples.items()})
    return cohort.with_labels(cl.label(cohort, Given()).labels)


def blobs(rng, sizes, markers=4):
    """(values, members) with a skewed cloud for each size."""
    kinds = np.repeat(np.arange(len(sizes)), sizes)
    centres = np.random.default_rng(7).normal(0, 2, (len(sizes), markers))
    values = centres[kinds] + rng.gamma(3, 0.3, (len(kinds), markers)) * (1 + kinds[:, None] / 3)
    return values, kinds[:, None] == np.arange(len(sizes))
