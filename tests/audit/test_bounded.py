import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import cytolake as cl
from cytolake import audit
from cytolake.errors import InputError, UsageError
from cytolake.store.events import StoredEvents
from tests.audit.lakes import labelled_events, new_lake


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    return new_lake(tmp_path_factory.mktemp("bounded"))


@pytest.fixture(scope="module")
def enriched(lake):
    return audit.draw(lake.cohort(), "enriched", budget=600, minimum=25, licence="CC0")


def test_source_rows_hold_the_drawn_events_across_chunks(tmp_path, monkeypatch):
    lake = new_lake(tmp_path, 1, events=140_000)
    bounded, full = audit.draw(lake.cohort(), "b", budget=1_000), labelled_events(0, 140_000)
    table = bounded.read("s00")
    np.testing.assert_array_equal(table.iloc[:, :4], full[table["source_row"]])
    assert (table["class"].cat.codes == table["label"]).all()
    allotted = audit.allocate(np.bincount(full[:, 3].astype(int)), 1_000)
    assert bounded.counts["drawn"].tolist() == allotted.tolist()

    reads, chunk = [], StoredEvents.chunk
    monkeypatch.setattr(StoredEvents, "chunk", lambda s, n: reads.append(s.folder) or chunk(s, n))
    found = audit.transport_audit(bounded)
    assert found.honest and reads.count("events") == 3
    audit.transport_audit(bounded)
    assert reads.count("events") == 3

    values = full[:, :3].astype(float)
    expected = (table.iloc[:, :3].mean().to_numpy() - values.mean(0)) / values.std(0)
    np.testing.assert_allclose(found.samples[0].classes[0].mean_error, expected, atol=1e-12)
    np.testing.assert_allclose(audit.diagnostics(bounded).mean_errors.loc["s00"], expected)


def test_it_is_frozen(lake, enriched):
    again = audit.draw(lake.cohort(), "enriched", budget=600, minimum=25, licence="CC0")
    assert again.manifest == enriched.manifest == audit.load(lake, "enriched").manifest
    with pytest.raises(UsageError, match="frozen"):
        audit.draw(lake.cohort(), "enriched", budget=601)
    with pytest.raises(UsageError, match="Did you mean 'enriched'"):
        audit.load(lake, "enrichd")


def test_names_and_workers_change_nothing(lake, enriched, tmp_path):
    for number, file in enumerate(sorted(Path(lake.address).parent.glob("fcs/*"))):
        shutil.copy(file, tmp_path / f"{9 - number}.fcs")
    other = cl.Lake(tmp_path / "lake")
    with cl.cluster(workers=1):
        other.ingest(str(tmp_path / "*.fcs"))
        renamed = audit.draw(other.cohort(), "other", budget=600, minimum=25)
        threshold = audit.transport_audit(renamed).threshold
    assert renamed.sha256 == enriched.sha256
    assert threshold == audit.transport_audit(enriched).threshold


def test_rebuilding_mends_it_bit_for_bit(lake, enriched):
    chunk = Path(lake.address, enriched.manifest.parts["s01"].events.at(None).keys[2])
    before = chunk.read_bytes()
    chunk.unlink()
    assert enriched.rebuild() == enriched.sha256
    assert chunk.read_bytes() == before


def test_exports_agree_and_carry_the_manifest(enriched, tmp_path):
    for name in ("b.npz", "again.npz", "b.parquet"):
        enriched.export(tmp_path / name)
    assert (tmp_path / "b.npz").read_bytes() == (tmp_path / "again.npz").read_bytes()
    arrays, table = np.load(tmp_path / "b.npz"), pd.read_parquet(tmp_path / "b.parquet")
    np.testing.assert_array_equal(arrays["values"], table[arrays["channels"]])
    assert arrays["samples"][arrays["sample"]].tolist() == table["sample"].tolist()
    assert arrays["classes"][arrays["class"]].tolist() == table["class"].tolist()
    shares = table.query("sample == 's00'").groupby("class")["weight"].sum() / 600
    np.testing.assert_allclose(shares, enriched.counts.loc["s00", "events"] / 3_000)
    manifest = json.loads(pq.read_schema(tmp_path / "b.parquet").metadata[b"cytolake.manifest"])
    assert manifest == json.loads(str(arrays["manifest"]))
    assert (manifest["sha256"], manifest["sampling"]["licence"]) == (enriched.sha256, "CC0")
    with pytest.raises(UsageError, match=r"\.parquet or \.npz"):
        enriched.export(tmp_path / "b.csv")


