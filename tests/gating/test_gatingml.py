"""Gating-ML beyond the compliance set: gaps, damaged files, and values prepared already."""

import numpy as np
import pytest

import cytolake as cl
from cytolake.errors import InputError
from cytolake.formats.recording import Spillover
from cytolake.gating import markup, plan
from cytolake.gating.files import read_gates
from cytolake.populations.gates import Gates
from tests.gating import documents as doc
from tests.gating.gated import events, lake_of, members, refusals, write

LOG = '<transformation id="log" {}><flog T="1000" M="3"/></transformation>'
SPILL = Spillover(("A", "B"), ("A", "B"), ((1, 0.5), (0, 1)), "")
GATE = doc.interval("G", "A", 1)


def test_nan_events_are_in_no_gate_and_are_tallied(tmp_path, monkeypatch):
    monkeypatch.setattr(plan, "ROWS", 64)
    (a, b), (c, _) = events(1), events(2)
    a[::50], b[1:4], c[4] = np.nan, -5, np.nan
    cohort = lake_of(tmp_path, write(tmp_path / "x.fcs", {"A": a, "B": b, "C": c})).cohort()
    file = doc.gatingml(
        tmp_path / "g.xml",
        *[doc.negation("Not A", "A+"), doc.interval("A+", "A", 500), LOG.format("")],
        *[doc.interval("B+", "B", 2 / 3, scale="log"), doc.negation("Not B", "B+")],
    )
    found, known = members(cohort, file=file)["x"], ~np.isnan(a)
    assert not found[~known].any(axis=None)
    assert (found["Not A"] == (a < 500)).all()
    assert (found["Not B"] == (known & (b > 0) & (b < 100))).all()
    assert [o.count for o in cl.label(cohort, Gates(file=file)).omissions] == [10, 3]
    bounded = [LOG.format('boundMin="0"'), doc.interval("Dim", "B", 0, 2 / 3, scale="log")]
    found = members(cohort, file=doc.gatingml(tmp_path / "bounded.xml", *bounded))
    assert (found["x"]["Dim"] == (b < 100)).all()


def test_a_missing_channel_refuses_only_its_sample(tmp_path):
    for seed, name in enumerate(["FSC-A", "FSC-H"]):
        write(
            tmp_path / "fcs" / f"{seed}.fcs", dict(zip([name, "B|CD4"], events(seed), strict=True))
        )
    cohort = lake_of(tmp_path, tmp_path / "fcs").cohort()
    file = doc.gatingml(tmp_path / "g.xml", doc.interval("Big", "FSC-A", 500))
    cause = "no channel or marker 'FSC-A'. Did you mean 'FSC-H'?"
    for settings in ({"file": file}, {"gates": [{"name": "Big", "rectangle": {"FSC-A": (0, 1)}}]}):
        reasons = refusals(cohort, **settings)
        assert list(reasons) == ["1"]
        assert cause in reasons["1"]


def test_prepared_values_are_not_prepared_again(tmp_path):
    a, b = events(1)
    done = lake_of(tmp_path / "done", write(tmp_path / "done/x.fcs", {"A": a / 999, "B": b / 999}))
    logged = doc.gatingml(
        tmp_path / "a.xml", LOG.format(""), doc.interval("G", "A", 0, scale="log")
    )
    for cohort in (
        done.cohort(),
        done.cohort(markers=["A"], transform="none", compensation="none"),
    ):
        with pytest.raises(InputError, match="transformed already"):
            members(cohort, file=logged)
    plain = doc.gatingml(tmp_path / "b.xml", doc.interval("G", "B", 0.5, matrix="FCS"))
    assert (members(done.cohort(), file=plain)["x"]["G"] == (b / 999 >= 0.5)).all()

    raw = lake_of(tmp_path, write(tmp_path / "x.fcs", {"A": a, "B": b}, spillover=SPILL))
    assert (members(raw.cohort(), file=plain)["x"]["G"] == (b - a / 2 >= 0.5)).all()
    with pytest.raises(InputError, match="`compensation` is `none`"):
        members(raw.cohort(compensation="none"), file=plain)


