"""Faults that users have reported against other software, each on a small written file."""

import numpy as np
import pytest

from cytolake.errors import InputError
from cytolake.formats.fcs.write import write_fcs
from cytolake.prepare import (
    Logicle,
    Preparation,
    Probe,
    choose_markers,
    make_recipe,
    missing_markers,
    unused_channels,
)
from tests.prepare.samples import (
    channels,
    intensities,
    matrix,
    prepared,
    read,
    reason_for,
    settle,
    untransformed,
)

SPILL = np.array([[1, 0.25], [0.125, 1]])
TRUE = np.round(intensities(2) / 8) * 8


@pytest.fixture
def written(tmp_path):
    def write(names, events, spillover=None):
        write_fcs(tmp_path / "sample.fcs", events, channels(*names), spillover=spillover)
        return read(tmp_path / "sample.fcs")

    return write


def test_20_matrix_channels_and_file_channels_differ(written):
    stored = np.column_stack([TRUE[:, 0], (TRUE @ SPILL)[:, ::-1]])
    sample = written(["APC-A", "PE-A", "FITC-A"], stored, matrix(["FITC-A", "PE-A"], SPILL))
    preparation = untransformed("FITC-A", "PE-A", "APC-A")
    found = make_recipe(sample.header, preparation).apply(sample.stored)
    np.testing.assert_allclose(found, TRUE[:, [0, 1, 0]], atol=1e-9)
    with pytest.raises(InputError, match="lacks: BV421-A"):
        make_recipe(sample.header, preparation, matrix(["FITC-A", "BV421-A"], SPILL))


def test_21_compensated_exports_among_raw_files(written):
    spillover = matrix(["FITC-A", "PE-A"], SPILL)
    samples = [
        written(["FITC-A", "PE-A"], TRUE @ SPILL, spillover),
        written(["FJComp-FITC-A", "FJComp-PE-A"], TRUE, spillover),
        written(["Comp-FITC-A", "Comp-PE-A"], TRUE),
    ]
    preparation, _ = settle(samples)
    for sample in samples:
        found = make_recipe(sample.header, preparation).apply(sample.stored)
        np.testing.assert_allclose(found, preparation.transform(TRUE), atol=1e-12)


@pytest.mark.parametrize("stained", [True, False])
def test_22_a_mass_spillover_matrix_is_not_square(written, stained):
    metals = ["Nd142Di", "Nd143Di", "Nd144Di"]
    values = np.array([[1, 0.125, 0.25], [0, 1, 0.5]])
    own = TRUE[::-1, 0] if stained else intensities(1, seed=1)[:, 0] / 100
    names = ["Nd142Di=CD3", "Nd143Di=CD4", "Nd144Di=CD8" if stained else "Nd144Di"]
    sample = written(names, TRUE @ values + np.outer(own, [0, 0, 1]))
    markers = ["CD3", "CD4", "CD8"][: 2 + stained]
    recipe = make_recipe(sample.header, untransformed(*markers), matrix(metals[:2], values, metals))
    fitted = np.linalg.lstsq(values.T, sample.stored.T.astype(float))[0].T
    expected = np.column_stack([TRUE, own]) if stained else fitted
    np.testing.assert_allclose(recipe.apply(sample.stored), expected, atol=1e-8)


def test_23_the_same_channels_in_another_order(written):
    first = written(["FITC-A=CD3", "PE-A=CD4"], TRUE)
    second = written(["PE-A=CD4", "FITC-A=CD3"], TRUE[:, ::-1])
    preparation, _ = settle([first, second])
    np.testing.assert_equal(prepared(first, preparation), prepared(second, preparation))


def test_24_channels_and_spellings_differ(written):
    headers = {
        "a": written(["FL1-A=HLA-DR", "FITC-A=GFP", "FL3-A=CD8"], intensities(3)).header,
        "b": written(["FL1-A=HLADR", "FITC-A"], intensities(2)).header,
    }
    preparation, _ = choose_markers(headers, Preparation(aliases={"FITC-A": "GFP"}))
    assert preparation.markers == ("GFP", "HLA-DR")
    assert [o.name for o in unused_channels(headers, preparation)] == ["CD8 on FL3-A"]
    union = untransformed("GFP", "HLA-DR", "CD8").model_copy(update={"aliases": {"FITC-A": "GFP"}})
    assert missing_markers(headers["b"], union) == ["CD8"]
    with pytest.raises(InputError, match="lacks CD8"):
        make_recipe(headers["b"], union)


def test_27_the_estimated_logicle_width_is_negative(written):
    sample = written(["FITC-A=CD3", "PE-A=CD4"], TRUE.clip(min=-1))
    preparation, choices = settle([sample])
    assert preparation.transform == Logicle(t=262144, w=0.25, m=4.5)
    assert "clamped from -0.46 to 0.25" in reason_for("transform", choices)


def test_28_the_top_of_the_scale_maps_to_one(written):
    sample = written(["CD3"], [[262144], [0]])
    preparation, _ = settle([sample], transform=Logicle(t=262144, w=0.5, m=4.5))
    np.testing.assert_allclose(prepared(sample, preparation)["CD3"], [1, 0.5 / 4.5], atol=1e-9)


def test_29_values_beyond_the_fitted_range_stay_finite_and_nan_stays_nan(written):
    preparation, _ = settle([Probe(written(["CD3", "CD4"], TRUE).header, TRUE)])
    events = prepared(written(["CD3", "CD4"], [[3e38, np.nan], [-3e38, 0]]), preparation)
    assert 1 < events["CD3"][0] < 10
    assert -10 < events["CD3"][1] < 0
    assert np.isnan(events["CD4"]).tolist() == [True, False]
