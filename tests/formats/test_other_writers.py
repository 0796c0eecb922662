"""Tables and names as R, FlowJo, NumPy and Windows write them."""

import numpy as np
import pytest

from cytolake.errors import InputError
from cytolake.formats import overlaps
from cytolake.formats.event_tables import join_populations, open_event_table
from cytolake.formats.metadata import control_kind
from cytolake.formats.panel_sheets import read_panel_sheet
from cytolake.formats.sample_sheets import read_sample_sheet
from cytolake.formats.sources import source_at

EVENTS = np.random.default_rng(0).lognormal(6, 1, (1_200, 3)).round(2)


@pytest.fixture
def save(tmp_path):
    def write(text, name="table.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write


def as_text(header, separator=",", row_name="", events=EVENTS):
    rows = (row_name.format(n) + separator.join(map(str, row)) for n, row in enumerate(events, 1))
    return "\n".join([*header, *rows, ""])


def read(recording):
    return np.concatenate(list(recording.chunks(500)))


def matching(path):
    return read_sample_sheet(path).match({name: [f"/data/{name}.fcs"] for name in ("s1", "s2")})


@pytest.mark.parametrize(
    ("header", "separator", "row_name"),
    [
        (['"CD3"\t"CD4"\t"CD8"'], "\t", '"cell {}"\t'),
        (['"CD3" "CD4" "CD8"'], " ", '"{}" '),
        (["CD3 CD4 CD8"], " ", ""),
        (['"","X","CD3","CD4","CD8"'], ",", '"{0}",{0},'),
        (["...1,CD3,CD4,CD8"], ",", "{},"),
        (["<FITC-A> CD3,<PE-A> CD4,<APC-A> CD8"], ",", ""),
        (["$CYT,LSR", "SPILL,2,A,B,1,0,0,1", "", "A :: CD3,B :: CD4,C :: CD8"], ",", ""),
    ],
)
def test_events_are_the_same_from_any_writer(save, header, separator, row_name):
    recording = open_event_table(source_at(save(as_text(header, separator, row_name))))
    np.testing.assert_array_equal(read(recording), EVENTS)
    assert [c.marker or c.name for c in recording.header.channels] == ["CD3", "CD4", "CD8"]


def test_a_measurement_called_x_is_kept(save):
    recording = open_event_table(source_at(save(as_text(["X,Y,Z"]))))
    np.testing.assert_array_equal(read(recording), EVENTS)


@pytest.mark.parametrize(
    ("header", "cause"), [(["CD3\tCD4\tCD8"], "one cell fewer"), ([], "numbers where")]
)
def test_the_first_event_is_never_taken_for_the_header(save, header, cause):
    with pytest.raises(InputError, match=cause):
        open_event_table(source_at(save(as_text(header, "\t", "cell{}\t"))))


@pytest.mark.parametrize("cut", [False, True])
def test_a_last_line_with_no_break_is_recorded(save, cut):
    recording = open_event_table(source_at(save(as_text(["A,B,C"])[: -2 if cut else None])))
    assert len(read(recording)) == len(EVENTS)
    assert any("cut short" in repair for repair in recording.header.repairs) == cut


@pytest.mark.parametrize(
    "text",
    [
        '"arm"\t"age"\n"s1.fcs"\t"low dose"\t3\n"s2.fcs"\t"none"\t4\n',
        '"file" "arm" "age"\n"a" "s1.fcs" "low dose" 3\n"b" "s2.fcs" "none" 4\n',
        "file,arm,age\ns1,low dose,3\ns2,none,4\nMean age,,about 3\n* excluded,,see notes\n",
    ],
)
def test_row_names_and_footnotes_in_a_sheet(save, text):
    rows = matching(save(text)).rows
    assert [(row["arm"], row["age"]) for row in rows.values()] == [("low dose", 3), ("none", 4)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_one_greek_letter_in_a_short_sheet(save, encoding):
    marker = "IFN\N{GREEK SMALL LETTER GAMMA}"
    text = f"channel,marker,use\nFITC-A,CD3,yes\nPE-A,{marker},yes\nAPC-A,CD8,no\0\n"
    assert read_panel_sheet(save(text, encoding=encoding)).aliases["PE-A"] == marker


def test_a_windows_code_page_is_shown_as_it_was_read(save):
    text = "file;site\ns1;Plzeň\ns2;Brno\n"
    assert not matching(save(text)).notes
    [note] = matching(save(text, encoding="cp1250")).notes
    assert "Western European: Plzeò." in note


@pytest.mark.parametrize("kept_hashes", [overlaps.KEPT_HASHES, 500])
def test_populations_that_overlap(save, monkeypatch, kept_hashes):
    monkeypatch.setattr(overlaps, "KEPT_HASHES", kept_hashes)

    def joined(**rows):
        files = {n: save(as_text(["A,B,C"], events=EVENTS[at]), n) for n, at in rows.items()}
        return join_populations({n: open_event_table(source_at(f)) for n, f in files.items()})

    apart = joined(B=slice(0, 400), T=slice(400, None))
    np.testing.assert_array_equal(read(apart)[:, :3], EVENTS)
    assert not apart.header.repairs
    with pytest.raises(InputError, match=r"'CD4' and 'T' .* 2\d% of the sample"):
        read(joined(B=slice(0, 400), T=slice(400, None), CD4=slice(900, None)))
    if kept_hashes > len(EVENTS):
        touching = joined(B=slice(0, 403), T=slice(400, None))
        assert len(read(touching)) == 1_203
        assert "0.25% of the sample" in touching.header.repairs[0]


@pytest.mark.parametrize(
    ("path", "kind"),
    [
        ("Reference Group-CD4 FITC (Cells).fcs", "single-stain"),
        ("run/Reference Group/CD4 FITC (Cells).fcs", "single-stain"),
        ("run/Compensation Controls/FITC.fcs", "single-stain"),
        ("Compensation_BL1-A.fcs", "single-stain"),
        ("FITC Stained Control.fcs", "single-stain"),
        ("Unstained Control.fcs", "unstained"),
        ("run/FMOs/CD25.fcs", "FMO"),
        ("FMO study/P01.fcs", None),
        ("compensation/P01.fcs", None),
        ("P01 after compensation.fcs", None),
    ],
)
def test_controls_as_instruments_name_them(path, kind):
    assert control_kind(path, None) == kind
    assert control_kind(path, "sample") is None
