"""Bounded samples and splits of cohorts that are masked, normalised, narrowed or corrected."""

import numpy as np
import pandas as pd
import pytest

import cytolake as cl
from cytolake import audit
from cytolake.batches import normalise
from cytolake.errors import InputError, UsageError
from cytolake.formats.fcs import write_fcs
from cytolake.populations import Gates
from cytolake.quality import clean
from cytolake.report import audit as section
from cytolake.simulate import simulate_cohort
from tests.audit.lakes import CHANNELS, labelled_events, new_lake
from tests.audit.test_report import page

GATES = [
    {"name": "T", "rectangle": {"CD3": (0.45, None)}},
    {"name": "Helper", "parent": "T", "rectangle": {"CD4": (0.45, None)}},
]


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cohorts")
    lake = cl.Lake(folder / "lake")
    lake.ingest(simulate_cohort(folder, subjects=1, events=3_000).fcs)
    cl.label(lake.cohort(), Gates(gates=GATES))
    return lake


def assert_same_events(bounded, small, full):
    """Each drawn event is one that the full cohort keeps, with the values that it gives it."""
    for name, member in full.members.items():
        rows, kept = bounded.read(name)["source_row"].to_numpy(), member.inside(0)
        assert kept is None or np.isin(rows, kept).all()
        expected = member.prepare(member.stored.chunk(0)[rows])
        np.testing.assert_allclose(small.members[name].block(0).values, expected, atol=1e-12)


def test_a_masked_and_narrowed_cohort(lake):
    full = clean(lake.cohort(population="T")).cohort
    assert any(gate.mask for member in full.members.values() for gate in member.gates)
    bounded = audit.draw(full, "masked", budget=300)
    assert_same_events(bounded, bounded.cohort(), full)
    found = audit.transport_audit(bounded)
    assert found.honest and found.events == sum(full.census.usable.values())
    assert found.events < sum(lake.cohort(population="T").census.usable.values())
    assert bounded.rebuild() == bounded.sha256

    settings = audit.Audits(bounded={"masked": {"budget": 300}})
    assert not audit.audit_study(full, settings, {}).choices
    [choice] = audit.audit_study(lake.cohort(), settings, {}).choices
    assert "under other masks" in choice.value


def test_normalisation_is_carried_or_given_up_knowingly(lake):
    full = normalise(lake.cohort(), method="rescale", protect=[])
    bounded = audit.draw(full, "even", budget=300)
    assert_same_events(bounded, bounded.cohort(normalised=full), full)
    assert_same_events(bounded, plain := bounded.cohort(normalised=False), lake.cohort())
    assert plain.choices[-1].setting == "normalise"
    with pytest.raises(UsageError, match="drawn from a normalised cohort"):
        bounded.cohort()
    other = normalise(lake.cohort(population="T"), method="rescale", protect=[])
    for wrong in (other, lake.cohort()):
        with pytest.raises(UsageError, match="Give the one that it was drawn from"):
            bounded.cohort(normalised=wrong)
    [drawn] = audit.audit_draws(full, {"method": 500})
    name, events = next((name, member.open()) for name, member in full.members.items())
    whole, part = events.draw(10_000).values, events.draw(500).values
    expected = (part.mean(0) - whole.mean(0)) / whole.std(0)
    assert drawn.samples[0].sample == name
    np.testing.assert_allclose(drawn.samples[0].classes[0].mean_error, expected, atol=1e-12)


def test_naming_markers_keeps_the_rest_of_the_preparation(lake):
    settings = {"compensation": "none", "transform": {"name": "arcsinh", "cofactor": 77}}
    bounded = audit.draw(lake.cohort(**settings), "raw", budget=100)
    markers = {"markers": ["CD4", "CD3"]}
    assert_same_events(bounded, bounded.cohort(**markers), lake.cohort(**settings, **markers))
    fitted = audit.draw(lake.cohort(), "fitted", budget=100)
    places = [lake.cohort().markers.index(marker) for marker in markers["markers"]]
    for name, member in fitted.cohort(**markers).members.items():
        expected = fitted.cohort().members[name].block(0).values[:, places]
        np.testing.assert_allclose(member.block(0).values, expected, atol=1e-12)


