from dataclasses import replace
from importlib import metadata

import numpy as np
import pytest

import cytolake as cl
from cytolake.cohort.arrays import as_cohort
from cytolake.errors import CytolakeWarning, UsageError
from cytolake.populations import Gates
from cytolake.quality import QualitySettings, apply_masks, assess, clean, scanning
from cytolake.simulate import cytometer, simulate_cohort
from cytolake.store.events import CHUNK_ROWS
from tests.quality.planting import (
    AREA,
    CD3,
    CD4,
    CHANNELS,
    DEAD,
    HEIGHT,
    RANGE,
    SIDE,
    TIME,
    ingested,
    masked,
    steady,
)

LIVE = {"rectangle": {"Live/Dead": (None, 1_000)}, "units": "linear"}
CLOG = slice(CHUNK_ROWS - 700, CHUNK_ROWS + 900)


def faulty():
    values = steady(0, CHUNK_ROWS + 4_321)
    values[CLOG, :TIME] *= 0.4
    values[::50, AREA] *= 1.9
    values[::300, CD4] = RANGE - 1
    return values


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    return ingested(tmp_path_factory.mktemp("masks"), {"faulty": faulty(), "steady": steady(1)})


def test_each_mask_hides_its_own_events(lake):
    off = dict.fromkeys(["unstable", "margins", "doublets"], False)
    alone = {m: masked(clean(lake.cohort(), **off | {m: True}), "faulty") for m in off}
    rows = np.arange(len(alone["margins"]))
    assert (alone["margins"] == (rows % 300 == 0)).all()
    assert (alone["doublets"] == (rows % 50 == 0)).all()
    assert alone["unstable"][CLOG].all() and alone["unstable"].sum() < 1_600 + 750
    done = clean(lake.cohort())
    assert (masked(done, "faulty") == np.any(list(alone.values()), axis=0)).all()
    row = done.attrition.loc["faulty"]
    assert row["margins"] == (alone["margins"] & ~alone["unstable"]).sum()
    assert done.cohort.census.usable == done.attrition["kept"].to_dict()
    assert sum(o.count for o in done.omissions) == row["events"] - row["kept"]
    np.testing.assert_array_equal(lake.read("faulty"), faulty().astype(np.float32))


def test_masks_are_stored_reversible_and_no_label_set(lake, monkeypatch):
    cohort = lake.cohort()
    done = clean(cohort)
    monkeypatch.setattr(scanning.Scan, "summarise", None)
    assert done.cohort.members["steady"].key == cohort.members["steady"].key
    assert not masked(clean(cohort, unmasked=["faulty"]), "faulty").any()
    partly = clean(cohort, unmasked={"faulty": "unstable"})
    assert masked(partly, "faulty").mean() == pytest.approx(0.02, abs=1e-4)
    assert partly.cohort.scope == done.cohort.scope != cohort.scope
    nothing = apply_masks(cohort, QualitySettings.model_validate("none"))
    assert nothing.cohort is cohort and assess(nothing) is None
    assert done.cohort.with_markers(["SSC-A"]).census.usable == done.cohort.census.usable


def test_a_gate_is_typed_or_a_population(tmp_path):
    values = faulty()
    lake = ingested(tmp_path, {"a": values})
    typed = clean(lake.cohort(), gate=LIVE)
    assert not len(lake.labels)
    assert (
        masked(typed, "a") == masked(clean(lake.cohort()), "a") | (values[:, DEAD] >= 1e3)
    ).all()
    cl.label(typed.cohort, Gates(gates=[LIVE | {"name": "Live"}]))
    assert lake.cohort(population="Live").census.usable["a"] == (values[:, DEAD] < 1e3).sum()
    ingested(tmp_path, {"b": steady(2)})
    named = clean(lake.cohort(), gate="Live")
    assert named.attrition.equals(clean(lake.cohort(), gate=LIVE).attrition)
    assert named.cohort.census.usable == named.attrition["kept"].to_dict()
    with pytest.raises(UsageError, match="names 'Live', from `labels`"):
        apply_masks(lake.cohort(), named.settings, made_later=["gates"])


def test_a_sample_that_the_gate_cannot_judge_is_named(tmp_path):
    ingested(tmp_path, {"a": steady(0), "b": steady(1)})
    lacking = [channel for channel in CHANNELS if channel.marker != "Live/Dead"]
    lake = ingested(tmp_path, {"c": np.delete(steady(2), DEAD, axis=1)}, lacking)
    with pytest.warns(CytolakeWarning, match=r"\(c\). The clean-up gate was not applied"):
        assert clean(lake.cohort(), gate=LIVE).attrition["gate"].isna().tolist() == [0, 0, 1]


