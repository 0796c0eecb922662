"""Real files from 35 instruments and exporters, against values that other readers agree on."""

import json

import numpy as np
import pytest

from cytolake.formats.fcs import open_data_sets, time_step
from cytolake.formats.readers import open_recordings
from cytolake.formats.sources import find_sources, source_at
from cytolake.prepare.scale import linear
from tests.formats.reading import events_of


def assert_summary(values, expected, tolerance, name):
    values = values.astype(np.float64)
    found = {"min": values.min(0), "max": values.max(0)}
    found |= {"first_event": values[0], "last_event": values[-1]}
    for statistic in found.keys() & expected.keys():
        np.testing.assert_allclose(found[statistic], expected[statistic], tolerance, err_msg=name)
    np.testing.assert_allclose(values.mean(0), expected["mean"], tolerance + 1e-9, err_msg=name)


def test_every_file_gives_the_expected_names_and_values(data):
    expected = json.loads((data / "fcs" / "expected.json").read_text())["files"]
    sources, omissions = find_sources([data / "fcs"])
    assert [one.name for one in sources] == sorted(expected)
    assert len(sources) == 35
    assert [omission.name for omission in omissions] == [str(data / "fcs" / "expected.json")]
    for one in sources:
        for found, wanted in zip(open_data_sets(one), expected[one.name]["datasets"], strict=True):
            header, stored = found.header, events_of(found)
            assert stored.shape == (wanted["events"], wanted["channels"]), one.name
            assert header.events == wanted["events"]
            assert [c.name for c in header.channels] == [name.strip() for name in wanted["pnn"]]
            markers = [(label or "").strip() or None for label in wanted["pns"]]
            assert [c.marker for c in header.channels] == markers, one.name
            assert_summary(stored, wanted["stored"], 0, one.name)
            assert_summary(linear(stored, header.channels), wanted["scaled"], 1e-6, one.name)
            matrix = header.spillover
            described = matrix and {"keyword": matrix.origin, "size": len(matrix.detectors)}
            assert described == (
                wanted["spillover"] and {key: wanted["spillover"][key] for key in described or ()}
            ), (one.name, header.repairs)
            if (wanted["timestep"] or "x")[0] != "x":
                assert time_step(header) == float(wanted["timestep"])


def test_lmd_matrix_reproduces_the_instruments_own_compensation(data):
    file = source_at(data / "fcs" / "bc-fc500_lmd-10bit.fcs")
    coarse, _ = open_data_sets(file)
    (sample,) = open_recordings(file)
    markers = {c.name: c.marker for c in sample.header.channels if c.marker}
    assert markers == {"FL1": "CD3-FITC", "FL2": "CD4-PE"}
    matrix = sample.header.spillover
    assert matrix.detectors == ("FL1", "FL2", "FL3", "FL4", "FL5")
    theirs = linear(events_of(coarse), coarse.header.channels)[:, 2:]
    raw = events_of(sample)[:, 2:7] / 1024
    bright = (theirs > 2) & (theirs < 900)

    def error(values):
        ours = (raw @ np.linalg.inv(values))[:, :2]
        return np.quantile(np.abs(ours[bright] / theirs[bright] - 1), 0.9)

    assert error(np.array(matrix.values)) < 0.03
    assert error(np.array(matrix.values).T) > 0.1


def test_lmd_with_area_and_height_of_one_detector_gets_an_invertible_matrix(data):
    (sample,) = open_recordings(source_at(data / "fcs" / "bc-gallios_lmd-ploidy.fcs"))
    assert sample.header.spillover.detectors == ("FL3-H", "FL3-A")
    assert sample.header.spillover.values == ((1, 0), (0, 1))
    assert sample.header.keywords["$CYT"] == "Gallios"


def test_plate_gives_a_sample_a_well(data):
    wells = open_recordings(source_at(data / "fcs" / "guava-muse_multidataset.fcs"))
    assert [(well.part, well.header.events) for well in wells] == [("A01", 7960), ("A02", 20897)]


def test_overflowing_values_are_counted(data):
    (sample,) = open_recordings(source_at(data / "fcs" / "bd-accuri-c6_badoffsets.fcs"))
    events_of(sample)
    assert any("cleared in 5 values" in repair for repair in sample.header.repairs)


@pytest.mark.filterwarnings("ignore:.*incorrect data offset")
@pytest.mark.parametrize(
    ("cohort", "files"), [("leukaemia", 188), ("bcrxl", 16), ("activation", 4)]
)
def test_cohorts_agree_with_flowio(data, cohort, files):
    import flowio

    sources, _ = find_sources([data / "cohorts" / cohort])
    assert len(sources) == files
    for one in sources[:: max(1, files // 4)]:
        (sample,) = open_recordings(one)
        theirs = flowio.FlowData(one.address, ignore_offset_error=True)
        np.testing.assert_array_equal(events_of(sample).ravel(), theirs.events)
