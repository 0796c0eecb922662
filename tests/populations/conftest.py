import pandas as pd
import pytest

import cytolake as cl
from cytolake.simulate import simulate_cohort


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    """A simulated cohort without its failed stain, and the true labels of its events."""
    folder = tmp_path_factory.mktemp("simulated")
    trial = simulate_cohort(folder, subjects=3, events=5_000)
    lake = cl.Lake(folder / "lake")
    lake.ingest(trial.fcs)
    cohort = lake.cohort(exclude="S002_week4")
    truth = [pd.read_parquet(trial.truth / f"{name}.parquet") for name in cohort.usable]
    return cohort, pd.concat(truth, ignore_index=True).astype(str)
