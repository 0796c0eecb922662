"""A study over time: its sheets, panel, folders and labels change, and nothing goes stale."""

import pandas as pd
import pytest

import cytolake as cl
from cytolake.pipeline.reading import read_pipeline
from tests.trials import events_of, write_sample, write_sheet, write_trial


@pytest.fixture
def fcs(tmp_path):
    return write_trial(tmp_path / "fcs", 6)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "study"


def append(out, text):
    file = out / "pipeline.yaml"
    file.write_text(file.read_text() + text)
    return file


def test_a_corrected_panel_sheet_refits_the_thresholds(tmp_path, out):
    for number in range(3):
        write_sample(tmp_path / f"f/{number}.fcs", events_of(number) + [0, 0, 6], [None] * 3)  # noqa: RUF005
    panel = tmp_path / "panel.csv"
    panel.write_text("channel,marker\nFL1-A,CD3\nFL2-A,CD4\nFL3-A,CD8")
    [before] = cl.analyze(tmp_path / "f", out, panel=panel)
    panel.write_text("channel,marker\nFL1-A,CD3\nFL2-A,CD8\nFL3-A,CD4")
    after = cl.run(out / "pipeline.yaml")
    assert after.pipeline["thresholds"]["CD4"] == before.pipeline["thresholds"]["CD8"] > 6


def test_a_subject_column_that_comes_later_is_used_unless_set_to_null(fcs, out, tmp_path):
    sheet = tmp_path / "sheet.csv"
    sheet.write_text("file,arm\n" + "".join(f"s0{n},{'AB'[n // 2 % 2]}\n" for n in range(6)))
    assert cl.analyze(fcs, out, samples=sheet)[0].design.subject is None
    write_sheet(sheet, range(6))
    file = out / "pipeline.yaml"
    assert cl.run(file).design.subject == "subject"
    file.write_text(file.read_text().replace("subject: subject", "subject: null"))
    assert [cl.run(file).design.subject for _ in range(2)] == [None, None]


def test_deleted_rows_and_replaced_sheets_leave_nothing_behind(fcs, out, tmp_path):
    sheet = write_sheet(tmp_path / "sheet.csv", range(6))
    cl.analyze(fcs, out, samples=sheet)
    write_sheet(sheet, range(5))
    assert pd.isna(cl.run(out / "pipeline.yaml").samples.loc["s05", "arm"])
    second = tmp_path / "v2.csv"
    second.write_text("file,treatment\n" + "".join(f"s0{n},{'XY'[n % 2]}\n" for n in range(6)))
    [study] = cl.analyze([], out, samples=second)
    assert (list(study.samples), study.design.group) == (["events", "treatment"], "treatment")


def test_a_new_batch_adds_its_sheet(fcs, out, tmp_path):
    cl.analyze(fcs, out, samples=write_sheet(tmp_path / "one.csv", range(6)))
    later = write_trial(tmp_path / "later", [6, 7])
    [study] = cl.analyze(later, out, samples=write_sheet(tmp_path / "two.csv", [6, 7]))
    assert study.samples["subject"].notna().sum() == 8
    assert len(read_pipeline(out / "pipeline.yaml").samples) == 2


def test_a_source_may_vanish(cytolake, fcs, out, tmp_path):
    assert cytolake("analyze", fcs, "--out", out) == 0
    fcs.rename(tmp_path / "archived")
    assert cytolake.json("run", out / "pipeline.yaml")["samples"] == 6
    assert "is gone" in cytolake.err and "no source gave them this time (6)" in cytolake.err


def test_run_keeps_the_other_panels_current(cytolake, fcs, out):
    other = {"markers": ("CD14", "CD16", "CD33")}
    assert cytolake("analyze", write_trial(fcs, [6, 7], **other), "--out", out) == 0
    write_trial(fcs, [8, 9], **other)
    file = out / "pipeline.yaml"
    file.write_text(file.read_text().replace("exclude: []", "exclude: [s06]"))
    assert cytolake.json("run", file)["other_panels"][0]["samples"] == 3


def test_numbered_sites_are_a_batch_and_no_trend(tmp_path, out):
    for n in range(15):
        write_sample(tmp_path / f"f/{n}.fcs", events_of(2 * n) + 2 * (n % 3 == 1))
    sheet = tmp_path / "sheet.csv"
    sheet.write_text("file,site\n" + "".join(f"{n}.fcs,{n % 3 + 1}\n" for n in range(15)))
    [study] = cl.analyze(tmp_path / "f", out, samples=sheet)
    assert any("is a batch effect of site" in found for found in cl.report.findings(study))


def test_labels_replace_the_default_and_a_population_narrows_everything(fcs, out):
    [study] = cl.analyze(fcs, out)
    assert study.populations.labels.name == "clusters"
    table = "{Bright: CD4+, Dim: CD4-}"
    file = append(out, f"labels:\n  mine:\n    phenotypes:\n      table: {table}\n")
    study = cl.run(file)
    assert study.graphs.metric.labels == "mine"
    counts = study.populations.table["count"].xs("Bright", level="population")
    assert counts.tolist() == [(events_of(n)[:, 1] > 2.25).sum() for n in range(6)]
    assert 1.8 < read_pipeline(file).labels["mine"].phenotypes.thresholds["CD4"] < 2.7

    study = cl.run(append(out, "population: Bright\n"))
    assert study.distances["densitymorph"].attrs["events"] == counts.min()
    assert study.populations.table["count"].groupby("sample").sum().tolist() == counts.tolist()
    assert "within Bright" in (out / "report.html").read_text()
    written = file.read_text()
    assert cl.run(file).provenance["metrics"]["ged"]["pairs_computed"] == 0
    assert file.read_text() == written


def test_labels_of_other_samples_never_replace_a_set_by_default(fcs, tmp_path):
    lake = cl.Lake(tmp_path / "lake")
    lake.ingest(fcs)
    (matrix := tmp_path / "matrix.csv").write_text(",FL1-A,FL2-A\nFL1-A,1,0.1\nFL2-A,0,1\n")
    settings = {"compensation": matrix, "stored_values": "unchecked", "transform": "none"}
    for where, count in ("sample < 's03'", 2), ("sample >= 's03'", 3):
        cl.label(lake.cohort(where, **settings), cl.populations.Clusters(count=count))
    sizes = {name: len(labels.names) for name, labels in lake.labels.items()}
    assert sizes == {"clusters": 2, "clusters 2": 3}


def test_a_clean_up_gate_cannot_be_a_label_that_is_made_after_it(cytolake, fcs, out):
    assert cytolake("analyze", fcs, "--out", out) == 0
    file = append(out, "labels: {mine: {phenotypes: {table: {Live: CD4+}}}}\n")
    assert cytolake("run", file) == 0
    file.write_text(file.read_text().replace("\nquality:\n", "\nquality:\n  gate: Live\n"))
    assert cytolake("run", file) == 2
    assert "population" in cytolake.err
