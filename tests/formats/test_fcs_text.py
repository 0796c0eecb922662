"""Keywords, names and scales."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cytolake.errors import InputError, UsageError
from cytolake.formats.fcs import time_channel, time_step, write_fcs
from cytolake.formats.fcs.text import parse_text
from cytolake.formats.recording import Channel, Spillover
from cytolake.prepare.scale import linear
from tests.fcs_files import fcs_bytes, text_segment
from tests.formats.reading import open_bytes, read_bytes, repaired

EVENTS = [[1.5, 2], [3, 4]]


def header_of(folder, *names, **quirks):
    events, header = read_bytes(folder, fcs_bytes(EVENTS, names, **quirks))
    assert events.tolist() == EVENTS
    return header


def labels(header):
    return [(channel.name, channel.marker) for channel in header.channels]


def test_clean_file_needs_no_repair(tmp_path):
    header = header_of(tmp_path, "A", "B", markers=[" CD3 ", " "])
    assert labels(header) == [("A", "CD3"), ("B", None)]
    assert (header.events, header.repairs, header.spillover) == (2, (), None)


def test_doubled_delimiter_is_an_empty_value_or_an_escape(tmp_path):
    header = header_of(tmp_path, "A", "530/30", markers=["", "GFP/FITC"])
    assert labels(header) == [("A", None), ("530/30", "GFP/FITC")]
    assert repaired(header, "Empty values")


@given(
    st.dictionaries(st.text("ABC &#", min_size=1).map(str.strip).filter(bool), st.text("a/|é \n")),
    st.sampled_from("/|\f\n\\"),
)
def test_any_keywords_survive(keywords, delimiter):
    assert parse_text(text_segment(keywords | {"Z": "z"}, delimiter).encode(), []) == keywords | {
        "Z": "z"
    }


def test_delimiter_that_was_not_doubled_does_not_shift_later_keywords(tmp_path):
    header = header_of(
        tmp_path, "A", "B", markers=["CD4/CD8", "x"], edit_text=lambda t: t.replace(b"//", b"/")
    )
    assert labels(header) == [("A", "CD4/CD8"), ("B", "x")]
    assert repaired(header, "not doubled")


def test_keyword_with_no_value_at_all_does_not_shift_later_keywords(tmp_path):
    header = header_of(
        tmp_path, "A", "B", markers=["", "x"], edit_text=lambda t: t.replace(b"//", b"/")
    )
    assert labels(header) == [("A", None), ("B", "x")]


def test_value_may_name_a_standard_keyword(tmp_path):
    extra = {"SORT": "$TOT", "OTHER": "x", "KEY": "$FIL", "$OP": "y"}
    assert extra.items() <= header_of(tmp_path, keywords=extra).keywords.items()


def test_text_without_closing_delimiter_keeps_its_last_character(tmp_path):
    header = header_of(tmp_path, keywords={"$P2S": "CD45"}, edit_text=lambda text: text[:-1])
    assert header.channels[1].marker == "CD45"
    assert repaired(header, "no closing delimiter")


@pytest.mark.parametrize("ending", [b"   ", b"\0\0", b"/", b"  G", b"\r\n"])
def test_bytes_after_the_closing_delimiter_are_no_value(tmp_path, ending):
    header = header_of(tmp_path, keywords={"$P2S": "CD45"}, edit_text=lambda text: text + ending)
    assert header.channels[1].marker == "CD45"


def test_text_that_is_not_utf8_keeps_its_labels(tmp_path):
    assert header_of(tmp_path, markers=["µ", "é"], encoding="latin-1").channels[0].marker == "µ"
    mixed = header_of(tmp_path, markers=["TCRß", "é"], edit_text=lambda t: t + b"CREATOR/Q\xaa/")
    assert [channel.marker for channel in mixed.channels] == ["TCRß", "é"]
    assert mixed.keywords["CREATOR"] == "Qª"
    assert repaired(mixed, "not UTF-8")


def test_keywords_in_lower_case_or_padded(tmp_path):
    header = header_of(
        tmp_path,
        "a",
        "b",
        edit_text=lambda text: text.lower().replace(b"$datatype", b"  $datatype "),
    )
    assert labels(header) == [("a", None), ("b", None)]
    assert repaired(header, "$DATATYPE")


def test_repeated_keywords_are_reported_and_a_repeated_byte_order_refused(tmp_path):
    header = header_of(tmp_path, edit_text=lambda text: text + b"$TOT/2/$OP/a/$OP/b/")
    assert header.keywords["$OP"] == "b"
    assert repaired(header, "once: $TOT")
    assert repaired(header, "last: $OP")
    with pytest.raises(InputError, match=r"\$BYTEORD is both"):
        header_of(tmp_path, edit_text=lambda text: text + b"$BYTEORD/4,3,2,1/")


@pytest.mark.parametrize("supplement", [b"/$P1S/CD3/$TOT/9/", b"$P1S/CD3/$TOT/9/"])
def test_supplemental_text_adds_keywords_even_without_a_leading_delimiter(tmp_path, supplement):
    assert header_of(tmp_path, supplement=supplement).channels[0].marker == "CD3"


def test_supplemental_text_that_is_a_zip_archive_or_missing_blocks_nothing(tmp_path):
    assert repaired(header_of(tmp_path, supplement=b"PK\3\4\0/a/b/"), "Supplemental TEXT")
    beyond = {"$BEGINSTEXT": 10**9, "$ENDSTEXT": 10**12}
    assert repaired(header_of(tmp_path, keywords=beyond), "Supplemental TEXT")


def test_repeated_or_absent_names_keep_every_column_and_the_original_labels(tmp_path):
    content = fcs_bytes(
        [[1, 2, 3, 4, 5]], ["A", "A", "A (2)", None, None], markers=["x", "x", None, "CD3", None]
    )
    events, header = read_bytes(tmp_path, content)
    assert events.tolist() == [[1, 2, 3, 4, 5]]
    assert [channel.name for channel in header.channels] == ["A", "A (3)", "A (2)", "CD3", "P5"]
    assert [channel.marker for channel in header.channels] == ["x", "x", None, "CD3", None]
    assert header.keywords["$P2N"] == "A"


def scaled(folder, value, keywords, **quirks):
    events, header = read_bytes(folder, fcs_bytes([[value]], keywords=keywords, **quirks))
    return linear(events, header.channels).item(), header


def test_log_amplifier_on_floats_is_not_applied(tmp_path):
    value, header = scaled(tmp_path, 5000, {"$P1E": "4,0", "$P1G": "2"})
    assert value == 5000
    assert repaired(header, "does not apply to floats")


@pytest.mark.parametrize(
    ("amplifier", "expected"),
    [("4,1", 100), ("4,0", 100), ("4", 100), (" 4.0, 0.1", 10), ("4,0,0,1", 10), ("0,0,0,0", 64)],
)
def test_log_amplifier_or_gain_on_integers(tmp_path, amplifier, expected):
    keywords = {"$P1E": amplifier, "$P1G": "8,0", "$P1R": "1024,0", "$TOT": "1e+00"}
    assert scaled(tmp_path, 512, keywords, datatype="I")[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    "keywords", [{"$P1E": "4,5,1"}, {"$P1E": "x"}, {"$P1E": "4,1", "$P1R": "0"}]
)
def test_log_amplifier_that_is_unclear_is_refused(tmp_path, keywords):
    with pytest.raises(InputError, match="log s"):
        scaled(tmp_path, 512, keywords, datatype="I")


@pytest.mark.parametrize("gain", ["0", "-1", "n/a"])
def test_zero_gain_is_no_gain(tmp_path, gain):
    value, header = scaled(tmp_path, 12, {"$P1G": gain})
    assert value == 12
    assert repaired(header, "no gain")


def test_floats_are_never_clipped_to_their_range(tmp_path):
    events, header = read_bytes(tmp_path, fcs_bytes([[12.5, 5000], [-3, -7]], ranges=[0, "70.5"]))
    assert events.tolist() == [[12.5, 5000], [-3, -7]]
    assert [channel.range for channel in header.channels] == [None, 70.5]


@pytest.mark.parametrize("naming", [{"$P2N": "TIME"}, {"$P2N": "HDR-T"}, {"$P2TYPE": "Time"}])
def test_time_stays_in_ticks_without_gain(tmp_path, naming):
    header = header_of(tmp_path, keywords={"$P2G": "0.01", "$TIMESTEP": "0,01"} | naming)
    assert (time_channel(header), header.channels[1].gain, time_step(header)) == (1, 1, 0.01)


@pytest.mark.parametrize(("step", "flagged"), [("0.01", False), ("1", True), (None, False)])
def test_time_step_that_disagrees_with_the_clock_is_flagged_once_read(tmp_path, step, flagged):
    clock = {"$TIMESTEP": step, "$BTIM": "23:59:30:12", "$ETIM": "00:00:30.5"}
    content = fcs_bytes([[10], [np.nan], [6000]], ["Time"], keywords=clock)
    (recording,) = open_bytes(tmp_path, content)
    assert recording.header.repairs == ()
    for rows in (1, 2):
        list(recording.chunks(rows))
        assert len(recording.header.repairs) == flagged


def test_written_files_read_back_and_are_reproducible(tmp_path):
    channels = (Channel("530/30", "TCRß", 1024.0, gain=2.0), Channel("B", None, 262144.0))
    matrix = Spillover(("530/30", "B"), ("530/30", "B"), ((1, 0.1), (1 / 3, 1)), "$SPILLOVER")
    for name in "ab":
        write_fcs(tmp_path / name, EVENTS, channels, spillover=matrix, keywords={"$CYT": "x"})
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    events, header = read_bytes(tmp_path, (tmp_path / "a").read_bytes())
    assert (events.tolist(), header.channels, header.spillover) == (EVENTS, channels, matrix)
    assert (header.keywords["$CYT"], header.repairs) == ("x", ())


@pytest.mark.parametrize(
    ("channels", "spillover"),
    [
        ([Channel("A")], None),
        ([Channel("A"), Channel("B", range=1024, decades=4)], None),
        ([Channel("A"), Channel("B")], Spillover(("A",), ("A", "B"), ((1, 0),), "")),
    ],
)
def test_what_fcs_floats_cannot_hold_is_not_written(tmp_path, channels, spillover):
    with pytest.raises(UsageError):
        write_fcs(tmp_path / "a.fcs", EVENTS, channels, spillover=spillover)
    assert not (tmp_path / "a.fcs").exists()
