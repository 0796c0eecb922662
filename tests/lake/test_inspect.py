import shutil

import cytolake as cl
from tests.trials import events_of, write_sample, write_trial


def test_inspect_shows_panels_copies_controls_and_faults(tmp_path, cytolake):
    fcs = write_trial(tmp_path / "fcs", 3)
    write_sample(fcs / "other.fcs", events_of(5), ("CD3", "cd-4", "CD19"))
    write_sample(fcs / "Unstained.fcs", events_of(6))
    shutil.copy(fcs / "s01.fcs", fcs / "s01 copy.fcs")
    (fcs / "torn.fcs").write_bytes((fcs / "s00.fcs").read_bytes()[:-900])
    assert cytolake("inspect", fcs) == 1
    for expected in "2 panels", "lacks CD8 and adds CD19", "s01 copy of s01", "Unstained", "torn":
        assert expected in cytolake.out
    samples = {row["sample"]: row for row in cytolake.json("inspect", fcs)["samples"]}
    assert (samples["other"]["panel"], samples["s00"]["compensation"]) == (2, "no matrix")
    assert [path.name for path in tmp_path.iterdir()] == ["fcs"]


def test_every_instrument_is_inspected_and_ingested(data, tmp_path):
    found = cl.inspect(data / "fcs")
    result = cl.Lake(tmp_path / "lake").ingest(data / "fcs")
    assert not result.refused
    assert result.added == list(found.samples.index)
    files = {source.partition("#")[0] for source in found.samples["source"]}
    assert len(files) == 35


def test_each_panel_keeps_its_own_spelling(tmp_path):
    write_trial(tmp_path, 3, markers=("Ki-67", "CD4", "CD8"))
    write_trial(tmp_path, [3], markers=("KI67", "CD19", "CD20"))
    _, other = cl.inspect(tmp_path).panels
    assert other.markers == ("CD19", "CD20", "KI67")
    assert other.reason == "Against panel 1, it lacks CD4, CD8 and adds CD19, CD20."
