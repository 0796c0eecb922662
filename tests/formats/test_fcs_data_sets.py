"""Plates, LMD files and spillover keywords."""

import numpy as np
import pytest

from cytolake.errors import InputError
from cytolake.formats.fcs import segments
from tests.fcs_files import chain, fcs_bytes
from tests.formats.reading import events_of, open_bytes, read_bytes, repaired


def well(value, **keywords):
    return fcs_bytes([[value]] * value, keywords={f"${k}": v for k, v in keywords.items()})


def plate(folder, content):
    return {one.part: events_of(one).ravel().tolist() for one in open_bytes(folder, content)}


def test_plate_gives_one_sample_a_data_set(tmp_path):
    named = chain(well(1, WELLID="A01"), well(2, WELLID="A02"))
    assert plate(tmp_path, named) == {"A01": [1], "A02": [2, 2]}
    alike = chain(well(1, WELLID="A01"), well(2, WELLID="A01"))
    assert plate(tmp_path, alike) == {"1": [1], "2": [2, 2]}
    assert plate(tmp_path, well(1, WELLID="A01")) == {"": [1]}


@pytest.mark.parametrize(
    "pointer", [lambda base, size: base + size, lambda base, size: size - 1, lambda base, size: 0]
)
def test_data_sets_are_found_behind_a_wrong_pointer(tmp_path, pointer):
    content = chain(well(1), well(2), well(3), pointer=pointer)
    assert plate(tmp_path, content) == {"1": [1], "2": [2, 2], "3": [3, 3, 3]}
    assert repaired(open_bytes(tmp_path, content)[1].header, "$NEXTDATA")


def test_pointer_that_loops_ends_the_walk(tmp_path):
    first = well(1)
    looping = fcs_bytes([[2]] * 50, keywords={"$NEXTDATA": len(first)})
    last = open_bytes(tmp_path, chain(first, looping))[-1]
    assert last.part == "2"
    assert repaired(last.header, "ends with this data set")
    with pytest.raises(InputError, match="not an offset"):
        open_bytes(tmp_path, chain(first, well(2, NEXTDATA=-len(first))))


def test_plate_cut_between_wells_is_refused(tmp_path):
    with pytest.raises(InputError, match="truncated"):
        open_bytes(tmp_path, chain(well(1), well(2))[: len(well(1))])


def test_too_many_data_sets(tmp_path, monkeypatch):
    monkeypatch.setattr(segments, "MAX_DATA_SETS", 2)
    with pytest.raises(InputError, match="limit of 2 data sets"):
        open_bytes(tmp_path, chain(well(1), well(2), well(3)))


def test_histograms_beside_events_are_named(tmp_path):
    events, header = read_bytes(tmp_path, chain(well(1, MODE="U"), well(2)))
    assert events.tolist() == [[2], [2]]
    assert repaired(header, "Histograms were passed over in 1 data set")


SPILL = ((1, 0.25), (0.02, 1))


def lmd(coarse_keywords, raw_keywords):
    """Simulated cells whose two dyes spill by `SPILL`, with the coarse columns in another order."""
    dyes = 10 ** np.random.default_rng(0).uniform(3, 5.8, (300, 2))
    raw = np.column_stack([np.arange(300), dyes @ SPILL]).round()
    logged = (256 * np.log10(dyes / 1024 / 0.1024)).astype(int)
    coarse = fcs_bytes(
        np.column_stack([logged[:, ::-1], np.arange(300)]),
        ["FL2 INT LOG", "FL1 INT LOG", "FS INT LIN"],
        markers=["CD4-PE", "CD3-FITC", "FS INT LIN"],
        version="2.0",
        datatype="I",
        bits=16,
        ranges=1024,
        keywords={"$P1E": "4,0.1024", "$P2E": "4,0.1024", "$CYT": "x"} | coarse_keywords,
    )
    names = ["FS-A", "FL1-A", "FL2-A"]
    full = fcs_bytes(raw, names, version="3.0", datatype="I", ranges=2**20, keywords=raw_keywords)
    return chain(coarse, full), raw


def test_lmd_gives_one_sample_of_raw_values_with_the_coarse_parts_markers(tmp_path):
    content, raw = lmd({}, {})
    events, header = read_bytes(tmp_path, content)
    np.testing.assert_array_equal(events, raw)
    assert [channel.marker for channel in header.channels] == [None, "CD3-FITC", "CD4-PE"]
    assert not any(channel.decades for channel in header.channels)
    assert (header.keywords["$CYT"], header.keywords["$P1N"]) == ("x", "FS-A")
    assert header.spillover is None


def test_lmd_markers_follow_the_hardware_address_when_names_were_changed(tmp_path):
    content, _ = lmd({"$P1N": "PE", "@P1ADDRESS": 18}, {"@P3ADDRESS": 18})
    assert read_bytes(tmp_path, content)[1].channels[2].marker == "CD4-PE"


