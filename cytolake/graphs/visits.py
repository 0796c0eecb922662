"""Each subject's distance from baseline over the visits, and the class of that course."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd
import xarray as xr

from cytolake.errors import UsageError, suggest
from cytolake.formats.visits import visit_order
from cytolake.settings import Design

NOISE_MULTIPLE = 2.0
CLASSES = {
    "secondary": "rises at every visit",
    "primary": "falls at the last visit",
    "mixed": "neither of those",
    "unchanged": "stays near sampling noise",
    "one follow-up": "has changed, but has no course yet",
}
"""What the distance from baseline does. The first two are the paper's responder levels."""
_TERMS = ("distance", "vertex_term", "edge_term")


class Designed(Protocol):
    """A cohort or a study."""

    @property
    def samples(self) -> pd.DataFrame: ...

    @property
    def design(self) -> Design: ...


@dataclass(frozen=True, eq=False)
class Trajectories:
    visits: pd.DataFrame
    """`subject`, `visit`, `distance` and its terms, `noise_floor` and `responder`, in order."""
    subjects: pd.DataFrame
    """By subject: `responder`, the number of `visits`, and the `last` and `peak` distances."""
    baseline: Any
    """The visit that all are measured from, or None if it is each subject's own first."""
    left_out: dict[Any, str]
    """The samples that are in no trajectory, with the reason."""


def trajectories(
    d: xr.Dataset,
    cohort: Designed,
    *,
    baseline: Any = None,
    noise_multiple: float = NOISE_MULTIPLE,
) -> Trajectories:
    """Follow each subject from baseline. Several samples of one visit are averaged.

    Args:
        d: From `cl.distances(cohort, "ged")`.
        cohort: Its design names the subject and visit columns.
        baseline: By default the earliest visit that most subjects have, if it is the first of most
            subjects; otherwise, as with dates, each subject's own first.
        noise_multiple: A subject who never moves further than this many noise floors is
            "unchanged". The paper has no such class, which 0 reproduces.
    """
    design = cohort.design
    if not (design.subject and design.visit):
        raise UsageError(
            "Trajectories need subjects and visits. Give a sample sheet with both, and if their "
            'names are unusual, `design={"subject": ..., "visit": ...}`.'
        )
    sheet = cohort.samples.reindex(d.indexes["sample"])
    table = pd.DataFrame({"subject": sheet[design.subject], "visit": sheet[design.visit]})
    order = visit_order(table["visit"].dropna())
    table["rank"] = table["visit"].map({visit: rank for rank, visit in enumerate(order)})
    table["row"] = np.arange(len(table))
    known = table.dropna()
    left_out = dict.fromkeys(table.index.difference(known.index), "It has no subject or no visit.")
    start = _usual_start(known) if baseline is None else _rank_of(baseline, order)

    terms = {name: d[name].values for name in _TERMS if name in d}
    # One split of a sample can be close by luck, so no floor counts as less than the usual one.
    floors = np.fmax(d["noise_floor"].values, d["noise_floor"].to_series().median())
    rows, subjects = [], {}
    for subject, own in known.groupby("subject"):
        ranks, positions = own["rank"].to_numpy(int), own["row"].to_numpy()
        first = ranks.min() if start is None else start
        if reason := _no_course(ranks, first):
            left_out |= dict.fromkeys(own.index, reason)
            continue
        left_out |= dict.fromkeys(own.index[ranks < first], "It was taken before baseline.")
        origin, course = positions[ranks == first], []
        for rank in np.unique(ranks[ranks >= first]):
            later = positions[ranks == rank]
            moved = {n: m[np.ix_(origin, later)].mean() * (rank != first) for n, m in terms.items()}
            floor = (floors[origin].mean() + floors[later].mean()) / 2
            course.append({"subject": subject, "visit": order[rank], **moved, "noise_floor": floor})
        path, noise = np.array([(step["distance"], step["noise_floor"]) for step in course]).T
        responder = _classify(path, noise_multiple * noise)
        rows += [step | {"responder": responder} for step in course]
        subjects[subject] = responder, len(path), path[-1], path.max()
    return Trajectories(
        pd.DataFrame(rows, columns=["subject", "visit", *terms, "noise_floor", "responder"]),
        pd.DataFrame(
            list(subjects.values()),
            pd.Index(list(subjects), name="subject"),
            ["responder", "visits", "last", "peak"],
        ),
        None if start is None else order[start],
        left_out,
    )


def _usual_start(known: pd.DataFrame) -> int | None:
    subjects = known["subject"].nunique()
    attended = known.groupby("rank")["subject"].nunique()
    common = attended.index[attended > subjects / 2]
    if common.empty:
        return None
    earlier = known.loc[known["rank"] < common[0], "subject"].nunique()
    return int(common[0]) if earlier <= subjects / 2 else None


def _rank_of(baseline: Any, order: list[Any]) -> int:
    # YAML gives text where the sheet may hold numbers or dates.
    for rank, visit in enumerate(order):
        if visit == baseline or str(baseline) in _spellings(visit):
            return rank
    raise UsageError(
        f"`baseline` is {baseline!r}, which is no visit. {suggest(str(baseline), map(str, order))}"
    )


def _spellings(visit: Any) -> set[str]:
    return {str(visit).removesuffix(ending) for ending in ("", ".0", " 00:00:00")}


def _no_course(ranks: np.ndarray, first: int) -> str | None:
    if first not in ranks:
        return "Its subject has no sample at baseline."
    return "Its subject has no sample after baseline." if ranks.max() == first else None


def _classify(path: np.ndarray, noise: np.ndarray) -> str:
    if (path[1:] <= noise[1:]).all():
        return "unchanged"
    if len(path) == 2:
        return "one follow-up"
    steps = np.diff(path)
    return "secondary" if (steps > 0).all() else "primary" if steps[-1] < 0 else "mixed"
