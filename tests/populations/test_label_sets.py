import numpy as np
import pytest

import cytolake as cl
from cytolake.cohort.arrays import as_cohort
from cytolake.errors import UsageError
from cytolake.metrics.matrix import METRICS
from cytolake.populations import Clusters, Column, Phenotypes, population_table
from cytolake.populations.defaults import default_labeller, labelled
from cytolake.populations.sets import LabelSettings, make_sets
from cytolake.settings import from_arguments
from cytolake.store.events import CHUNK_ROWS
from tests.populations.cohorts import MARKERS, TABLE, THRESHOLDS, cells, ingested, names_of


def bare(seed, **options):
    return cells(seed, **options).drop(columns="label")


@pytest.fixture
def lake(tmp_path):
    return ingested(tmp_path, {"a": cells(0), "b": cells(1)})


def test_the_default_is_the_files_labels_and_follows_new_samples(lake, tmp_path):
    first = labelled(lake.cohort(), None)
    assert first.labels.name == "column" and labelled(first, None) is first
    assert labelled(lake.cohort(), None).labels == first.labels
    ingested(tmp_path, {"c": cells(2).replace({"B": "plasma"})})
    grown = labelled(lake.cohort(), None)
    assert list(grown.members) == ["a", "b", "c"] and "plasma" in grown.labels.names


def test_default_clusters_are_extended_from_any_other_cohort(tmp_path):
    lake = ingested(tmp_path, {"a": bare(0), "b": bare(1)})
    assert isinstance(default_labeller(lake.cohort())[0], Clusters)
    first = labelled(lake.cohort(where="sample == 'a'"), None).labels
    later = labelled(lake.cohort(markers=["CD3", "CD4"], seed=3), None)
    assert later.labels.definition == first.definition and list(later.members) == ["a", "b"]


def test_a_set_whose_file_has_changed_is_never_replaced_in_passing(lake, tmp_path):
    (table := tmp_path / "table.csv").write_text("Population,CD3\nT,+\nother,-\n")
    before = cl.label(lake.cohort(), Phenotypes(file=table)).labels
    table.write_text("Population,CD3\nT,-\nother,+\n")
    ingested(tmp_path, {"c": cells(2)})
    cohort = labelled(lake.cohort(), None)
    assert lake.labels == {"phenotypes": before}
    assert [o.name for o in cohort.omissions if o.problem] == ["c"]


def test_sets_are_chosen_by_name_and_replaced_by_name(lake):
    cl.label(lake.cohort(), Column())
    cl.label(lake.cohort(), Phenotypes(table=TABLE), name="mine")
    with pytest.raises(UsageError, match="several label sets: 'column', 'mine'"):
        labelled(lake.cohort(), None)
    with pytest.raises(UsageError, match="'column:B' or 'mine:B'"):
        lake.cohort(population="B")
    cl.label(lake.cohort(), Clusters(count=2), name="mine")
    assert len(labelled(lake.cohort(), "mine").labels.names) == 2
    with pytest.raises(UsageError, match="would replace"):
        cl.label(lake.cohort(population="B"), Clusters(), name="column")


def test_a_cohort_inside_the_only_set_gets_clusters_of_its_own(lake):
    outer = labelled(lake.cohort(), None).labels
    inner = [labelled(lake.cohort(population="B"), None).labels for _ in range(2)]
    assert inner[0] == inner[1] and inner[0].name == "clusters within B"
    assert labelled(lake.cohort(), None).labels == outer
    found = np.array(names_of(lake.cohort(), inner[0], "a"))
    assert list(found != "") == list(cells(0)["label"] == "B")


@pytest.fixture(scope="module")
def gated(tmp_path_factory):
    """B cells: none in the first chunk of `long`, and none at all in `empty`."""
    frames = {
        "long": cells(0, CHUNK_ROWS + 300, (0.6, 0.4, 0)),
        "a": cells(1, shares=(0.5, 0.5, 0)),
        "b": cells(2, shares=(0.5, 0.5, 0)),
        "empty": cells(3, shares=(0.5, 0.5, 0)),
    }
    # As many in each, so that no metric draws at random, which would depend on a sample's content.
    for seed, name in enumerate(["long", "a", "b"]):
        b_cells = cells(seed, 120, (0, 0, 1)).assign(CD4=lambda f, by=seed: f["CD4"] + by / 3)
        frames[name].iloc[-240::2] = b_cells
    lake = ingested(tmp_path_factory.mktemp("gated"), frames)
    cl.label(lake.cohort(), Column())
    masked = {n: f.loc[f["label"] == "B", MARKERS] for n, f in sorted(frames.items())}
    return lake.cohort(population="B"), {n: f for n, f in masked.items() if len(f)}