def test_populations_that_the_plain_rules_would_remove_are_kept(tmp_path):
    values = steady(0)
    values[::25, HEIGHT] *= 2.2
    values[::25, AREA] *= 2.2 * 1.3  # Blasts: larger, with longer pulses.
    values[1::5, SIDE] = RANGE - 1
    values[2::10, CD3] = RANGE - 1
    cohort = ingested(tmp_path, {"a": values}).cohort()
    assert not masked(clean(cohort), "a").any()
    with pytest.warns(CytolakeWarning, match="lost over|upper limit of SSC-A"):
        plain = masked(clean(cohort, doublets="plain", margins="all"), "a")
    assert plain[::25].all() and plain[1::5].all() and plain[2::10].all()


def test_a_sorted_file_is_skipped_but_a_clock_may_overflow(tmp_path):
    values, overflowing = steady(0), faulty()
    overflowing[:, TIME] = overflowing[:, TIME] * 30 % RANGE
    files = {"sorted": values[np.argsort(values[:, CD4] > 1e3, kind="stable")], "long": overflowing}
    done = clean(ingested(tmp_path, files | {"short": steady(1, 500)}).cohort())
    reasons = done.skipped.set_index("sample")["reason"]
    assert "runs backwards" in reasons["sorted"] and "2,000 events" in reasons["short"]
    assert masked(done, "long")[CLOG].all() and not masked(done, "sorted").any()
    assert done.traces["long"].edges[-1] == (len(overflowing) - 1) // 3 * 30


def test_missing_values_and_channels(tmp_path):
    values = steady(0)
    values[::7, [AREA, CD3]], values[1::90, HEIGHT], values[2::90, CD4] = np.nan, 0, np.inf
    assert not masked(clean(ingested(tmp_path, {"a": values}).cohort()), "a").any()
    bare = [replace(channel, range=None) for channel in CHANNELS[SIDE:TIME]]
    lake = ingested(tmp_path, {"b": steady(1)[:, SIDE:TIME]}, bare)
    skipped = clean(lake.cohort(where="sample == 'b'")).skipped.set_index("mask")["reason"]
    assert "no time channel" in skipped["unstable"] and "height" in skipped["doublets"]
    assert len(clean(as_cohort({"x": steady(0)})).skipped) == 3


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"doublet": False}, "Did you mean 'doublets'"),
        ({"unstable": "peaco"}, "true, false or peacoqc"),
        ({"unmasked": ["fault"]}, "Did you mean 'faulty'"),
        ({"unmasked": {"faulty": ["clogs"]}}, "unmasked.faulty"),
        ({"gate": "Live"}, "No label set has 'Live'"),
        ({"gate": {"quadrants": {"CD3": 1}}}, "one shape"),
        ({"gate": {"rectangle": {"CD3": 1}}}, "gate.rectangle.CD3"),
    ],
)
def test_wrong_settings_are_explained(lake, settings, message):
    with pytest.raises(UsageError, match=message):
        clean(lake.cohort(), **settings)


def test_peacoqc_is_an_option(lake):
    pytest.importorskip("peacoqc")
    assert masked(clean(lake.cohort(), unstable="peacoqc"), "faulty")[CLOG].mean() > 0.9


def test_a_missing_extra_names_its_command(lake, monkeypatch):
    def absent(name):
        raise metadata.PackageNotFoundError(name)

    cohort = lake.cohort()
    monkeypatch.setattr(metadata, "version", absent)
    with pytest.raises(UsageError, match=r"pip install 'cytolake\[peacoqc\]'"):
        clean(cohort, unstable="peacoqc")


def test_the_simulated_clog_is_masked_and_moves_no_other_event(tmp_path, monkeypatch):
    lake = cl.Lake(tmp_path / "lake")
    for chance in (0, 1):
        monkeypatch.setattr(cytometer, "_CLOG_CHANCE", chance)
        files = simulate_cohort(tmp_path / str(chance), subjects=1, events=(10_000, 10_000)).fcs
        lake.ingest((files / "S001_week4.fcs").rename(tmp_path / f"chance{chance}.fcs"))
    clogged = (lake.read("chance0").values != lake.read("chance1").values).any(axis=1)
    assert clogged.sum() == 600 == np.ptp(np.flatnonzero(clogged)) + 1
    done = clean(lake.cohort(), doublets=False)
    assert masked(done, "chance1")[clogged].all() and not masked(done, "chance0").any()