@pytest.mark.parametrize(
    ("coarse", "raw", "transposed"),
    [
        ({"$DFC1TO2": "25.0", "$DFC2TO1": "2.0"}, {}, False),
        ({"$DFC1TO2": "2.0", "$DFC2TO1": "25.0"}, {}, True),
        ({"$DFC1TO2": "25", "$DFC2TO1": "2"}, {"$SPILLOVER": "2,2,3,1,0,0,1"}, False),
        ({}, {"$SPILLOVER": "2,2,3,1,0.25,0.02,1"}, False),
        ({}, {"$SPILLOVER": "2,2,3,1,0.02,0.25,1"}, True),
    ],
)
def test_lmd_matrix_is_oriented_to_give_the_compensated_copy(tmp_path, coarse, raw, transposed):
    header = read_bytes(tmp_path, lmd(coarse, raw)[0])[1]
    assert (header.spillover.detectors, header.spillover.values) == (("FL1-A", "FL2-A"), SPILL)
    assert repaired(header, "transposed") == transposed


def header_with(folder, keywords, names=("FSC", "A", "B", "C")):
    content = fcs_bytes(
        [[1, 2, 3, 4]], names, markers=[None, "CD3", "CD4", None], keywords=keywords
    )
    events, header = read_bytes(folder, content)
    assert events.tolist() == [[1, 2, 3, 4]]
    return header


@pytest.mark.parametrize("keyword", ["SPILL", "$SPILL", "SPILLOVER", "$SPILLOVER", "spillover"])
def test_every_spelling_of_the_spillover_keyword(tmp_path, keyword):
    matrix = header_with(tmp_path, {keyword: "2,B,A,1,0.25,0.02,1"}).spillover
    assert (matrix.dyes, matrix.detectors, matrix.values) == (("B", "A"), ("B", "A"), SPILL)
    assert matrix.origin == keyword.upper()


@pytest.mark.parametrize(
    "written",
    [
        "2,2,3,1,0.25,0.02,1",
        "2,CD3,CD4,1,0.25,0.02,1",
        "2, a, b, 1, 0.25, 0.02, 1,",
        "2,A,B,100,25,2,100",
        "2,A,B,1,0,0,25,0,02,1,0",
    ],
)
def test_spillover_by_channel_number_marker_percent_or_decimal_comma(tmp_path, written):
    matrix = header_with(tmp_path, {"SPILL": written}).spillover
    assert (matrix.detectors, matrix.values) == (("A", "B"), SPILL)


@pytest.mark.parametrize(
    ("names", "listed", "detectors"),
    [
        (("3", "2", "1", "0"), "2,3", ("2", "3")),
        (("FSC", "PE,Cy7", "B", "C"), "PE,Cy7,B", ("PE,Cy7", "B")),
        (("FSC", "530/30", "B", "C"), "530_30,B", ("530/30", "B")),
        (("FSC", "A", "A", "C"), "A,A", ("A", "A (2)")),
        (("FSC", "A", "B", "C"), "A,absent", ("A", "absent")),
    ],
)
def test_spillover_names(tmp_path, names, listed, detectors):
    header = header_with(tmp_path, {"SPILL": f"2,{listed},1,0.25,0.02,1"}, names)
    assert header.spillover.detectors == detectors


@pytest.mark.parametrize("start", ["3,A,B,C", "2,3,A,C,A,B,C"])
def test_spillover_that_is_not_square_keeps_its_receiving_column(tmp_path, start):
    matrix = header_with(tmp_path, {"SPILL": f"{start},1,0.1,0,0,0.2,1"}).spillover
    assert (matrix.dyes, matrix.detectors) == (("A", "C"), ("A", "B", "C"))
    assert matrix.values == ((1, 0.1, 0), (0, 0.2, 1))


@pytest.mark.parametrize(
    ("written", "reason"),
    [
        ("2,A,B", "names but no coefficients"),
        ("2,A,B,1,0,0", "3 coefficients do not fit"),
        ("2,A,B,1,x,0,1", "not a number"),
        ("2,A,B,1,nan,0,1", "not a finite number"),
        ("2,A,B,0,0,0,0", "cannot be inverted"),
        ("2,A,A,1,0,0,1", "a channel twice"),
        ("2,3,9,1,0,0,1", "channel 9 of 4"),
        ("99999999,A", "size of 1 to 1,000"),
    ],
)
def test_unusable_spillover_is_reported_and_blocks_nothing(tmp_path, written, reason):
    header = header_with(tmp_path, {"$SPILLOVER": written})
    assert header.spillover is None
    assert repaired(header, reason)
    second = header_with(tmp_path, {"$SPILLOVER": written, "SPILL": "2,A,B,1,0.25,0.02,1"})
    assert second.spillover.values == SPILL


def test_two_matrices_that_differ_are_reported(tmp_path):
    header = header_with(tmp_path, {"$SPILLOVER": "2,A,B,1,0.2,0,1", "SPILL": "2,A,B,1,0.3,0,1"})
    assert repaired(header, "SPILL differs from $SPILLOVER")


@pytest.mark.parametrize("keywords", [{"$DFC1TO2": "12"}, {"$COMP": "2,1,-0.1,0,1"}])
def test_compensation_that_the_instrument_applied_is_not_offered_again(tmp_path, keywords):
    header = header_with(tmp_path, keywords)
    assert header.spillover is None
    assert repaired(header, "instrument applied")
