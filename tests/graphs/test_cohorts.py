import numpy as np
import pandas as pd
import pytest

import cytolake as cl
from cytolake.errors import CytolakeWarning, UsageError
from cytolake.graphs import trajectories
from cytolake.metrics.ged import GED
from cytolake.metrics.population_graphs import GraphSettings, analyse_graphs, population_graphs
from cytolake.populations.phenotypes import Phenotypes
from cytolake.simulate import simulate_cohort
from cytolake.simulate.aml import MARKERS, simulate_aml
from cytolake.simulate.phenotypes import EXPERT_EDGES, MARROW, T_CELLS


def ingested(simulated):
    lake = cl.Lake(simulated.fcs.parent / "lake")
    lake.ingest(simulated.fcs, samples=simulated.sheet)
    return lake.cohort()


def test_mast_cells_are_too_small_and_barely_move_ged(data, tmp_path):
    lake = cl.Lake(tmp_path / "lake")
    lake.ingest(data / "cohorts/flowcyt/csv")
    cohort = lake.cohort()
    mast = population_graphs(cohort).vertices.query("population == '3'")
    assert (mast["cells"].min(), mast["cells"].max(), mast["cells"].sum()) == (0, 4, 17)
    assert mast["too_small"].all()
    upper = np.triu_indices(10, 1)
    with_mast, without, unfaded = (
        cl.distances(cohort, "ged", **asked)["distance"].values[upper]
        for asked in ({}, {"populations": list("01245")}, {"fade_below": 0})
    )
    assert np.abs(with_mast - without).max() < 0.02 * np.median(with_mast)
    assert np.abs(unfaded - without).max() > 0.2 * np.median(with_mast)


@pytest.mark.parametrize("table", [None, T_CELLS], ids=["clusters", "the paper's table"])
def test_ged_recovers_the_planted_responders(tmp_path, table):
    cohort = ingested(simulate_cohort(tmp_path, subjects=9, events=6_000))
    asked = {}
    if table:
        cl.label(cohort, Phenotypes(table=table))
        asked = {"edges": EXPERT_EDGES}
    found = trajectories(cl.distances(cohort, "ged", **asked), cohort).subjects
    planted = cohort.samples.groupby("subject")["response"].first() == "responder"
    assert planted.sum() == 3
    assert found["responder"].eq("secondary").to_dict() == planted.to_dict()
    assert found["last"][planted].min() > 2 * found["last"][~planted].max()


def test_the_aml_example(tmp_path):
    simulated = simulate_aml(tmp_path, subjects=6, events=3_000)
    cohort = ingested(simulated)
    assert set(cohort.markers) == set(MARKERS)
    with pytest.warns(CytolakeWarning, match="match no phenotype"):  # the granulocytes
        cl.label(cohort, Phenotypes(table=MARROW))
    metric = GED(edges="tree")
    metric, _ = metric.fitted(metric.view(cohort))
    d = cl.distances(cohort, "ged", **metric.model_dump(mode="json"))
    results = analyse_graphs(cohort, GraphSettings(), metric=metric, distances=d)

    for name, graph in results.graphs.items():
        truth = pd.read_parquet(simulated.truth / f"{name}.parquet")["population"]
        shares = 100 * truth.value_counts(normalize=True)[list(MARROW)]
        np.testing.assert_allclose(graph.percent, shares, atol=2.5)
    assert results.graphs.layout.edge_names == [
        ("Blasts", "Monocytes"),
        ("Monocytes", "Lymphocytes"),
    ]
    assert list(results.graphs.means("visit")) == ["diagnosis", "day 28", "day 90"]
    tables = results.tables()
    assert tables["responders"]["responder"].tolist() == ["secondary", "primary", "unchanged"] * 2
    assert (len(tables["graph_vertices"]), len(tables["graph_edges"])) == (18 * 3, 18 * 2)
    results.write_graphml(tmp_path / "graphs")
    assert {path.stem for path in (tmp_path / "graphs").iterdir()} == set(cohort.members)


def test_a_simulated_marrow_depends_only_on_its_name_and_seed(tmp_path):
    one, two = (simulate_aml(tmp_path / str(n), subjects=n, events=50).fcs for n in (1, 2))
    assert (one / "M001_day28.fcs").read_bytes() == (two / "M001_day28.fcs").read_bytes()
    with pytest.raises(UsageError, match="subjects=0"):
        simulate_aml(tmp_path, subjects=0)
