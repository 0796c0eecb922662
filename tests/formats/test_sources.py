"""Finding files on disk and in zip archives."""

import io
import os
import pickle
import random
import zipfile

import numpy as np
import pytest

from cytolake.errors import InputError, UsageError
from cytolake.formats.readers import open_recordings
from cytolake.formats.sources import find_sources, source_at
from tests.fcs_files import chain, fcs_bytes
from tests.formats.reading import events_of

FCS = fcs_bytes([[1, 2]])
TABLE = b"CD3,CD4\n1.5,2.5\n3.5,4.5\n"
TREE = {
    "a/s1.fcs": FCS,
    "b/s1.fcs": fcs_bytes([[3, 4]]),
    "b/deep/S2.LMD": FCS,
    "b/Data.001": FCS,
    "b/broken.fcs": b"<html>",
    "s1.fcs.jpg": b"\xff\xd8\xff",
    "sheet.csv": TABLE,
    ".hidden/x.fcs": FCS,
    "a/._s1.fcs": b"\0\5",
    "__MACOSX/a/s1.fcs": b"\0\5",
    "old.lake/cytolake.json": b"{}",
    "old.lake/x.fcs": FCS,
    "study/pipeline.yaml": b"#",
    "study/lake/cytolake.json": b"{}",
    "study/results/x.fcs": FCS,
}
FOUND = ["a/s1.fcs", "b/Data.001", "b/broken.fcs", "b/deep/S2.LMD", "b/s1.fcs"]


def make_folder(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    return str(root)


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.fixture(params=["folder", "zip", "s3"])
def place(request, tmp_path):
    """Puts files somewhere, and returns that address. Every kind of place has the same rules."""

    def put(files):
        if request.param == "folder":
            return make_folder(tmp_path / "run [1]", files)
        if request.param == "zip":
            return make_folder(tmp_path, {"all.ZIP": zipped(files)}) + "/all.ZIP"
        from obstore.store import from_url

        store = from_url(prefix := request.getfixturevalue("s3"))
        for name, content in files.items():
            store.put(name, content)
        return prefix

    return put


def found(root, *patterns):
    sources, omissions = find_sources([f"{root}/{pattern}" for pattern in patterns] or [root])
    return (
        [source.address.removeprefix(f"{root}/") for source in sources],
        [omission.name.removeprefix(f"{root}/") for omission in omissions],
    )


def test_files_are_known_by_path_and_magic_and_every_other_is_named(place):
    root = place(TREE)
    assert found(root) == (FOUND, ["s1.fcs.jpg", "sheet.csv"])
    sources, omissions = find_sources([root])
    assert not any(omission.problem for omission in omissions)
    first, _, broken, _, second = pickle.loads(pickle.dumps(sources))
    assert (first.name, second.name, first.size) == ("s1.fcs", "s1.fcs", len(FCS))
    assert events_of(open_recordings(first)[0]).tolist() == [[1, 2]]
    assert events_of(open_recordings(second)[0]).tolist() == [[3, 4]]
    with pytest.raises(
        InputError, match=r"b/broken\.fcs: not an FCS file: it begins with '<html>'"
    ):
        open_recordings(broken)


def test_globs_and_overlapping_addresses(place):
    root = place(TREE)
    assert found(root, "*/s?.fcs") == (["a/s1.fcs", "b/s1.fcs"], [])
    assert found(root, "**/*.fcs") == (["a/s1.fcs", "b/broken.fcs", "b/s1.fcs"], [])
    assert found(root, "b", "[ab]", "a/s1.fcs") == (FOUND, [])
    assert found(root, "**") == (FOUND, ["s1.fcs.jpg", "sheet.csv"])
    assert found(root, "*.jpg") == ([], ["s1.fcs.jpg"])


def test_real_name_with_odd_characters_wins_over_a_pattern(place):
    root = place({"t[1].fcs": FCS, "t1.fcs": FCS, "d[1]/é 50%#+.fcs": FCS, "d1/x.fcs": FCS})
    assert found(root, "t[1].fcs", "d[1]")[0] == ["d[1]/é 50%#+.fcs", "t[1].fcs"]
    assert source_at(find_sources([root])[0][1].address).starts_as_fcs()


def test_tables_are_events_when_named_or_when_there_is_no_fcs_file(place):
    root = place({"mixed/x.fcs": FCS, "mixed/t.csv": TABLE, "only/t.TSV": TABLE})
    assert found(root, "mixed", "only") == (["mixed/x.fcs", "only/t.TSV"], ["mixed/t.csv"])
    assert found(root, "mixed", "mixed/t.csv") == (["mixed/t.csv", "mixed/x.fcs"], [])
    assert found(root, "*/*.csv")[0] == ["mixed/t.csv"]
    (table,) = open_recordings(source_at(f"{root}/mixed/t.csv"))
    assert events_of(table).tolist() == [[1.5, 2.5], [3.5, 4.5]]


def test_study_that_was_written_into_its_source_folder_is_still_read(place):
    study = {"pipeline.yaml": b"#", "lake/cytolake.json": b"{}", "results/r.csv": TABLE}
    assert found(place({"t.csv": TABLE, **study})) == (["t.csv"], ["pipeline.yaml"])


@pytest.mark.parametrize("pattern", ["missing", "*.xyz", "old.lake", "a/s1.fcs/x", "a**/*.xyz"])
def test_address_with_nothing_at_it(place, pattern):
    root = place(TREE)
    with pytest.raises(UsageError, match="no files are there"):
        found(root, pattern)


def test_stamp_changes_with_the_file(place):
    before = find_sources([place({"a.fcs": FCS})])[0][0]
    after = find_sources([place({"a.fcs": fcs_bytes([[1, 2], [3, 4]])})])[0][0]
    assert before.address == after.address
    assert before.stamp != after.stamp
    with pytest.raises(InputError, match="changed after it was listed"):
        open_recordings(before)


def test_relative_addresses_become_absolute(tmp_path, monkeypatch):
    monkeypatch.chdir(make_folder(tmp_path, {"a/x.fcs": FCS}))
    sources, _ = find_sources(["a", "./a/../a/x.fcs", "*/*.fcs", tmp_path / "a"])
    assert [source.address for source in sources] == [str(tmp_path / "a" / "x.fcs")]


def test_links_loops_and_pipes(tmp_path):
    root = make_folder(tmp_path, {"store/123": FCS, "in/x.fcs": FCS}) + "/in"
    (tmp_path / "in" / "donor.fcs").symlink_to(tmp_path / "store" / "123")
    (tmp_path / "in" / "gone.fcs").symlink_to(tmp_path / "nowhere")
    (tmp_path / "in" / "loop").symlink_to(tmp_path / "in")
    os.mkfifo(tmp_path / "in" / "pipe.fcs")
    assert found(root) == (["donor.fcs", "x.fcs"], ["gone.fcs", "pipe.fcs"])
    assert [omission.problem for omission in find_sources([root])[1]] == [True, False]
    assert source_at(f"{root}/donor.fcs").name == "donor.fcs"


def test_file_that_vanished_is_named(tmp_path):
    source = source_at(make_folder(tmp_path, {"x.fcs": FCS}) + "/x.fcs")
    (tmp_path / "x.fcs").unlink()
    with pytest.raises(InputError, match=r"x\.fcs: cannot be read"):
        open_recordings(source)


def test_unknown_scheme():
    with pytest.raises(UsageError, match=r"^ftp://127\.0\.0\.1/x: unknown kind"):
        find_sources(["ftp://user:secret@127.0.0.1/x"])


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        (zipped({"in.zip": zipped({"x.fcs": FCS})}), "a.zip/in.zip", "inside another"),
        (zipped({"x.fcs": bytes(65 << 20)}), "a.zip", "limit of 200 times"),
        (zipped({"x.fcs": FCS})[:-30], "a.zip", "damaged or incomplete"),
        (zipped({"x.fcs": FCS, "./x.fcs": FCS}), "a.zip", "two files of one name"),
    ],
    ids=["nested", "bomb", "cut", "repeated"],
)
def test_refused_archive_is_a_problem_that_blocks_no_other_file(tmp_path, content, name, cause):
    root = make_folder(tmp_path, {"a.zip": content, "b.zip": zipped({"d\\x.fcs": FCS})})
    assert found(root) == (["b.zip/d/x.fcs"], [name])
    (omission,) = find_sources([root])[1]
    assert omission.problem
    assert cause in omission.reason


