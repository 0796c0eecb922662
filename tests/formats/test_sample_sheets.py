import csv
import io
import json
from datetime import date

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cytolake.errors import CytolakeError, InputError
from cytolake.formats import tables
from cytolake.formats.sample_sheets import read_sample_sheet

CLEAN = """\
file,subject,arm,site,age,weight,drawn,consent
a.fcs,007,treated,Köln,54,71.5,2024-01-05,true
b.fcs,007,treated,Köln,54,1080.25,2024-01-22,true
c.fcs,12,placebo,Málaga,61,,2024-02-03,false
"""
COLUMNS = ["subject", "arm", "site", "age", "weight", "drawn", "consent"]
ROWS = {
    "a": ["007", "treated", "Köln", 54, 71.5, "2024-01-05", True],
    "b": ["007", "treated", "Köln", 54, 1080.25, "2024-01-22", True],
    "c": ["12", "placebo", "Málaga", 61, None, "2024-02-03", False],
}
EXPECTED = {key: dict(zip(COLUMNS, row, strict=True)) for key, row in ROWS.items()}
NAMES = {key: [f"/data/{key}.fcs"] for key in ROWS}
SEMICOLONS = CLEAN.replace(",", ";")


@pytest.fixture
def match(tmp_path):
    def run(text, names=NAMES, encoding="utf-8"):
        path = tmp_path / "sheet.csv"
        path.write_bytes(text.encode(encoding))
        if not isinstance(names, dict):
            names = {address: [address] for address in names}
        return read_sample_sheet(path).match(names)

    return run


def numbered(corner):
    header, *lines = CLEAN.splitlines()
    return "\n".join([corner + header, *(f'"{n}",{line}' for n, line in enumerate(lines, 1))])


def dated(*dates):
    text = CLEAN
    for row, spelling in zip(ROWS.values(), dates, strict=True):
        text = text.replace(row[5], spelling)
    return text


SAVED = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": SEMICOLONS.replace("1.5", "1,5").replace("0.25", "0,25"),
    "thousands points": SEMICOLONS.replace("1.5", "1,5").replace("1080.25", "1.080,25"),
    "thousands commas": CLEAN.replace("1080.25", '"1,080.25"'),
    "sep line": "sep=;\n" + SEMICOLONS,
    "old Mac lines": CLEAN.replace("\n", "\r"),
    "title": "Trial 12, all visits\n\n" + CLEAN,
    "export details": "File,export.csv\nExported,2024-03-01\n\n" + CLEAN,
    "group names": "Sample,,Design,,Clinical,,,\n" + CLEAN,
    "units and totals": CLEAN.replace("\na.", "\n,,,,years,kg,,\na.") + "Total,,,,56.3,,,\n",
    "empty rows and columns": "".join(f",{line},\n,,,\n \n" for line in CLEAN.splitlines()),
    "stray spaces": CLEAN.replace(",", " ,\xa0 "),
    "accents from macOS": CLEAN.replace("ö", "o\u0308", 1),
    "other letter case": CLEAN.replace("a.fcs", "A.FCS").replace("true", "TRUE"),
    "no suffix": CLEAN.replace(".fcs", ""),
    "Windows folders": CLEAN.replace("\nb.", "\nD:\\raw\\b."),
    "R write.csv": numbered('"",').replace(",,", ",NA,"),
    "R write.table": numbered(""),
    "day first": dated("05/01/2024", "22/01/2024", "03/02/2024"),
    "month first": dated("1/5/24", "1/22/24", "2/3/24"),
    "dotted dates": dated("05.01.2024", "22.01.24", "3.2.2024"),
    "month names": dated("05-JAN-2024", '"January 22, 2024"', "3 févr. 2024"),
    "midnight": dated("2024/01/05", "2024-01-22 00:00:00", "2024-02-03T00:00"),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_sheets_as_people_save_them_give_the_clean_result(match, text):
    assert json.dumps(match(text).rows) == json.dumps(EXPECTED)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize(
    "site", ["Köln", "é", "São João", "5 µg", "Århus Ø", "l\u2019Hôpital", "Straße", "37°C ±1", "€"]
)
def test_short_western_sheets_decode(match, site, encoding):
    assert match(f"file;site\na;{site}\n", encoding=encoding).rows == {"a": {"site": site}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (dated("05/01/2024", "06/01/2024", "03/02/2024"), "line 2: '05/01/2024'.*or 2024-05-01"),
        (dated("05/01/2024", "22/01/2024", "02/23/2024"), "line 2: '05/01/2024'"),
        ("file;dose\na;5\nb;1.250\n", "line 3: '1.250'.*1.25 or 1250"),
        ('file,dose\na,"1,250"\n', "line 2: '1,250'"),
        ("file,dose\na,1\nb,2,5\nc,3\n", "line 3: there are 3 cells"),
        ('file,note\na,"open\nb,shut\n', "line 2: a quotation mark"),
        ("file,arm\na,x\nA.fcs,y\n", "lines 2 and 3 both describe /data/a.fcs"),
        ("file,sample_id\na,s\nb,s\n", "the id 's' is given to both"),
        ("file,arm\nx,1\n", "no row names any"),
        ("left,right\na,b\nb,a\n", "'left' and 'right' both name"),
        ("a.fcs,x\nb.fcs,y\n", "line 1: 'a.fcs' is a sample, where a heading"),
        ("file,arm\n", "no rows"),
        ("", "no rows"),
    ],
)
def test_ambiguity_and_contradiction_are_named(match, text, message):
    with pytest.raises(InputError, match=message):
        match(text)


