import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cytolake as cl
from cytolake.formats.fcs import write_fcs
from cytolake.formats.recording import Channel
from cytolake.kernels.quartiles import BINS, Histograms
from cytolake.populations import Phenotypes, population_table
from cytolake.store.events import CHUNK_ROWS
from tests.populations.cohorts import MARKERS, TABLE, cells, ingested

QUARTILES = [0.25, 0.5, 0.75]


@given(st.integers(0, 999), st.integers(2, 3_000), st.booleans())
def test_quartiles_are_within_a_bin_of_numpy_and_exact_on_ties(seed, events, tied):
    rng = np.random.default_rng(seed)
    values = rng.poisson(0.7, (events, 2)).astype(float) if tied else rng.normal(size=(events, 2))
    inside = np.arange(events) <= rng.integers(events - 1)
    histograms = Histograms(1, np.full(2, -10.0), np.full(2, 10.0))
    for rows in np.array_split(rng.permutation(events), 3):
        histograms.add(values[rows], inside[rows, None])
    found, beyond = histograms.quartiles()
    expected = [[np.quantile(values[side], QUARTILES, axis=0).T] for side in (inside, ~inside)]
    np.testing.assert_allclose(found, expected, atol=1e-12 if tied else 20 / BINS, rtol=0)
    np.testing.assert_allclose(histograms.sums[0], values[inside].sum(axis=0), atol=1e-9)
    assert not beyond


def test_the_table_equals_pandas_on_a_sample_of_several_sorted_chunks(tmp_path):
    # The first chunk holds one population, so the limits guessed from it are too narrow.
    frame = cells(0, 2 * CHUNK_ROWS + 99, (0.6, 0.3, 0.1)).sort_values(
        "label", key=lambda s: s != "CD4 T"
    )
    frame.iloc[-9:, -1] = "rare"
    frame.iloc[-20:-10, 0] = np.nan
    table = population_table(ingested(tmp_path, {"a": frame}).cohort()).loc["a"]
    frame = frame.dropna()
    assert table["count"].to_dict() == frame["label"].value_counts().to_dict()
    assert table["percent"].sum() == pytest.approx(100)
    assert table.loc["rare"].filter(regex="mean|median|MEM").isna().all()

    table, scores = table.drop("rare"), {}
    for name, row in table.iterrows():
        own, rest = (frame.loc[(frame["label"] == name) == side, MARKERS] for side in (True, False))
        np.testing.assert_allclose(list(row.filter(like="mean")), own.mean())
        np.testing.assert_allclose(list(row.filter(like="median")), own.median(), atol=0.002)
        shift = own.median() - rest.median()
        iqr = [(f.quantile(0.75) - f.quantile(0.25)).clip(0.5) for f in (own, rest)]
        scores[name] = (shift.abs() + iqr[1] / iqr[0] - 1) * np.sign(shift)
    mem = pd.DataFrame(scores).T
    np.testing.assert_allclose(
        table.filter(like="MEM"), 10 * mem / mem.abs().max().max(), atol=0.02
    )


def test_many_populations_take_several_passes(tmp_path):
    frame = cells(0, 3_300).assign(label=np.arange(3_300) % 300)
    table = population_table(ingested(tmp_path, {"a": frame}).cohort()).loc["a"]
    np.testing.assert_allclose(
        table["median CD4"], frame.groupby("label")["CD4"].median(), atol=0.014
    )


def test_counts_by_volume_where_a_file_gives_it(tmp_path):
    channels = [Channel(f"FL{at}-A", marker) for at, marker in enumerate(MARKERS)]
    for seed, volume in enumerate(["50000", "", "unknown"]):
        write_fcs(
            tmp_path / f"{seed}.fcs", cells(seed)[MARKERS], channels, keywords={"$VOL": volume}
        )
    lake = cl.Lake(tmp_path / "lake")
    lake.ingest(list(tmp_path.glob("*.fcs")))
    cl.label(lake.cohort(), Phenotypes(table=TABLE))
    table = population_table(lake.cohort())
    assert list(table.loc["0", "per_microlitre"]) == list(table.loc["0", "count"] / 50)
    assert table.loc[["1", "2"], "per_microlitre"].isna().all()
