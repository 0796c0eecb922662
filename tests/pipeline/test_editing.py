"""Reading and updating a `pipeline.yaml` that a user has been at."""

import pytest

from cytolake.errors import UsageError
from cytolake.pipeline.reading import read_pipeline
from cytolake.pipeline.spec import Pipeline
from cytolake.pipeline.writing import update_pipeline

COMMENTED = """\
sources:
  - a  # first shipment

# Agreed with the sponsor.
thresholds:
  CD3: 1.0  # from the controls
  CD8: 2.0

# Outliers.
exclude: [x]

# Last.
seed: 1
"""


@pytest.fixture
def file(tmp_path):
    return tmp_path / "pipeline.yaml"


def updated(file, text, encoding="utf-8", **changes):
    file.write_bytes(text.encode(encoding))
    before = read_pipeline(file)
    after = Pipeline.model_validate(before.as_data() | changes)
    update_pipeline(before, after, file)
    assert read_pipeline(file) == after
    return file.read_text()


@pytest.mark.parametrize(
    ("changes", "old", "new"),
    [
        ({"sources": ["a", "b"]}, "shipment\n", "shipment\n  - b\n"),
        ({"sources": ["b"]}, "a  # first shipment", "b"),
        ({"thresholds": {"CD3": 1, "CD8": 2, "CD4": 3}}, "2.0\n", "2.0\n  CD4: 3.0\n"),
        ({"thresholds": {"CD3": 1}}, "  CD8: 2.0\n", ""),
        (
            {"thresholds": {"CD3": 4, "CD8": 5}},
            "1.0  # from the controls\n  CD8: 2",
            "4.0  # from the controls\n  CD8: 5",
        ),
        ({"exclude": ["x", "y"]}, "[x]", "[x, y]"),
    ],
)
def test_an_update_leaves_each_comment_in_its_place(file, changes, old, new):
    assert updated(file, COMMENTED, **changes) == COMMENTED.replace(old, new)


def test_an_emptied_block_is_filled_above_the_next_comment(file):
    text = updated(file, "thresholds:\n\n# Last.\nseed: 1\n", thresholds={"CD3": 1})
    assert text == "thresholds:\n  CD3: 1.0\n\n# Last.\nseed: 1\n"


def test_a_new_setting_goes_above_the_record_of_choices(file):
    record = "\n# Why.\nchosen: {events: a, reasons: {}}\n"
    assert updated(file, "seed: 1\n" + record, title="T") == "seed: 1\ntitle: T\n" + record


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_from_windows_keeps_its_layout(file, encoding):
    updated(file, COMMENTED.replace("\n", "\r\n"), encoding, sources=["a", "b"])
    assert file.read_bytes().decode() == COMMENTED.replace("shipment\n", "shipment\n  - b\n")


def test_an_update_keeps_a_link_and_the_permissions(file, tmp_path):
    (tmp_path / "shared.yaml").touch(0o600)
    file.symlink_to("shared.yaml")
    assert updated(file, "seed: 1\n", seed=2) == "seed: 2\n"
    assert file.is_symlink() and file.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("text", ["thresholds:", "prepare:\nseed:", "explain:\n  axes:"])
def test_a_deleted_value_is_the_default(file, text):
    file.write_text(text)
    assert read_pipeline(file) == Pipeline()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("title: é\nwhere: ! (arm == 'A')", "line 2: write `not`"),
        ("where: !excluded", "line 1: write `not`"),
        ("markers: [CD3]", "Put it under `prepare`"),
        ("design: subject", "expected `name: value` pairs"),
        ("exlude:", "Did you mean 'exclude'"),
        ("thresholds: {CD4: 0,5}", "`thresholds.5` is wrong"),
    ],
)
def test_habits_from_elsewhere_are_refused_and_not_misread(file, text, message):
    file.write_text(text, encoding="utf-8")
    with pytest.raises(UsageError, match=message):
        read_pipeline(file)
