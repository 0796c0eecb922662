"""Keeping, moving and applying atlases, on the right scale or not at all."""

import io
import json
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import cytolake as cl
from cytolake.atlas import Atlas, Level
from cytolake.atlas.files import as_bytes
from cytolake.cohort.arrays import as_cohort
from cytolake.errors import InputError, StorageError, UsageError
from cytolake.populations import Gates, Phenotypes, population_table
from cytolake.simulate.marrow import simulate_marrow
from cytolake.store.events import CHUNK_ROWS

QUICK = Atlas(reference="group == 'recovered'", levels=(Level(embedding="pca", clusters=4),))


@pytest.fixture
def file(marrow, tmp_path):
    cl.atlas.save(marrow.atlas, tmp_path / "marrow.zip")
    return tmp_path / "marrow.zip"


@pytest.fixture
def elsewhere(marrow, tmp_path):
    lake = cl.Lake(tmp_path / "elsewhere")
    lake.ingest(marrow.files.fcs / "L001_day33.fcs")
    return lake


def test_another_lake_gives_the_same_cells_on_the_atlas_scale(marrow, file, elsewhere):
    cohort = elsewhere.cohort(
        markers=["CD66", "CD10"], transform={"name": "arcsinh", "cofactor": 9}
    )
    cl.label(cohort, Atlas(file=file))
    expected = marrow.cells.query("sample == 'L001_day33'").reset_index(drop=True)
    found = cl.atlas.cells(cohort).compute().drop(columns="sample")
    pd.testing.assert_frame_equal(found, expected[found.columns], check_exact=True)
    counts = population_table(cohort, "atlas")["count"]["L001_day33"]
    assert counts["mature"] == (expected["population"] == "mature").sum()
    assert cl.atlas.monitor(cohort).courses.query("group == 'reference'")["n"].max() == 5


def test_applying_needs_no_umap_and_fitting_names_it(file, elsewhere, tmp_path):
    script = f"""
import sys
sys.modules["umap"] = sys.modules["sklearn.svm"] = None
import cytolake as cl, cytolake.atlas
cohort = cl.Lake({str(tmp_path / "elsewhere")!r}).cohort()
print(cl.label(cohort, cl.atlas.Atlas(file={str(file)!r})))
cl.atlas.fit(cohort)
"""
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "transition" in ran.stdout
    assert "UsageError" in ran.stderr
    assert "pip install 'cytolake[atlas]'" in ran.stderr


def test_the_file_is_json_and_parquet(marrow, file):
    with zipfile.ZipFile(file) as archive:
        assert json.loads(archive.read("atlas.json"))["levels"][1]["settings"]["within"] == "B"
        assert len(pd.read_parquet(archive.open("cells.parquet"))) == 10_000
        assert {name.rpartition(".")[2] for name in archive.namelist()} == {"json", "parquet"}
    assert as_bytes(cl.atlas.load(file)) == file.read_bytes()


def _with_a_stray_row(content):
    table = pd.read_parquet(io.BytesIO(content)).assign(cell=10**6)
    pq.write_table(pa.Table.from_pandas(table), changed := io.BytesIO())
    return changed.getvalue()


