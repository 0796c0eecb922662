"""`cytolake verify` and `cytolake audit`."""

import re
import shutil
from pathlib import Path

import jsonschema
import pandas as pd
import pytest

import cytolake as cl
from cytolake import audit
from cytolake.audit.watch import running, verifying
from tests.audit.lakes import add_samples, new_lake


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("watched")
    lake = add_samples(new_lake(folder, 9), folder / "big", [9], events=70_000)
    audit.draw(lake.cohort(where="events > 5000"), "b", budget=500)
    cl.label(lake.cohort(), cl.populations.Column())
    audit.audit_lake(lake)
    return lake


@pytest.fixture
def root(original, tmp_path):
    return Path(shutil.copytree(original.address, tmp_path / "lake"))


def folder_of(root, sample):
    return root / f"events/{cl.Lake(root).samples.loc[sample, 'content']}.zarr"


def flip(file, place=0.5):
    content = bytearray(file.read_bytes())
    content[int(place * len(content))] ^= 4
    file.write_bytes(content)


def found(cytolake, command, root):
    outcome = cytolake.json(command, root)
    assert outcome["status"] == bool(outcome["findings"])
    return [(finding["kind"], finding["name"]) for finding in outcome["findings"]]


def test_a_sound_lake(root, cytolake, tmp_path):
    assert cytolake("verify", root) == 0 and "Every byte matches" in cytolake.out
    files = ["--metrics", tmp_path / "m.prom", "--table", tmp_path / "t.csv"]
    outcome = cytolake.json("audit", root, *files)
    jsonschema.validate(outcome, audit.LakeAudit.model_json_schema())
    assert outcome["status"] == 0 and "Nothing has changed since audit 1" in outcome["changes"][0]
    assert [past.number for past in audit.past_audits(cl.Lake(root))] == [1, 2]
    lines = (tmp_path / "m.prom").read_text().splitlines()
    assert 'cytolake_audit_bounded_honest{name="b"} 1.0' in lines
    assert all(
        re.fullmatch(r'# (HELP|TYPE) .+|\w+(\{\w+=".*"\})? [\d.e-]+', line) for line in lines
    )
    assert pd.read_csv(tmp_path / "t.csv")["class"].tolist() == ["(all)", "0", "1", "2"]


def test_a_flipped_bit_and_its_repair(root, cytolake):
    flip(chunk := folder_of(root, "s09") / "values/c.1.0")
    assert found(cytolake, "audit", root) == [("damaged", "s09"), ("not audited", "s09 in 'b'")]
    assert "values/c.1.0" in cytolake.out
    flip(chunk)
    assert cytolake("audit", root) == 0 and "Resolved: s09 (damaged)" in cytolake.out


def test_a_missing_chunk(root, cytolake):
    (folder_of(root, "s03") / "values/c.0.0").unlink()
    assert found(cytolake, "verify", root) == [("missing", "s03")]


@pytest.mark.parametrize("other", ["s02", "s09"])
def test_swapped_samples_of_any_size(root, cytolake, other):
    one, two = folder_of(root, "s01"), folder_of(root, other)
    for old, new in ((one, root / "spare"), (two, one), (root / "spare", two)):
        old.rename(new)
    assert found(cytolake, "verify", root) == [("swapped", "s01"), ("swapped", other)]
    assert f"holds the values of {other}" in cytolake.out


def test_a_flipped_bit_in_any_kind_of_file_is_found(root):
    patterns = [
        *(
            f"{at}/*.zarr/{name}"
            for at in ("events", "frozen/*")
            for name in ("*.json", "values/*")
        ),
        "frozen/membership/*.zarr/values/c.*",
        *(f"frozen/{at}/*.json" for at in ("bounded", "audits", "labels", "defaults")),
        "catalogue/*.parquet",
        "catalogue/_delta_log/*1.json",
    ]
    for pattern in patterns:
        for place in (0.1, 0.9):
            flip(file := min(root.glob(pattern)), place)
            assert audit.verify(cl.Lake(root)).findings, file
            flip(file, place)
    assert not audit.verify(cl.Lake(root)).findings


def test_damaged_labels_name_their_sample(root, cytolake):
    lake = cl.Lake(root)
    content = lake.labels["column"].samples[lake.samples.loc["s04", "content"]].content
    flip(root / f"frozen/membership/{content}.zarr/values/c.0.0")
    assert found(cytolake, "verify", root) == [("damaged", "Labels 'column' of s04")]


def test_a_dishonest_bounded_sample(root, cytolake):
    lake = cl.Lake(root)
    table = audit.load(lake, "b").read("s09")
    table["FL2-A"] += 0.3
    audit.adopt(lake.cohort(), "theirs", {"s09": table}, budget=500)
    assert cytolake("audit", root) == 1
    assert "s09 in 'theirs': CD4 is shifted" in cytolake.out
    assert "1 bounded sample added: theirs" in cytolake.out


def test_drift_is_flagged_until_it_is_accepted(root, cytolake, tmp_path):
    add_samples(cl.Lake(root), tmp_path / "steady", range(10, 14))
    assert cytolake("audit", root) == 0 and "4 samples added" in cytolake.out
    add_samples(cl.Lake(root), tmp_path / "one", [14], shift=0.6)
    assert cytolake.json("audit", root)["batches"][0]["verdict"] == "too few"
    add_samples(cl.Lake(root), tmp_path / "drifted", range(15, 18), shift=0.6)
    for _ in range(2):
        outcome = cytolake.json("audit", root)
        [batch] = outcome["batches"]
        assert outcome["status"] == 1 and batch["samples"] == ["s14", "s15", "s16", "s17"]
        assert [shift["marker"] for shift in batch["shifts"]] == ["CD4"]
    assert cytolake("audit", root, "--accept-drift") == 0


def test_a_stopped_audit_resumes_and_the_next_starts_afresh(root, monkeypatch):
    checked, check = [], verifying.check_array
    monkeypatch.setattr(verifying, "check_array", lambda *a: checked.append(a) or check(*a))
    with monkeypatch.context() as stopping, pytest.raises(ZeroDivisionError):
        stopping.setattr(running, "compare_batches", lambda *_: 1 / 0)
        audit.audit_lake(cl.Lake(root))
    arrays = len(checked)
    assert audit.audit_lake(cl.Lake(root)).resumed and len(checked) == arrays
    assert not audit.audit_lake(cl.Lake(root)).resumed and len(checked) == 2 * arrays
    assert not list(root.glob("derived/summaries/in-progress-*/*"))


def test_wrong_calls(root, cytolake, tmp_path):
    assert cytolake("verify", tmp_path / "none") == cytolake("audit", tmp_path / "none") == 2
    assert cytolake("audit", root, "--false-alarms", 2) == 2
    assert cytolake("audit", root, "--metrics", tmp_path / "no" / "m.prom") == 2


def test_on_s3_and_on_worker_processes(root, s3, scheduler, cytolake, tmp_path):
    lake = add_samples(cl.Lake(s3), tmp_path / "fcs", range(2))
    audit.draw(lake.cohort(), "b", budget=200)
    assert [cytolake("audit", s3) for _ in range(2)] == [0, 0]
    assert cytolake("audit", root, "--scheduler", scheduler) == 0
