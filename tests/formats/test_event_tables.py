import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

from cytolake.errors import InputError
from cytolake.formats import event_text
from cytolake.formats.event_tables import NotEventsError, join_populations, open_event_table
from cytolake.formats.fcs import write_fcs
from cytolake.formats.readers import open_recordings
from cytolake.formats.recording import Channel, Spillover
from cytolake.formats.sources import find_sources

CLEAN = """\
FSC-A,Comp-PE-A :: CD4,label
50000,-1.25,T
61000,,Bé
72000,1300.5,
83000,2e-3,T
"""
VALUES = [[50000, -1.25, 0], [61000, np.nan, 1], [72000, 1300.5, np.nan], [83000, 0.002, 0]]
CHANNELS = (Channel("FSC-A"), Channel("Comp-PE-A", "CD4"), Channel("label", levels=("T", "Bé")))
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def opened(path):
    return open_event_table(find_sources([path])[0][0])


def read(recording, rows=3):
    chunks = list(recording.chunks(rows))
    assert all(len(chunk) == rows for chunk in chunks[:-1])
    assert all(chunk.flags.c_contiguous and chunk.dtype == chunks[0].dtype for chunk in chunks)
    assert recording.header.events == sum(map(len, chunks))
    return np.concatenate(chunks)


@pytest.fixture
def table(tmp_path):
    def save(text, encoding="utf-8", name="events.csv"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return opened(tmp_path / name)

    return save


def row_named(corner, name):
    header, *lines = CLEAN.splitlines()
    return "\n".join([corner + header, *(f'"{name}{n}",{line}' for n, line in enumerate(lines))])


SAVED = {
    "clean": CLEAN,
    "decimal commas": EUROPEAN,
    "tabs": EUROPEAN.replace(";", "\t"),
    "quoted decimal commas": CLEAN.replace("-1.25", '"-1,25"').replace("1300.5", '"1300,5"'),
    "thousands": EUROPEAN.replace("1300", "1.300").replace("50000", "50.000"),
    "sep line": "sep=;\r\n" + EUROPEAN.replace("\n", "\r\n"),
    "FlowJo keywords": "".join(f"$P{n}R,262144\n" for n in range(3)) + "\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n,,\n\n"),
    "spaces and quotes": CLEAN.replace(",T", ', "T"'),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "R write.csv": row_named('"",', "").replace(",,", ",NA,"),
    "R write.table": row_named("", ""),
    "named rows": row_named(",", "cell"),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_tables_as_people_save_them_give_the_clean_result(table, text, encoding):
    recording = table(text, encoding)
    assert_array_equal(read(recording), VALUES)
    assert recording.header.channels == CHANNELS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_what_first_appears_far_down_a_file(table, encoding, monkeypatch):
    monkeypatch.setattr(event_text, "_BLOCK_CHARACTERS", 10_000)
    recording = table("a;b;label\n" + "1;2;T\n" * 30_000 + "1,5;2,125;Bé\n", encoding)
    assert_array_equal(read(recording, 4096)[-2:], [[1, 2, 0], [1.5, 2.125, 1]])
    assert recording.header.channels[2].levels == ("T", "Bé")


def test_a_late_change_of_encoding_is_refused(table):
    with pytest.raises(InputError, match="again in UTF-8"):
        read(table("a,b,label\n" + "1,2,T\n" * 30_000 + "1,2,Bé\n", "cp1252"), 4096)


@pytest.mark.parametrize("good_rows", [5, 30_000])
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("1,2", "cells"),
        ("1,2,3,4", "cells"),
        ("1,clog,3", "'clog' in column 'b'"),
        ('1,"2,3', "quotation mark"),
    ],
)
def test_a_bad_row_is_refused_by_line(table, good_rows, fault, message, monkeypatch):
    monkeypatch.setattr(event_text, "_BLOCK_CHARACTERS", 10_000)
    with pytest.raises(InputError, match=f"line {good_rows + 3}: .*{message}"):
        read(table("a,b,c\n\n" + "1,2,3\n" * good_rows + fault), 4096)


@pytest.mark.parametrize(
    ("text", "message"),
    [("1,2\n3,4\n5,6\n", "numbers where"), ("a;b\n1,250;7\n", "1.25 or 1250"), ("", "no events")],
)
def test_unclear_tables(table, text, message):
    with pytest.raises(InputError, match=message):
        table(text)


@pytest.mark.parametrize(
    "text",
    [
        "tube,age,dose\na.fcs,54,1\nb.fcs,61,2\n",
        "ID,age,dose\na,54,1\nb,61,2\n",
        "patient,age,dose\n1,54,1\n2,61,2\n",
        "channel,marker\nPE-A,CD4\n",
        ",A,B\nA,1,0.2\nB,0.1,1\n",
        "Some notes\nabout the study\n",
    ],
)
def test_sheets_are_not_events(table, text):
    with pytest.raises(NotEventsError, match="not a table of events"):
        table(text)


