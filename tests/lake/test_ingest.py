import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest

import cytolake as cl
from cytolake.errors import InputError, UsageError
from tests.trials import MARKERS, events_of, write_sample, write_sheet, write_trial


@pytest.fixture
def lake(tmp_path):
    return cl.Lake(tmp_path / "lake")


@pytest.fixture
def fcs(tmp_path):
    return write_trial(tmp_path / "fcs", 4)


def test_known_files_are_skipped(lake, fcs):
    assert lake.ingest(fcs).added == ["s00", "s01", "s02", "s03"]
    version = lake.version
    again = lake.ingest(fcs)
    assert (again.added, len(again.skipped), lake.version) == ([], 4, version)
    assert lake.samples["events"].tolist() == [400] * 4


def test_a_copy_shares_storage_and_is_analysed_once(lake, fcs, tmp_path):
    lake.ingest(fcs)
    shutil.copy(fcs / "s01.fcs", fcs / "z.fcs")
    assert lake.ingest(fcs).duplicates == {"z": "s01"}
    assert len(list((tmp_path / "lake" / "events").iterdir())) == 4
    cohort = lake.cohort()
    assert "z" not in cohort.members
    assert "same events as s01" in next(o.reason for o in cohort.omissions if o.name == "z")


def test_a_changed_file_needs_replace_and_the_old_version_stays(lake, fcs):
    version = lake.ingest(fcs).version
    write_sample(fcs / "s00.fcs", events_of(7, 50))
    assert "--replace" in lake.ingest(fcs).refused[str(fcs / "s00.fcs")]
    assert lake.samples.loc["s00", "events"] == 400
    assert lake.ingest(fcs, replace=True).replaced == ["s00"]
    np.testing.assert_array_equal(lake.read("s00"), events_of(7, 50))
    np.testing.assert_array_equal(cl.Lake(lake.address, version).read("s00"), events_of(0))


def test_bad_files_stop_no_other(lake, fcs):
    (fcs / "torn.fcs").write_bytes((fcs / "s00.fcs").read_bytes()[:-900])
    (fcs / "letter.fcs").write_text("Dear colleague, " * 20)
    result = lake.ingest(fcs)
    assert len(result.added) == 4
    assert "truncated" in result.refused[str(fcs / "torn.fcs")].lower()
    assert "FCS" in result.refused[str(fcs / "letter.fcs")]


def test_a_sheet_is_corrected_without_the_files(lake, fcs, tmp_path):
    sheet = write_sheet(tmp_path / "sheet.csv", [0, 1, 2, 8])
    first = lake.ingest(fcs, samples=sheet)
    assert first.unmatched == ["s03"]
    assert [o.name for o in first.omissions if o.kind == "sheet row"] == ["s08.fcs"]
    shutil.rmtree(fcs)
    sheet.write_text("file,sample_id,arm\ns00,007,C\ns01,008,C\ns02,009,D\ns03,010,D\n")
    lake.ingest(samples=sheet)
    assert lake.samples["arm"].to_dict() == {"007": "C", "008": "C", "009": "D", "010": "D"}
    assert "age" not in lake.samples
    np.testing.assert_array_equal(lake.read("007"), events_of(0))


def test_metadata_from_names_and_keywords(lake, tmp_path):
    for number, name in enumerate(["P1_day0", "P1_day7"]):
        write_sample(tmp_path / "fcs" / f"{name}.fcs", events_of(number), keywords={"$CYT": "LSR"})
    lake.ingest(tmp_path / "fcs", pattern="{subject}_day{visit}", keywords={"machine": "cyt"})
    row = lake.samples.loc["P1_day7"]
    assert (row["subject"], row["visit"], row["machine"]) == ("P1", 7, "LSR")


def test_clashing_stems_take_their_folders(lake, tmp_path):
    for number, site in enumerate("ab"):
        write_sample(tmp_path / "fcs" / site / "tube.fcs", events_of(number))
    assert lake.ingest(tmp_path / "fcs").added == ["a/tube", "b/tube"]


def test_files_of_one_population_each_become_one_sample(lake, tmp_path):
    for number, population in enumerate("BT"):
        write_sample(tmp_path / "fcs" / f"Case_1_{population}.fcs", events_of(number, 10 + number))
    with pytest.raises(InputError, match="star"):
        lake.ingest(tmp_path / "fcs", populations="{sample}_{population}")
    assert lake.ingest(tmp_path / "fcs", populations="{sample*}_{population}").added == ["Case_1"]
    events = lake.read("Case_1")
    assert events.attrs["levels"] == {"label": ("B", "T")}
    assert events.sel(channel="label").values.tolist() == [0] * 10 + [1] * 11


def test_a_sheet_among_event_tables_is_passed_over(lake, tmp_path):
    (folder := tmp_path / "csv").mkdir()
    write_sheet(folder / "notes.csv", range(3))
    with pytest.raises(InputError, match="looks like a sample or panel sheet"):
        lake.ingest(folder)
    pd.DataFrame(events_of(0), columns=MARKERS).to_csv(folder / "a.csv", index=False)
    result = lake.ingest(folder)
    assert (result.added, result.refused) == (["a"], {})
    assert "notes.csv" in "".join(result.lines())


def test_overlapping_ingests_store_each_sample_once(tmp_path):
    files = sorted(write_trial(tmp_path / "fcs", 8).iterdir())
    with ThreadPoolExecutor(3) as threads:
        parts = files[:5], files[2:7], files[4:]
        results = list(threads.map(lambda part: cl.Lake(tmp_path / "lake").ingest(part), parts))
    added = sorted(name for result in results for name in result.added)
    assert added == [file.stem for file in files] == list(cl.Lake(tmp_path / "lake").samples.index)