def test_a_legacy_encoding_of_another_script_is_refused(match):
    with pytest.raises(InputError, match="Save it as CSV in UTF-8"):
        match("file;site\na;Москва больница\n", encoding="cp1251")


def test_other_columns_settle_a_number_or_date(match):
    text = "file;dose;weight;seen;born\na;1,250;70,5;01/02/2024;25/12/58\n"
    assert match(text).rows["a"] == {
        "dose": 1.25,
        "weight": 70.5,
        "seen": "2024-02-01",
        "born": "1958-12-25",
    }


def test_spellings_of_a_level_merge_but_genotypes_do_not(match):
    found = match(
        "file,arm,visit,allele\na,Treated,day 7,AA\nb,treated.,day7,Aa\nc,Treated,Day 7,aa"
    )
    assert [row["arm"] for row in found.rows.values()] == ["Treated"] * 3
    assert len({row["visit"] for row in found.rows.values()}) == 1
    assert [row["allele"] for row in found.rows.values()] == ["AA", "Aa", "aa"]
    assert "line 3: 'treated.' in column 'arm' was read as 'Treated'" in found.notes[0]


def test_a_word_among_numbers_is_pointed_out(match):
    found = match("file,age\na,54\nb,>90\nc,61\n")
    assert found.rows["a"] == {"age": "54"}
    assert "line 3: '>90' is not a number" in found.notes[0]


def test_a_column_with_no_heading_does_not_cost_a_row(match):
    assert match("file,,arm\na,x,t\nb,y,p\n").rows["a"] == {"column 2": "x", "arm": "t"}


def test_rows_and_files_left_over_are_reported(match):
    found = match("file,arm\na,x\na.fcs,x\nz,y\n")
    assert [(o.kind, o.name) for o in found.omissions] == [("sheet row", "z")]
    assert found.unmatched == ["b", "c"]


def test_folders_tell_namesakes_apart(match):
    paris, lyon = "/mnt/paris/a.fcs", "s3://trial/lyon/a.fcs"
    text = "path,n\nC:\\study\\Paris\\a.fcs,1\nlyon/a,2\n"
    assert match(text, [paris, lyon]).rows == {paris: {"n": 1}, lyon: {"n": 2}}
    assert match(text, [lyon]).rows == {lyon: {"n": 2}}
    assert match("path,n\nparis/a,1\nlyon/b,2\n", [lyon, "/lyon/b.fcs"]).unmatched == [lyon]
    with pytest.raises(InputError, match="'a' fits several files"):
        match("file,n\na,1\n", [paris, lyon])


def test_suffix_case_and_zeros_count_only_to_tell_files_apart(match):
    files = ["/a.fcs", "/a.csv", "/b.fcs", "/B.fcs", "/7.fcs", "/007.fcs", "/008.fcs"]
    found = match("file,n\na.FCS,0\na.csv,1\nb,2\nB,3\n7,4\n007,5\n8,6\n", files)
    assert found.rows == {file: {"n": n} for n, file in enumerate(files)}


def test_data_sets_of_a_plate_file(match):
    wells = ["/plate.fcs#A01", "/plate.fcs#A02"]
    for text in ["file,n\nplate#A01,1\nplate.fcs#a2,2", "file,well,n\nplate,A1,1\nplate,A02,2"]:
        assert [match(text, wells).rows[well]["n"] for well in wells] == [1, 2]
    assert match("file,n\nplate.fcs,1\n", wells).rows == {well: {"n": 1} for well in wells}