def test_as_a_cohort_weights_are_never_silently_ignored(lake, enriched):
    def rare(cohort):
        blocks = [b for member in cohort.members.values() for b in member.open().blocks()]
        return np.concatenate([block.members[:, 2] for block in blocks]).mean()

    assert rare(enriched.cohort()) == pytest.approx(0.01, abs=0.006)
    assert rare(ignoring := enriched.cohort(weights="ignore")) > 0.035
    assert ignoring.choices[-1].setting == "weights"
    drawn = enriched.counts.xs("2", level="class")["drawn"].to_dict()
    assert enriched.cohort(population="2").census.usable == drawn
    assert enriched.cohort().preparation == lake.cohort().preparation
    assert cl.distances(enriched.cohort(), "densitymorph").attrs["events"] <= 600
    assert cl.distances(lake.cohort(), "densitymorph").attrs["events"] == 3_000


def test_a_narrowed_cohort_is_drawn_and_audited_within_its_population(lake, enriched):
    bounded = audit.draw(lake.cohort(population="1"), "ones", budget=200, blind=True)
    assert set(bounded.read("s00")["label"]) == {1}
    found = audit.transport_audit(bounded)
    assert found.honest and found.events == enriched.counts.xs("1", level="class")["events"].sum()


def test_samples_taken_whole_pass(lake):
    found = audit.transport_audit(audit.draw(lake.cohort(), "whole"))
    assert found.honest and found.adequate and found.p_value == 1


def test_a_prefix_of_a_sorted_real_file_fails_even_without_labels(data, tmp_path):
    file, lake = data / "cohorts/flowcyt/csv/Case_1.csv", cl.Lake(tmp_path / "lake")
    lake.ingest(file)
    prefix = pd.read_csv(file).head(2_000)
    prefix["class"] = prefix["label"].astype(int)
    for name, blind in {"composition": False, "shift": True}.items():
        adopted = audit.adopt(lake.cohort(), name, {"Case_1": prefix}, budget=2_000, blind=blind)
        assert name in {fault.cause for fault in audit.transport_audit(adopted).faults}
    with pytest.raises(InputError, match="lacks TIME"):
        audit.adopt(lake.cohort(), "x", {"Case_1": prefix.drop(columns="TIME")})


def test_draws_of_an_analysis(lake):
    small, whole = audit.audit_draws(lake.cohort(), {"small": 1_000, "whole": 3_000})
    assert small.honest and (small.drawn, whole.samples) == (3_000, [])
    events = lake.cohort().members["s00"].open()
    full, drawn = events.draw(3_000).values, events.draw(1_000).values
    expected = (drawn.mean(0) - full.mean(0)) / full.std(0)
    np.testing.assert_allclose(small.samples[0].classes[0].mean_error, expected, atol=1e-12)


def test_commands(lake, cytolake, tmp_path):
    drawn = cytolake.json("draw", lake.address, "cli", "--budget", 100, "--strata", 4)
    assert sum(row["drawn"] for row in drawn["counts"]) == 300
    assert cytolake("export", lake.address, "cli", tmp_path / "cli.npz") == 0
    assert drawn["sha256"] in cytolake.out
    assert cytolake("export", lake.address, "cli", tmp_path / "no" / "cli.npz") == 3
    assert cytolake("draw", lake.address, "cli", "--budget", 0) == 2
    assert cytolake("draw", lake.address, "cli", "--blind", "--minimum", 3) == 2
