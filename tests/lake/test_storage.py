"""What is on disk: open formats, lossless values, and damage that never gives a number."""

import json

import duckdb
import numpy as np
import pyarrow.parquet as pq
import pytest
import xarray as xr
from deltalake import DeltaTable
from hypothesis import given
from hypothesis import strategies as st

import cytolake as cl
from cytolake.errors import StorageError, UsageError
from cytolake.store.bucket import Bucket
from cytolake.store.events import CHUNK_ROWS, write_events
from tests.trials import events_of, write_sample, write_sheet, write_trial

ROWS = 2 * CHUNK_ROWS + 5


@pytest.fixture
def lake(tmp_path):
    lake = cl.Lake(tmp_path / "lake")
    lake.ingest(write_sample(tmp_path / "long.fcs", events_of(0, ROWS)))
    return lake


def group_of(lake, sample):
    return f"{lake.address}/events/{lake.samples.loc[sample, 'content']}.zarr"


def test_plain_xarray_reads_the_events(lake):
    group = xr.open_zarr(group_of(lake, "long"), consolidated=False)
    assert group["values"].dims == ("event", "channel")
    assert group.attrs["channels"] == ["FL1-A", "FL2-A", "FL3-A"]
    np.testing.assert_array_equal(group["values"], events_of(0, ROWS))


def test_plain_readers_agree_on_the_catalogue(tmp_path):
    lake = cl.Lake(tmp_path / "lake")
    lake.ingest(write_trial(tmp_path / "fcs", 2))
    lake.ingest(write_trial(tmp_path / "fcs", 3), samples=write_sheet(tmp_path / "s.csv", range(3)))
    published = f"{lake.address}/samples.parquet"
    assert pq.read_table(published)["arm"].to_pylist() == ["A", "A", "B"]
    assert duckdb.read_parquet(published).sum("events").fetchall() == [(1200,)]
    delta = DeltaTable(f"{lake.address}/catalogue").to_pyarrow_table(engine="datafusion")
    assert sorted(delta["sample"].to_pylist()) == ["s00", "s01", "s02"]


def test_read_is_lazy_and_labelled(lake):
    events = lake.read("long")
    assert events.chunks == ((CHUNK_ROWS, CHUNK_ROWS, 5), (3,))
    assert list(events["marker"].values) == ["CD3", "CD4", "CD8"]
    np.testing.assert_array_equal(events, events_of(0, ROWS))


@pytest.mark.parametrize("fault", ["missing", "damaged"])
def test_a_bad_chunk_raises(lake, tmp_path, fault):
    [chunk] = tmp_path.glob("lake/events/*/values/c.1.0")
    if fault == "missing":
        chunk.unlink()
    else:
        content = bytearray(chunk.read_bytes())
        content[len(content) // 2] ^= 1
        chunk.write_bytes(content)
    with pytest.raises(StorageError, match=rf"c\.1\.0 is {fault}"):
        lake.read("long").compute()
    lake.ingest(tmp_path / "long.fcs", replace=True)
    np.testing.assert_array_equal(lake.read("long"), events_of(0, ROWS))


@given(st.integers(1, ROWS), st.integers(0, ROWS), st.sampled_from(["f4", "f8", "?"]))
def test_any_run_of_rows_comes_back(rows, start, dtype):
    values = np.random.default_rng(rows).normal(size=(rows, 2)).clip(0).astype(dtype)
    chunks = (values[row : row + CHUNK_ROWS] for row in range(0, rows, CHUNK_ROWS))
    stored = write_events(Bucket.in_memory(), chunks, ["a", "b"])
    np.testing.assert_array_equal(stored.between(start % rows, rows), values[start % rows :])


def test_a_newer_format_is_refused(lake, tmp_path):
    (tmp_path / "lake" / "cytolake.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(StorageError, match=r"format 99.*Upgrade"):
        cl.Lake(lake.address).samples  # noqa: B018


def test_a_folder_of_other_files_is_not_made_a_lake(tmp_path):
    write_trial(tmp_path / "fcs", 1)
    with pytest.raises(UsageError, match="holds other files"):
        cl.Lake(tmp_path / "fcs").ingest(tmp_path / "fcs")
    assert [path.name for path in (tmp_path / "fcs").iterdir()] == ["s00.fcs"]


def test_a_lake_on_s3_gives_the_same_results(s3, tmp_path):
    write_trial(tmp_path / "fcs", 4)
    write_sample(tmp_path / "fcs" / "long.fcs", events_of(9, ROWS))
    sheet = write_sheet(tmp_path / "sheet.csv", range(4))
    remote, local = cl.Lake(s3), cl.Lake(tmp_path / "lake")
    for lake in remote, local:
        assert len(lake.ingest(tmp_path / "fcs", samples=sheet).added) == 5
    assert remote.samples.equals(local.samples)
    np.testing.assert_array_equal(remote.read("long"), events_of(9, ROWS))
    xr.testing.assert_identical(*(cl.distances(lake.cohort()) for lake in (remote, local)))
    assert cl.distances(cl.Lake(s3).cohort()).attrs["pairs_computed"] == 0
