"""Real marrows with the FlowCyt authors' labels: fitted on patients 1-6, applied to 7-10."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial import KDTree

import cytolake as cl
from benchmarks.atlas import FIRST_SIX, peer_of, reducer_of
from cytolake.atlas import Atlas, Level
from cytolake.populations import Column

NAMES = dict(enumerate(["T", "B", "monocyte", "mast", "HSPC", "other"]))
FLAT = (Level(embedding="pca", clusters=6),)


@pytest.fixture(scope="module")
def lake(data, tmp_path_factory):
    lake = cl.Lake(tmp_path_factory.mktemp("flowcyt"))
    lake.ingest(data / "cohorts/flowcyt/csv")
    return lake


def _split(cohort):
    events = cohort.events().compute()
    known = events["sample"].isin([f"Case_{case}" for case in range(1, 7)])
    return events[known], events[~known]


def test_labels_agree_with_umap_learn_and_an_svc(lake):
    pytest.importorskip("umap")
    atlas = cl.atlas.fit(lake.cohort(), reference=FIRST_SIX)
    _, held_out = _split(lake.cohort())
    assert atlas.place(held_out)["population"].value_counts(normalize=True).max() < 0.9

    # SciPy stands in for umap-learn's approximate search, which takes long to compile.
    [level] = atlas.levels
    tree = KDTree(level.values)
    distances, rows = np.zeros((len(tree.data), 50)), np.zeros((len(tree.data), 50), int)
    rows[:] = (np.arange(len(rows))[:, None] + np.arange(50)) % len(rows)  # Unused without epochs.
    reducer = reducer_of(level, precomputed_knn=(rows, distances), compatibility_layout=False)
    reducer._knn_search_index = SimpleNamespace(
        _angular_trees=False, query=lambda cells, k, epsilon: tree.query(cells, k)[::-1]
    )
    some = held_out.drop(columns="sample").sample(10_000, random_state=0).to_numpy()
    assert (
        np.mean(atlas.place(some)["population"].cat.codes == peer_of(level, reducer)(some)) >= 0.99
    )


def test_an_atlas_trained_from_the_experts_labels_holds_on_other_patients(lake):
    cohort = lake.cohort()
    cl.label(cohort, Column(names=NAMES))
    markers = [*cohort.markers, "FS INT", "SS INT"]
    levels = [Level(embedding="pca")]  # The map has no say in a trained atlas's labels.
    cl.label(cohort, Atlas(reference=FIRST_SIX, labels="column", markers=markers, levels=levels))
    scores = cl.atlas.evaluate(cohort, "column")
    assert set(scores.attrs["samples"]) == {"Case_7", "Case_8", "Case_9", "Case_10"}
    assert scores["f1"].drop("mast").mean() >= 0.88


def test_b_cells_are_novel_to_a_reference_without_cd19(lake):
    """Withholding the label alone is not enough: `other` holds cells just like them."""
    cohort = lake.cohort().with_markers(["FS INT", "SS INT"])
    cl.label(cohort, Column(names=NAMES))
    known, held_out = _split(cohort)
    donors = known[known["CD19"] < 0.52].groupby("sample", observed=True)
    reference = {name: own.drop(columns="sample") for name, own in donors}
    atlas = cl.atlas.fit(reference, levels=FLAT, cells=5_000)
    _, b_cells = _split(cohort.within("column:B"))
    assert atlas.place(b_cells)["novel"].mean() > 0.7
    assert atlas.place(held_out[held_out["CD19"] < 0.52])["novel"].mean() < 0.02