def test_a_corrected_sheet_may_use_ids_even_ones_that_are_other_files_stems(match):
    names = {"x": ["/a.fcs", "b"], "y": ["/b.fcs", "007"]}
    assert match("sample,n\n007,1\n", names).rows == {"y": {"n": 1}}
    assert match("file,sample_id\na,b\nb,007\n", names).ids == {"x": "b", "y": "007"}


def test_a_shared_sample_column_is_metadata(match):
    found = match("file,sample,tube\na,s,1\nb,s,2\n")
    assert (found.ids, found.rows["b"]) == ({}, {"sample": "s", "tube": 2})


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


def test_workbook_with_notes_an_offset_table_and_merged_cells(tmp_path):
    path = tmp_path / "sheet.xlsx"
    rows = [
        [None, f"{key}.fcs", *row[:5], date.fromisoformat(row[5]), row[6]]
        for key, row in ROWS.items()
    ]
    book = workbook(
        path, notes=[["Read me"], ["x"]], data=[["Trial"], [], [None, "file", *COLUMNS], *rows]
    )
    book["data"].merge_cells("C4:C5")
    book.save(path)
    assert json.dumps(read_sample_sheet(path).match(NAMES).rows) == json.dumps(EXPECTED)


def test_two_worksheets_that_name_the_samples_are_refused(tmp_path):
    rows = [["file", "n"], ["a", 1]]
    workbook(tmp_path / "sheet.xlsx", old=rows, new=rows)
    with pytest.raises(InputError, match=r"'old' and .*'new' both"):
        read_sample_sheet(tmp_path / "sheet.xlsx").match(NAMES)


def test_what_is_not_a_sheet_is_refused(tmp_path, monkeypatch):
    path = tmp_path / "sheet.xlsx"
    with pytest.raises(CytolakeError, match=r"sheet\.xlsx"):
        read_sample_sheet(path)
    book = workbook(path, data=[["file"], ["a"]])
    book["data"]["XFD1048576"] = "stray"
    book.save(path)
    with pytest.raises(InputError, match="limit"):
        read_sample_sheet(path)
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(InputError, match="cannot be read as a workbook"):
        read_sample_sheet(path)
    monkeypatch.setattr(tables, "MAX_SHEET_BYTES", 100)
    with pytest.raises(InputError, match="limit for a sheet"):
        read_sample_sheet(path)


def test_a_sheet_on_s3(s3):
    from obstore.store import from_url

    from_url(s3).put("sheet.csv", CLEAN.encode())
    assert read_sample_sheet(f"{s3}/sheet.csv").match(NAMES).rows == EXPECTED


@given(
    st.lists(
        st.tuples(st.floats(-1e9, 1e9), st.text("xé,;\"'", max_size=6)), min_size=3, max_size=3
    ),
    st.sampled_from(",\t"),
)
def test_what_a_csv_writer_wrote_is_read_back(tmp_path_factory, rows, separator):
    text = io.StringIO()
    lines = [[key, number, f"{key}{note}"] for key, (number, note) in zip(NAMES, rows, strict=True)]
    csv.writer(text, delimiter=separator).writerows([["file", "dose", "note"], *lines])
    path = tmp_path_factory.mktemp("sheets") / "sheet.csv"
    path.write_text(text.getvalue(), "utf-8")
    found = read_sample_sheet(path).match(NAMES).rows
    assert [[key, *row.values()] for key, row in found.items()] == lines


@pytest.mark.parametrize(
    ("cohort", "sheet", "file", "row", "sample_id", "spare"),
    [
        (
            "leukaemia",
            "Annotation.xlsx",
            "HNJ_003",
            {"HOSPITAL": "HNJ", "RISK": "High", "RELAPSE": "No"},
            None,
            64,
        ),
        (
            "bcrxl",
            "PBMC8_metadata.xlsx",
            "PBMC8_30min_patient2_Reference",
            {"condition": "Ref", "patient_id": "Patient2"},
            "Ref2",
            0,
        ),
        (
            "activation",
            "Activation-Experiment-Details.csv",
            "Activation_27",
            {"OVA_Conc": 0.005, "Treatment": "Stim-D"},
            None,
            28,
        ),
    ],
)
def test_real_sheets(data, cohort, sheet, file, row, sample_id, spare):
    folder = data / "cohorts" / cohort
    names = {path.stem: [str(path)] for path in (folder / "fcs").iterdir()}
    found = read_sample_sheet(folder / sheet).match(names)
    assert (found.rows[file], found.ids.get(file)) == (row, sample_id)
    assert (len(found.omissions), found.unmatched, found.notes) == (spare, [], [])
