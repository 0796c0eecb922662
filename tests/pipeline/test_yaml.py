"""`pipeline.yaml` as people edit it."""

import json
import re
from pathlib import Path

import jsonschema
import pytest
from ruamel.yaml import YAML

from cytolake.errors import UsageError
from cytolake.pipeline.reading import read_pipeline
from cytolake.pipeline.schemas import schemas
from tests.trials import write_trial

ROOT = Path(__file__).parents[2]


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "p.yaml").write_bytes(text.encode(encoding))
    return read_pipeline(tmp_path / "p.yaml")


@pytest.fixture
def file(cytolake, tmp_path):
    assert cytolake("analyze", write_trial(tmp_path / "fcs", 4), "--out", tmp_path / "study") == 0
    return tmp_path / "study" / "pipeline.yaml"


def edit(file, pattern, replacement):
    text, count = re.subn(pattern, replacement, file.read_text(), count=1, flags=re.MULTILINE)
    assert count == 1
    file.write_text(text)


def test_the_committed_schemas_are_those_of_the_models():
    for name, text in schemas().items():
        assert (ROOT / "schemas" / name).read_text() == text, "run `make schemas`"


def test_the_written_file_follows_the_schema_and_leaves_nothing_open(file):
    data = YAML(typ="safe").load(file)
    jsonschema.validate(data, json.loads(schemas()["pipeline.schema.json"]))
    assert data["metrics"]["densitymorph"]["events"] == 400
    assert data["metrics"]["sinkhorn"]["epsilon"] > 0
    assert list(data["thresholds"]) == data["prepare"]["markers"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lake: a\nexlude: [b]", r"line 2: .*`exlude`. Did you mean 'exclude'"),
        ("metrics:\n  sinkhorn:\n    epsilom: 1", r"line 3: .*Did you mean 'epsilon'"),
        ("metrics: [emd, sinkorn]", r"line 1: .*Did you mean 'sinkhorn'"),
        ("metrics:\n  - emd\n  - sinkorn", r"line 3: .*Did you mean 'sinkhorn'"),
        ("prepare:\n  transform:\n    name: arcsinh\n    cofacter: 5", r"line 4: .*'cofactor'"),
        ("seed: 1\n\nseed: 2", r"line 3: `seed` is given twice"),
        ("metrics:\n  sinkhorn: {epsilon: -1}", r"line 2: .*greater than 0"),
        ("lake: a\n\tout: b", r"line 2: this is not valid YAML"),
        ("pattern: {subject}_{visit}", r"in quotes"),
        ("", "must hold settings"),
        ("a: " + "[" * 50 + "]" * 50, "20 levels"),
    ],
)
def test_a_mistake_gets_its_line_and_its_remedy(tmp_path, text, message):
    with pytest.raises(UsageError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_ids_stay_as_typed(tmp_path, encoding):
    pipeline = read(tmp_path, "exclude: [007, 1.10, no, 12]\r\ntitle: Größe\r\n", encoding)
    assert (pipeline.exclude, pipeline.title) == (("007", "1.10", "no", "12"), "Größe")


def test_analyze_keeps_edits_until_refit(cytolake, file, tmp_path):
    edit(file, r"events: 400$", "events: 300  # as agreed")
    assert cytolake("analyze", write_trial(tmp_path / "more", [5]), "--out", file.parent) == 0
    assert "events: 300  # as agreed" in file.read_text()
    assert len(read_pipeline(file).sources) == 2
    assert cytolake("analyze", "--out", file.parent, "--refit") == 0
    assert read_pipeline(file).metrics.densitymorph.events == 400
    assert "as agreed" in file.with_suffix(".previous-1.yaml").read_text()


def test_a_new_scale_refits_all_but_the_users_own_values(cytolake, file):
    before = read_pipeline(file)
    edit(file, r"^  CD4: [\d.]+$", "  CD4: 0.25")
    for top, earlier in (10, "none"), (100, "linear"):
        edit(file, rf"name: {earlier}$(\n    [ta]: .*)*", f"name: linear\n    t: {top}\n    a: 0")
        assert cytolake("run", file) == 0
        after = read_pipeline(file)
        assert after.thresholds["CD4"] == 0.25
        assert after.thresholds["CD8"] == pytest.approx(before.thresholds["CD8"] / top, rel=0.01)
        expected = before.metrics.sinkhorn.epsilon / top**2
        assert after.metrics.sinkhorn.epsilon == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(
    "text",
    [
        "quality: none",
        "normalise: true",
        "labels: {found: clusters}",
        "prepare: {markers: CD3, transform: logicle, sma: 3}",
        "metrics: {sinkhorn: }",
    ],
)
def test_the_schema_allows_the_shorthands_that_run_accepts(tmp_path, text):
    assert read(tmp_path, text) != read(tmp_path, "seed: 0")
    jsonschema.validate(YAML(typ="safe").load(text), json.loads(schemas()["pipeline.schema.json"]))
