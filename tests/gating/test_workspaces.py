"""The right gates, matrix and scales reach each sample."""

import numpy as np
import pytest

import cytolake as cl
from cytolake.errors import InputError
from cytolake.formats.recording import Spillover
from cytolake.populations.gates import Gates
from tests.gating import documents as doc
from tests.gating.gated import events, lake_of, members, refusals, write

FILES = {"a one": 1, "b": 2, "c": 3}


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workspace")
    for name, seed in FILES.items():
        a, b = events(seed)
        own = Spillover(("A", "B"), ("A", "B"), ((1, seed / 10), (0, 1)), "")
        keywords = {"$FIL": f"tube {seed}.fcs", "$BTIM": f"10:00:0{seed}"}
        columns = {"A|CD3": a, "B|CD4": b, "Time": np.arange(500)}
        write(folder / "fcs" / f"{name}.fcs", columns, spillover=own, keywords=keywords)
    return lake_of(folder, folder / "fcs").cohort()


def bright(low=300):
    return doc.above("Bright", "Comp-B", low)


def test_each_sample_gets_its_own_gate_and_matrix_by_name_or_fil(cohort, tmp_path):
    file = doc.workspace(
        tmp_path / "w.wsp",
        doc.listed(1, "renamed.fcs", bright(100), spill=0.5, keywords={"$FIL": "tube 2.fcs"}),
        doc.listed(2, "A%20One.FCS", bright(200), spill=0.25),
    )
    found = members(cohort, file=file)
    for name, spill, low in (("a one", 0.25, 200), ("b", 0.5, 100)):
        a, b = events(FILES[name])
        assert (found[name]["Bright"] == (b - spill * a >= low)).all()
    assert "no sample with its file name" in refusals(cohort, file=file)["c"]


def test_namesakes_are_told_apart_by_folder_or_acquisition_or_else_refused(cohort, tmp_path):
    file = doc.workspace(
        tmp_path / "w.wsp",
        *(doc.listed(n, f"{n}/a one.fcs", doc.above("G", "A", n)) for n in (1, 2)),
        doc.listed(3, "old/b.fcs", doc.above("G", "A", 3)),
        doc.listed(4, "fcs/b.fcs", doc.above("G", "A", 400)),
        doc.listed(5, "c.fcs", doc.above("G", "A", 5), keywords={"$BTIM": "23:00:00"}),
    )
    assert (members(cohort, file=file)["b"]["G"] == (events(2)[0] >= 400)).all()
    reasons = refusals(cohort, file=file)
    assert "fits 2 samples" in reasons["a one"]
    assert "another acquisition" in reasons["c"]


@pytest.mark.parametrize(("matrix", "spill"), [("Acquisition-defined", 0.3), ("Edited", 0.5)])
def test_an_unlisted_sample_takes_the_groups_gates(cohort, tmp_path, matrix, spill):
    file = doc.workspace(
        tmp_path / "w.wsp",
        doc.listed(1, "a one.fcs", bright(100), spill=0.5, matrix=matrix),
        doc.listed(2, "b.fcs", bright(100), spill=0.5),
        groups=doc.group("Panel", [1], bright(300)),
    )
    a, b = events(3)
    found = members(cohort, file=file, group="Panel")
    assert (found["c"]["Bright"] == (b - spill * a >= 300)).all()
    done = cl.label(cohort, Gates(file=file, group="Panel"))
    assert "lacks c," in done.choices[0].reason
    assert [(o.name, "not in the group" in o.reason) for o in done.omissions] == [("b", True)]
    assert "`group`: Panel" in refusals(cohort, file=file)["c"]
    with pytest.raises(InputError, match="Did you mean 'Panel'"):
        members(cohort, file=file, group="Pannel")


def test_namesake_boolean_outside_and_time_gates(cohort, tmp_path):
    tree = [
        doc.above(
            "High", "A", 500, doc.above("B+", "B", 600), doc.combined("Not", "B-", "High/B+")
        ),
        doc.above("Low", "A", 500, doc.above("B+", "B", 400), inside=0),
        doc.combined("Or", "Either", "High/B+", "Low/B+"),
        doc.combined("And", "Late high", "High", "Late"),
        doc.above("Late", "Time", 2),
    ]
    found = members(cohort, file=doc.workspace(tmp_path / "w.wsp", doc.listed(1, "b.fcs", *tree)))
    (a, b), late = events(2), np.arange(500) >= 200
    high, low = (a >= 500) & (b >= 600), (a < 500) & (b >= 400)
    expected = {"High": a >= 500, "High/B+": high, "B-": (a >= 500) & ~high, "Low": a < 500}
    expected |= {"Low/B+": low, "Either": high | low, "Late": late, "Late high": late & (a >= 500)}
    assert found["b"].to_dict("list") == {name: mask.tolist() for name, mask in expected.items()}


