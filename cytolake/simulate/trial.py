"""A simulated trial: who is sampled, when and where, what is planted, and the files it leaves."""

from collections.abc import Iterator
from datetime import date, timedelta
from os import PathLike

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from cytolake.errors import UsageError
from cytolake.formats.fcs import write_fcs
from cytolake.simulate.blood import CELL_TYPES, MARKERS, Blood
from cytolake.simulate.cytometer import CHANNELS, TIME_STEP, Cytometer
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

SITES = ("North", "South", "West")
ARMS = ("treated", "placebo")
VISITS = {"baseline": 0, "week 4": 28, "week 12": 84}
"""Each visit's day."""

PLANTED_SHARES = {"baseline": 0.0, "week 4": 0.1, "week 12": 0.22}
"""The activated CD8 effector-memory cells that a typical responder gains, as a share of events."""
FAILED_STAIN = ("S002", "week 4", "CD3")
"""The outlier's subject and visit, and the marker whose antibody it lacks."""

_MONTHS = "JANFEBMARAPRMAYJUNJULAUGSEPOCTNOVDEC"  # Unlike strftime, the same in every locale.


def simulate_cohort(
    folder: str | PathLike[str],
    *,
    subjects: int = 18,
    events: int | tuple[int, int] = 15_000,
    seed: int = 0,
) -> SimulatedCohort:
    """Write a simulated trial of two arms at three sites, with three visits a subject.

    Files have `events` events give or take a third, or between a pair of counts. A file depends
    only on its own name, `events` and `seed`, so adding subjects changes no earlier file.
    """
    fewest, most = (-(-2 * events // 3), 4 * events // 3) if isinstance(events, int) else events
    if not (1 <= subjects <= MAX_SUBJECTS and 1 <= fewest <= most <= MAX_EVENTS and seed >= 0):
        raise UsageError(
            f"Cannot simulate subjects={subjects}, events={events}, seed={seed}. Give 1 to "
            f"{MAX_SUBJECTS:,} subjects, 1 to {MAX_EVENTS:,} events and a seed of 0 or more."
        )
    tubes = [_unstained(), *(tube for n in range(subjects) for tube in _visits(n, seed))]
    cytometers = {site: Cytometer.built(seeded(seed, site)) for site in SITES}

    def acquire(cohort: SimulatedCohort, tube: Tube) -> None:
        random = seeded(seed, tube.name)
        count = round(fewest * (most / fewest) ** random.random())
        _acquire(cohort, tube, cytometers[tube.site], random, count)

    return write_cohort(folder, tubes, acquire)


def _visits(number: int, seed: int) -> Iterator[Tube]:
    subject, site, arm = f"S{number + 1:03}", SITES[number % 3], ARMS[number % 2]
    # Two in three of the treated respond, at every site alike.
    responds = arm == "treated" and (number // 2 + number // 6) % 3 != 2
    random = seeded(seed, subject)
    own_blood = Blood.typical().varied(random, 1)
    strength = random.uniform(0.75, 1.25) * responds
    enrolled = date(2024, 1, 8) + timedelta(int(random.integers(300)))
    age, sex = int(random.integers(28, 76)), "FM"[random.integers(2)]
    for visit, day in VISITS.items():
        failed = FAILED_STAIN[2] if (subject, visit) == FAILED_STAIN[:2] else ""
        share = round(strength * PLANTED_SHARES[visit], 4)
        yield Tube(
            name=f"{subject}_{visit.replace(' ', '')}",
            site=site,
            day=enrolled + timedelta(day),
            blood=own_blood.varied(random, 0.3).activated(share),
            staining=np.array([marker != failed for marker in MARKERS], float),
            sheet_row={
                "subject": subject,
                "visit": visit,
                "arm": arm,
                "site": site,
                "age": age,
                "sex": sex,
                "response": "responder" if responds else "non-responder",
            },
            planted={"added_activated_share": share, "failed_stain": failed},
        )


def _unstained() -> Tube:
    staining = np.zeros(len(MARKERS))
    site = SITES[0]
    return Tube("unstained", site, date(2024, 1, 8), Blood.typical(), staining, {"site": site}, {})


def _acquire(
    cohort: SimulatedCohort,
    tube: Tube,
    cytometer: Cytometer,
    random: np.random.Generator,
    count: int,
) -> None:
    cells = tube.blood.draw(random, count)
    values, doublets = cytometer.acquire(random, cells, tube.staining)
    keywords = {
        "$FIL": f"{tube.name}.fcs",
        "$CYT": "Simulated cytometer",
        "$CYTSN": tube.site,
        "$DATE": f"{tube.day.day:02}-{_MONTHS[3 * tube.day.month - 3 :][:3]}-{tube.day.year}",
        "$TIMESTEP": str(TIME_STEP),
        "$COM": DISCLAIMER,
    }
    path = cohort.fcs / f"{tube.name}.fcs"
    write_fcs(path, values, CHANNELS, spillover=cytometer.spillover, keywords=keywords)

    types = np.where(doublets, len(CELL_TYPES), cells.types)
    truth = {
        "population": categories([*(kind.population for kind in CELL_TYPES), "doublet"], types),
        "cell_type": categories([*(kind.name for kind in CELL_TYPES), "doublet"], types),
    }
    pq.write_table(pa.table(truth), cohort.truth / f"{tube.name}.parquet")
