import json
import pickle

import numpy as np
import pytest

import cytolake as cl
from cytolake.batches import normalisation_of, normalise
from cytolake.errors import InputError, StorageError, UsageError
from cytolake.kernels.curves import Clusters
from tests.batches.sites import EFFECT, MARKERS, Study, bright, cells, levels, values

ANCHORS = "role == 'reference'"


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path)


@pytest.fixture(scope="module")
def even(tmp_path_factory):
    return Study(tmp_path_factory.mktemp("even")).site("A").site("B").site("C").cohort()


def assert_corrected(cohort, tolerance=0.08):
    table = levels(cohort)
    assert np.ptp(table, axis=0).max() < tolerance
    np.testing.assert_allclose(table["treated"] - table["placebo"], EFFECT, atol=tolerance)


@pytest.mark.parametrize("clusters", [None, 1, 3, 40])
def test_sites_agree_and_arms_still_differ(even, clusters):
    assert np.ptp(levels(even), axis=0).min() > 1
    assert_corrected(normalise(even, clusters=clusters))


def test_two_percentiles_are_matched_by_a_straight_line(even):
    done = normalise(even, method="percentiles", percentiles=[5, 95])
    pooled = [np.vstack([values(done, f"{site}{n}") for n in range(4)]) for site in "ABC"]
    assert np.ptp(np.percentile(pooled, [5, 95], axis=1), axis=1).max() < 0.01
    assert np.corrcoef(values(even, "B0")[:, 0], values(done, "B0")[:, 0])[0, 1] > 0.99999


def test_a_shift_too_large_for_clusters_is_named(study):
    study.site("A")
    for n in range(4):
        study.add(f"B{n}", cells(n, "A") + 2, site="B", arm="placebo")
    study.add("A9", cells(9, "A"), site="A", arm="placebo")
    with pytest.warns(cl.CytolakeWarning, match="site B.*`clusters: 1`"):
        normalise(study.cohort())
    done = normalise(study.cohort(), clusters=1)
    assert values(done, "B0").mean() == pytest.approx(values(done, "A0").mean(), abs=0.1)


def test_each_markers_order_is_kept_within_a_cluster(even):
    done = normalise(even)
    before, after = values(even, "B0"), values(done, "B0")
    reference = normalisation_of(done).model.reference
    clusters = Clusters(np.array(reference.centres), reference.clusters).of(before)
    assert len(set(clusters)) == 3 and not np.allclose(before, after, atol=0.1)
    for cluster in set(clusters):
        x, y = before[clusters == cluster], after[clusters == cluster]
        assert (np.diff(np.take_along_axis(y, x.argsort(axis=0), 0), axis=0) >= 0).all()


def test_an_uneven_mix_of_arms_does_not_define_a_batch(study):
    cohort = study.site("A", 7, 2).site("B", 2, 7).cohort()
    assert_corrected(normalise(cohort))
    assert np.ptp(levels(normalise(cohort, protect=[])), axis=0).min() > 0.2


def test_a_large_sample_counts_as_one(study):
    study.site("A", 5, 0).site("B", 4, 0)
    study.add("huge", cells(1, "B", "treated", events=60_000), site="B", arm="placebo")
    done = normalise(study.cohort())
    assert abs(bright(done, "B0") - bright(done, "A0")) < 0.15
    assert bright(done, "huge") - bright(done, "B0") > 0.7 * EFFECT


def test_a_failed_stain_stays_failed_and_invents_no_cells_elsewhere(study):
    failed = cells(1, "B")
    failed["CD3"] = np.random.default_rng(0).normal(1, 0.3, len(failed))
    study.site("A", 6, 0).site("B", 5, 0).add("failed", failed, site="B", arm="placebo")
    done = normalise(study.cohort())
    assert values(done, "failed")[:, 0].max() < 2.7
    between = (values(done, "A0")[:, 0] > 2.5) & (values(done, "A0")[:, 0] < 3.9)
    assert between.mean() < 0.005


def test_a_new_batch_moves_no_old_sample_and_reuses_their_pairs(study):
    old = normalise(study.site("A").site("B").cohort())
    first = cl.distances(old, "emd")
    study.site("D").add("late", cells(7, "A"), site="A", arm="placebo")
    new = normalise(study.cohort())
    assert all(new.members[name].key == member.key for name, member in old.members.items())
    assert cl.distances(new, "emd").attrs["pairs_reused"] == first.attrs["pairs_computed"] == 28
    assert_corrected(new)
    assert "Added to it later: D" in new.choices[-1].reason
    again = normalise(study.cohort(refit=True))
    assert bright(again, "A0") > bright(new, "A0") + 0.1


