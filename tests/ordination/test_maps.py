import numpy as np
import pytest
import skbio
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from cytolake.errors import CytolakeWarning, InputError, UsageError
from cytolake.ordination import pcoa, place
from tests.ordination.geometry import distances


def cloud(n, seed=0):
    return np.random.default_rng(seed).normal(size=(n, 6)) * [6, 5, 4, 3, 2, 1]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("power", [1, 0.5])
def test_the_map_agrees_with_scikit_bio(power):
    d = distances(cloud(150), "cityblock", map_power=power)
    space = pcoa(d)
    oracle = skbio.stats.ordination.pcoa(skbio.DistanceMatrix(d["distance"].values ** power))
    expected = np.abs(oracle.samples.to_numpy()[:, :10])
    np.testing.assert_allclose(np.abs(space["coordinates"]), expected, atol=1e-8)
    np.testing.assert_allclose(space["eigenvalue"], oracle.eigvals[:10])
    np.testing.assert_allclose(space["share"], oracle.proportion_explained[:10])


def test_the_negative_share_follows_its_definition():
    d = distances(cloud(40), "cityblock")
    centring = np.eye(40) - 1 / 40
    spectrum = np.linalg.eigvalsh(-centring @ d["distance"].values ** 2 @ centring / 2)
    expected = -spectrum[spectrum < 0].sum() / np.abs(spectrum).sum()
    assert pcoa(d).attrs["negative_share"] == pytest.approx(expected)


@given(st.integers(2, 30), st.integers(0, 100))
def test_euclidean_distances_are_kept_on_as_many_axes_as_they_have(n, seed):
    d = distances(cloud(n, seed))
    space = pcoa(d)
    coordinates = space["coordinates"].values
    assert list(space["axis"].values) == [f"LSC{at + 1}" for at in range(min(n - 1, 6))]
    assert space.attrs["negative_share"] == 0
    np.testing.assert_allclose(cdist(coordinates, coordinates), d["distance"], atol=1e-6)
    assert (coordinates.max(axis=0) >= -coordinates.min(axis=0)).all()


@pytest.mark.parametrize("hashed", [True, False])
def test_names_and_order_change_no_bit(hashed):
    points, order = cloud(80), np.random.default_rng(1).permutation(80)
    first, second = distances(points, "cityblock"), distances(points[order], "cityblock")
    if hashed:
        content = np.array([f"{at * 37 % 80:02x}" for at in range(80)])
        first = first.assign_coords(content=("sample", content))
        second = second.assign_coords(content=("sample", content[order]))
    assert np.array_equal(pcoa(first)["coordinates"][order], pcoa(second)["coordinates"])


def test_equidistant_samples_get_a_full_map():
    np.testing.assert_allclose(pcoa(distances(np.eye(8)))["share"], np.full(7, 1 / 7))


def test_new_samples_are_placed_at_their_true_distances():
    d = distances(cloud(30))
    old, new = slice(0, 25), slice(25, 30)
    space = pcoa(d.isel(sample=old, other=old))
    placed = place(space, d["distance"].isel(sample=new, other=slice(None, None, -1)))
    np.testing.assert_allclose(cdist(placed, space["coordinates"]), d["distance"][new, old])


def test_a_mapped_sample_is_placed_on_itself():
    d = distances(cloud(30), "cityblock", map_power=0.5)
    space = pcoa(d)
    np.testing.assert_allclose(place(space, d["distance"]), space["coordinates"], atol=1e-9)
    with pytest.raises(InputError, match="Add: s0000"):
        place(space, d["distance"][:, 1:])


@pytest.mark.parametrize(
    ("points", "message"),
    [
        ([[1.0]], "at least 2 samples"),
        ([[1.0], [1.0], [1.0]], "distance 0"),
        ([[1.0], [np.nan], [3.0]], "distances of s0001 are missing"),
    ],
)
def test_what_cannot_be_mapped_is_refused(points, message):
    with pytest.raises(InputError, match=message):
        pcoa(distances(points))


def test_malformed_distances_are_refused():
    d = distances(cloud(4))
    with pytest.raises(UsageError, match="Dataset"):
        pcoa(d["distance"])
    d["distance"][0, 1] += 1
    with pytest.raises(InputError, match="symmetric"):
        pcoa(d)


def test_one_sample_is_placed_from_a_dataset_of_the_maps_own_metric():
    d = distances(cloud(30), metric="emd")
    space = pcoa(d)
    placed = place(space, d.sel(sample="s0003"))
    np.testing.assert_allclose(placed, space["coordinates"][[3]], atol=1e-9)
    with pytest.raises(UsageError, match="sinkhorn distances"):
        place(space, d.assign_attrs(metric="sinkhorn"))


def test_a_map_of_unconverged_distances_says_so():
    d = distances(np.random.default_rng(0).normal(size=(4, 2)))
    d["converged"] = d["distance"] < d["distance"].max()
    with pytest.warns(CytolakeWarning, match="1 distance that did not converge"):
        assert pcoa(d).attrs["unconverged_pairs"] == 1
