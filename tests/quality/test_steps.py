"""What masks and normalisation need of a cohort."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

import cytolake as cl
from cytolake.cohort.pooled import fit_to_pooled
from cytolake.populations import Column, Gates
from cytolake.prepare import Recipe
from cytolake.simulate import simulate_cohort
from tests.populations.cohorts import cells, ingested, names_of


@dataclass(frozen=True)
class Shift:
    """Both a step and its adjustment."""

    by: float
    adjusts = True

    @property
    def key(self):
        return str(self.by)

    @property
    def scope(self):
        return {"shift": self.by}

    def apply(self, target):
        if isinstance(target, np.ndarray):
            target[:, 0] += self.by
            return None
        members = {name: replace(m, adjustment=self) for name, m in target.members.items()}
        return replace(target, members=members)


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    folder = tmp_path_factory.mktemp("steps")
    lake = cl.Lake(folder / "lake")
    lake.ingest(simulate_cohort(folder, subjects=1, events=2_000).fcs)
    cl.label(lake.cohort(), Gates(gates=[{"name": "T", "rectangle": {"CD3": (0.45, None)}}]))
    return lake


def values(cohort):
    return cohort.members["S001_baseline"].block(0).values


def test_added_markers_replay_every_step(lake):
    plain = lake.cohort(markers=["CD4", "CD8"], population="T")
    shifted = plain.then(Shift(2))
    wider = shifted.with_markers(["CD19"])
    assert wider.scope == shifted.scope == [*plain.scope, {"shift": 2}]
    assert [name for _, name in wider.narrowed] == ["T"]
    np.testing.assert_allclose(values(wider)[:, :2], values(plain) + np.array([2, 0]))
    assert shifted.members["S001_baseline"].key != plain.members["S001_baseline"].key
    assert [c.pinned("n", lambda n=n: (n, []))[0] for n, c in enumerate([plain, shifted])] == [0, 1]


def test_an_adjustment_comes_before_the_projection_and_reaches_pooled_draws(lake):
    plain = lake.cohort(sma=3)
    shifted = plain.then(Shift(2))
    step = 2 * np.eye(len(plain.markers))[0]
    np.testing.assert_allclose(values(shifted.unprojected), values(plain.unprojected) + step)
    loadings = plain.members["S001_baseline"].recipe.projection[1]
    moved = loadings @ (step - step.mean())
    np.testing.assert_allclose(values(shifted), values(plain) + moved, atol=1e-9)
    means = [fit_to_pooled(c.members.values(), lambda x: x.mean(0)) for c in (plain, shifted)]
    np.testing.assert_allclose(means[1], means[0] + moved, atol=1e-9)


def test_a_channel_stands_for_its_marker(lake):
    cohort = lake.cohort(markers=["CD3", "CD4"])
    assert cohort.with_markers(["BUV395-A"]).markers == ("CD3", "CD4")
    assert cohort.with_markers(["PE-Cy7-A", "CD19"]).markers == ("CD3", "CD4", "CD19")


def test_a_rule_that_reads_no_marker_prepares_none(tmp_path, monkeypatch):
    cohort = ingested(tmp_path, {"a": cells(0)}).cohort()
    assert cohort.usable
    scheme = Column.scheme
    monkeypatch.setattr(Column, "scheme", lambda *given: replace(scheme(*given), reads=()))
    monkeypatch.setattr(Recipe, "apply", None)
    labels = cl.label(cohort, Column()).labels
    monkeypatch.undo()
    assert names_of(cohort, labels, "a") == cells(0)["label"].tolist()
