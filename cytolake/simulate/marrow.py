"""Simulated marrow of children with B-cell leukaemia over treatment, and of recovered donors."""

from dataclasses import dataclass, replace
from datetime import date
from os import PathLike

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from cytolake.errors import UsageError
from cytolake.formats.fcs import write_fcs
from cytolake.formats.recording import Spillover
from cytolake.simulate import blood, trial
from cytolake.simulate.blood import Blood, Cells
from cytolake.simulate.cytometer import CHANNELS, DETECTORS, Cytometer
from cytolake.simulate.tubes import (
    DISCLAIMER,
    MAX_EVENTS,
    MAX_SUBJECTS,
    SimulatedCohort,
    Tube,
    categories,
    seeded,
    write_cohort,
)

# Each marker borrows the dye of one of the blood panel's.
_DYE_OF = {
    "CD10": "CD38", "CD19": "CD19", "CD20": "CCR7", "CD34": "CD3", "CD45": "CD45", "CD66": "CD45RA",
}  # fmt: skip
MARKERS = tuple(_DYE_OF)
_DYES = [blood.MARKERS.index(marker) for marker in _DYE_OF.values()]

# Percent of a recovered marrow, the median light of the other markers and of CD66, and
# forward and side scatter.
_TYPES = {
    "pro-B/pre-B": (5, (16_000, 5_000, 30, 7_000, 2_200), 20, (75_000, 20_000)),
    "transition": (9, (4_500, 9_000, 2_000, 30, 9_000), 20, (68_000, 18_000)),
    "mature": (6, (30, 9_000, 18_000, 30, 28_000), 20, (70_000, 20_000)),
    "myeloid": (46, (300, 20, 30, 30, 5_000), 15_000, (110_000, 115_000)),
    "erythroblast": (12, (30, 20, 30, 30, 60), 20, (60_000, 17_000)),
    "monocyte/T": (22, (30, 20, 30, 30, 30_000), 40, (80_000, 27_000)),
    # Brighter in CD10 and dimmer in CD45 than any normal precursor, with some CD20.
    "leukaemic": (0, (70_000, 7_000, 700, 14_000, 150), 20, (80_000, 22_000)),
}
_PERCENT, _MAPPED, _CD66, _SCATTER = (np.array(p) for p in zip(*_TYPES.values(), strict=True))
_LIGHT = np.column_stack([_MAPPED, _CD66])

VISITS = ("day 0", "day 33", "day 78")
CLONE_SHARES = {"no relapse": (0.75, 0.0, 0.0), "relapse": (0.75, 0.05, 0.02)}
"""The leukaemic cells of a typical patient at each visit, as a share of events."""
# Induction wipes out normal precursors. By day 78 they rebound, but less so before a relapse.
_PRECURSORS = {"no relapse": (0.3, 0.1, 1.8), "relapse": (0.3, 0.1, 0.9)}


def simulate_marrow(
    folder: str | PathLike[str],
    *,
    patients: int = 12,
    references: int = 6,
    events: int = 3_000,
    seed: int = 0,
) -> SimulatedCohort:
    """Write one marrow a recovered donor, and three a patient. Every third patient relapses."""
    most = MAX_SUBJECTS
    sizes_fit = 0 <= patients <= most and 1 <= references <= most
    if not (sizes_fit and 1 <= events <= MAX_EVENTS and seed >= 0):
        raise UsageError(
            f"Cannot simulate patients={patients}, references={references}, events={events}, "
            f"seed={seed}. Give up to {most:,} patients, 1 to {most:,} references, 1 to "
            f"{MAX_EVENTS:,} events and a seed of 0 or more."
        )
    tubes = [_tube(f"R{at + 1:03}", "recovered", None, seed) for at in range(references)]
    for at in range(patients):
        group = "no relapse" if at % 3 else "relapse"
        tubes += [_tube(f"L{at + 1:03}", group, visit, seed) for visit in range(len(VISITS))]
    cytometer = Cytometer.built(seeded(seed, "marrow"))

    def acquire(cohort: SimulatedCohort, tube: Tube) -> None:
        _write(cohort, tube, cytometer, seeded(seed, f"{tube.name} events"), events)

    return write_cohort(folder, tubes, acquire)


@dataclass(frozen=True)
class _Marrow(Blood):
    def draw(self, random: np.random.Generator, count: int) -> Cells:
        types, size = random.choice(len(_TYPES), count, p=self.shares), random.normal(0, 0.1, count)
        medians = np.hstack([self.log_medians, np.log(_SCATTER)])[types]
        spreads = [0.25] * len(MARKERS) + [0.08] * 2
        values = np.exp(random.normal(medians + size[:, None], spreads)).astype(np.float32)
        light = np.zeros((count, len(blood.MARKERS)), np.float32)
        light[:, _DYES] = values[:, :-2]
        return Cells(types, values[:, -2:], light)


def _tube(subject: str, group: str, visit: int | None, seed: int) -> Tube:
    name = subject if visit is None else f"{subject}_{VISITS[visit].replace(' ', '')}"
    random = seeded(seed, subject)
    shares = _PERCENT * random.lognormal(0, 0.15, len(_TYPES))
    log_medians = np.log(_LIGHT) + random.normal(0, 0.06, len(MARKERS))
    shares *= seeded(seed, name).lognormal(0, 0.08, len(_TYPES))
    clone = 0.0
    if visit is not None:
        clone = round(random.uniform(0.8, 1.2) * CLONE_SHARES[group][visit], 4)
        shares[:2] *= _PRECURSORS[group][visit]
    shares *= (1 - clone) / shares.sum()
    shares[-1] = clone
    when = "after treatment" if visit is None else VISITS[visit]
    return Tube(
        name=name,
        site=trial.SITES[0],
        day=date(2024, 1, 8),
        blood=_Marrow(shares, log_medians),
        staining=np.ones(len(blood.MARKERS)),
        sheet_row={"subject": subject, "visit": when, "group": group},
        planted={"clone_share": clone},
    )


def _write(
    cohort: SimulatedCohort,
    tube: Tube,
    cytometer: Cytometer,
    random: np.random.Generator,
    count: int,
) -> None:
    """Doublets are gated out, as they were from the paper's files."""
    cells = tube.blood.draw(random, count + count // 10 + 10)
    values, doublets = cytometer.acquire(random, cells, tube.staining)
    singles = np.flatnonzero(~doublets)[:count]
    first = len(CHANNELS) - len(DETECTORS) - 1
    columns = [*range(first), *(first + dye for dye in _DYES)]
    stains = [replace(CHANNELS[first + d], marker=m) for d, m in zip(_DYES, MARKERS, strict=True)]
    names = tuple(channel.name for channel in stains)
    matrix = tuple(map(tuple, cytometer.matrix[_DYES][:, _DYES].tolist()))
    write_fcs(
        cohort.fcs / f"{tube.name}.fcs",
        values[singles][:, columns],
        [*CHANNELS[:first], *stains],
        spillover=Spillover(names, names, matrix, "$SPILLOVER"),
        keywords={"$COM": DISCLAIMER},
    )
    truth = pa.table({"population": categories(list(_TYPES), cells.types[singles])})
    pq.write_table(truth, cohort.truth / f"{tube.name}.parquet")
