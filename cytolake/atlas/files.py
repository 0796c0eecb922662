"""An atlas as bytes: in a lake, or in a file that carries it to another."""

import json
from collections.abc import Mapping
from functools import lru_cache
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import ValidationError

from cytolake.atlas.frozen import FrozenAtlas
from cytolake.atlas.levels import MOST_CELLS
from cytolake.atlas.manifest import FORMAT, FORMAT_VERSION, FittedLevel, Manifest
from cytolake.atlas.placing import WILDEST, LevelMap, Support
from cytolake.errors import InputError, StorageError, UsageError
from cytolake.store.atlases import DAMAGE, LARGEST, AtlasStore, pack, unpack
from cytolake.store.bucket import Bucket

_SAMPLE = "$sample"


def save(atlas: FrozenAtlas, path: str | PathLike[str]) -> None:
    """Write an atlas as one ZIP file, which `Atlas(file=path)` applies in any lake."""
    if not isinstance(atlas, FrozenAtlas):
        raise UsageError("Give an atlas from `cytolake.atlas.fit` or `load`, and then a path.")
    try:
        Path(path).expanduser().write_bytes(as_bytes(atlas))
    except OSError as error:
        raise StorageError(
            f"Cannot write {path}: {error.strerror}. Choose a local folder that you can write to."
        ) from error


def read_file(path: str | PathLike[str]) -> bytes:
    file = Path(path).expanduser()
    try:
        if file.stat().st_size > LARGEST:
            raise InputError(f"{path} is larger than any atlas ({LARGEST:,} bytes). Name another.")
        return file.read_bytes()
    except OSError as error:
        raise InputError(
            f"Cannot read the atlas {path}: {error.strerror}. Name a local file that "
            "`cytolake.atlas.save` wrote."
        ) from error


@lru_cache(maxsize=4)
def kept(bucket: Bucket, content: str) -> FrozenAtlas:
    """An atlas of a lake. Each process reads and indexes it once, so no task carries it."""
    return from_bytes(AtlasStore(bucket).get(content), f"The atlas {content}")


def as_bytes(atlas: FrozenAtlas) -> bytes:
    markers = {name: column.to_numpy() for name, column in atlas.cells.items()}
    tables = {"cells": pa.table({_SAMPLE: atlas.sample_of, **markers})}
    for number, level in enumerate(atlas.levels, 1):
        x, y = level.places.T
        tables[f"map-{number}"] = pa.table(
            {"cell": level.rows, "population": level.populations, "x": x, "y": y}
        )
        vectors, populations, coefficients = level.support
        tables[f"zones-{number}"] = pa.table(
            {"population": populations}
            | {f"axis-{at}": column for at, column in enumerate(vectors.T)}
            | {f"coefficient-{at}": column for at, column in enumerate(coefficients.T)}
        )
    return pack(atlas.manifest.model_dump_json(indent=1), tables)


def from_bytes(packed: bytes, name: str) -> FrozenAtlas:
    """Checks all that the kernels take on trust, because a file may come from anywhere."""
    try:
        text, tables = unpack(packed)
        described = json.loads(text)
        if described["format"] != FORMAT:
            raise ValueError("another program wrote it")
        if (version := described["version"]) != FORMAT_VERSION:
            raise UsageError(
                f"{name} is an atlas of format {version}, and this cytolake reads format "
                f"{FORMAT_VERSION}. Upgrade cytolake."
            )
        manifest = Manifest.model_validate_json(text)
        markers = list(manifest.reference.markers)
        values = _numbers(tables["cells"], [_SAMPLE, *markers])
        cells = pd.DataFrame(values[:, 1:], columns=markers)
        levels = [_level(one, at, tables, cells) for at, one in enumerate(manifest.levels, 1)]
        sample_of = _positions(values[:, 0], len(manifest.reference.samples))
        return FrozenAtlas(manifest, cells, sample_of, tuple(levels))
    except UsageError:
        raise
    except (*DAMAGE, ValueError, LookupError, TypeError) as error:
        cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
        cause = f"it lacks {error}" if isinstance(error, KeyError) else cause
        raise InputError(
            f"{name} is not an atlas, or is damaged ({cause}). Copy again the file that "
            "`cytolake.atlas.save` wrote, without unpacking it."
        ) from error


def _level(
    fitted: FittedLevel, number: int, tables: Mapping[str, pq.ParquetFile], cells: pd.DataFrame
) -> LevelMap:
    count, axes = len(fitted.populations), len(fitted.centre)
    mapped = _numbers(tables[f"map-{number}"], ["cell", "population", "x", "y"])
    names = [f"axis-{at}" for at in range(axes)] + [f"coefficient-{at}" for at in range(count - 1)]
    zones = _numbers(tables[f"zones-{number}"], ["population", *names])
    if len(mapped) < fitted.neighbours:
        raise ValueError("a level has too few cells")
    rows = _positions(mapped[:, 0], len(cells))
    return LevelMap(
        fitted,
        rows,
        cells[list(fitted.markers)].to_numpy()[rows],
        np.ascontiguousarray(mapped[:, 2:], np.float32),
        _positions(mapped[:, 1], count).astype(np.int16),
        Support(zones[:, 1 : axes + 1], _positions(zones[:, 0], count), zones[:, axes + 1 :]),
    )


def _numbers(file: pq.ParquetFile, columns: list[str]) -> np.ndarray:
    if file.metadata.num_rows > MOST_CELLS or file.schema_arrow.names != columns:
        raise ValueError("a table has other columns or more rows than it should")
    table = file.read(use_threads=False)
    values = np.column_stack([np.asarray(column, np.float64) for column in table.columns])
    if not (abs(values) <= WILDEST).all():
        raise ValueError("a table holds values that are not finite")
    return values


def _positions(values: np.ndarray, count: int) -> np.ndarray:
    if ((values < 0) | (values >= count)).any():
        raise ValueError("a table refers to a row that does not exist")
    return values.astype(np.int32)