def test_a_sample_with_another_tree_is_named_and_never_counted_as_zero(cohort, tmp_path):
    one, two, odd = (doc.above(name, "A", 5) for name in ("One", "Two", "Odd"))
    samples = [doc.listed(1, "a one.fcs", one, two), doc.listed(2, "b.fcs", one, two)]
    controls = [doc.listed(n, f"beads {n}.fcs", odd) for n in (4, 5, 6)]
    file = doc.workspace(
        tmp_path / "w.wsp",
        *[*samples, doc.listed(3, "c.fcs", one, odd), *controls],
        groups=doc.group("Compensation", [4, 5, 6]),
    )
    done = cl.label(cohort, Gates(file=file))
    assert (done.labels.names, done.samples) == (["One", "Two"], ["a one", "b"])
    assert "does not give it 'Two'" in done.omissions[0].reason
    assert "Odd" in done.choices[0].reason


@pytest.mark.parametrize(
    ("scale", "function"),
    [
        ('<log offset="1" decades="4">{}</log>', np.log),
        ('<fasinh T="1000" M="2" A="0">{}</fasinh>', lambda x: np.arcsinh(x * 0.049995)),
        ('<logicle T="1000" W="0" M="2" A="0">{}</logicle>', lambda x: np.arcsinh(x * 0.049995)),
        (doc.LINEAR, lambda x: x),
    ],
)
def test_a_polygons_edges_are_straight_on_the_workspaces_scale(cohort, tmp_path, scale, function):
    corners = doc.vertices([(2, 2), (990, 2), (2, 990)])
    gate = f"<PolygonGate>{doc.dimension('A')}{doc.dimension('B')}{corners}</PolygonGate>"
    sample = doc.listed(1, "b.fcs", doc.population("P", gate), scale=scale)
    a, b = events(2)
    expected = (a >= 2) & (b >= 2) & (function(a) + function(b) <= function(2) + function(990))
    assert (
        members(cohort, file=doc.workspace(tmp_path / "w.wsp", sample))["b"]["P"] == expected
    ).all()


def test_a_gate_at_the_end_of_a_log_axis_takes_the_negative_events_piled_there(cohort, tmp_path):
    gate = f"<RectangleGate>{doc.dimension('Comp-B', 1, 50)}</RectangleGate>"
    scale = '<log offset="1" decades="4">{}</log>'
    sample = doc.listed(1, "b.fcs", doc.population("Dim", gate), scale=scale, spill=1)
    a, b = events(2)
    found = members(cohort, file=doc.workspace(tmp_path / "w.wsp", sample))
    assert (found["b"]["Dim"] == (b - a < 50)).all()


@pytest.mark.parametrize(
    ("sample", "message"),
    [
        (doc.listed(1, "b.fcs", doc.population("Q1", "<CurlyQuad/>")), "'Q1'.*'CurlyQuad' is not"),
        (doc.listed(1, "b.fcs", bright(), scale="<miltenyi>{}</miltenyi>"), "'miltenyi' is not"),
        (doc.listed(1, "b.fcs"), "holds no gate"),
    ],
)
def test_what_is_unsupported_is_refused_by_name(cohort, tmp_path, sample, message):
    with pytest.raises(InputError, match=message):
        members(cohort, file=doc.workspace(tmp_path / "w.wsp", sample))


def test_exported_channels_are_not_compensated_again(tmp_path):
    a, b = events(1)
    cohort = lake_of(tmp_path, write(tmp_path / "x.fcs", {"Comp-A": a, "Comp-B": b})).cohort()
    file = doc.workspace(tmp_path / "w.wsp", doc.listed(1, "x.fcs", bright(), spill=0.5))
    assert (members(cohort, file=file)["x"]["Bright"] == (b >= 300)).all()
    raw = doc.workspace(tmp_path / "raw.wsp", doc.listed(1, "x.fcs", doc.above("G", "B", 3)))
    with pytest.raises(InputError, match="before compensation, but the sample has only Comp-B"):
        members(cohort, file=raw)
