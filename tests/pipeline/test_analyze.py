"""The main job through the command line, on awkward input."""

import json
from pathlib import Path

import jsonschema
import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tests.trials import events_of, write_sample, write_sheet, write_trial

SCHEMAS = Path(__file__).parents[2] / "schemas"


@pytest.fixture
def fcs(tmp_path):
    return write_trial(tmp_path / "fcs", 8)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "study"


def matrix(out, metric="densitymorph"):
    return pd.read_csv(out / "results" / "distances" / f"{metric}.csv", index_col="sample")


def left_out(outcome, kind):
    return {o["name"]: o for o in outcome["left_out"] if o["kind"] == kind}


def test_analyze_leaves_open_results(cytolake, fcs, out, tmp_path):
    sheet = write_sheet(tmp_path / "sheet.csv", range(8))
    assert cytolake("analyze", fcs, "--samples", sheet, "--out", out) == 0
    assert "prepare.transform: none" in cytolake.out
    names = sorted(path.name for path in out.iterdir())
    assert names == ["lake", "pipeline.yaml", "report.html", "results"]
    for metric in "densitymorph", "sinkhorn", "emd":
        places = pd.read_parquet(out / "results" / "ordination" / f"{metric}.parquet")
        assert list(places.columns[:2]) == ["sample", "LSC1"]
        stored = xr.open_zarr(out / "results" / "distances" / f"{metric}.zarr", consolidated=False)
        np.testing.assert_allclose(stored["distance"], matrix(out, metric))
    provenance = json.loads((out / "results" / "provenance.json").read_text())
    jsonschema.validate(provenance, json.loads((SCHEMAS / "provenance.schema.json").read_text()))
    assert [one["source"] for one in provenance["inputs"]] == sorted(map(str, fcs.iterdir()))
    assert provenance["pipeline"]["design"]["subject"] == "subject"


def test_a_second_run_computes_no_pair_and_new_files_only_their_own(cytolake, fcs, out, tmp_path):
    def computed(*arguments):
        return {work["pairs_computed"] for work in cytolake.json(*arguments)["metrics"].values()}

    assert computed("analyze", fcs, "--out", out) == {28}
    before, written = matrix(out), (out / "pipeline.yaml").read_text()
    assert computed("run", out / "pipeline.yaml") == {0}
    assert (out / "pipeline.yaml").read_text() == written
    assert computed("analyze", write_trial(tmp_path / "more", range(8, 18)), "--out", out) == {125}
    pd.testing.assert_frame_equal(matrix(out).iloc[:8, :8], before)


def test_bad_files_are_refused_by_name_and_the_rest_analysed(cytolake, fcs, out):
    (fcs / "torn.fcs").write_bytes((fcs / "s00.fcs").read_bytes()[:-900])
    (fcs / "letter.fcs").write_text("Dear colleague, " * 20)
    assert cytolake("analyze", fcs, "--out", out) == 1
    for text in cytolake.out, (out / "report.html").read_text():
        assert "torn.fcs" in text and "truncated" in text and "letter.fcs" in text
    assert len(matrix(out)) == 8


@pytest.mark.parametrize("samples", [1, 2, 3])
def test_very_few_samples(cytolake, tmp_path, out, samples):
    outcome = cytolake.json("analyze", write_trial(tmp_path / "few", samples), "--out", out)
    assert (outcome["status"], outcome["samples"]) == (0, samples)
    assert matrix(out).shape == (samples, samples)
    assert (matrix(out).to_numpy() > 0).sum() == samples * (samples - 1)


def test_a_constant_marker_changes_no_distance(cytolake, tmp_path, out):
    for number in range(4):
        values = np.c_[events_of(number), np.full(400, 2.5)]
        write_sample(tmp_path / "flat" / f"s{number:02}.fcs", values, ("CD3", "CD4", "CD8", "CD19"))
    outcome = cytolake.json("analyze", tmp_path / "flat", "--out", out)
    assert outcome["markers"] == ["CD3", "CD4", "CD8"]
    assert any("CD19" in name for name in left_out(outcome, "channel"))
    assert cytolake("analyze", write_trial(tmp_path / "plain", 4), "--out", tmp_path / "twin") == 0
    np.testing.assert_allclose(matrix(out), matrix(tmp_path / "twin"))


