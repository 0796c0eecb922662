import flowio
import numpy as np
import pytest

import cytolake
from cytolake.ordination import outliers
from tests.ordination.geometry import distances, marker_wise

MARKERS = ["CD3", "CD4", "CD8", "CD19", "CD45", "CD56", "CD14", "CD16"]


def cohort(n, seed=0):
    return np.random.default_rng(seed).normal(size=(n, len(MARKERS)))


def flagged(points):
    emd = marker_wise(points, MARKERS)
    return outliers(emd, emd)


@pytest.mark.parametrize("n", [6, 16, 60, 400])
def test_a_homogeneous_cohort_has_next_to_no_flags(n):
    cohorts = 1_200 // n
    flags = sum(len(flagged(cohort(n, seed))) for seed in range(cohorts))
    assert flags <= 0.005 * n * cohorts


@pytest.mark.parametrize(("size", "spread"), [(6, 1), (30, 1), (20, 3)])
def test_a_distant_site_is_not_flagged_even_if_small_or_diffuse(size, spread):
    points = cohort(100)
    points[:size] = spread * points[:size] + 20
    assert flagged(points).empty


def test_failed_stains_are_blamed_on_their_marker_and_not_on_the_site():
    points = cohort(120)
    points[:40, 0] += 30
    points[[3, 4], 1] -= 12
    points[70, [2, 3]] -= 15
    found = flagged(points)
    assert found["score"].is_monotonic_decreasing
    blamed = {
        sample: {part.split()[0] for part in markers.split(", ")}
        for sample, markers in zip(found["sample"], found["markers"], strict=True)
    }
    assert blamed == {"s0003": {"CD4"}, "s0004": {"CD4"}, "s0070": {"CD8", "CD19"}}


def test_one_failed_stain_among_many_markers_is_caught():
    points = np.random.default_rng(0).normal(size=(40, 30))
    points[7, 4] -= 9
    emd = marker_wise(points, [f"M{number}" for number in range(30)])
    assert outliers(emd.drop_vars("by_marker")).empty
    (found,) = outliers(emd, emd).itertuples()
    assert (found.sample, found.markers.split()[0]) == ("s0007", "M4")


def test_a_stain_wiped_from_a_real_sample_is_caught_and_the_stimulated_arm_is_not(data):
    arrays = {}
    for path in sorted((data / "cohorts/bcrxl/fcs").iterdir()):
        with pytest.warns(UserWarning, match="offset"):
            file = flowio.FlowData(path, ignore_offset_error=True)
        columns = [file.pns_labels.index(name) for name in ["CD3", "CD4", "CD7", "CD20", "pS6"]]
        arrays[path.stem] = np.arcsinh(file.as_array()[:2_000, columns] / 5)
    emd = cytolake.distances(arrays, "emd")
    assert outliers(emd, emd).empty
    arrays[path.stem][:, 0] = 0
    emd = cytolake.distances(arrays, "emd")
    (found,) = outliers(emd, emd).itertuples()
    assert found.sample == path.stem
    assert found.markers.startswith(f"{emd['marker'].values[0]} (")


def test_a_subject_with_few_visits_is_not_flagged_among_subjects_with_many():
    subject = np.r_[np.repeat(np.arange(12), 8), 12, 13, 13]
    d = distances(cohort(14)[subject] + 0.1 * cohort(len(subject), seed=1))
    assert outliers(d).empty


def test_a_sample_within_its_own_noise_is_not_flagged():
    points = cohort(30)
    points[0] += 5
    d = distances(points)
    assert list(outliers(d)["sample"]) == ["s0000"]
    assert outliers(d.assign(noise_floor=("sample", np.r_[12, np.full(29, np.nan)]))).empty


def test_markers_stay_empty_for_a_sample_that_the_emd_lacks():
    points = cohort(30)
    points[-1] += 10
    assert list(outliers(distances(points), marker_wise(points[:-1], MARKERS))["markers"]) == [""]


@pytest.mark.parametrize("points", [cohort(1), cohort(2), cohort(5) ** 5, np.zeros((9, 8))])
def test_tiny_or_uniform_cohorts_have_no_outliers(points):
    found = flagged(points)
    assert found.empty
    assert list(found) == ["sample", "score", "markers"]
