from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from cytolake.errors import UsageError
from cytolake.graphs import trajectories
from cytolake.settings import Design

VISITS = ["baseline", "week 2", "week 12", "week 24"]


def followed(rows, **settings):
    """From (subject, visit, position on a line) rows."""
    sheet = pd.DataFrame(rows, columns=["who", "when", "at"]).iloc[::-1]
    at, ids = sheet["at"].to_numpy(float), sheet.index
    variables = {
        "distance": (("sample", "other"), np.abs(at[:, None] - at)),
        "noise_floor": ("sample", np.full(len(at), 0.5)),
    }
    cohort = SimpleNamespace(samples=sheet, design=Design(subject="who", visit="when"))
    return trajectories(xr.Dataset(variables, {"sample": ids, "other": ids}), cohort, **settings)


def test_each_class():
    paths = {
        "secondary": [0, 3, 5, 6],
        "primary": [0, 3, 5, 4],
        "mixed": [0, 5, 3, 6],
        "unchanged": [0, 0.2, 0.5, 0.9],
        "one follow-up": [0, 3],
    }
    rows = [(who, *step) for who, path in paths.items() for step in zip(VISITS, path, strict=False)]
    found = followed(rows)
    assert found.subjects["responder"].to_dict() == {name: name for name in paths}
    own = found.visits.query("subject == 'mixed'")
    assert (own["visit"].tolist(), own["distance"].tolist()) == (VISITS, paths["mixed"])
    assert followed(rows, noise_multiple=0).subjects.loc["unchanged", "responder"] == "secondary"


def test_samples_outside_a_trajectory_are_named_and_replicates_averaged():
    rows = [
        *[("A", "screening", 9), ("A", "baseline", 0), ("A", "week 2", 2), ("A", "week 2", 4)],
        *[("B", "week 2", 0), ("B", "week 12", 5), ("C", "baseline", 0), (None, "week 2", 1)],
    ]
    found = followed(rows)
    assert (found.baseline, found.visits["distance"].tolist()) == ("baseline", [0, 3])
    assert {sample: why.split()[-2] for sample, why in found.left_out.items()} == {
        0: "before", 4: "at", 5: "at", 6: "after", 7: "no"
    }  # fmt: skip
    assert followed(rows, baseline="week 2").subjects.index.tolist() == ["B"]
    with pytest.raises(UsageError, match="Did you mean 'week 2'"):
        followed(rows, baseline="week2")


def test_with_dates_each_subject_starts_at_their_own_first():
    days = pd.date_range("2024-01-01", periods=6)
    found = followed([("AB"[n % 2], day, n * n) for n, day in enumerate(days)])
    assert found.baseline is None
    assert found.visits["distance"].tolist() == [0, 4, 16, 0, 8, 24]


def test_a_design_is_needed():
    with pytest.raises(UsageError, match="need subjects and visits"):
        trajectories(xr.Dataset(), SimpleNamespace(design=Design(subject="who")))