def test_a_parents_class_does_not_pass_for_the_population(lake):
    bounded = audit.draw(lake.cohort(), "tree", budget=100)
    totals = bounded.counts.groupby("class")["events"].sum()
    assert totals["T (rest)"] + totals["Helper"] == sum(
        lake.cohort(population="T").census.usable.values()
    )
    with pytest.raises(UsageError, match="no population 'T'"):
        bounded.cohort(population="T")


def test_subjects_stay_whole_in_a_bounded_cohort_and_after_a_correction(tmp_path):
    lake, ids = new_lake(tmp_path, 6, events=200), [f"s{n:02}" for n in range(6)]

    def describe(families):
        sheet = {"file": [f"{s}.fcs" for s in ids], "patient": ids, "family": list(families)}
        pd.DataFrame(sheet).to_csv(tmp_path / "sheet.csv", index=False)
        lake.ingest(samples=tmp_path / "sheet.csv")
        return lake.cohort(design={"subject": "family"})

    asked = {"test": ["a"], "folds": [["b"], ["c"]]}
    small = audit.draw(describe("aabbcc"), "b", budget=50).cohort()
    made = audit.split(small, "s", **asked)
    assert (made.column, made.test) == ("family", ("s00", "s01"))
    with pytest.raises(UsageError, match="holds out nobody"):
        audit.split(small, "t", test=0.1, folds=2)

    corrected = describe("aaabcc")
    with pytest.raises(InputError, match="'a' would be in both the test set and fold 1"):
        audit.load_split(lake, "s")
    with pytest.raises(InputError, match="sheet has changed"):
        audit.audit_study(corrected, audit.Audits(splits={"s": asked}), {})
    assert [finding.kind for finding in audit.audit_lake(lake).findings] == ["leak"]


def test_missing_values_cannot_hide_from_the_audit(tmp_path):
    lake = new_lake(tmp_path, 1)
    table = audit.draw(lake.cohort(), "fair", budget=300).read("s00")
    table["FL1-A"] = np.nan
    found = audit.transport_audit(audit.adopt(lake.cohort(), "gaps", {"s00": table}, budget=300))
    assert [fault.cause for fault in found.faults] == ["missing values"]


def test_what_was_not_compared_is_not_honest(tmp_path):
    lake, values = cl.Lake(tmp_path / "lake"), labelled_events(0)[:, :3]
    write_fcs(tmp_path / "gone.fcs", values, CHANNELS)
    audit.acquire(lake, "gone", tmp_path / "gone.fcs", budget=300)
    (tmp_path / "gone.fcs").unlink()
    values[:, 2] = np.nan
    write_fcs(tmp_path / "void.fcs", values, CHANNELS)
    audit.acquire(lake, "void", tmp_path / "void.fcs", budget=300)
    outcome = audit.audit_lake(lake)
    assert [finding.kind for finding in outcome.findings] == ["not audited"] * 2
    assert not any(one.honest or one.adequate for one in outcome.bounded)
    results = audit.Audited([], outcome.bounded, [], [], [])
    assert [finding.caution for finding in section.findings(None, results)] == [True, True]
    assert "could not be compared with the full data in 1 sample: void" in page(results)


def test_defaults_fitted_to_a_subsample_stay_its_own_under_a_matrix_file(tmp_path):
    lake, names = new_lake(tmp_path, 1, events=200), [channel.name for channel in CHANNELS]
    pd.DataFrame(np.eye(3) * 0.99 + 0.01, names, names).to_csv(tmp_path / "matrix.csv")
    full = lake.cohort(compensation=tmp_path / "matrix.csv", stored_values="unchecked")
    small = audit.draw(full, "b", budget=50).cohort()
    assert [c.pinned("n", lambda n=n: (n, []))[0] for n, c in enumerate([small, full])] == [0, 1]


def test_an_address_in_place_of_a_lake(lake):
    for call in (audit.verify, audit.audit_lake, audit.past_audits):
        with pytest.raises(UsageError, match="Give a lake"):
            call(lake.address)