def test_names_and_order_do_not_matter(even, tmp_path):
    other = Study(tmp_path).site("C", prefix="a").site("B", prefix="b").site("A", prefix="c")
    ours, theirs = normalise(even), normalise(other.cohort())
    np.testing.assert_array_equal(values(ours, "A1"), values(theirs, "cA1"))


def test_a_named_model_serves_other_filters(study):
    study.site("A").site("B").site("C")
    whole, part = (
        normalise(study.cohort(w), name="trial", batch="site") for w in (None, "site == 'B'")
    )
    assert part.members["B1"].key == whole.members["B1"].key


def test_it_follows_wider_markers_projections_and_pickling(study):
    study.site("A").site("B")
    done = normalise(study.cohort(markers=["CD3", "CD4"]))
    wider = values(done.with_markers(["CD19"]), "B0")
    np.testing.assert_array_equal(wider[:, :2], values(done, "B0"))
    np.testing.assert_array_equal(wider[:, 2], values(study.cohort(), "B0")[:, 2])
    sent = pickle.dumps(done.members["B0"].adjustment)
    assert len(sent) < 1000 and pickle.loads(sent).key == done.members["B0"].adjustment.key
    projected = normalise(study.cohort(sma=2))
    assert values(projected, "B0").shape[1] == 2
    assert_corrected(projected.unprojected)


def test_values_beyond_the_training_range_stay_finite_and_gaps_are_counted(study):
    normalise(study.site("A").site("B").cohort())
    odd = cells(3, "B")
    odd.iloc[:4, 0] = [1e6, -1e6, np.nan, np.inf]
    done = normalise(study.add("odd", odd, site="B", arm="placebo").cohort())
    found = values(done, "odd")
    np.testing.assert_allclose(found[:4, 0], [1e6, -1e6, np.nan, np.inf], atol=1)
    assert np.abs(found - odd.to_numpy().round(9).clip(-1e9, 1e9))[4:].max() < 1
    assert np.isfinite(found[:, 1:]).all()
    [gaps] = done.census.omissions
    assert (gaps.name, gaps.count) == ("odd", 2) and "CD3" in gaps.reason


@pytest.mark.parametrize(
    ("sites", "message"),
    [
        ({"A": (4, 0), "B": (0, 4)}, "erase differences in arm.*A has only 'arm placebo'"),
        ({"A": (2, 2), "B": (1, 1)}, "batch B has only 2 subjects"),
        ({"A": (3, 3), "B": (1, 6), "C": (4, 0)}, "batch B has only 1 subject"),
    ],
)
def test_designs_that_would_lose_their_biology_are_refused(study, sites, message):
    for site, counts in sites.items():
        study.site(site, *counts)
    with pytest.raises(InputError, match=message):
        normalise(study.cohort())


def test_a_column_that_follows_the_batches_is_named_as_erased(study):
    study.site("A", relapse="yes", instrument="one").site("B", relapse="no", instrument="two")
    with pytest.warns(cl.CytolakeWarning, match="single value of relapse, so normalising erases"):
        normalise(study.cohort(), batch="site")


def test_visits_are_protected_too(study):
    for site, visit in ("A", "day 0"), ("B", "day 7"):
        for n in range(3):
            study.add(f"{site}{n}", cells([n, ord(site)], site), site=site, subject=n, visit=visit)
    with pytest.raises(InputError, match="erase differences in visit"):
        normalise(study.cohort())


def test_a_new_batch_of_one_arm_is_refused(study):
    normalise(study.site("A").site("B").cohort())
    with pytest.raises(InputError, match="new batch C has no sample of 'arm placebo'"):
        normalise(study.site("C", 0, 4).cohort())


def test_a_corrected_sheet_asks_for_a_refit(study):
    normalise(study.site("A", 3).site("B").cohort())
    study.rows["A0"]["site"] = "B"
    with pytest.raises(InputError, match=r"sheet has changed.*A0.*refit"):
        normalise(study.cohort())
    assert len(normalise(study.cohort(refit=True))) == 9


