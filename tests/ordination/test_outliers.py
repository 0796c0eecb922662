import numpy as np
import pytest

from cytolake.ordination import outliers
from tests.ordination.geometry import distances, marker_wise

MARKERS = ["CD3", "CD4", "CD8", "CD19", "CD45", "CD56", "CD14", "CD16"]


def cohort(n, seed=0):
    return np.random.default_rng(seed).normal(size=(n, len(MARKERS)))


def flagged(points):
    emd = marker_wise(points, MARKERS)
    return outliers(distances(points), emd)


@pytest.mark.parametrize("n", [6, 16, 60, 400])
def test_a_homogeneous_cohort_has_next_to_no_flags(n):
    cohorts = 2_000 // n
    flags = sum(len(outliers(distances(cohort(n, seed)))) for seed in range(cohorts))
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
