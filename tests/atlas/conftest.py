from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import cytolake as cl
from benchmarks.atlas import PAPER
from cytolake.simulate.marrow import simulate_marrow


@pytest.fixture(autouse=True)
def _expected_warnings(recwarn):
    """Every labelling tells of its novel cells."""


@pytest.fixture(scope="session")
def marrow(tmp_path_factory):
    """The paper's analysis of a simulated cohort, which is the one UMAP that most tests share."""
    pytest.importorskip("umap")
    folder = tmp_path_factory.mktemp("marrow")
    files = simulate_marrow(folder, patients=9, references=5, events=2_000)
    lake = cl.Lake(folder / "lake")
    lake.ingest(files.fcs, samples=files.sheet)
    cohort = lake.cohort()
    with pytest.warns(cl.CytolakeWarning, match="unlike the atlas's reference") as caught:
        done = cl.label(cohort, PAPER.model_copy(update={"freeze_as": "marrow"}))
    cells = cl.atlas.cells(cohort, "atlas").compute().reset_index(drop=True)
    truth = [pd.read_parquet(files.truth / f"{name}.parquet") for name in cohort.members]
    cells["truth"] = np.concatenate([one["population"].astype(str) for one in truth])
    atlas = cl.atlas.load(cohort, "marrow")
    return SimpleNamespace(
        files=files, lake=lake, cohort=cohort, done=done, cells=cells, atlas=atlas, warnings=caught
    )


@pytest.fixture
def small(tmp_path):
    files = simulate_marrow(tmp_path / "small", patients=1, references=3, events=600, seed=1)
    lake = cl.Lake(tmp_path / "lake")
    lake.ingest(files.fcs, samples=files.sheet)
    return lake
