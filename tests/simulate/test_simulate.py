import flowio
import numpy as np
import pandas as pd
import pytest

from cytolake.errors import UsageError
from cytolake.formats.metadata import control_kind, guess_design, visit_order
from cytolake.settings import Design
from cytolake.simulate import simulate_cohort


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    return simulate_cohort(tmp_path_factory.mktemp("trial"), events=3000)


@pytest.fixture(scope="module")
def sheet(cohort):
    return pd.read_csv(cohort.sheet, index_col="file")


def compensated(cohort, name):
    """Markers and true labels, read by FlowIO and compensated by the file's own matrix."""
    file = flowio.FlowData(str(cohort.fcs / name))
    size, *fields = file.text["spillover"].split(",")
    detectors, matrix = fields[: int(size)], np.array(fields[int(size) :], float)
    columns = [file.pnn_labels.index(detector) for detector in detectors]
    values = file.as_array(preprocess=False)[:, columns] @ np.linalg.inv(
        matrix.reshape(int(size), -1)
    )
    events = pd.DataFrame(values, columns=[file.pns_labels[column] for column in columns])
    return events.join(pd.read_parquet(cohort.truth / name.replace(".fcs", ".parquet")))


def test_the_design_is_balanced_and_recognised(cohort, sheet):
    assert sorted(sheet.index) == sorted(path.name for path in cohort.fcs.iterdir())
    assert [name for name in sheet.index if control_kind(name, None)] == ["unstained.fcs"]
    assert (pd.crosstab(sheet.site, sheet.arm) == 9).all(axis=None)
    assert sheet[sheet.response == "responder"].site.value_counts().tolist() == [6, 6, 6]
    assert guess_design(sheet)[0] == Design(
        subject="subject", visit="visit", group="arm", batch="site"
    )
    assert visit_order(sheet.visit) == ["baseline", "week 4", "week 12"]
    assert "Simulated" in flowio.FlowData(str(cohort.fcs / "unstained.fcs")).text["com"]


def test_gates_on_compensated_events_find_the_true_populations(cohort):
    events = compensated(cohort, "S001_baseline.fcs")
    assert 2000 <= len(events) <= 4000
    assert (events["CD19"] < 0).mean() > 0.1
    events = events[~events.population.isin(["dead", "debris", "doublet"])]
    assert events.population.nunique() == 13
    gates = {
        "NK": "CD3 < 2000 and CD56 > 1800",
        "Treg": "CD3 > 2000 and CD4 > 2000 and FoxP3 > 1500",
        "CD8 naive": "CD8 > 5000 and CD56 < 1800 and CCR7 > 1500 and CD45RA > 4000",
    }
    for population, gate in gates.items():
        assert (events.eval(gate) != (events.population == population)).mean() < 0.003


def test_activated_cells_grow_in_responders_only(cohort, sheet):
    gate = "CD8 > 5000 and CD38 > 3000 and `HLA-DR` > 3000"
    shares = pd.Series({name: compensated(cohort, name).eval(gate).mean() for name in sheet.index})
    means = shares.groupby([sheet.response, sheet.visit]).mean()
    assert means["non-responder"].max() < 0.015
    assert means["responder"]["baseline"] < 0.015 < means["responder"]["week 4"] < 0.14
    assert means["responder"]["week 12"] > 0.17


def test_the_failed_stain_is_the_one_recorded(cohort, sheet):
    planted = pd.read_csv(cohort.truth / "planted.csv").dropna(subset="failed_stain")
    ((name, marker),) = planted[["file", "failed_stain"]].to_numpy()
    dark = [file for file in sheet.index if compensated(cohort, file)[marker].median() < 1000]
    assert dark == ["unstained.fcs", name]


def test_more_subjects_leave_earlier_files_unchanged(cohort, tmp_path):
    fewer = simulate_cohort(tmp_path / "fewer", subjects=2, events=3000)
    reseeded = simulate_cohort(tmp_path / "reseeded", subjects=2, events=3000, seed=1)
    for path in fewer.fcs.iterdir():
        assert path.read_bytes() == (cohort.fcs / path.name).read_bytes()
        assert path.read_bytes() != (reseeded.fcs / path.name).read_bytes()
    assert cohort.sheet.read_text().startswith(fewer.sheet.read_text())


def test_only_an_earlier_simulation_is_written_over(tmp_path):
    (tmp_path / "samples.csv").write_text("mine")
    with pytest.raises(UsageError, match="not simulated"):
        simulate_cohort(tmp_path, subjects=1, events=10)
    assert (tmp_path / "samples.csv").read_text() == "mine"
    for subjects in (1, 2):
        again = simulate_cohort(tmp_path / "trial", subjects=subjects, events=(5, 10))
    assert len(list(again.fcs.iterdir())) == 7
    with pytest.raises(UsageError, match="Cannot simulate"):
        simulate_cohort(tmp_path / "none", subjects=0)
