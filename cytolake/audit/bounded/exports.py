"""A bounded sample as one Parquet or NPZ file, written a sample at a time."""

import json
import os
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from cytolake.audit.bounded.parts import read_part
from cytolake.errors import InputError, StorageError, UsageError
from cytolake.prepare.scale import linear
from cytolake.store.bounded import ORIGIN_COLUMNS, Manifest
from cytolake.store.bucket import Bucket

_OWN = ("sample", *ORIGIN_COLUMNS)


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """A temporary file that takes the path's place once it is whole."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise StorageError(
            f"Cannot write {path}: {cause}. Choose a folder that you can write to."
        ) from error
    finally:
        partial.unlink(missing_ok=True)


def event_table(bucket: Bucket, manifest: Manifest, sample: str) -> pd.DataFrame:
    part = manifest.parts[sample]
    drawn, weights = read_part(bucket, part)
    values = linear(drawn.stored, part.origin.entry.header.channels)
    table = pd.DataFrame(values, columns=_channels(manifest, [sample]))
    classes = pd.Categorical.from_codes(drawn.classes, pd.Index(manifest.classes))
    return table.assign(**dict(zip(ORIGIN_COLUMNS, (drawn.rows, classes, weights), strict=True)))


def export(bucket: Bucket, manifest: Manifest, path: str | PathLike[str]) -> None:
    file = Path(path)
    write = {".parquet": _write_parquet, ".npz": _write_npz}.get(file.suffix.lower())
    if write is None:
        raise UsageError(f"Cannot export to {file}. End its name with .parquet or .npz.")
    channels = _channels(manifest, manifest.parts)

    def tables() -> Iterator[pd.DataFrame]:
        for sample in manifest.parts:
            table = event_table(bucket, manifest, sample).assign(sample=sample)
            yield table.reindex(columns=[*_OWN, *channels])

    with atomically(file) as partial:
        write(partial, manifest, channels, tables)


def _channels(manifest: Manifest, samples: Iterable[str]) -> list[str]:
    """Every channel that any of the samples has."""
    headers = (manifest.parts[sample].origin.entry.header for sample in samples)
    names = list(dict.fromkeys(channel.name for header in headers for channel in header.channels))
    renamed = [f"{name} (channel)" if name in _OWN else name for name in names]
    if len(set(renamed)) < len(names):
        raise InputError(f"Two channels of {manifest.name!r} would share a column. Rename one.")
    return renamed


def _described(manifest: Manifest) -> str:
    return json.dumps({"sha256": manifest.sha256, **manifest.model_dump(mode="json")})


_Tables = Callable[[], Iterator[pd.DataFrame]]


def _write_parquet(path: Path, manifest: Manifest, channels: list[str], tables: _Tables) -> None:
    own = zip(_OWN, (pa.string(), pa.int64(), pa.string(), pa.float64()), strict=True)
    fields = [*own, *((name, pa.float64()) for name in channels)]
    schema = pa.schema(fields, {"cytolake.manifest": _described(manifest)})
    with pq.ParquetWriter(path, schema) as writer:
        for table in tables():
            writer.write_table(pa.Table.from_pandas(table.astype({"class": str}), schema))


def _write_npz(path: Path, manifest: Manifest, channels: list[str], tables: _Tables) -> None:
    samples = {sample: code for code, sample in enumerate(manifest.parts)}
    events = sum(part.events.rows for part in manifest.parts.values())
    streamed: dict[str, tuple[str, tuple[int, ...], Callable[[pd.DataFrame], object]]] = {
        "values": ("<f8", (events, len(channels)), lambda table: table[channels]),
        "sample": ("<i4", (events,), lambda table: table["sample"].map(samples)),
        "class": ("<i2", (events,), lambda table: table["class"].cat.codes),
        "source_row": ("<i8", (events,), lambda table: table["source_row"]),
        "weight": ("<f8", (events,), lambda table: table["weight"]),
    }
    texts = {"channels": channels, "samples": list(samples), "classes": manifest.classes}
    with zipfile.ZipFile(path, "w") as archive:
        # A `ZipInfo` has a fixed date, so that equal samples give equal bytes.
        for name, text in (texts | {"manifest": _described(manifest)}).items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.array(text))
        for name, (dtype, shape, column) in streamed.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                header = {"descr": dtype, "fortran_order": False, "shape": shape}
                np.lib.format.write_array_header_1_0(member, header)
                for table in tables():
                    member.write(np.asarray(column(table), dtype).tobytes())