def test_nan_events_are_counted_and_a_sample_of_them_is_named(cytolake, fcs, out):
    holed, empty = events_of(0), events_of(1)
    holed[:7, 1], empty[:, 2] = np.nan, np.nan
    write_sample(fcs / "s00.fcs", holed)
    write_sample(fcs / "s01.fcs", empty)
    outcome = cytolake.json("analyze", fcs, "--out", out)
    assert (outcome["status"], left_out(outcome, "events")["s00"]["count"]) == (1, 7)
    assert "CD8" in left_out(outcome, "sample")["s01"]["reason"]
    assert matrix(out).shape == (7, 7) and np.isfinite(matrix(out).to_numpy()).all()


def test_an_outlier_is_flagged_with_its_marker_and_can_be_excluded(cytolake, tmp_path, out):
    fcs = write_trial(tmp_path / "fcs", 14)
    write_sample(fcs / "odd.fcs", events_of(20) + np.array([0, 9, 0]))
    flagged = cytolake.json("analyze", fcs, "--out", out)["outliers"]
    assert {row["sample"] for row in flagged} == {"odd"}
    assert all(row["markers"].startswith("CD4") for row in flagged)
    file = out / "pipeline.yaml"
    file.write_text(file.read_text().replace("exclude: []", "exclude: [odd]"))
    outcome = cytolake.json("run", file)
    assert (outcome["samples"], outcome["outliers"]) == (14, [])
    assert outcome["metrics"]["densitymorph"]["pairs_computed"] == 0


def test_other_panels_are_analysed_apart(cytolake, fcs, out):
    write_trial(fcs, range(8, 11), markers=("CD14", "CD16", "CD33"))
    outcome = cytolake.json("analyze", fcs, "--out", out)
    [other] = outcome["other_panels"]
    assert (outcome["samples"], other["samples"], other["markers"][0]) == (8, 3, "CD14")
    assert "panel-2/report.html" in left_out(outcome, "sample")["s09"]["reason"]
    assert len(matrix(out / "panel-2")) == 3


def test_formulas_in_a_sheet_stay_text_in_results(cytolake, fcs, out, tmp_path):
    rows = "".join(f"s{number:02},=1+{number}\n" for number in range(8))
    (tmp_path / "sheet.csv").write_text("file,remark\n" + rows)
    assert cytolake("analyze", fcs, "--samples", tmp_path / "sheet.csv", "--out", out) == 0
    assert pd.read_csv(out / "results" / "samples.csv")["remark"][0] == "'=1+0"
    assert pd.read_parquet(out / "results" / "samples.parquet")["remark"][0] == "=1+0"


def test_exit_statuses(cytolake, fcs, out, tmp_path):
    assert cytolake("analyze", fcs) == 2
    assert cytolake("analyze", fcs, "--out", out, "--workers", 0) == 2
    assert cytolake("run", tmp_path / "absent.yaml") == 2
    assert cytolake.json("ingest", tmp_path / "lake", fcs)["added"][0] == "s00"
    (tmp_path / "junk").mkdir()
    (tmp_path / "junk" / "a.fcs").write_text("not cytometry " * 20)
    assert cytolake("analyze", tmp_path / "junk", "--out", out) == 3
    assert "a.fcs" in cytolake.out + cytolake.err


def test_a_whole_pipeline_runs_on_s3(cytolake, fcs, tmp_path, s3):
    (file := tmp_path / "remote.yaml").write_text(f"lake: {s3}\nsources: fcs\nout: study\n")
    assert cytolake.json("run", file)["samples"] == 8
    assert cytolake("verify", s3) == 0
    assert cytolake("analyze", fcs, "--out", tmp_path / "local") == 0
    for metric in "densitymorph", "ged":
        pd.testing.assert_frame_equal(*(matrix(tmp_path / n, metric) for n in ("study", "local")))
    assert "dummy-secret" not in (tmp_path / "study" / "report.html").read_text()
