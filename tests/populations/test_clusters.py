import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import cytolake as cl
from cytolake.cohort.arrays import as_cohort
from cytolake.kernels.merging import merge_order
from cytolake.populations import Clusters, Gates, Phenotypes
from cytolake.populations.naming import name_clusters
from cytolake.populations.sets import make_sets
from cytolake.populations.signatures import phenotypes
from tests.populations.cohorts import cells, in_memory, ingested, membership, names_of


def best_f1(truth, cohort):
    """For each true population, the F1 score of the cluster that fits it best."""
    labels = cl.label(cohort, Clusters()).labels
    found = np.concatenate([names_of(cohort, labels, name) for name in cohort.usable])
    both = pd.crosstab(np.asarray(truth), found)
    return (2 * both / np.add.outer(both.sum(axis=1).values, both.sum().values)).max(axis=1)


def test_simulated_cell_types_are_recovered(simulated):
    cohort, truth = simulated
    assert best_f1(truth["cell_type"], cohort).drop("doublet").min() > 0.9


def test_flowcyt_lymphocytes_and_monocytes_are_recovered(data, tmp_path):
    lake, folder = cl.Lake(tmp_path), data / "cohorts" / "flowcyt" / "csv"
    lake.ingest(folder)
    truth = pd.concat([pd.read_csv(folder / f"{name}.csv")["label"] for name in lake.samples.index])
    assert (best_f1(truth, lake.cohort())[[0, 1, 2]] > [0.8, 0.6, 0.7]).all()


def test_clusters_are_named_and_ignore_sample_names_and_wild_events():
    wild = cells(2)
    wild.loc[0, "CD3"], wild.loc[1, "CD4"] = 1e30, np.nan
    cohort = in_memory({"a": cells(0), "b": cells(1), "wild": wild})
    labels = cl.label(cohort, Clusters()).labels
    names = {"CD4 T": "CD3+ CD4+", "other T": "CD3+ CD4-", "B": "CD19+"}
    assert labels.names == list(names.values())
    assert labels.populations[2].phenotype == {"CD3": "-", "CD4": "-", "CD19": "+"}
    assert names_of(cohort, labels, "wild")[1:] == ["", *wild["label"].map(names)[2:]]
    renamed = in_memory({"x": wild, "y": cells(1), "z": cells(0)})
    assert cl.label(renamed, Clusters()).labels == labels


def test_clusters_of_one_sample_count_as_one_population():
    frames = {f"s{seed}": cells(seed) for seed in range(7)}
    frames["s6"]["CD3"] = np.random.default_rng(0).normal(0, 0.35, 600)
    cohort = in_memory(frames)
    done = cl.label(cohort, Clusters())
    assert done.labels.names[-1] == "Atypical" and "2 that each come" in done.choices[0].reason
    atypical = [membership(cohort, done.labels, name)["Atypical"] for name in frames]
    assert atypical[6].tolist() == (frames["s6"]["label"] != "B").tolist()
    assert not np.any(atypical[:6])
    written = cl.label(in_memory(frames), Clusters(count=done.method.count))
    assert written.labels.samples == done.labels.samples


def test_lineage_markers_lead_a_name():
    medians = np.array([[3, 3, 0], [3, 0, 3], [0, 3, 0]])
    names = name_clusters(medians, np.ones(3), ["CCR7", "CD4", "CD8"])
    assert names == ["CD4+ CCR7+", "CD8+ CCR7+", "CD4+ CCR7-"]


def test_thresholds_rename_clusters_and_move_no_event():
    cohort = in_memory({"a": cells(0), "b": cells(1)})
    [usual], [raised] = (make_sets(cohort, {}, t).sets.values() for t in ({}, {"CD19": 9}))
    assert [own.populations[2].phenotype["CD19"] for own in (usual, raised)] == ["+", "-"]
    assert raised.names[2] == "CD3-"
    assert membership(cohort, raised, "a").values.tolist() == (
        membership(cohort, usual, "a").values.tolist()
    )


def test_signs_within_a_population_are_those_of_the_whole_cohort():
    cohort = in_memory({"a": cells(0), "b": cells(1)})
    cl.label(cohort, Phenotypes(table={"T": "CD3+", "rest": None}))
    t_cells = cohort.within("T")
    expected = [{"CD3": "+", "CD4": sign, "CD19": "-"} for sign in "+-"]
    assert [
        p.phenotype for p in cl.label(t_cells, Clusters(count=2)).labels.populations
    ] == expected
    gates = cl.label(t_cells, Gates(gates=[{"quadrants": {"CD4": 2.5}}])).labels
    signs = phenotypes(t_cells.with_labels(gates))
    assert [signs["CD4+"], signs["CD4-"]] == expected
    assert phenotypes(t_cells.with_labels(gates), {"CD3": 9})["CD4+"]["CD3"] == "-"


def test_new_samples_move_no_label(tmp_path):
    lake = ingested(tmp_path, {"a": cells(0), "b": cells(1)})
    before = cl.label(lake.cohort(), Clusters())
    ingested(tmp_path, {"c": cells(2).assign(CD4=9.0)})
    after = cl.label(lake.cohort(), Clusters(count=before.method.count)).labels
    assert after.definition == before.labels.definition and len(after.samples) == 3
    assert before.labels.samples.items() <= after.samples.items()
    assert len(cl.label(lake.cohort(), Clusters(count=7)).labels.names) == 7
    assert cl.label(lake.cohort(refit=True), Clusters()).labels.definition != after.definition


@pytest.mark.parametrize(
    "events", [np.ones((1, 3)), np.zeros((500, 2)), np.eye(3), np.arange(99.0)[:, None]]
)
def test_degenerate_events_still_get_one_label_each(events):
    cohort = as_cohort({"a": events})
    assert all(names_of(cohort, cl.label(cohort, Clusters(count=5)).labels, "a"))


def test_separation_is_the_gap_over_the_two_deviations():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(40_000, 2)) * [1, 20]
    halves = (points[:, 0] > 0).astype(np.int64)
    assert merge_order(points[:, :1], halves, 1)[0].separation == pytest.approx(1.32, abs=0.03)
    sides = np.arange(40_000) % 2
    points[:, 0] += 6 * sides
    assert merge_order(points, sides, 1)[0].separation == pytest.approx(3, abs=0.1)


@given(arrays(float, st.tuples(st.integers(1, 30), st.integers(1, 8)), elements=st.integers(0, 4)))
def test_names_are_unique_short_and_true(medians):
    markers = list("ABCDEFGH"[: medians.shape[1]])
    names = name_clusters(medians, np.full(len(markers), 1.5), markers)
    assert len(set(names)) == len(medians)
    for name, own in zip(names, medians, strict=True):
        assert len(name.split()) <= 7
        for word in (word for word in name.split() if word[-1] in "+-"):
            assert (own[markers.index(word[0])] > 1.5) == word.endswith("+")
