"""What every simulated cohort shares: its tubes, their seeds, and the folder that it leaves."""

import csv
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from os import PathLike
from pathlib import Path

import numpy as np
import pyarrow as pa

from cytolake.errors import UsageError, some
from cytolake.simulate.blood import Blood

MAX_SUBJECTS = 100_000
MAX_EVENTS = 20_000_000
DISCLAIMER = "Simulated by cytolake. These events were not measured from anyone."


@dataclass(frozen=True)
class SimulatedCohort:
    fcs: Path
    """A folder of uncompensated FCS 3.1 files: one a visit, and `unstained.fcs`."""
    sheet: Path
    truth: Path
    """A folder: `planted.csv`, and for each file a Parquet table with a row an event."""


@dataclass(frozen=True)
class Tube:
    name: str
    site: str
    day: date
    blood: Blood
    staining: np.ndarray
    sheet_row: Mapping[str, object]
    planted: Mapping[str, object]


def write_cohort(
    folder: str | PathLike[str],
    tubes: Sequence[Tube],
    acquire: Callable[[SimulatedCohort, Tube], None],
) -> SimulatedCohort:
    """Write the sheet and what was planted. `acquire` writes each tube's events and their truth."""
    root = Path(folder)
    cohort = SimulatedCohort(root / "fcs", root / "samples.csv", root / "truth")
    try:
        _claim(cohort)
        for tube in tubes:
            acquire(cohort, tube)
        _write_rows(cohort.sheet, tubes, [tube.sheet_row for tube in tubes])
        _write_rows(cohort.truth / "planted.csv", tubes, [tube.planted for tube in tubes])
    except OSError as error:
        raise UsageError(f"Cannot write to {root} ({error}). Choose another folder.") from None
    return cohort


def seeded(seed: int, name: str) -> np.random.Generator:
    return np.random.default_rng([seed, *name.encode()])


def categories(names: Sequence[str], indices: np.ndarray) -> pa.Array:
    return pa.array(names).dictionary_encode().take(indices)


def _claim(cohort: SimulatedCohort) -> None:
    """Make the folders, refusing to write over anything but an earlier simulation."""
    marker = cohort.truth / "planted.csv"
    taken = [path for path in (cohort.sheet, *cohort.fcs.glob("*")) if path.exists()]
    if taken and not marker.exists():
        raise UsageError(
            f"{cohort.sheet.parent} holds files that were not simulated ({some(taken, 2)}). "
            "Choose a new or empty folder."
        )
    for folder in (cohort.fcs, cohort.truth):
        folder.mkdir(parents=True, exist_ok=True)
    marker.touch()


def _write_rows(path: Path, tubes: Sequence[Tube], rows: Sequence[Mapping[str, object]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, ["file", *rows[-1]], lineterminator="\n")
        writer.writeheader()
        writer.writerows(
            {"file": f"{tube.name}.fcs", **row} for tube, row in zip(tubes, rows, strict=True)
        )