def test_a_sample_without_a_batch_and_a_dead_marker_are_named(study):
    study.site("A", 3, 0).add("stray", cells(1, "A"), arm="placebo")
    for n in range(3):
        study.add(f"B{n}", cells(n + 5, "B").assign(CD19=0.0), site="B", arm="placebo")
    with pytest.warns(cl.CytolakeWarning):
        done = normalise(study.cohort(), clusters=1)
    found = {omission.name: omission for omission in done.omissions}
    assert found["stray"].problem and "stray" not in done.members
    assert "not normalised in site B" in found["CD19"].reason
    assert (values(done, "B0")[:, 2] == 0).all()


@pytest.mark.parametrize(("role", "where"), [("reference", "arm != ''"), ("beads", None)])
def test_controls_rescue_a_confounded_design_wherever_they_are(study, role, where):
    study.site("A", 2, 0).site("B", 0, 2).control("A", role).control("B", role)
    done = normalise(study.cohort(where), controls=f"role == '{role}'")
    assert list(done.members) == ["A0", "A1", "B0", "B1"]
    assert bright(done, "B0") - bright(done, "A0") == pytest.approx(EFFECT, abs=0.08)


def test_controls_leave_the_analysis_unless_kept(study):
    cohort = study.site("A").site("B").control("A").control("B").cohort()
    done = normalise(cohort, controls=ANCHORS)
    assert {o.name for o in done.omissions if o.kind == "sample"} == {"anchorA", "anchorB"}
    kept = normalise(cohort, controls=ANCHORS, keep_controls=True)
    assert (len(done), len(kept)) == (8, 10)
    assert bright(kept, "anchorA") == pytest.approx(bright(kept, "anchorB"), abs=0.03)


def test_missing_and_unfit_controls_are_named(study):
    study.site("A", 1, 1).site("B", 1, 1).control("A")
    with pytest.raises(InputError, match="no usable control for site B"):
        normalise(study.cohort(), controls=ANCHORS)
    study.control("B", frame=cells(4, "B")[MARKERS[:2]])
    with pytest.raises(InputError, match=r"site B.*anchorB: Its panel lacks CD19"):
        normalise(study.cohort("arm != ''"), controls=ANCHORS)
    study.add("good", cells(5, "B"), site="B", role="reference")
    with pytest.warns(cl.CytolakeWarning, match="anchorB.*lacks CD19"):
        normalise(study.cohort("arm != ''"), controls=ANCHORS)
    with pytest.raises(InputError, match=r"site B.*good: It is listed under `exclude`"):
        normalise(study.cohort("arm != ''", exclude="good", refit=True), controls=ANCHORS)
    study.add("bare", cells(6, "B"), site="B", role="unstained")
    with pytest.raises(InputError, match="bare is unstained, so it lacks CD3"):
        normalise(study.cohort("arm != ''"), controls="role is not None")


def test_rescaling_sends_each_samples_percentiles_to_zero_and_one(even):
    with pytest.raises(UsageError, match="erase differences in brightness by arm"):
        normalise(even, method="rescale")
    done = normalise(even, method="rescale", percentiles=[5, 95], protect=[])
    ends = np.percentile(values(done, "C2"), [5, 95], axis=0)
    np.testing.assert_allclose(ends, [[0] * 3, [1] * 3], atol=1e-12)


def test_the_model_is_plain_json_and_damage_is_met_with_a_message(study):
    normalise(study.site("A").site("B").cohort())
    [file] = (study.folder / "lake" / "frozen" / "normalisation").glob("*/reference.json")
    assert np.shape(json.loads(file.read_text())["document"]["quantiles"]) == (3, 3, 99)
    file.write_text(file.read_text().replace("CD4", "CD8"))
    with pytest.raises(StorageError, match=r"reference\.json.*damaged"):
        normalise(study.cohort())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"batch": "sight"}, "Did you mean 'site'"),
        ({"batch": "arm"}, "erase differences in arm"),
        ({"cluster": 3}, "Did you mean 'clusters'"),
        ({"percentiles": [5, 95]}, "no effect on the method splines"),
        ({"method": "percentiles", "percentiles": [0.05, 0.95]}, "either side of the median"),
        ({"controls": "site == 'Z'"}, "No sample passes"),
        ({"controls": "events > 0"}, "Every sample is a control"),
    ],
)
def test_wrong_settings(even, settings, message):
    with pytest.raises(cl.CytolakeError, match=message):
        normalise(even, **settings)


def test_twice_and_one_batch_are_refused(even, study):
    with pytest.raises(UsageError, match="already"):
        normalise(normalise(even))
    with pytest.raises(InputError, match="names only A"):
        normalise(study.site("A").cohort(), batch="site")