@pytest.mark.parametrize(
    ("member", "change", "message"),
    [
        ("atlas.json", lambda text: text.replace(b'"version": 1', b'"version": 2'), "Upgrade"),
        ("atlas.json", lambda text: text.replace(b'"within": "B"', b'"within": "Q"'), "a tree"),
        ("atlas.json", lambda text: b'{"format": "brain", "version": 3}', "another program"),
        ("atlas.json", lambda text: text.replace(b'"transition"', b'"mature"'), "the same name"),
        ("atlas.json", lambda text: b"[]", "is damaged"),
        ("map-1.parquet", _with_a_stray_row, "does not exist"),
        ("zones-2.parquet", lambda content: content[:99], "is damaged"),
    ],
)
def test_a_damaged_file_is_refused(file, tmp_path, member, change, message):
    with zipfile.ZipFile(file) as old, zipfile.ZipFile(tmp_path / "new.zip", "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name == member else old.read(name))
    with pytest.raises(cl.CytolakeError, match=f"new.zip.*{message}"):
        cl.atlas.load(tmp_path / "new.zip")


def test_other_compensation_is_refused_unless_overruled(file, elsewhere):
    cohort = elsewhere.cohort(compensation="none")
    with pytest.raises(InputError, match="`compensation: none`"):
        cl.label(cohort, Atlas(file=file))
    assert cl.label(cohort, Atlas(file=file, check_scale=False)).samples == ["L001_day33"]


def _lake_of(folder, **tables):
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    lake = cl.Lake(folder / "-".join(tables))
    lake.ingest([folder / f"{name}.csv" for name in tables])
    return lake


def test_transformed_values_on_another_scale_are_refused(marrow, file, tmp_path):
    cells = marrow.atlas.cells
    cohort = _lake_of(tmp_path, a=cells[:900], b=cells[900:1800], wide=5 * cells[-900:]).cohort()
    with pytest.raises(InputError, match="files of raw values, and these hold transformed"):
        cl.label(cohort, Atlas(file=file))
    cl.atlas.fit(cohort, reference="sample == 'a'", levels=QUICK.levels, freeze_as="own")
    done = cl.label(cohort, Atlas(frozen="own"))
    [refused] = [omission for omission in done.omissions if omission.problem]
    assert (done.samples, refused.name) == (["a", "b"], "wide")
    assert "another scale" in refused.reason


def test_a_missing_marker_is_named(marrow, file, tmp_path):
    lake = _lake_of(tmp_path, a=(1e4 * marrow.atlas.cells[:500]).drop(columns="CD20"))
    with pytest.raises(cl.CytolakeError, match="CD20"):
        cl.label(lake.cohort(), Atlas(file=file))


def test_new_samples_are_labelled_without_moving_the_atlas(small, tmp_path):
    first = cl.label(small.cohort(), QUICK)
    more = simulate_marrow(tmp_path / "small", patients=1, references=5, events=600, seed=1)
    small.ingest(more.fcs, samples=more.sheet)
    assert "R005" in population_table(small.cohort(), "atlas").index
    written = Atlas.model_validate(first.method.model_dump())
    assert cl.label(small.cohort(), written).labels.definition == first.labels.definition
    assert len(cl.atlas.fit(small.cohort(refit=True), **dict(QUICK)).cells) == 3_000


def test_an_altered_copy_of_a_fitted_method_is_fitted_anew(small):
    method = cl.label(small.cohort(), QUICK).method
    assert len(method.model_copy(update={"cells": 50}).atlas(small.cohort()).cells) == 150


def test_a_sample_of_several_chunks_gets_the_labels_of_its_cells(marrow, file):
    rows = np.random.default_rng(0).integers(len(marrow.cells), size=CHUNK_ROWS + 500)
    expected = marrow.cells.iloc[rows].reset_index(drop=True)
    cohort = as_cohort({"long": expected[list(marrow.atlas.markers)]})
    cl.label(cohort, Atlas(file=file))
    found = cl.atlas.cells(cohort).compute().reset_index(drop=True).drop(columns="sample")
    np.testing.assert_array_equal(found.pop("event"), expected.index)
    pd.testing.assert_frame_equal(found, expected[found.columns], check_exact=True)
    assert len(cohort.within("B").events()) == (expected["population_1"] == "B").sum()


def test_names_and_order_of_samples_do_not_matter(marrow):
    parts = [marrow.atlas.cells[start::9] for start in range(3)]
    named = dict(zip("abc", parts, strict=True)), dict(zip("xzy", parts[::-1], strict=True))
    first, second = (as_bytes(cl.atlas.fit(one, levels=QUICK.levels)) for one in named)
    assert first == second


def test_a_frozen_name_is_kept_and_damage_is_noticed(small, tmp_path):
    cohort = small.cohort()
    cl.atlas.fit(cohort, levels=QUICK.levels, freeze_as="first")
    with pytest.raises(UsageError, match="Another atlas is frozen"):
        cl.atlas.fit(cohort, levels=QUICK.levels, freeze_as="first", cells=100)
    with pytest.raises(UsageError, match="Did you mean 'first'"):
        cl.label(cohort, Atlas(frozen="frist"))
    for stored in (tmp_path / "lake/frozen/atlases").glob("*.zip"):
        stored.write_bytes(stored.read_bytes()[:-1])
    cl.atlas.files.kept.cache_clear()
    with pytest.raises(StorageError, match="missing or damaged"):
        cl.atlas.load(cohort, "first")


def test_a_tree_of_labels_is_learnt_and_judged_on_other_donors(small):
    cohort = small.cohort()
    gates = [
        {"name": "B", "rectangle": {"CD19": (0.5, None)}},
        {"name": "mature", "parent": "B", "rectangle": {"CD20": (0.65, None)}},
        {"name": "white", "rectangle": {"CD45": (0.45, None)}},
    ]
    cl.label(cohort, Gates(gates=gates))
    method = Atlas(
        reference="sample in ['R001', 'L001_day78']",
        labels="gates",
        levels=(Level(embedding="pca"),),
    )
    with pytest.raises(InputError, match="'B' and 'white' share"):
        cl.label(cohort, method)
    made = cl.label(cohort, method.model_copy(update={"populations": ("B", "mature")})).labels
    assert {one.name: one.parent for one in made.populations} == {
        "B": None,
        "rest of the cells": None,
        "mature": "B",
        "rest of B": "B",
    }
    scores = cl.atlas.evaluate(cohort, "gates")
    assert scores.attrs["samples"] == ["R002", "R003"]
    assert (scores["f1"] > 0.95).all()


def test_three_levels_within_a_gate_keep_their_rows(small):
    cl.label(small.cohort(), Phenotypes(table={"white": "CD45+"}, thresholds={"CD45": 0.45}))
    halves = {"embedding": "pca", "clusters": 2}
    levels = [
        Level(**halves, markers=["CD19", "CD20"], names={"B": "highest CD19", "other": "rest"}),
        Level(**halves, within="B", names={"young": "highest CD10", "old": "rest"}),
        Level(**halves, within="young"),
    ]
    made = cl.label(
        small.cohort(population="white"), QUICK.model_copy(update={"levels": tuple(levels)})
    )
    assert made.labels.names[-2:] == ["young cluster 1", "young cluster 2"]
    cells = cl.atlas.cells(small.cohort()).compute()
    np.testing.assert_array_equal(cells["x_3"].notna(), cells["population_2"] == "young")
    own = cells.query("sample == 'R001'")
    every = small.cohort().members["R001"].block(0).values
    assert len(own) < len(every)
    np.testing.assert_array_equal(own["CD10"], every[own["event"], 0])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"reference": None}, "Say where the atlas comes from"),
        ({"reference": "group == 'healthy'"}, "No sample of the cohort passes"),
        ({"markers": ("CD19", "CD99")}, "CD99"),
        ({"markers": ("CD19", "cd19")}, "two different markers"),
        ({"cells": 5}, "has 15 cells"),
        ({"levels": (Level(embedding="pca", min_samples=9_999),)}, "finds no cluster"),
        ({"levels": (Level(embedding="pca", eps=1e-3, min_samples=1),)}, "at most 100"),
        ({"levels": (*QUICK.levels, Level(embedding="pca", within="B"))}, "No earlier level"),
    ],
)
def test_what_cannot_be_fitted_is_explained(small, change, message):
    with pytest.raises(cl.CytolakeError, match=message):
        cl.label(small.cohort(), QUICK.model_copy(update=change))


def test_colliding_rules_are_told(small):
    level = Level(embedding="pca", clusters=4, names={"a": "highest CD66", "b": "CD66 > 0.6"})
    with pytest.warns(cl.CytolakeWarning, match="claim the same cluster"):
        cl.label(small.cohort(), QUICK.model_copy(update={"levels": (level,)}))
    assert "claim the same" in cl.atlas.monitor(small.cohort()).cautions[0]
