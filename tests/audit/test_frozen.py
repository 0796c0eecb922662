"""Sealed documents, and the verification of whatever lies under `frozen/`."""

import hashlib
import json
import math
import shutil
from pathlib import Path

import numpy as np
import pytest

import cytolake as cl
from cytolake import audit
from cytolake.errors import StorageError
from cytolake.notes import Choice
from cytolake.store.atlases import AtlasName, AtlasStore
from cytolake.store.bucket import Bucket
from cytolake.store.events import write_events
from cytolake.store.labels import LabelStore
from cytolake.store.normalisation import NORMALISATION_FOLDER
from cytolake.store.pins import Pins
from tests.audit.lakes import new_lake
from tests.audit.test_lake import flip


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    lake = new_lake(tmp_path_factory.mktemp("frozen"), events=200)
    bucket = Bucket(lake.address)
    for name in ("one", "two"):
        cl.label(lake.cohort(), cl.populations.Column(), name=name)
    audit.draw(lake.cohort(), "b", budget=50, labels="one")
    audit.split(lake.cohort(), "s", subject="sample", folds=2)
    atlases = AtlasStore(bucket)
    atlases.names.freeze("a", AtlasName(name="a", content=atlases.put(b"packed")), replace=False)
    atlases.names.write(f"{NORMALISATION_FOLDER}/model/batch.json", atlases.names.get("a"))
    write_events(bucket, [np.ones((5, 1), np.float32)], ["x"], "frozen/some/other")
    assert not audit.audit_lake(lake).findings
    return lake


@pytest.fixture
def root(original, tmp_path):
    return Path(shutil.copytree(original.address, tmp_path / "lake"))


def found(root):
    return [(finding.kind, finding.name) for finding in audit.verify(cl.Lake(root)).findings]


def key_of(name):
    return LabelStore(Bucket("")).shelf.key(name)


def test_every_frozen_file_is_named_when_damaged(root):
    files = [file for file in (root / "frozen").rglob("*") if file.is_file()]
    plain = [file for file in files if ".zarr" not in str(file)]
    keys = [file.relative_to(root).as_posix() for file in plain]
    folders = {"atlases", "audits", "bounded", "defaults", "labels", "normalisation", "splits"}
    assert {key.split("/")[1] for key in keys} == folders
    for file in plain:
        flip(file, 0.8)
    assert sorted(found(root)) == sorted(("damaged", key) for key in keys)


def test_an_array_in_an_unknown_folder_and_a_file_without_a_digest(root):
    flip(next(root.glob("frozen/some/other/*.zarr/values/c.0.0")))
    (root / "frozen/some/notes").write_text("unsealed")
    (root / "frozen/.DS_Store").write_text("")
    stray, array = audit.verify(cl.Lake(root)).findings
    assert "no digest" in stray.detail and "frozen/some/other/" in array.detail


def test_a_sound_document_in_anothers_place(root):
    shutil.copy(root / key_of("one"), root / key_of("two"))
    assert found(root) == [("swapped", key_of("two"))]
    with pytest.raises(StorageError, match="label set, is damaged"):
        LabelStore(Bucket(str(root))).get("two")


def test_what_has_gone_is_named(root):
    lake = cl.Lake(root)
    labels = audit.load(lake, "b").manifest.parts["s01"].origin.labels
    for name in ("one", "two"):
        (root / key_of(name)).unlink()
    shutil.rmtree(root / labels.folder / f"{labels.content}.zarr")
    next(root.glob("frozen/atlases/*.zip")).unlink()
    assert found(root) == [("missing", "The atlas 'a'"), ("missing", "The source of s01 in 'b'")]
    assert "2 label sets removed: one, two." in audit.audit_lake(lake).changes


def test_the_sealed_form_is_as_specified(root):
    stored = (root / key_of("one")).read_bytes()
    parsed = json.loads(stored)
    assert parsed["sha256"] == hashlib.sha256(stored[77:]).hexdigest()
    assert (parsed["key"], parsed["document"]["name"]) == (key_of("one"), "one")


def test_pins_keep_every_value_and_refuse_an_edited_one(tmp_path):
    bucket, choices = Bucket(str(tmp_path)), [Choice("a", "b", "c")]
    numbers = np.random.default_rng(0).lognormal(0, 100, 500).tolist()
    value = {1: (*numbers, -math.inf, math.nan, 2**70, 1.0, 5e-324, "é", None)}
    for fit in (lambda: (value, choices), lambda: 1 / 0):
        assert repr(Pins(bucket).get("q", fit)) == repr(({"1": list(value[1])}, choices))
    [file] = tmp_path.glob("frozen/defaults/*")
    file.write_bytes(file.read_bytes().replace(b",1.0,", b",2.0,"))
    with pytest.raises(StorageError, match="refit"):
        Pins(bucket).get("q", fit)
    assert Pins(bucket, refit=True).get("q", lambda: (3, [])) == (3, [])