def test_events_may_name_their_cell_and_their_file(table):
    rows = "".join(f"cell{n},{n // 700}.fcs,{n},2\n" for n in range(1400))
    recording = table("id,file,a,b\n" + rows)
    assert_array_equal(read(recording, 1000)[-1], [1399, 1, 1399, 2])


def test_repeated_names_keep_their_columns(table):
    header = table("CD4,CD4\n3,2\n").header
    assert [channel.name for channel in header.channels] == ["CD4", "CD4 (2)"]
    assert "CD4 (2)" in header.repairs[0]


@given(arrays(np.float64, (9, 3), elements=st.floats(allow_nan=False)), st.integers(1, 10))
def test_every_format_stores_the_same_bits(tmp_path_factory, values, rows):
    folder = tmp_path_factory.mktemp("tables")
    frame = pd.DataFrame(np.vstack([[0.5] * 3, values]), columns=list("abc"))
    frame.to_csv(folder / "plain.csv")
    frame.to_csv(folder / "european.csv", sep=";", decimal=",", index=False)
    frame.to_parquet(folder / "events.parquet", row_group_size=4)
    # A line of spaces sends the block down the cell-by-cell path.
    (folder / "slow.csv").write_text((folder / "european.csv").read_text() + " \n")
    for path in folder.iterdir():
        assert read(opened(path), rows).tobytes() == frame.to_numpy().tobytes()


def test_parquet_keeps_float32_and_labels(tmp_path):
    path = tmp_path / "events.parquet"
    frame = pd.DataFrame(VALUES, index=[7, 3, 5, 1]).astype("float32")
    frame.columns = CLEAN.splitlines()[0].split(",")
    frame["label"] = pd.Categorical(["T", "Bé", None, "T"])
    frame.to_parquet(path)
    recording = opened(path)
    assert_array_equal(read(recording), np.float32(VALUES), strict=True)
    assert recording.header.channels == CHANNELS
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match="cannot be read as Parquet"):
        opened(path)


def test_real_tables_agree_with_pandas(data):
    path = data / "cohorts/flowcyt/csv/Case_1.csv"
    frame, recording = pd.read_csv(path), opened(path)
    assert_array_equal(read(recording, 4096), frame)
    assert [channel.name for channel in recording.header.channels] == list(frame.columns)


def test_a_table_on_s3(s3):
    from obstore.store import from_url

    from_url(s3).put("events.csv", EUROPEAN.encode())
    assert_array_equal(read(opened(f"{s3}/events.csv")), VALUES)


@pytest.fixture
def fcs(tmp_path):
    def save(name, values, channels=None, spillover=None):
        path = tmp_path / f"{name}.fcs"
        channels = channels or [Channel("a"), Channel("b")]
        write_fcs(path, np.reshape(values, (-1, 2)), channels, spillover=spillover)
        return open_recordings(find_sources([path])[0][0])[0]

    return save


def test_populations_join_by_channel_name(fcs, table):
    joined = join_populations({"T": fcs("T", [1, 2, 3, 4]), "B": table("b,a\n0.1,5\n")})
    assert_array_equal(read(joined, 2), [[0.1, 5, 0], [2, 1, 1], [4, 3, 1]])
    assert [channel.name for channel in joined.header.channels] == ["b", "a", "label"]
    assert joined.header.channels[2].levels == ("B", "T")


def test_populations_share_one_numbering_of_text_columns(table):
    files = {key: table(f"a,b,gate\n3,2,{key}\n", name=f"{key}.csv") for key in "xy"}
    joined = join_populations(files)
    assert_array_equal(read(joined)[:, 2], [0, 1])
    assert joined.header.channels[2].levels == ("x", "y")


@pytest.mark.parametrize(("whole", "levels"), [([3, 4, 1, 2], "BT"), ([5, 6, 7, 9], "ABT")])
def test_only_a_true_repeat_of_all_populations_is_left_out(fcs, whole, levels):
    joined = join_populations({"A": fcs("A", whole), "B": fcs("B", [1, 2]), "T": fcs("T", [3, 4])})
    events = read(joined)
    assert (events.dtype, len(events)) == (np.float32, 2 if levels == "BT" else 4)
    assert joined.header.channels[2].levels == tuple(levels)
    assert any("repeats" in repair for repair in joined.header.repairs) == (levels == "BT")


@pytest.mark.parametrize(
    ("difference", "message"),
    [
        ({"channels": [Channel("a"), Channel("c")]}, "only one of them has b, c"),
        ({"channels": [Channel("a"), Channel("b", "CD4")]}, "'CD4' in the other"),
        ({"channels": [Channel("a"), Channel("b", gain=2)]}, "different scales"),
        ({"spillover": Spillover(("a", "b"), ("a", "b"), ((1, 0.1), (0, 1)), "")}, "matrices"),
    ],
)
def test_populations_that_disagree_are_refused(fcs, difference, message):
    with pytest.raises(InputError, match=message):
        join_populations({"B": fcs("B", [1, 2]), "T": fcs("T", [1, 2], **difference)})
