import numpy as np
import pandas as pd
import pytest

from cytolake.errors import InputError
from cytolake.formats.matrices import read_spillover
from cytolake.formats.panel_sheets import PanelSheet, read_panel_sheet


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "table.csv").write_text(text, "utf-8")
        return tmp_path / "table.csv"

    return save


@pytest.mark.parametrize(
    ("text", "unused"),
    [
        ("Panel 3\n\nMARKER;Channel\nCD4;PE-A\nDNA;Ir191\nNA;Time\n", ()),
        ("as typed,marker\nPE-A,CD4\nIr191,DNA\n", ()),
        ("name,desc\nPE-A,CD4\nIr191,DNA\n", ()),
        ("channel,name\nPE-A,CD4\nIr191,DNA\n", ()),
        ("fcs_colname,antigen,marker_class\nPE-A,CD4,type\nIr191,DNA,None\n", ("Ir191",)),
        ("channel,marker,use\nPE-A,CD4,TRUE\nIr191,DNA,0\n", ("Ir191",)),
        ("channel,marker,use\nPE-A,CD4,x\nIr191,DNA,\n", ("Ir191",)),
        ("channel,marker,exclude\nPE-A,CD4,\nIr191,DNA,yes\n", ("Ir191",)),
    ],
)
def test_panel_sheets(saved, text, unused):
    assert read_panel_sheet(saved(text)) == PanelSheet({"PE-A": "CD4", "Ir191": "DNA"}, unused)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("HLADR,HLA-DR\nCD8a,CD8\n", "Head them 'channel' and 'marker'"),
        ("antigen,marker_class\nCD4,type\n", "Head them"),
        ("channel,marker\nPE-A,CD4\nPE-A,CD8\n", "lines 2 and 3 disagree about 'PE-A'"),
        ("channel,marker,use\nPE-A,CD4,maybe\n", "line 2: 'maybe'"),
    ],
)
def test_unclear_panel_sheets(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_panel_sheet(saved(text))


def test_real_panel_sheets(data):
    mouse = read_panel_sheet(data / "cohorts/activation/Activation-Experiment-Markers.csv")
    assert (len(mouse.aliases), mouse.aliases["7-AAD-A"], mouse.unused) == (8, "CD69", ())
    mass = read_panel_sheet(data / "cohorts/bcrxl/PBMC8_panel_v3.xlsx")
    assert (len(mass.aliases), mass.aliases["CD3(110:114)Dd"]) == (24, "CD3")


@pytest.mark.parametrize(
    "text",
    [
        "FITC-A,PE-A\n1,0.1809\n-0.01,1\n",
        '"","FITC-A","PE-A"\n"FITC-A",1,0.1809\n"PE-A",-0.01,1\n',
        "FITC-A\tPE-A\nFITC-A\t1\t0.1809\nPE-A\t-0.01\t1\n",
        ",FITC-A,PE-A\n1,1,0.1809\n2,-0.01,1\n",
        "FITC-A,PE-A,\n1,0.1809,FITC-A\n-0.01,1,PE-A\n",
        ",FITC-A :: CD3,PE-A :: CD4\nPE-A :: CD4,-0.01,1\nFITC-A :: CD3,1,0.1809\n",
        "dye,FITC-A,PE-A\nCD4 PE,-0.01,1\nCD3 FITC,1,0.1809\n",
        "Matrix\n\n;FITC-A;PE-A\nFITC-A;100,000;18,09\nPE-A;-1;100\n",
        "FITC-A,PE-A\n100%,18.09%\n-1 %,100%\n",
    ],
)
def test_square_matrices(saved, text):
    matrix = read_spillover(saved(text))
    assert matrix.dyes == matrix.detectors == ("FITC-A", "PE-A")
    assert matrix.values == ((1, 0.1809), (-0.01, 1))


def test_more_detectors_than_dyes(saved):
    named = read_spillover(saved(",B1,B2,B3\nFITC,1,0.5,0.1\nPE,0,0.3,1\n"))
    assert (named.dyes, named.detectors) == (("FITC", "PE"), ("B1", "B2", "B3"))
    unnamed = read_spillover(saved("B1,B2,B3\n1,0.5,0.1\n0,0.3,1\n"))
    assert (unnamed.dyes, unnamed.values) == (("B1", "B3"), named.values)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("A,B\n1.02,-0.2\n-0.1,1.02\n", "inverted"),
        ("A,B\n1,\n0,1\n", "line 2: '' under 'B'"),
        ("A,B\n1,0\n0,1\n1,1\n", "3 rows but 2 detectors"),
        ("A,A\n1,0\n0,1\n", "'A' twice"),
        ("A,B\n1,1\n1,1\n", "cannot be told apart"),
        ("1,0.2\n0.1,1\n", "channel names"),
    ],
)
def test_wrong_matrices(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_spillover(saved(text))


def test_real_matrix_agrees_with_pandas(data):
    path = data / "cohorts/activation/Compensation-Spillover-Matrix.csv"
    matrix, frame = read_spillover(path), pd.read_csv(path, index_col=0)
    assert matrix.detectors == tuple(frame.columns)
    np.testing.assert_array_equal(matrix.values, frame)
