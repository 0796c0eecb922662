import pickle
from dataclasses import replace

import numpy as np
import pytest
from flowutils import compensate, transforms
from hypothesis import given
from hypothesis import strategies as st

from cytolake.errors import InputError, UsageError
from cytolake.formats.recording import Channel, Header
from cytolake.prepare import Logicle, Preparation, Probe, choose_markers, make_recipe, scale
from tests.prepare.samples import header, intensities, matrix, prepared, settle, untransformed

DYES = ["FITC-A", "PE-A", "APC-A"]
SPILL = np.array([[1, 0.2, 0.01], [0.05, 1, 0.1], [0.002, 0.03, 1]])
RAW = header(*DYES, spillover=matrix(DYES, SPILL))
LOGICLE = Preparation(markers=DYES, compensation="file", transform=Logicle(t=262144, w=1, m=4.5))


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32"])
def test_agrees_with_flowutils(dtype):
    stored = intensities(3).astype(dtype)
    compensated = compensate.compensate(stored.astype(float), SPILL)
    found = make_recipe(RAW, untransformed(*DYES)).apply(stored)
    np.testing.assert_allclose(found, compensated, rtol=0, atol=1e-9)
    found = make_recipe(RAW, LOGICLE).apply(stored)
    assert found.flags.c_contiguous
    np.testing.assert_allclose(found, transforms.logicle(compensated, None, w=1), atol=1e-8, rtol=0)


def test_amplifiers_and_gains_come_before_compensation():
    amplified = (
        Channel("FITC-A", range=1024, decades=4, offset=0.1),
        Channel("PE-A", range=1024, gain=2.5),
        Channel("APC-A", range=1024),
    )
    stored = np.random.default_rng(0).integers(0, 1024, (300, 3))
    linear = np.column_stack([0.1 * 10 ** (stored[:, 0] / 256), stored[:, 1] / 2.5, stored[:, 2]])
    np.testing.assert_allclose(scale.linear(stored, amplified), linear, rtol=1e-13)
    found = make_recipe(replace(RAW, channels=amplified), untransformed(*DYES)).apply(stored)
    np.testing.assert_allclose(found, linear @ np.linalg.inv(SPILL), atol=1e-9)


@given(st.lists(st.integers(0, 1000), max_size=6), st.sampled_from([None, 2]))
def test_a_row_is_the_same_in_any_chunk_or_company(cuts, sma):
    stored = intensities(3)
    recipe = make_recipe(RAW, settle([Probe(RAW, stored)], sma=sma)[0])
    order = np.random.default_rng(0).permutation(1000)
    chunks = [recipe.apply(np.asfortranarray(c)) for c in np.split(stored[order], sorted(cuts))]
    np.testing.assert_array_equal(np.concatenate(chunks), recipe.apply(stored)[order])


def test_nan_reaches_only_the_markers_that_depend_on_it():
    one_way = matrix(DYES, [[1, 0.3, 0], [0, 1, 0], [0.1, 0, 1]])
    stored = np.where(np.eye(3), np.nan, 100.0)
    found = np.isnan(make_recipe(RAW, LOGICLE, one_way).apply(stored))
    assert found.tolist() == [[True, True, False], [False, True, False], [True, True, True]]


def test_unmixing_agrees_with_least_squares_and_dyes_are_markers():
    detectors = [f"B{number}-A" for number in range(1, 7)]
    spectra = np.random.default_rng(0).random((3, 6))
    spectral = matrix(["CD3 FITC", "CD4 PE", "Live/Dead"], spectra, detectors)
    head, stored = header(*detectors), intensities(3) @ spectra + intensities(6, seed=1) / 100
    preparation, _ = choose_markers({"a": head}, Preparation(compensation="spectra.csv"), spectral)
    assert preparation.markers == ("CD3", "CD4")
    recipe = make_recipe(head, untransformed("CD3", "CD4"), spectral)
    expected = compensate.compensate_spectral_ols(stored, spectra, list(range(6)))
    np.testing.assert_allclose(recipe.apply(stored), expected[:, :2], rtol=0, atol=1e-7)
    assert recipe.compensated.startswith("unmixed")
    own = Probe(replace(head, spillover=spectral), stored)
    assert list(prepared(own, settle([own])[0])) == ["CD3", "CD4"]


def test_values_that_are_unmixed_already_pass_through():
    spectral = matrix(["CD3", "CD4"], [[1, 0.5, 0.1], [0.1, 0.6, 1]], ["B1-A", "B2-A", "B3-A"])
    recipe = make_recipe(header("CD3", "CD4", spillover=spectral), untransformed("CD3", "CD4"))
    np.testing.assert_array_equal(recipe.apply(intensities(2)), intensities(2))


