from dataclasses import replace

import numpy as np
import pytest
from flowutils import compensate, transforms

from cytolake.formats.matrices import read_spillover
from cytolake.formats.panel_sheets import read_panel_sheet
from cytolake.prepare import Arcsinh, jitter, make_recipe, scale_conflict
from tests.prepare.samples import prepared, read, settle, untransformed


def cohort(data, name):
    return [read(path) for path in sorted((data / "cohorts" / name).glob("[fc]*/*.*"))]


def probes(samples):
    return [replace(s, stored=s.stored[:: max(1, len(s.stored) // 1000)]) for s in samples]


def test_leukaemia_is_untouched(data):
    samples = cohort(data, "leukaemia")
    preparation, _ = settle(probes(samples))
    assert len(samples) == 188
    assert preparation.markers == ("CD10", "CD19", "CD20", "CD34", "CD38", "CD45", "CD58", "CD66")
    for sample in samples:
        recipe = make_recipe(sample.header, preparation)
        np.testing.assert_array_equal(recipe.apply(sample.stored), sample.stored[:, :8])
        assert scale_conflict(recipe, sample.stored) is None
        spread = jitter(sample.stored, np.random.default_rng(0))
        np.testing.assert_array_equal(spread[:, :8], sample.stored[:, :8])


def test_bcrxl_gets_its_markers_and_shows_its_response(data):
    samples = cohort(data, "bcrxl")
    preparation, _ = settle(probes(samples))
    assert (len(preparation.markers), preparation.transform) == (24, Arcsinh(cofactor=5))
    medians = []
    for sample in samples:
        assert scale_conflict(make_recipe(sample.header, preparation), sample.stored) is None
        events = prepared(sample, preparation)
        medians.append(np.median(events["pS6"][(events["CD20"] > 2) & (events["CD3"] < 1)]))
    stimulated, resting = np.round(medians, 2).reshape(8, 2).T
    assert [min(resting), max(resting), min(stimulated), max(stimulated)] == [
        0.21,
        0.85,
        3.38,
        4.18,
    ]


def test_activation_is_compensated_exactly_once(data):
    folder, samples = data / "cohorts" / "activation", cohort(data, "activation")
    aliases = read_panel_sheet(folder / "Activation-Experiment-Markers.csv").aliases
    assert settle(probes(samples), aliases=aliases)[0].markers == (
        ("CD4", "CD8", "CD11c", "CD44", "CD69", "Va2")
    )
    preparation, _ = settle(probes(samples))

    def shares(matrix):
        found = []
        for sample in samples:
            events, at = (
                prepared(replace(sample, matrix=matrix), preparation),
                preparation.transform,
            )
            cd8 = (sample.stored[:, 0] > 40000) & (events["PE-A"] > at(3000))
            cd8 &= events["Alexa Fluor 405-A"] < at(1000)
            cd8 &= events["Alexa Fluor 488-A"] > at(1500)
            found.append(100 * np.mean(events["7-AAD-A"][cd8] > at(1000)))
        return found

    assert shares(None) == pytest.approx([11.5, 9.6, 18.9, 29.0], abs=0.05)
    authors = read_spillover(folder / "Compensation-Spillover-Matrix.csv")
    assert shares(authors) == pytest.approx([6, 6, 13, 23], abs=0.5)
    assert min(shares("none")) > 95


def test_flowcyt_tables_get_their_markers(data):
    preparation, _ = settle(probes(cohort(data, "flowcyt")))
    assert " ".join(preparation.markers) == "CD7 CD13 CD14 CD16 CD19 CD33 CD34 CD45 CD117 HLA"
    assert (preparation.compensation, preparation.transform.name) == ("if-present", "logicle")


def test_a_real_file_agrees_with_flowutils(data):
    sample = read(data / "cohorts" / "activation" / "fcs" / "Activation_25.fcs")
    spillover = sample.header.spillover
    expected = compensate.compensate(
        sample.stored[:, 6:17].astype(float), np.array(spillover.values)
    )
    linear = make_recipe(sample.header, untransformed(*spillover.dyes)).apply(sample.stored)
    np.testing.assert_allclose(linear, expected, rtol=0, atol=1e-8)
    preparation, _ = settle([sample], markers=spillover.dyes)
    expected = transforms.logicle(expected, None, w=preparation.transform.w)
    found = make_recipe(sample.header, preparation).apply(sample.stored)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-8)


def test_every_instruments_file_is_prepared_with_no_setting(data):
    paths = sorted((data / "fcs").glob("*.fcs"))
    assert len(paths) == 35
    for path in paths:
        sample = read(path)
        preparation, _ = settle(probes([sample]))
        expected = "arcsinh" if path.name.startswith("cytof") else "logicle"
        assert preparation.transform.name == expected, path.name
        recipe = make_recipe(sample.header, preparation)
        assert np.isfinite(recipe.apply(sample.stored)).all(), path.name
        assert scale_conflict(recipe, sample.stored) is None, path.name