@pytest.mark.filterwarnings("ignore::cytolake.CytolakeWarning")
@pytest.mark.parametrize("metric", METRICS)
def test_a_metric_within_a_gate_is_the_metric_of_the_masked_events(gated, metric):
    cohort, masked = gated
    halves = Phenotypes(table={"dim": "CD4-", "bright": "CD4+"}, thresholds={"CD4": 0.3})
    found, twin = (
        cl.distances(own.with_labels(cl.label(own, halves).labels), metric)
        for own in (cohort, as_cohort(masked))
    )
    assert found.attrs["left_out"] == {"empty": "It has no event in the population."}
    assert found["distance"].sel(sample="b", other="long") > 0
    # GED sketches each population, with a seed that comes from the whole sample's content.
    tolerance = 1e-3 if metric == "ged" else 1e-6
    np.testing.assert_allclose(found["distance"], twin["distance"], rtol=tolerance)


@pytest.mark.parametrize(
    "method", [Clusters(count=2), Phenotypes(table=TABLE, thresholds=THRESHOLDS), Column()]
)
def test_labelling_within_a_gate_skips_empty_chunks_and_samples(gated, method):
    cohort, masked = gated
    labels = cl.label(cohort, method, name="inner").labels
    assert not any(omission.problem for omission in cohort.with_labels(labels).omissions)
    counts = population_table(cohort, "inner")["count"].groupby("sample").sum()
    assert counts.to_dict() == {name: len(frame) for name, frame in masked.items()}


def test_merged_tubes_are_labelled_and_narrowed(tmp_path):
    frames = {
        f"{specimen}_{own}": bare(seed).assign(**{own: lambda frame: frame["CD3"]})
        for seed, (specimen, own) in enumerate(zip("aabb", ["CD7", "CD2"] * 2, strict=True))
    }
    lake = ingested(tmp_path, frames, pattern="{specimen}_{tube}")
    cohort = lake.cohort(tubes="specimen")
    cl.label(cohort, Phenotypes(table={"T": "CD7+ CD2+", "other": None}))
    t_cells = sum((cells(seed)["label"] != "B").sum() for seed in (0, 1))
    assert population_table(cohort).loc[("a", "T"), "count"] == t_cells
    assert lake.cohort(tubes="specimen", population="T").census.usable["a"] == t_cells
    with pytest.raises(UsageError, match="Merged tubes keep only their markers"):
        cl.label(cohort, Column())


def test_a_pipelines_sets_are_made_in_order_and_written_down(lake):
    cl.label(lake.cohort(), Phenotypes(table=TABLE), name="left over")
    typed = {"given": {"column": "label"}, "subsets": {"within": "B", "clusters": None}}
    made = make_sets(lake.cohort(), {n: from_arguments(LabelSettings, e) for n, e in typed.items()})
    assert [c.setting for c in made.choices] == [
        "labels.given.column.names",
        "labels.subsets.clusters.count",
    ]
    written = {name: entry.model_dump(exclude_none=True) for name, entry in made.settings.items()}
    again = make_sets(lake.cohort(), {n: LabelSettings(**entry) for n, entry in written.items()})
    assert again.sets == made.sets and not again.choices
    assert list(make_sets(lake.cohort(), {}).sets) == ["column"]
    with pytest.raises(UsageError, match=r"labels.x.*No earlier label set has the population 'B'"):
        make_sets(lake.cohort(), {"x": made.settings["subsets"]})
    for wrong in ({}, {"column": "label", "clusters": 3}):
        with pytest.raises(UsageError, match="exactly one"):
            from_arguments(LabelSettings, wrong)
