"""The shipped pipelines and the demo, on simulated cohorts."""

import json
import shutil
from pathlib import Path

import jsonschema
import pytest
from ruamel.yaml import YAML

from cytolake.simulate import simulate_aml, simulate_cohort, simulate_marrow

PIPELINES = Path(__file__).parents[2] / "pipelines"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pipelines")
    simulate_cohort(folder / "simulated", subjects=12, events=(2_000, 3_000))
    simulate_aml(folder / "simulated-aml", events=2_000)
    simulate_marrow(folder / "simulated-marrow")
    return folder


@pytest.mark.parametrize("file", sorted(PIPELINES.glob("*.yaml")), ids=lambda file: file.stem)
def test_every_pipeline_runs_and_stays_as_written(cytolake, folder, file):
    copy = Path(shutil.copy(file, folder))
    outcome = cytolake.json("run", copy)
    assert (outcome["status"], outcome["report"]) == (0, f"{folder}/out/{file.stem}/report.html")
    assert all(
        work["pairs_computed"] + work["pairs_reused"] for work in outcome["metrics"].values()
    )
    assert copy.read_text() == file.read_text()


def test_the_demo_finds_what_was_planted(cytolake, tmp_path):
    outcome = cytolake.json("demo", tmp_path / "demo")
    assert (outcome["status"], outcome["samples"]) == (0, 54)
    assert any("batch effect of site" in finding for finding in outcome["findings"])
    flagged = {row["sample"]: row["markers"] for row in outcome["outliers"]}
    assert flagged["S002_week4"].startswith("CD3")


@pytest.mark.parametrize("file", sorted(PIPELINES.glob("*.yaml")), ids=lambda file: file.stem)
def test_every_pipeline_follows_the_published_schema(file):
    schema = json.loads((PIPELINES.parent / "schemas" / "pipeline.schema.json").read_text())
    errors = jsonschema.Draft202012Validator(schema).iter_errors(YAML(typ="safe").load(file))
    assert [error.message for error in errors] == []