@pytest.mark.parametrize(
    ("dyes", "detectors"),
    [
        (["FITC.A", "pe-a", "Comp-APC-A"], None),
        (["CD3", "CD4", "CD8"], None),
        (["FITC", "PE", "APC"], DYES),
        (["green dye", "yellow dye", "red dye"], DYES),
    ],
)
def test_a_users_matrix_is_matched_by_plain_spelling(dyes, detectors):
    head = header("APC-A=CD8", "FITC-A=CD3", "PE-A=CD4")
    recipe = make_recipe(head, untransformed("CD3", "CD4", "CD8"), matrix(dyes, SPILL, detectors))
    stored = (intensities(3) @ SPILL)[:, [2, 0, 1]]
    np.testing.assert_allclose(recipe.apply(stored), intensities(3), atol=1e-8)


def test_a_file_with_raw_and_compensated_copies_is_compensated_once():
    head = header(*DYES, *(f"Comp-{dye}" for dye in DYES), spillover=RAW.spillover)
    stored = intensities(6)
    for given_matrix in (None, RAW.spillover):
        recipe = make_recipe(head, untransformed(*DYES), given_matrix)
        np.testing.assert_array_equal(recipe.apply(stored), stored[:, 3:])
        assert recipe.compensated == "compensated already"


def test_an_identity_matrix_is_no_work():
    identity = matrix([*DYES, "not recorded"], np.eye(4))
    assert make_recipe(RAW, LOGICLE, identity).key == make_recipe(RAW, LOGICLE, "none").key


@pytest.mark.parametrize(
    ("names", "spillover", "message"),
    [
        (DYES, None, "no usable spillover matrix"),
        (DYES[:2], None, "lacks APC-A"),
        (DYES, matrix(DYES, [[1, 1, 0], [1, 1, 0], [0, 0, 1]]), "singular"),
        (DYES, matrix(DYES, [[1, 0.1], [0.1, 1], [0.5, 0.5]], DYES[:2]), "singular"),
        (DYES, matrix(DYES, SPILL * np.nan), "non-numbers"),
        (DYES, matrix(["FL1", "FL2", "FL3"], SPILL), "lacks: FL1, FL2, FL3"),
        (DYES, matrix(["FITC-A", "FITC.A", "PE-A"], SPILL), "one channel twice"),
        (["Comp-FITC-A", *DYES[1:]], matrix(DYES, SPILL), "raw channels .* lacks: FITC-A"),
    ],
)
def test_what_cannot_be_compensated_is_refused(names, spillover, message):
    with pytest.raises(InputError, match=message):
        make_recipe(header(*names, spillover=spillover), LOGICLE)


def test_a_matrix_for_the_other_pulse_is_refused():
    heights = [dye.replace("-A", "-H") for dye in DYES]
    with pytest.raises(InputError, match="compensates FITC-H, but FITC-A is analysed"):
        make_recipe(header(*DYES, *heights), LOGICLE, matrix(heights, SPILL))


def test_wrong_calls_are_refused():
    with pytest.raises(UsageError, match="still to be chosen"):
        make_recipe(RAW, Preparation(markers=DYES))
    with pytest.raises(UsageError, match=r"spill\.csv"):
        make_recipe(RAW, untransformed(*DYES, compensation="spill.csv"))
    with pytest.raises(InputError, match="3 channels"):
        make_recipe(RAW, LOGICLE).apply(intensities(2))


def test_the_key_follows_the_values_and_nothing_else():
    recipe = make_recipe(RAW, LOGICLE)
    renamed = Header(tuple(Channel(dye, f"CD{i}") for i, dye in enumerate(DYES)), 7, RAW.spillover)
    same = LOGICLE.model_copy(update={"markers": ("CD0", "CD1", "CD2")})
    assert make_recipe(renamed, same).key == recipe.key
    gained = replace(RAW, channels=(Channel("FITC-A", gain=2), *RAW.channels[1:]))
    others = [
        make_recipe(RAW, LOGICLE, "none"),
        make_recipe(RAW, LOGICLE, matrix(DYES, SPILL.T)),
        make_recipe(RAW, untransformed(*DYES)),
        make_recipe(gained, LOGICLE),
        make_recipe(replace(RAW, channels=RAW.channels[::-1]), LOGICLE),
        make_recipe(RAW, LOGICLE.model_copy(update={"markers": tuple(DYES[::-1])})),
    ]
    assert len({one.key for one in (recipe, *others)}) == 7


def test_a_recipe_travels_light():
    recipe = make_recipe(RAW, LOGICLE)
    events = recipe.apply(intensities(3))
    pickled = pickle.dumps(recipe)
    assert len(pickled) < 2000
    np.testing.assert_array_equal(pickle.loads(pickled).apply(intensities(3)), events)
