"""Nothing is computed twice, and how the work is cut never shows in the result."""

import shutil
import subprocess
import sys

import numpy as np
import pyarrow.parquet as pq
import pytest

import cytolake as cl
from tests.servers import wait_until
from tests.trials import events_of, write_sample, write_trial

METRICS = ["densitymorph", "sinkhorn", "emd", "wasserstein"]


def lake_of(tmp_path, name, sources):
    lake = cl.Lake(tmp_path / name)
    lake.ingest(sources)
    return lake


def values(d):
    return [d[name].values for name in ("distance", "noise_floor")]


def assert_same(one, other):
    for mine, theirs in zip(values(one), values(other), strict=True):
        np.testing.assert_array_equal(mine, theirs)


@pytest.mark.parametrize("metric", METRICS)
def test_workers_tiles_names_and_order_change_no_bit(tmp_path, metric):
    with cl.cluster(workers=1):
        cohort = lake_of(tmp_path, "one", write_trial(tmp_path / "fcs", 7)).cohort()
        expected = cl.distances(cohort, metric, tile=100)
    names = list("gcaebfd")
    files = [write_sample(tmp_path / f"{name}.fcs", events_of(n)) for n, name in enumerate(names)]
    for workers, tile in (3, 1), (2, 3):
        with cl.cluster(workers=workers):
            cohort = lake_of(tmp_path, f"tile {tile}", files[::-1]).cohort()
            found = cl.distances(cohort, metric, tile=tile)
        assert_same(found.sel(sample=names, other=names), expected)


def test_a_cluster_of_processes_gives_the_same_results(tmp_path, scheduler, cytolake):
    fcs = write_trial(tmp_path / "fcs", 6)
    assert cytolake("analyze", fcs, "--out", tmp_path / "here") == 0
    remote = "--scheduler", scheduler, "--workers", 2
    assert cytolake("analyze", fcs, "--out", tmp_path / "there", *remote) == 0
    tables = sorted((tmp_path / "here" / "results").rglob("*.csv"))
    assert len(tables) > 10
    for table in tables:
        twin = tmp_path / "there" / table.relative_to(tmp_path / "here")
        assert table.read_text() == twin.read_text(), table.name


@pytest.mark.parametrize("metric", METRICS[:3])
def test_new_samples_cost_only_their_own_pairs(tmp_path, metric):
    lake = lake_of(tmp_path, "lake", write_trial(tmp_path / "fcs", 6))
    first, second = (cl.distances(lake.cohort(), metric) for _ in range(2))
    assert (first.attrs["pairs_computed"], second.attrs["pairs_computed"]) == (15, 0)
    lake.ingest(write_trial(tmp_path / "fcs", range(6, 16)))
    grown = cl.distances(lake.cohort(), metric)
    assert (grown.attrs["pairs_computed"], grown.attrs["pairs_reused"]) == (120 - 15, 15)
    assert_same(grown.isel(sample=slice(6), other=slice(6)), first)
    # Counted in the store too, where a pair that was computed twice would lie twice.
    tiles = (tmp_path / "lake" / "derived" / "pairs").rglob("*.parquet")
    assert sum(pq.read_metadata(tile).num_rows for tile in tiles) == 120


def test_derived_results_may_be_damaged_or_deleted(tmp_path):
    lake = lake_of(tmp_path, "lake", write_trial(tmp_path / "fcs", 5))
    expected = cl.distances(lake.cohort())
    for file in [path for path in (tmp_path / "lake" / "derived").rglob("*") if path.is_file()]:
        content = bytearray(file.read_bytes())
        content[len(content) // 2] ^= 1
        file.write_bytes(content)
    assert_same(cl.distances(lake.cohort()), expected)
    shutil.rmtree(tmp_path / "lake" / "derived")
    assert_same(cl.distances(lake.cohort()), expected)


def test_a_killed_run_resumes(tmp_path):
    fcs = write_trial(tmp_path / "fcs", 30, events=3_000)
    expected = cl.distances(lake_of(tmp_path, "whole", fcs).cohort())
    lake = lake_of(tmp_path, "lake", fcs)
    script = f"import cytolake as cl; cl.distances(cl.Lake({lake.address!r}).cohort(), tile=1)"
    pairs = tmp_path / "lake" / "derived" / "pairs"
    with subprocess.Popen([sys.executable, "-c", script]) as run:
        wait_until(lambda: len(list(pairs.glob("*/*.parquet"))) > 20, "some tiles", 300)
        run.kill()
    resumed = cl.distances(lake.cohort())
    assert min(resumed.attrs["pairs_reused"], resumed.attrs["pairs_computed"]) > 20
    assert_same(resumed, expected)
