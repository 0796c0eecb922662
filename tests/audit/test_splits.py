import pytest

import cytolake as cl
from cytolake import audit
from cytolake.errors import UsageError
from tests.trials import write_sheet, write_trial


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    folder = tmp_path_factory.mktemp("splits")
    lake, sheet = cl.Lake(folder / "lake"), write_sheet(folder / "sheet.csv", range(24))
    lake.ingest(write_trial(folder / "fcs", 24, events=50), samples=sheet)
    return lake


@pytest.mark.parametrize("seed", range(4))
def test_no_subject_is_on_two_sides_at_any_level(lake, seed):
    made = audit.split(lake.cohort(), f"s{seed}", test=0.25, folds=3, inner=2, seed=seed)

    def apart(*sides):
        subjects = [set(lake.samples.loc[list(side), "subject"]) for side in sides]
        return all(subjects) and sum(map(len, subjects)) == len(set().union(*subjects))

    assert len(made.test) == 6 and apart(made.test, *(fold.held_out for fold in made.folds))
    for fold in made.folds:
        assert sorted(fold.train + fold.held_out) == list(made.reference)
        assert len(fold.inner) == 2
        assert all(apart(made.test, fold.held_out, one.train, one.held_out) for one in fold.inner)
    assert audit.load_split(lake, f"s{seed}") == made
    assert made.table()["fold"].value_counts().tolist() == [6, 6, 6]


def test_named_subjects_and_freezing(lake):
    made = audit.split(lake.cohort(), "named", test=["P0", "P5"])
    assert made.test == ("s00", "s01", "s10", "s11")
    with pytest.raises(UsageError, match="frozen"):
        audit.split(lake.cohort(), "named", test=["P1"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"test": ["s00"]}, "'P0' would be in both the test set and fold"),
        ({"test": ["P0"], "folds": [["P0"], ["P1"]]}, "'P0' would be in both"),
        ({"test": 0, "folds": [["s02"], ["s03"]]}, "'P1' would be in both fold 1 and fold 2"),
        ({"test": 0, "folds": [["P0"], ["P1"]]}, "miss or misplace s04"),
        ({"folds": 9}, "8 subjects cannot form 9 folds"),
        ({"test": ["P99"]}, "no subject or sample"),
    ],
)
def test_refusals(lake, settings, message):
    with pytest.raises(UsageError, match=message):
        audit.split(lake.cohort(), "bad", **settings)


def test_subjects_must_be_known(tmp_path):
    lake = cl.Lake(tmp_path / "lake")
    lake.ingest(write_trial(tmp_path / "fcs", 2, events=50))
    with pytest.raises(UsageError, match="No column names the subjects"):
        audit.split(lake.cohort(), "bad")


def test_a_bounded_sample_keeps_its_subjects(lake):
    bounded = audit.draw(lake.cohort(), "b", budget=20, blind=True)
    assert len(audit.split(bounded.cohort(), "of b", test=["P3"]).test) == 2
