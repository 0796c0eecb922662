"""`analyze` with no settings, against the known answers of public cohorts."""

import numpy as np
import pandas as pd
import pytest

import cytolake as cl


def test_leukaemia_is_not_transformed_again_and_neighbours_share_a_hospital(data, tmp_path):
    folder, lake = data / "cohorts" / "leukaemia", cl.Lake(tmp_path / "lake")
    assert len(lake.ingest(folder / "fcs", samples=folder / "Annotation.xlsx").added) == 188
    cohort = lake.cohort()
    prepared = cohort.events().partitions[0].compute()
    stored = lake.read(prepared["sample"].iloc[0]).sel(channel=list(cohort.markers))
    np.testing.assert_array_equal(prepared.drop(columns="sample"), stored)

    # The published figure is for 2,000 events, which also keeps this test short.
    apart = cl.distances(cohort, events=2_000)["distance"].to_pandas()
    nearest = apart.mask(np.eye(188, dtype=bool)).idxmin(axis=1)
    hospital = cohort.samples["HOSPITAL"]
    assert np.mean(hospital[nearest].to_numpy() == hospital[nearest.index].to_numpy()) >= 0.7


def test_the_first_axis_of_bcrxl_is_stimulation(data, tmp_path, cytolake):
    outcome = cytolake.json("analyze", data / "cohorts" / "bcrxl" / "fcs", "--out", tmp_path)
    assert (outcome["status"], len(outcome["markers"])) == (0, 24)
    assert "name: arcsinh\n    cofactor: 5" in (tmp_path / "pipeline.yaml").read_text()
    places = pd.read_parquet(tmp_path / "results" / "ordination" / "densitymorph.parquet")
    in_order = places.sort_values("LSC1")["sample"].str.contains("BCR-XL").tolist()
    assert sorted(in_order) in (in_order, in_order[::-1]) and sum(in_order) == 8


def test_activation_is_compensated_exactly_once(data, tmp_path):
    folder = data / "cohorts" / "activation"
    panel = folder / "Activation-Experiment-Markers.csv"
    [study] = cl.analyze(folder / "fcs", tmp_path, panel=panel)
    assert {"CD4", "CD8", "CD44", "CD69", "Va2"} <= set(study.markers)

    prepare = study.pipeline["prepare"] | {
        "markers": ["CD8", "Va2", "CD69", "Hoechst-405", "FSC-A"],
        "marker_transforms": {"FSC-A": "none"},
    }
    cohort = cl.Lake(tmp_path / "lake").cohort(panel=panel, **prepare)
    events, scale = cohort.events().compute(), cohort.preparation.transform
    cd8 = events[
        (events["FSC-A"] > 40_000)
        & (events["Va2"] > scale(3_000))
        & (events["Hoechst-405"] < scale(1_000))
        & (events["CD8"] > scale(1_500))
    ]
    shares = (cd8["CD69"] > scale(1_000)).groupby(cd8["sample"]).mean() * 100
    assert shares.tolist() == pytest.approx([11.5, 9.6, 18.9, 29.0], abs=0.06)


def test_flowcyt_tables_are_analysed(data, tmp_path, cytolake):
    outcome = cytolake.json("analyze", data / "cohorts" / "flowcyt" / "csv", "--out", tmp_path)
    assert (outcome["status"], outcome["samples"], len(outcome["markers"])) == (0, 10, 10)
