from dataclasses import replace

import jsonschema
import numpy as np
import pytest
from sklearn.decomposition import PCA

from cytolake.errors import InputError, UsageError
from cytolake.formats.recording import Channel, Header
from cytolake.prepare import (
    Arcsinh,
    NoTransform,
    Preparation,
    Probe,
    make_recipe,
    resolve,
    scale_conflict,
)
from tests.prepare.samples import header, intensities, matrix, prepared, reason_for, settle

MARKERS = ("CD3", "CD4", "CD8", "CD19")
SPILL = matrix(MARKERS, np.eye(4) + 0.05 * np.eye(4, k=1))
RAW = Probe(header(*MARKERS, spillover=SPILL), intensities(4) @ np.array(SPILL.values))
TRANSFORMED = replace(RAW, stored=np.arcsinh(RAW.stored / 150))


def test_raw_fluorescence_is_compensated_and_gets_logicle():
    preparation, choices = settle([RAW])
    assert (preparation.compensation, preparation.transform.name) == ("file", "logicle")
    assert (preparation.transform.t, preparation.transform.m) == (262144, 4.5)
    # The 5th percentile of the negative half of N(0, 100) is -196.
    assert preparation.transform.w == pytest.approx((4.5 - np.log10(262144 / 196)) / 2, abs=0.05)
    settings = ["markers", "stored_values", "compensation", "transform"]
    assert [choice.setting for choice in choices] == [f"prepare.{name}" for name in settings]


def test_mass_cytometry_gets_arcsinh_5():
    counts = np.random.default_rng(0).poisson(3.0, (500, 2))
    preparation, _ = settle([Probe(header("Nd142Di=CD19", "Er170Di=CD3"), counts)])
    assert (preparation.compensation, preparation.transform) == ("if-present", Arcsinh(cofactor=5))


@pytest.mark.parametrize(("stated", "top"), [(4194304, 4194304), (None, 131072), (1024, 131072)])
def test_the_top_of_the_scale_is_the_range_if_that_is_plausible(stated, top):
    head = Header(tuple(Channel(marker, range=stated) for marker in MARKERS), None)
    assert settle([Probe(head, RAW.stored.clip(max=1e5) * 1.2)])[0].transform.t == top


def test_transformed_values_are_left_alone_despite_their_matrix():
    preparation, _ = settle([TRANSFORMED])
    assert (preparation.compensation, preparation.transform) == ("none", NoTransform())
    recipe = make_recipe(RAW.header, preparation, SPILL)
    np.testing.assert_array_equal(recipe.apply(TRANSFORMED.stored), TRANSFORMED.stored)


@pytest.mark.parametrize("wish", [{"transform": "arcsinh"}, {"compensation": "file"}])
def test_preparing_them_again_takes_an_explicit_word(wish):
    with pytest.raises(UsageError, match="transformed already"):
        settle([TRANSFORMED], **wish)
    preparation, _ = settle([TRANSFORMED], stored_values="unchecked", **wish)
    assert scale_conflict(make_recipe(RAW.header, preparation), TRANSFORMED.stored) is None


@pytest.mark.parametrize(("usual", "odd"), [(RAW, TRANSFORMED), (TRANSFORMED, RAW)])
def test_a_sample_on_another_scale_is_caught_and_moves_no_estimate(usual, odd):
    preparation, _ = settle([odd, usual, usual])
    assert preparation == settle([usual, usual])[0]
    recipe = make_recipe(usual.header, preparation)
    assert scale_conflict(recipe, usual.stored) is None
    assert "Its values look" in scale_conflict(recipe, odd.stored)
    assert scale_conflict(recipe, odd.stored[:0]) is None


def test_one_dim_marker_is_not_taken_for_transformed():
    stored = RAW.stored.copy()
    stored[:, 0] = TRANSFORMED.stored[:, 0]
    assert settle([replace(RAW, stored=stored)], markers=["CD3"])[0].stored_values == "raw"


def test_a_sample_without_the_matrix_that_others_have_is_refused():
    bare = Probe(header(*MARKERS), RAW.stored)
    preparation, _ = settle([RAW, bare])
    with pytest.raises(InputError, match="no usable spillover matrix"):
        make_recipe(bare.header, preparation)
    assert make_recipe(bare.header, preparation, "none").compensated == "not compensated"
    assert "carries a matrix" in make_recipe(RAW.header, preparation, "none").compensated