def test_wrong_calls_name_their_remedy(lake, fcs, tmp_path):
    with pytest.raises(UsageError, match="no lake"):
        lake.cohort()
    with pytest.raises(cl.CytolakeError, match="nowhere"):
        lake.ingest(tmp_path / "nowhere")
    assert not (tmp_path / "lake").exists()
    lake.ingest(fcs)
    with pytest.raises(UsageError, match="Did you mean 's00'"):
        lake.read("S00")
    with pytest.raises(UsageError, match="no version 9"):
        cl.Lake(lake.address, version=9)


def sheet(path, *lines):
    path.write_text("\n".join(lines))
    return path


@pytest.mark.parametrize("together", [False, True])
def test_a_batchs_sheet_does_not_describe_another_batchs_namesakes(lake, tmp_path, together):
    first, second = write_trial(tmp_path / "a", 3), write_trial(tmp_path / "b", 2, events=300)
    lake.ingest(
        first, samples=sheet(first / "s.csv", "file,sample_id", *["s00,A0", "s01,A1", "s02,A2"])
    )
    sheet(second / "s.csv", "file,sample_id", "s00,B0", "s01,B1", "s02,B2")
    result = lake.ingest([first, second] if together else second, samples=second / "s.csv")
    assert lake.samples["events"].to_dict() == {
        "A0": 400,
        "A1": 400,
        "A2": 400,
        "B0": 300,
        "B1": 300,
    }
    assert [o.name for o in result.omissions if o.kind == "sheet row"] == ["s02"]
    lake.ingest(samples=sheet(first / "s.csv", "file,arm", "s00,x"))
    assert lake.samples["arm"].dropna().to_dict() == {"A0": "x"}


def test_a_sheet_that_names_folders_describes_every_batch(lake, tmp_path):
    lake.ingest(write_trial(tmp_path / "a", 1))
    rows = sheet(tmp_path / "s.csv", "file,sample_id", "a/s00.fcs,old", "b/s00.fcs,new")
    result = lake.ingest(write_trial(tmp_path / "b", 1, events=300), samples=rows)
    assert lake.samples["events"].to_dict() == {"new": 300, "old": 400}
    assert result.relabelled == {"old": "sample: s00 to old"}


def test_later_sheets_continue_the_lakes_columns_and_levels(lake, fcs, tmp_path):
    lake.ingest(
        fcs, samples=sheet(tmp_path / "1.csv", "file,Study Arm,CD4+", "s00,Drug,1", "s01,None,2")
    )
    result = lake.ingest(
        samples=sheet(tmp_path / "2.csv", "file,study_arm,CD4-", "s01,drug,3", "s02,DRUG,4")
    )
    assert lake.samples["Study Arm"].dropna().to_dict() == dict.fromkeys(
        ["s00", "s01", "s02"], "Drug"
    )
    assert list(lake.samples.columns[1:-4]) == ["Study Arm", "CD4+", "CD4-"]
    assert result.relabelled["s01"] == "Study Arm: None to Drug, CD4-: empty to 3"
    assert not lake.ingest(samples=tmp_path / "2.csv").relabelled


def test_each_batch_is_compensated_as_its_row_says(lake, tmp_path):
    values = 1_000 * events_of(0)
    for number in range(2):
        write_sample(tmp_path / "fcs" / f"s{number}.fcs", values + number)
    sheet(tmp_path / "fcs" / "day1.csv", "FL1-A,FL2-A", "1,0.5", "0,1")
    rows = sheet(tmp_path / "s.csv", "file,compensation", r"s0,fcs\day1.csv", "s1,if-present")
    lake.ingest(tmp_path / "fcs", samples=rows)
    events = lake.cohort(transform="none").events().compute()
    cd4 = np.r_[values[:, 1] - 0.5 * values[:, 0].astype(float), values[:, 1] + 1]
    np.testing.assert_allclose(events["CD4"], cd4, atol=1e-9)
    lake.ingest(samples=sheet(rows, "file,compensation", "s0,yes"))
    with pytest.raises(InputError, match="gives s0 the compensation 'yes'"):
        lake.cohort()


def test_a_sheets_url_is_stored_without_its_query(lake, fcs, tmp_path):
    sheet(tmp_path / "s.csv", "file,arm", "s00,x")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server, ThreadPoolExecutor() as pool:
        pool.submit(server.serve_forever, 0.01)
        try:
            lake.ingest(fcs, samples=f"http://127.0.0.1:{server.server_port}/s.csv?token=dummy")
        finally:
            server.shutdown()
    assert lake.snapshot().entries["s00"].metadata == '{"sheet s.csv": {"arm": "x"}}'


def test_every_instrument_reads_back_as_expected(data, lake):
    expected = json.loads((data / "fcs" / "expected.json").read_text())["files"]
    lake.ingest(data / "fcs")
    assert len(lake.samples) == 36  # One plate has two wells.
    for name, source in lake.samples["source"].items():
        file, _, well = source.rpartition("/")[2].partition("#")
        wanted, events = expected[file]["datasets"][0 if well == "A01" else -1], lake.read(name)
        assert events["channel"].values.tolist() == [pnn.strip() for pnn in wanted["pnn"]]
        np.testing.assert_allclose(
            events.values.mean(0), wanted["scaled"]["mean"], 1e-6, err_msg=name
        )
