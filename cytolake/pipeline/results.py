"""The `results/` folder: Parquet and Zarr for programs, and CSV for spreadsheets."""

import json
import shutil
from dataclasses import astuple, fields
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import xarray as xr

from cytolake.errors import UsageError
from cytolake.formats.exports import write_csv
from cytolake.metrics.matrix import METRICS
from cytolake.notes import Omission
from cytolake.report import Study

_PROVENANCE = "provenance.json"
_LISTING = ".tables"
_FOR_EACH_METRIC = ("distances", "ordination", "axes", "components")


def check_folder(folder: Path) -> None:
    """Refuse to write over results that are not cytolake's."""
    if folder.parent.is_file() or folder.is_file():
        raise UsageError(f"Cannot write {folder}: a file is in the way. Choose another folder.")
    if folder.exists() and not (folder / _PROVENANCE).exists() and any(folder.glob("[!.]*")):
        raise UsageError(
            f"{folder} holds files that cytolake did not write. Choose another folder."
        )


def write_results(study: Study, folder: Path) -> None:
    tables = _tables(study)
    _clear(folder, [f"{name}.{suffix}" for name in tables for suffix in ("csv", "parquet")])
    for name, table in tables.items():
        _write_table(table, folder / name)
    if study.graphs:
        study.graphs.write_graphml(folder / "graphs")
    for name, d in study.distances.items():
        _write_matrix(d, folder / "distances" / name)
    for name, space in study.maps.items():
        _write_table(_positions(space, study.distances[name]), folder / "ordination" / name)
        axes = space[["eigenvalue", "share"]].to_dataframe().reset_index()
        _write_table(axes.assign(negative_share=space.negative_share), folder / "axes" / name)
        _write_table(study.components[name], folder / "components" / name)
    (folder / _PROVENANCE).write_text(json.dumps(study.provenance, indent=1), encoding="utf-8")


def _tables(study: Study) -> dict[str, pd.DataFrame]:
    measured = study.quantities.drop(columns="covariate", level="kind", errors="ignore")
    floors = {name: d["noise_floor"].to_series() for name, d in study.distances.items()}
    tables = {
        "samples": study.samples.reset_index(),
        "quantities": measured.set_axis(map(" ".join, measured.columns), axis=1).reset_index(),
        "noise_floor": pd.DataFrame(floors).rename_axis("sample").reset_index(),
        "outliers": study.outliers,
        "left_out": pd.DataFrame(
            map(astuple, study.omissions), columns=[field.name for field in fields(Omission)]
        ),
    }
    for chapter in study.chapters:
        tables |= chapter.tables()
    return tables


def _clear(folder: Path, coming: list[str]) -> None:
    """Remove an earlier run's results, and nothing that a user put there."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _PROVENANCE).write_text('{"finished": null}')
    listing = folder / _LISTING
    earlier = listing.read_text().split() if listing.exists() else []
    for file in (*folder.glob("graphs/*.graphml"), *(folder / Path(name).name for name in earlier)):
        file.unlink(missing_ok=True)
    listing.write_text("\n".join(coming))
    for kind in _FOR_EACH_METRIC:
        (folder / kind).mkdir(exist_ok=True)
        for metric in METRICS:
            shutil.rmtree(folder / kind / f"{metric}.zarr", ignore_errors=True)
            for suffix in ("csv", "parquet"):
                (folder / kind / f"{metric}.{suffix}").unlink(missing_ok=True)


def _write_table(table: pd.DataFrame, stem: Path) -> None:
    arrow = pa.Table.from_pandas(table, preserve_index=False)
    pq.write_table(arrow, stem.with_suffix(".parquet"))
    write_csv(arrow, stem.with_suffix(".csv"))


def _positions(space: xr.Dataset, d: xr.Dataset) -> pd.DataFrame:
    table = space["coordinates"].to_pandas().rename_axis(columns=None)
    if "converged" in d and not d["converged"].all():
        table["unconverged_pairs"] = (~d["converged"]).sum("other").to_series()
    return table.reset_index()


def _write_matrix(d: xr.Dataset, stem: Path) -> None:
    # Zarr v3 specifies text of any length, but not NumPy's of fixed length.
    portable = d.assign_coords({name: text.astype(object) for name, text in d.coords.items()})
    portable.to_zarr(stem.with_suffix(".zarr"), zarr_format=3, consolidated=False)

    names, matrix = d.indexes["sample"].tolist(), d["distance"].values
    columns = [pa.array(row) for row in matrix]  # symmetric, so a row is a column
    if "converged" in d:
        for position in np.flatnonzero(~d["converged"].values.all(axis=1)):
            cells = zip(matrix[position], d["converged"].values[position], strict=True)
            columns[position] = pa.array(
                [f"{v}{'' if ok else ' (unconverged)'}" for v, ok in cells]
            )
    square = pa.Table.from_arrays([pa.array(names), *columns], ["sample", *names])
    write_csv(square, stem.with_suffix(".csv"))
