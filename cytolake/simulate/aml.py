"""Simulated marrow of healthy donors, and of patients with acute myeloid leukaemia over visits."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from os import PathLike

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from cytolake.errors import UsageError
from cytolake.formats.fcs import write_fcs
from cytolake.formats.recording import Channel, Spillover
from cytolake.simulate import blood, trial
from cytolake.simulate.blood import Blood, Cells
from cytolake.simulate.cytometer import CHANNELS, DETECTORS, RANGE, TIME_STEP, Cytometer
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

# The cytometer has the blood panel's dyes, so each marker borrows that of one of its markers.
_DYE_OF = {"HLA-DR": "HLA-DR", "CD117": "FoxP3", "CD45": "CD45", "CD34": "CD45RA", "CD38": "CD38"}
_DYES = [blood.MARKERS.index(marker) for marker in _DYE_OF.values()]
MARKERS = tuple(_DYE_OF)

# Percent of healthy marrow, the median light of each marker, and forward and side scatter.
_TYPES = {
    "Blasts": (1.5, (9_000, 6_000, 3_500, 14_000, 5_000), (95_000, 30_000)),
    "Monocytes": (9, (12_000, 25, 20_000, 60, 7_000), (118_000, 68_000)),
    "Lymphocytes": (25, (45, 25, 32_000, 60, 40), (72_000, 21_000)),
    "Granulocytes": (64.5, (45, 25, 3_000, 60, 500), (110_000, 130_000)),
}
_PERCENT, _LIGHT, _SCATTER = (np.array(part) for part in zip(*_TYPES.values(), strict=True))

VISITS = ("diagnosis", "day 28", "day 90")
BLAST_SHARES = {
    "remission": (0.55, 0.12, 0.0),
    "relapse": (0.55, 0.02, 0.35),
    "healthy": (0.0, 0.0, 0.0),
}
"""The leukaemic blasts of a typical subject at each visit, as a share of events."""


@dataclass(frozen=True)
class _Marrow(Blood):
    def draw(self, random: np.random.Generator, count: int) -> Cells:
        types = random.choice(len(_TYPES), count, p=self.shares)
        size = random.normal(0, 0.1, (count, 1))
        light = np.zeros((count, len(blood.MARKERS)), np.float32)
        spread = random.normal(0, 0.25, (count, len(MARKERS)))
        light[:, _DYES] = np.exp(self.log_medians[types] + spread + size)
        scatter = _SCATTER[types] * np.exp(random.normal(0, 0.08, (count, 2)) + size)
        return Cells(types, scatter.astype(np.float32), light)


def simulate_aml(
    folder: str | PathLike[str], *, subjects: int = 9, events: int = 5_000, seed: int = 0
) -> SimulatedCohort:
    """Write three visits a subject. Subjects are, in turn, in remission, relapsing and healthy."""
    if not (1 <= subjects <= MAX_SUBJECTS and 1 <= events <= MAX_EVENTS and seed >= 0):
        raise UsageError(
            f"Cannot simulate subjects={subjects}, events={events}, seed={seed}. Give 1 to "
            f"{MAX_SUBJECTS:,} subjects, 1 to {MAX_EVENTS:,} events and a seed of 0 "
            "or more."
        )
    tubes = [tube for number in range(subjects) for tube in _visits(number, seed)]
    cytometer = Cytometer.built(seeded(seed, "marrow"))

    def acquire(cohort: SimulatedCohort, tube: Tube) -> None:
        _acquire(cohort, tube, cytometer, seeded(seed, tube.name), events)

    return write_cohort(folder, tubes, acquire)


def _visits(number: int, seed: int) -> Iterator[Tube]:
    subject, outcome = f"M{number + 1:03}", list(BLAST_SHARES)[number % 3]
    random = seeded(seed, subject)
    own = _PERCENT * random.lognormal(0, 0.2, len(_TYPES))
    log_medians = np.log(_LIGHT) + random.normal(0, 0.06, len(MARKERS))
    burden = random.uniform(0.75, 1.25)
    for visit, typical in zip(VISITS, BLAST_SHARES[outcome], strict=True):
        blasts = round(burden * typical, 4)
        shares = own * random.lognormal(0, 0.02, len(_TYPES))
        shares *= (1 - blasts) / shares.sum()
        shares[0] += blasts
        group = "healthy" if outcome == "healthy" else "AML"
        yield Tube(
            name=f"{subject}_{visit.replace(' ', '')}",
            site=trial.SITES[0],
            day=date(2024, 1, 8),
            blood=_Marrow(shares, log_medians),
            staining=np.ones(len(blood.MARKERS)),
            sheet_row={"subject": subject, "visit": visit, "group": group, "outcome": outcome},
            planted={"added_blast_share": blasts},
        )


def _acquire(
    cohort: SimulatedCohort,
    tube: Tube,
    cytometer: Cytometer,
    random: np.random.Generator,
    count: int,
) -> None:
    cells = tube.blood.draw(random, count)
    values, doublets = cytometer.acquire(random, cells, tube.staining)
    detectors = tuple(DETECTORS[dye] for dye in _DYES)
    stained = [Channel(*names, RANGE) for names in zip(detectors, MARKERS, strict=True)]
    channels = [*CHANNELS[:4], *stained, CHANNELS[-1]]
    recorded = [channel.name for channel in CHANNELS]
    matrix = tuple(map(tuple, cytometer.matrix[np.ix_(_DYES, _DYES)].tolist()))
    write_fcs(
        cohort.fcs / f"{tube.name}.fcs",
        values[:, [recorded.index(channel.name) for channel in channels]],
        channels,
        spillover=Spillover(detectors, detectors, matrix, "$SPILLOVER"),
        keywords={
            "$CYT": "Simulated cytometer",
            "$TIMESTEP": str(TIME_STEP),
            "$COM": DISCLAIMER,
        },
    )
    truth = categories([*_TYPES, "doublet"], np.where(doublets, len(_TYPES), cells.types))
    pq.write_table(pa.table({"population": truth}), cohort.truth / f"{tube.name}.parquet")
