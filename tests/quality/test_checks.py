import numpy as np
import pytest
from scipy.spatial.distance import cdist

from cytolake.errors import CytolakeWarning, UsageError
from cytolake.quality import assess, clean
from cytolake.quality.isolation import far_from_batch, far_from_subject
from cytolake.report import quality as section
from cytolake.report.page import _templates
from tests.quality.planting import CD3, CD4, CD19, RANGE, TIME, ingested, steady


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    names = ["off", "weak", "saturated", "over", "under", "clog", *map(str, range(14))]
    files = {name: steady(seed, 4_000) for seed, name in enumerate(names)}
    files["few"] = steady(99, 300)
    files["off"][:, CD19] = 0
    files["weak"][:, CD3] = np.random.default_rng(0).normal(0, 60, 4_000)
    files["saturated"][::8, CD4] = RANGE - 1
    files["over"][:, CD19] -= 0.08 * files["over"][:, CD3]
    files["under"][:, CD19] += 0.15 * files["under"][:, CD3]
    files["clog"][1_000:1_700, :TIME] *= 0.3
    with pytest.warns(CytolakeWarning, match="what remains of clog"):
        return assess(clean(ingested(tmp_path_factory.mktemp("checks"), files).cohort()))


def test_each_planted_fault_is_flagged_and_nothing_else(results):
    assert results.checks.flags[["sample", "check", "marker"]].values.tolist() == [
        ["few", "few events", ""],
        ["off", "dead channel", "CD19"],
        ["over", "compensation", "CD19"],
        ["saturated", "saturated channel", "CD4"],
        ["under", "compensation", "CD19"],
        ["weak", "dead channel", "CD3"],
    ]
    assert results.checks.skipped["far from its batch"] == "No distances were given."


def test_the_section_shows_the_clog_and_the_flags(results):
    page = _templates().get_template("quality.html").render(section.context(None, results))
    assert "Signal against time in clog" in page and "overcompensation" in page
    headlines = [finding.headline for finding in section.findings(None, results)]
    assert headlines[0] == "The flow was unsteady in 1 sample." and len(headlines) == 3
    assert set(results.tables()) == {"attrition", "masks_skipped", "sample_flags"}
    assert (
        section.plot_time(results.cleaning, "clog").to_dict(validate=False)["title"]["text"]
        == "clog"
    )
    with pytest.raises(UsageError, match="2,000 events"):
        section.plot_time(results.cleaning, "few")


def far(judge, points, groups, *visits):
    names = list(map(str, range(len(points))))
    return [int(place) for place, _ in judge(cdist(points, points), groups, names, *visits)]


def test_two_subjects_who_respond_alike_are_not_called_swapped():
    rng, (subjects, visits) = np.random.default_rng(0), np.divmod(np.arange(40), 2)
    points = rng.normal(0, 1, (20, 10))[subjects] + rng.normal(0, 0.2, (40, 10))
    points[1:12:2, 0] += 5
    points[3] = points[1] + 0.05
    assert far(far_from_subject, points, subjects) == []
    points[2] = points[0] + 0.05  # Only the visits tell this from a swap.
    assert far(far_from_subject, points, subjects, visits) == []
    points[[31, 33]] = points[[33, 31]]
    assert far(far_from_subject, points, subjects, visits) == [30, 31, 32, 33]


def test_a_stray_or_swapped_sample_is_far_and_a_shared_response_is_not():
    rng, subjects = np.random.default_rng(0), np.arange(60) // 3
    points = rng.normal(0, 1, (20, 10))[subjects] + rng.normal(0, 0.2, (60, 10))
    points[2:24:3, 0] += 8
    assert (
        far(far_from_batch, points, subjects % 3) == far(far_from_subject, points, subjects) == []
    )
    points[40, 1] += 30
    assert far(far_from_batch, points, subjects % 3) == [40]
    points[[45, 50]] = points[[50, 45]]
    assert far(far_from_subject, points, subjects) == [40, 45, 50]