def test_an_unreadable_matrix_is_not_taken_for_none(tmp_path):
    a, b = events(1)
    file = write(tmp_path / "x.fcs", {"A": a, "B": b}, keywords={"SPILL": "2,A,B,1,x,0"})
    gates = doc.gatingml(tmp_path / "g.xml", doc.interval("G", "B", 5, matrix="FCS"))
    with pytest.raises(InputError, match="own matrix, which cannot be read"):
        members(lake_of(tmp_path, file).cohort(), file=gates)


@pytest.mark.parametrize(("inverted", "rows"), [(0, [[1, 0.5], [0, 1]]), (1, [[1, -0.5], [0, 1]])])
def test_a_matrix_may_be_inverted_already(tmp_path, inverted, rows):
    def named(*names):
        return "".join(f'<fcs-dimension name="{name}"/>' for name in names)

    spectra = ("".join(f'<coefficient value="{value}"/>' for value in row) for row in rows)
    matrix = (
        f'<spectrumMatrix id="M" matrix-inverted-already="{inverted}">'
        f"<fluorochromes>{named('FITC', 'PE')}</fluorochromes><detectors>{named(*'AB')}</detectors>"
        f"{''.join(f'<spectrum>{row}</spectrum>' for row in spectra)}</spectrumMatrix>"
    )
    a, b = events(1)
    cohort = lake_of(tmp_path, write(tmp_path / "x.fcs", {"A": a, "B": b})).cohort()
    file = doc.gatingml(tmp_path / "g.xml", matrix, doc.interval("G", "PE", 200, matrix="M"))
    assert (members(cohort, file=file)["x"]["G"] == (b - a / 2 >= 200)).all()


@pytest.mark.parametrize(
    ("inner", "message"),
    [
        (doc.interval("G", "A", parent="H") + doc.negation("H", "G"), "in a circle"),
        (GATE + doc.interval("H", "A", parent="g"), "parent 'g', which is no gate. Did you mean"),
        (GATE + GATE, "Several gates are called 'G'"),
        ('<DecisionTreeGate id="G"/>', "'DecisionTreeGate' is not supported"),
        (doc.interval("G", "A", "1,5"), "'1,5' for `min`"),
        (doc.interval("G", "A", "NaN"), "finite number"),
        (doc.interval("G", "A", 2, 1), "lower limit is above"),
        (doc.interval("G", "A", matrix="Fcs"), "matrix 'Fcs', which is not defined"),
        (LOG.format("").replace("1000", "0") + doc.interval("G", "A", scale="log"), "is invalid"),
        ('<PolygonGate id="G"/>', "3 to 10,000 vertices"),
        ('<RectangleGate id="G"/>', "0 dimensions"),
        ("<a>" * 300 + "</a>" * 300, "nested over 200 deep"),
        (GATE * 1001, "over 1,000 gates"),
        (GATE[:-9], "well-formed XML"),
        ("", "holds no gate"),
    ],
    ids=lambda value: value[:25],
)
def test_a_wrong_file_is_refused_with_its_name_and_the_cause(tmp_path, inner, message):
    with pytest.raises(InputError, match=rf"g\.xml: .*{message}"):
        read_gates(str(doc.gatingml(tmp_path / "g.xml", inner)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('<!DOCTYPE a [<!ENTITY b "c">]><Gating-ML>&b;</Gating-ML>', "DOCTYPE"),
        ('<?xml version="1.0" encoding="unheard-of"?><a/>', "well-formed"),
        ("<html/>", "starts with <html>"),
        ("PK\x03\x04", "archive"),
        ("<a>" + "<b/>" * 60 + "</a>", "over 50 elements"),
        ("<a/>" * 300, "larger than"),
    ],
    ids=lambda value: value[:12],
)
def test_other_files_and_large_ones_are_refused(tmp_path, monkeypatch, text, message):
    monkeypatch.setattr(markup, "MAX_BYTES", 1000)
    monkeypatch.setattr(markup, "MAX_ELEMENTS", 50)
    (tmp_path / "g.xml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_gates(str(tmp_path / "g.xml"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_from_windows_read_the_same(tmp_path, encoding):
    clean = doc.gatingml(tmp_path / "clean.xml", doc.interval("Größe", "A", 1))
    (tmp_path / "g.xml").write_text(clean.read_text().replace("><", ">\r\n<"), encoding)
    assert read_gates(str(tmp_path / "g.xml")).content == read_gates(str(clean)).content