def test_member_with_another_compression_is_named(tmp_path):
    root = make_folder(tmp_path, {"a.zip": zipped({"x.fcs": FCS}, zipfile.ZIP_BZIP2)})
    with pytest.raises(InputError, match=r"a\.zip/x\.fcs: .* not compressed with Deflate"):
        open_recordings(find_sources([root])[0][0])


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_member_reads_as_the_file_does_from_any_offset(tmp_path, method):
    content = np.random.default_rng(0).integers(0, 4, 3_500_000, np.uint8).tobytes() + bytes(10**6)
    source = source_at(
        make_folder(tmp_path, {"a.zip": zipped({"x": content}, method)}) + "/a.zip/x"
    )
    rng = random.Random(0)
    with source.open() as file:
        for _ in range(25):
            begin, size = rng.randrange(len(content)), rng.choice([1, 9_000, 1_200_000])
            file.seek(begin)
            assert file.read(size) == content[begin : begin + size]
        file.seek(0)
        assert file.read() == content


def test_flipped_bit_in_a_large_member_is_caught_by_any_well(tmp_path):
    values = np.arange(40_000, dtype="<f4").reshape(-1, 2)
    one = fcs_bytes(values, data=values.tobytes())
    content = bytearray(zipped({"x.fcs": chain(one, one)}, zipfile.ZIP_STORED))
    content[-1_000] ^= 1
    first, *_ = open_recordings(find_sources([make_folder(tmp_path, {"a.zip": content})])[0][0])
    with pytest.raises(InputError, match="damaged"):
        events_of(first, 10_000)
