import numpy as np
import pandas as pd
import pytest

import cytolake as cl
from cytolake.cohort.arrays import as_cohort
from cytolake.errors import InputError, UsageError
from cytolake.formats.recording import Spillover
from cytolake.store.events import CHUNK_ROWS
from tests.trials import MARKERS, events_of, write_sample, write_sheet, write_trial


@pytest.fixture
def lake(tmp_path):
    return cl.Lake(tmp_path / "lake")


def events_in(cohort, sample):
    frame = cohort.events().compute()
    return frame[frame["sample"] == sample].drop(columns="sample")


def test_files_are_joined_by_marker_and_never_by_position(lake, tmp_path):
    write_trial(tmp_path / "fcs", 3)
    write_sample(tmp_path / "fcs" / "turned.fcs", events_of(5)[:, ::-1], ("cd 8", "CD-4", "CD3"))
    lake.ingest(tmp_path / "fcs", samples=write_sheet(tmp_path / "sheet.csv", range(3)))
    assert lake.cohort().markers == MARKERS
    np.testing.assert_array_equal(events_in(lake.cohort(), "turned"), events_of(5))
    assert list(lake.cohort(where="arm == 'A'", exclude="s00").members) == ["s01"]


def test_a_later_file_with_a_matrix_is_compensated(lake, tmp_path):
    raw = [10 ** events_of(number) for number in range(3)]
    lake.ingest([write_sample(tmp_path / f"{n}.fcs", raw[n]) for n in range(2)])
    assert lake.cohort(transform="none").preparation.compensation == "if-present"
    channels, matrix = ("FL1-A", "FL2-A", "FL3-A"), ((1, 0.5, 0), (0, 1, 0), (0, 0, 1))
    spillover = Spillover(channels, channels, matrix, "test")
    lake.ingest(write_sample(tmp_path / "late.fcs", raw[2] @ matrix, spillover=spillover))
    cohort = lake.cohort(transform="none")
    np.testing.assert_allclose(events_in(cohort, "late"), raw[2], rtol=1e-3)
    np.testing.assert_array_equal(events_in(cohort, "0"), raw[0])


def test_a_raw_sample_in_a_transformed_cohort_is_left_out_unless_unchecked(lake, tmp_path):
    write_sample(write_trial(tmp_path / "fcs", 3) / "raw.fcs", 10 ** events_of(4))
    lake.ingest(tmp_path / "fcs")
    [refused] = lake.cohort().census.omissions
    assert (refused.name, refused.problem) == ("raw", True)
    assert "raw" in lake.cohort(stored_values="unchecked", transform="none").usable


def test_a_draw_is_uniform_over_chunks_and_halves_are_disjoint():
    rows = 3 * CHUNK_ROWS
    events = as_cohort({"sorted": np.arange(rows)[:, None]}).members["sorted"].open()
    drawn = events.draw(6_000).values[:, 0]
    assert len(set(drawn)) == 6_000
    np.testing.assert_allclose(np.histogram(drawn, 6, (0, rows))[0], 1_000, rtol=0.12)
    halves = [np.concatenate([b.values[:, 0] for b in half.blocks()]) for half in events.halves()]
    assert len(halves[0]) == len(halves[1])
    np.testing.assert_array_equal(np.sort(np.concatenate(halves)), np.arange(rows))


def test_quantities_match_their_definitions():
    values = np.random.default_rng(0).normal(size=(CHUNK_ROWS + 70, 2)) @ [[1, 0.5], [0, 1]]
    cohort = as_cohort({"one": pd.DataFrame(values, columns=["a", "b"])})
    row = cl.quantities(cohort, thresholds={"a": 0.5, "b": -0.2}).loc["one"]
    a, b = values[:, 0] > 0.5, values[:, 1] > -0.2
    table = pd.crosstab(a, b).to_numpy() + 0.5
    odds = table[0, 0] * table[1, 1] / (table[0, 1] * table[1, 0])
    found = row["U1", "a"], row["U2", "b"], row["U3", "a & b"]
    assert found == pytest.approx((a.mean(), values[b, 1].mean(), np.log10(odds)))


def test_sma_projects_and_explanations_still_name_markers(lake, tmp_path):
    lake.ingest(write_trial(tmp_path / "fcs", 8))
    cohort = lake.cohort(sma=2)
    assert list(cohort.events().columns) == ["sample", "SMA1", "SMA2"]
    explained = cl.explain(cl.pcoa(cl.distances(cohort, "sinkhorn")), cohort, permutations=19)
    assert set(explained[explained["kind"] == "U1"]["quantity"]) == set(MARKERS)


def test_tubes_are_merged_and_imputed_values_are_marked(lake, tmp_path):
    rng = np.random.default_rng(0)
    for specimen in "ab":
        for tube, own in enumerate(["CD10", "CD66"]):
            shared = rng.random((2_000, 2)) * 4
            values = np.c_[shared, shared[:, tube] * 2]
            write_sample(tmp_path / "fcs" / f"{specimen}_{tube}.fcs", values, ("CD45", "CD19", own))
    lake.ingest(tmp_path / "fcs", pattern="{specimen}_{tube}")
    cohort = lake.cohort(tubes="specimen")
    assert cohort.samples["events"].to_dict() == {"a": 4_000, "b": 4_000}
    merged = events_in(cohort, "a")
    assert merged["imputed"].value_counts().to_dict() == {"CD10": 2_000, "CD66": 2_000}
    np.testing.assert_allclose(merged[["CD10", "CD66"]], 2 * merged[["CD45", "CD19"]], atol=0.5)
    assert cl.distances(cohort, "emd")["distance"].shape == (2, 2)
    assert any("imputed" in omission.reason for omission in cohort.omissions)


def test_wrong_settings_are_named(lake, tmp_path):
    lake.ingest(write_trial(tmp_path / "fcs", 2))
    with pytest.raises(UsageError, match="Did you mean 'markers'"):
        lake.cohort(marker=["CD3"])
    with pytest.raises(cl.CytolakeError, match="CD19"):
        lake.cohort(markers=["CD3", "CD19"])
    with pytest.raises(UsageError, match="Did you mean 'sinkhorn'"):
        cl.distances(lake.cohort(), "sinkorn")
    with pytest.raises(InputError, match="'b' has 2 columns"):
        cl.distances({"a": events_of(0), "b": events_of(1)[:, :2]})