def test_constant_and_empty_markers_are_dropped_unless_asked_for():
    stored = RAW.stored.copy()
    stored[:, 1], stored[:, 2] = 7.0, np.nan
    probe = Probe(header(*MARKERS), stored)
    preparation, choices = settle([probe])
    assert preparation.markers == ("CD3", "CD19")
    assert "CD4, CD8" in reason_for("markers", choices)
    assert settle([probe], markers=MARKERS)[0].markers == MARKERS
    with pytest.raises(InputError, match="No marker varies"):
        settle([Probe(header(*MARKERS), stored[:1])])


@pytest.mark.parametrize("transform", ["logicle", "arcsinh", "hyperlog", "linear", "none"])
def test_scatter_gets_the_spread_of_a_marker(transform):
    scatter = np.random.default_rng(0).normal(9e5, 2e5, 1000)
    probe = Probe(header(*MARKERS, "SSC-A"), np.column_stack([RAW.stored, scatter]))
    preparation, _ = settle([probe], markers=[*MARKERS, "ssc.a"], transform=transform)
    events = prepared(probe, preparation)
    assert 0.5 < np.ptp(events["SSC-A"]) / np.ptp(events["CD3"]) < 2
    assert np.corrcoef(events["SSC-A"], scatter)[0, 1] == pytest.approx(1)


def test_scatter_can_be_analysed_alone():
    probe = Probe(header("FSC-A", "SSC-A", "CD3"), np.abs(intensities(3)))
    events = prepared(probe, settle([probe], markers=["FSC-A", "SSC-A"])[0])
    assert np.ptp(np.quantile(events["FSC-A"], [0.005, 0.995])) == pytest.approx(1, abs=0.05)


def test_given_parameters_are_kept_and_the_rest_chosen():
    wishes = {"transform": {"name": "logicle", "w": 1.25}, "marker_transforms": {"cd4": "arcsinh"}}
    preparation, _ = settle([RAW], **wishes)
    assert (preparation.transform.w, preparation.transform.t) == (1.25, 262144)
    cofactor = preparation.marker_transforms["CD4"].cofactor
    assert cofactor == pytest.approx(196, rel=0.3)
    linear = RAW.stored @ np.linalg.inv(SPILL.values)
    expected = np.arcsinh(linear[:, 1] / cofactor)
    np.testing.assert_allclose(prepared(RAW, preparation)["CD4"], expected, atol=1e-8)


def test_sma_is_pca_of_events_less_their_own_mean():
    recipe = make_recipe(RAW.header, settle([RAW], sma=2)[0])
    assert (recipe.columns, recipe.without_projection().columns) == (("SMA1", "SMA2"), MARKERS)
    assert recipe.without_projection().key == make_recipe(RAW.header, settle([RAW])[0]).key
    assert recipe.key != recipe.without_projection().key
    events = recipe.without_projection().apply(RAW.stored)
    expected = PCA(2).fit_transform(events - events.mean(axis=1, keepdims=True))
    np.testing.assert_allclose(recipe.apply(RAW.stored), expected, atol=1e-5)


def test_sma_is_tied_to_its_markers():
    preparation, _ = settle([RAW], sma=2)
    reordered = preparation.model_copy(update={"markers": MARKERS[::-1]})
    np.testing.assert_allclose(prepared(RAW, reordered)["SMA1"], prepared(RAW, preparation)["SMA1"])
    with pytest.raises(UsageError, match="fitted on other markers"):
        make_recipe(RAW.header, preparation.model_copy(update={"markers": MARKERS[:3]}))
    with pytest.raises(UsageError, match="more markers than dimensions"):
        settle([RAW], sma=4)


def test_a_resolved_preparation_is_plain_data_and_stays_as_it_is():
    preparation, _ = settle([RAW], sma=2, marker_transforms={"CD4": "arcsinh"})
    assert preparation.resolved
    assert not Preparation().resolved
    written = preparation.model_dump(mode="json")
    assert list(written["marker_transforms"]["CD4"]) == ["name", "cofactor"]
    assert Preparation(**written) == preparation
    assert resolve(preparation, []) == (preparation, [])
    assert resolve(preparation, [RAW], drop_constant=True) == (preparation, [])
    for document in (written, {"transform": "arcsinh", "sma": 4}):
        jsonschema.validate(document, Preparation.model_json_schema())
