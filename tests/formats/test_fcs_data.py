"""Finding DATA, and decoding it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cytolake.errors import InputError, UsageError
from cytolake.formats.readers import open_recordings
from cytolake.formats.sources import source_at
from tests.fcs_files import fcs_bytes
from tests.formats.reading import events_of, open_bytes, read_bytes, repaired

EVENTS = [[1.5, 200.25], [3000.5, 4.125], [5.75, 60.5]]


def shifted(begin, end):
    return lambda first, last: (first + begin, last + end)


def both(offsets):
    return {"header_offsets": offsets, "text_offsets": offsets}


def header_of(folder, **quirks):
    events, header = read_bytes(folder, fcs_bytes(EVENTS, **quirks))
    assert events.tolist() == EVENTS
    return header


@pytest.mark.parametrize("tail", [b"", b"\xff"])
@pytest.mark.parametrize("miss", [1, -1])
def test_data_end_off_by_one(tmp_path, miss, tail):
    assert repaired(header_of(tmp_path, tail=tail, **both(shifted(0, miss))), "off by one")


@pytest.mark.parametrize("miss", [-40, -1, 1, 2])
@pytest.mark.parametrize(("wrong", "right"), [("text", "HEADER"), ("header", "TEXT")])
def test_header_and_text_give_different_starts(tmp_path, wrong, right, miss):
    header = header_of(tmp_path, gap=2, tail=b"0" * 8, **{f"{wrong}_offsets": shifted(miss, miss)})
    assert repaired(header, f"{right} was followed")


def test_header_wins_when_both_starts_fit(tmp_path):
    header = header_of(tmp_path, text_offsets=shifted(8, 8), tail=bytes(8))
    assert repaired(header, "HEADER was followed")


def test_neither_start_fits(tmp_path):
    with pytest.raises(InputError, match="overlaps"):
        header_of(tmp_path, header_offsets=shifted(-30, -30), text_offsets=shifted(-40, -40))


def test_data_end_equal_to_its_start(tmp_path):
    offsets = both(lambda begin, end: (begin, begin))
    assert repaired(header_of(tmp_path, tail=b"anything", **offsets), "all 3 events of $TOT")
    with pytest.raises(InputError, match="truncated"):
        header_of(tmp_path, keywords={"$TOT": 4}, **offsets)
    with pytest.raises(InputError, match="overlaps"):
        header_of(tmp_path, keywords={"$TOT": 4}, supplement=b"/KEY/VALUE/", **offsets)


def test_data_end_too_early_is_believed_unless_the_file_ends_with_tot(tmp_path):
    assert repaired(header_of(tmp_path, **both(shifted(0, -16))), "too early")
    with pytest.raises(InputError, match=r"24 bytes, but .* 4 events in 32 bytes"):
        header_of(tmp_path, keywords={"$TOT": 4}, tail=b"0" * 8)


def test_padding_inside_data(tmp_path):
    assert repaired(header_of(tmp_path, tail=bytes(99), **both(shifted(0, 99))), "99 bytes longer")


@pytest.mark.parametrize("keywords", [{"$TOT": 2}, {"$PAR": 1}])
def test_data_that_the_keywords_do_not_account_for_is_refused(tmp_path, keywords):
    with pytest.raises(InputError, match="declared as 24 bytes"):
        header_of(tmp_path, keywords=keywords)


@pytest.mark.parametrize(
    "offsets",
    [lambda b, e: (0, 0), lambda b, e: (99999999, 99999999), lambda b, e: (b, 99999999)],
)
def test_header_placeholders_mean_look_in_text(tmp_path, offsets):
    assert header_of(tmp_path, header_offsets=offsets).repairs == ()


def test_text_without_offsets_means_look_in_header(tmp_path):
    header = header_of(tmp_path, version="3.0", keywords={"$BEGINDATA": None, "$ENDDATA": None})
    assert repaired(header, "those in HEADER")


def test_data_past_byte_99999999(tmp_path):
    total = 13_000_000
    head = fcs_bytes(
        EVENTS,
        data=b"",
        keywords={"$TOT": total},
        header_offsets=lambda begin, end: (0, 0),
        text_offsets=lambda begin, end: (begin, begin + 8 * total - 1),
    )
    with (tmp_path / "big.fcs").open("wb") as file:
        file.write(head)
        file.seek(8 * (total - 3), 1)
        file.write(np.array(EVENTS, "<f4").tobytes())
    (recording,) = open_recordings(source_at(tmp_path / "big.fcs"))
    assert recording.read(total - 3, total).tolist() == EVENTS
    with pytest.raises(UsageError, match="not among its 13,000,000 events"):
        recording.read(total - 3, total + 1)


def test_data_before_text(tmp_path):
    assert header_of(tmp_path, data_first=True).repairs == ()


@pytest.mark.parametrize("total", [None, 0, ""])
def test_missing_tot_is_counted_from_data(tmp_path, total):
    header = header_of(tmp_path, version="2.0", keywords={"$TOT": total})
    assert header.events == 3
    assert repaired(header, "gives 3 events")


def test_no_events(tmp_path):
    for offsets in (shifted(0, 0), shifted(0, 1), lambda begin, end: (0, 0)):
        events, header = read_bytes(tmp_path, fcs_bytes(np.empty((0, 2)), **both(offsets)))
        assert (events.shape, header.events) == ((0, 2), 0)


def test_events_that_nothing_counts_are_not_passed_off_as_none(tmp_path):
    with pytest.raises(InputError, match="24 bytes follow TEXT"):
        header_of(tmp_path, keywords={"$TOT": 0}, **both(lambda begin, end: (0, 0)))


def test_bits_above_the_range_are_masked_and_counted(tmp_path):
    content = fcs_bytes([[0x84DF, 1023], [7, 1000]], datatype="I", bits=16, ranges=[1024, 1000])
    events, header = read_bytes(tmp_path, content)
    assert events.tolist() == [[223, 1023], [7, 1000]]
    assert repaired(header, "cleared in 1 value: 1 in FL1-A")


@pytest.mark.parametrize("span", [0, 1, None, "x"])
def test_range_that_says_nothing_masks_nothing(tmp_path, span):
    content = fcs_bytes([[0x84DF]], datatype="I", bits=16, keywords={"$P1R": span})
    assert read_bytes(tmp_path, content)[0].tolist() == [[0x84DF]]


@pytest.mark.parametrize("byteord", ["1,2,3,4", "4,3,2,1"])
@pytest.mark.parametrize(
    ("bits", "row", "dtype"),
    [
        ([24, 24], [0xABCDEF, 1], "float32"),
        ([16, 32, 8], [0xABCD, 2**32 - 1, 200], "float64"),
        ([64, 40], [2**53, 2**40 - 3], "float64"),
    ],
)
def test_24_bit_and_mixed_width_integers(tmp_path, byteord, bits, row, dtype):
    (recording,) = open_bytes(tmp_path, fcs_bytes([row], datatype="I", bits=bits, byteord=byteord))
    (chunk,) = recording.chunks(10)
    assert (chunk.tolist(), chunk.dtype) == ([row], dtype)


def test_integers_that_no_float_holds_are_refused(tmp_path):
    with pytest.raises(InputError, match="too large to keep exactly"):
        read_bytes(tmp_path, fcs_bytes([[2**53 + 1]], datatype="I", bits=64))


def test_fcs32_has_a_type_for_each_column(tmp_path):
    content = fcs_bytes([[0.5, 1000, 0.1]], version="3.2", datatype=["F", "I", "D"])
    assert read_bytes(tmp_path, content)[0].tolist() == [[0.5, 1000, 0.1]]


@pytest.mark.parametrize(
    ("byteord", "data"), [("3,4,1,2", b"\x0b\x0a\x0d\x0c"), ("2,1,4,3", b"\x0c\x0d\x0a\x0b")]
)
def test_byte_orders_with_swapped_halves(tmp_path, byteord, data):
    content = fcs_bytes([[0]], datatype="I", byteord=byteord, data=data)
    assert read_bytes(tmp_path, content)[0].tolist() == [[0x0A0B0C0D]]
    assert header_of(tmp_path, byteord=byteord).repairs == ()


def test_ten_bits_in_words_or_packed_are_told_apart_by_length(tmp_path):
    rows = [[1023, 1], [512, 77]]
    in_words = fcs_bytes(
        rows, datatype="I", bits=16, ranges=1024, keywords={"$P1B": 10, "$P2B": 10}
    )
    events, header = read_bytes(tmp_path, in_words)
    assert events.tolist() == rows
    assert repaired(header, "shows 16-bit words")
    stream = 0b1111111111_0000000001_1000000000_0001001101
    packed = fcs_bytes(rows, datatype="I", bits=10, byteord="2,1", data=stream.to_bytes(5, "big"))
    assert read_bytes(tmp_path, packed)[0].tolist() == rows
    with pytest.raises(InputError, match="no standard width"):
        read_bytes(tmp_path, in_words.replace(b"$TOT/2", b"$TOT/0"))


@pytest.mark.parametrize("keywords", [{"$DATATYPE": "F"}, {"$P1B": 32, "$P2B": 32}])
def test_float_type_and_width_that_disagree_are_settled_by_length(tmp_path, keywords):
    assert repaired(header_of(tmp_path, datatype="D", keywords=keywords), "length shows 64-bit")


@pytest.mark.parametrize("bits", [8, [6, 9], "*"])
def test_ascii_values(tmp_path, bits):
    assert header_of(tmp_path, datatype="A", bits=bits).repairs == ()
    content = fcs_bytes(EVENTS, datatype="A", bits=bits)
    with pytest.raises(InputError, match="other than numbers"):
        read_bytes(tmp_path, content.replace(b"4.125", b"4.1x5"))


@pytest.mark.parametrize(
    ("quirks", "cause"),
    [
        ({"keywords": {"$MODE": "U"}}, "histograms"),
        ({"keywords": {"$MODE": "C"}}, "histograms"),
        ({"keywords": {"$BYTEORD": None}}, r"\$BYTEORD is missing"),
        ({"keywords": {"$BYTEORD": "1,3,2,4"}}, "not a byte order"),
        ({"keywords": {"$DATATYPE": "X"}}, "not one of I, F, D and A"),
        ({"keywords": {"$PAR": 3}}, r"\$P3B is '', which|\$P3B is missing"),
        ({"keywords": {"$PAR": 10**9}}, "limit of 10,000 channels"),
        ({"keywords": {"$TOT": 10**15}}, "truncated: DATA of 1,000,000,000,000,000 events"),
        ({"keywords": {"$TOT": -1}}, "not a number of events"),
        ({"edit_text": lambda text: text + b"a/b/" * 500_001}, "limit of 500,000 keywords"),
        ({"version": "4.0"}, "FCS 4.0 is not supported"),
    ],
)
def test_refusals_name_the_file_and_the_cause(tmp_path, quirks, cause):
    with pytest.raises(InputError, match=rf"sample\.fcs: .*({cause})"):
        open_bytes(tmp_path, fcs_bytes(EVENTS, **quirks))


def test_text_past_the_limit_is_refused_unread(tmp_path):
    content = fcs_bytes(EVENTS)
    with pytest.raises(InputError, match="passes the limit"):
        open_bytes(tmp_path, content[:18] + b"99999999" + content[26:])


def test_truncated_file_is_refused_with_the_numbers(tmp_path):
    content = fcs_bytes(EVENTS)
    with pytest.raises(
        InputError, match=f"needs {len(content)} bytes and it has {len(content) - 5}"
    ):
        open_bytes(tmp_path, content[:-5])


@st.composite
def integer_files(draw):
    packed = draw(st.booleans())
    width = st.integers(1, 53) if packed else st.sampled_from([8, 16, 24, 32, 40, 48, 56, 64])
    bits = draw(st.lists(width, min_size=1, max_size=6))
    kept = [draw(st.integers(1, min(width, 53))) for width in bits]
    row = st.tuples(*(st.integers(0, 2**width - 1) for width in bits))
    # With few events, packed and padded DATA could have the same length.
    return bits, kept, draw(st.lists(row, min_size=17, max_size=25))


@settings(max_examples=80)
@given(
    integer_files(), st.sampled_from(["1,2,3,4", "4,3,2,1"]), st.integers(0, 17), st.integers(1, 9)
)
def test_any_integers_in_any_chunks_or_range(tmp_path_factory, file, byteord, start, rows):
    bits, kept, words = file
    content = fcs_bytes(
        words, datatype="I", bits=bits, ranges=[2**k for k in kept], byteord=byteord
    )
    expected = [[word % 2**k for word, k in zip(row, kept, strict=True)] for row in words]
    (recording,) = open_bytes(tmp_path_factory.getbasetemp(), content)
    assert events_of(recording, rows).tolist() == expected
    assert recording.read(start, 17).tolist() == expected[start:17]


@pytest.mark.parametrize("stored", ["<f4", ">f4", ">f8", "<u2", ">u4"])
def test_chunks_longer_than_a_decoding_block(tmp_path, stored):
    words = np.random.default_rng(0).integers(0, 2048, (60_001, 3)).astype(stored)
    kind = {"f4": "F", "f8": "D"}.get(stored[1:], "I")
    byteord = "1,2,3,4" if stored[0] == "<" else "4,3,2,1"
    content = fcs_bytes(
        words,
        datatype=kind,
        bits=8 * words.itemsize,
        ranges=1024,
        byteord=byteord,
        data=words.tobytes(),
    )
    (recording,) = open_bytes(tmp_path, content)
    chunks = list(recording.chunks(50_000))
    assert [len(chunk) for chunk in chunks] == [50_000, 10_001]
    assert all(chunk.flags.c_contiguous and chunk.dtype.isnative for chunk in chunks)
    np.testing.assert_array_equal(np.concatenate(chunks), words % 1024 if kind == "I" else words)
    assert repaired(recording.header, f"{(words > 1023).sum():,} values") == (kind == "I")


def test_masked_count_is_right_over_hundreds_of_chunks(tmp_path):
    content = fcs_bytes([[0xFFFF, 1]] * 600, datatype="I", bits=16, ranges=1024)
    (recording,) = open_bytes(tmp_path, content)
    assert events_of(recording, 1).tolist() == [[1023, 1]] * 600
    assert repaired(recording.header, "600 in FL1-A.")
