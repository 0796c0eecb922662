"""Seeded damage to small files: each is read rightly or refused with our own error."""

import io
import random
import re
import zipfile

import numpy as np
import pytest

from cytolake.errors import InputError
from cytolake.formats.readers import open_recordings
from cytolake.formats.sources import find_sources
from tests.fcs_files import chain, fcs_bytes
from tests.formats.reading import events_of, open_bytes

pytestmark = pytest.mark.filterwarnings("error")

VALUES = np.random.default_rng(0).integers(1, 250, (23, 3))
MATRIX = {"SPILL": "2,FL1-A,FL2-A,1,0.1,0.2,1", "$TIMESTEP": "0.1", "$P3N": "Time"}
COARSE = {"$P1N": "FL1 Log", "$P1E": "4,1", "$DFC1TO2": "10"}
FILES = {
    "floats": fcs_bytes(VALUES, keywords=MATRIX, gap=9, tail=b"00000000"),
    "old": fcs_bytes(VALUES, version="2.0", datatype="I", bits=16, ranges=1024, byteord="2,1"),
    "mixed": fcs_bytes(VALUES, version="3.2", datatype=["F", "I", "D"], supplement=b"/A/b/"),
    "data first": fcs_bytes(VALUES, datatype="I", bits=[24, 8, 32], data_first=True),
    "packed": fcs_bytes(VALUES, datatype="I", bits=10),
    "ascii": fcs_bytes(VALUES, datatype="A", bits=4),
    "separated": fcs_bytes(VALUES, datatype="A", bits="*"),
    "plate": chain(fcs_bytes(VALUES), fcs_bytes(VALUES), fcs_bytes(VALUES)),
    "lmd": chain(
        fcs_bytes(VALUES, version="2.0", datatype="I", bits=16, ranges=256, keywords=COARSE),
        fcs_bytes(VALUES, version="3.0", datatype="I"),
    ),
}
NUMBERS = [
    0,
    1,
    2,
    3,
    7,
    8,
    22,
    24,
    46,
    58,
    64,
    99999999,
    2**31,
    2**64,
    -1,
    "1e308",
    "nan",
    "",
    "x",
]


def outcome(folder, content):
    """Each sample's events, or None for a refusal. No file yields more than it could hold."""
    try:
        samples = [events_of(one, 1 << 40) for one in open_bytes(folder, content)]
    except InputError as error:
        assert re.fullmatch(r".*sample\.fcs: .{10,300}\. [A-Z].+\.", str(error), re.DOTALL)
        return None
    assert sum(sample.size for sample in samples) <= 8 * len(content)
    return samples


def assert_right_or_refused(folder, kind, content, change):
    samples = outcome(folder, content)
    if samples is not None:
        assert len(samples) == (3 if kind == "plate" else 1), change
        assert all(np.array_equal(sample, VALUES) for sample in samples), change
    return samples is not None


@pytest.mark.parametrize("kind", FILES)
def test_cut_at_every_byte(tmp_path, kind):
    content = FILES[kind]
    read = [
        assert_right_or_refused(tmp_path, kind, content[:size], size)
        for size in range(len(content) + 1)
    ]
    assert read[-1]
    assert not any(read[:-9])


@pytest.mark.parametrize("kind", FILES)
def test_any_one_wrong_count_or_offset(tmp_path, kind):
    """The rest of the file contradicts each of these, so none may change the values."""
    content, rng = FILES[kind], random.Random(kind)
    fields = [(at, at + 8) for at in range(10, 58, 8)]
    keywords = rb"/\$(?:TOT|PAR|NEXTDATA|(?:BEGIN|END)(?:DATA|STEXT))/(\d+)"
    fields += [found.span(1) for found in re.finditer(keywords, content)]
    read = 0
    for begin, end in fields:
        true = int(content[begin:end])
        for number in [
            *NUMBERS,
            *(true + rng.randint(-70, 70) for _ in range(12)),
            true - 1,
            true + 1,
        ]:
            if len(written := str(number).encode().rjust(end - begin)) == end - begin:
                damaged = content[:begin] + written + content[end:]
                change = content[max(0, begin - 12) : end], written
                read += assert_right_or_refused(tmp_path, kind, damaged, change)
    assert read > 20


@pytest.mark.parametrize("kind", FILES)
def test_random_damage_raises_nothing_but_our_error(tmp_path, kind):
    """Such damage can leave a valid file of other values, so only the shapes are checked."""
    rng = random.Random(kind)
    refused = 0
    for _ in range(300):
        content = bytearray(FILES[kind])
        for _ in range(rng.choice([1, 1, 2, 5])):
            at = rng.randrange(len(content))
            content[at] = rng.choice([*b"/$,.-*0123456789 FIDA", 0, 255, rng.randrange(256)])
        refused += outcome(tmp_path, bytes(content)) is None
    assert 30 < refused < 290


def test_any_value_of_any_keyword_raises_nothing_but_our_error(tmp_path):
    rng = random.Random(0)
    names = ["$PAR", "$TOT", "$MODE", "$BYTEORD", "$DATATYPE", "$TIMESTEP", "$BTIM", "$ETIM"]
    names += ["$COMP", "SPILL", "$DFC1TO2", *(f"$P{n}{key}" for n in (1, 3) for key in "BEGNRS")]
    values = [*NUMBERS, None, "*", "A", "D", "10:00:00", "4,1", "9" * 5000, "1,1,1", "²", "3,4,1,2"]
    outcomes = []
    for _ in range(1000):
        changed = {rng.choice(names): rng.choice(values) for _ in range(rng.randint(1, 3))}
        content = fcs_bytes(VALUES, datatype=rng.choice("IF"), keywords=MATRIX | changed)
        outcomes.append(outcome(tmp_path, content) is None)
    assert 100 < sum(outcomes) < 900


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_damaged_archive_never_gives_wrong_events(tmp_path, method):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        archive.writestr(zipfile.ZipInfo("a.fcs"), FILES["floats"], method)
    rng, path, read = random.Random(method), tmp_path / "a.zip", 0
    for at in range(len(buffer.getvalue())):
        content = bytearray(buffer.getvalue())
        content[at] ^= rng.randrange(1, 256)
        path.write_bytes(content)
        sources, omissions = find_sources([path])
        assert sources or omissions
        try:
            for one in (one for source in sources for one in open_recordings(source)):
                np.testing.assert_array_equal(events_of(one), VALUES)
                read += 1
        except InputError:
            pass
    assert read > 20
