"""Every event of a sample or cohort, binned on the axes of gates or on two markers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from cytolake.cohort import Cohort
from cytolake.cohort.pooled import POOLED_SAMPLES, fit_to_stored
from cytolake.engine.samples import map_samples
from cytolake.errors import InputError, UsageError, suggest
from cytolake.gating.hierarchy import Axis
from cytolake.gating.panels import Panel, panels_of
from cytolake.gating.plan import Plan
from cytolake.notes import Omission, warn_of
from cytolake.populations.binning import Bin, Job, fit_views
from cytolake.populations.gated_markers import GatedMarkers
from cytolake.populations.gates import Gates, plan_each
from cytolake.prepare.spelling import marker_key
from cytolake.prepare.transforms import BaseTransform
from cytolake.store.derived import Arrays

BINS, MOST_BINS = 160, 1024
_SAMPLES_AT_ONCE = 64
Thresholds = Mapping[str, float | Sequence[float]]


class Scale(NamedTuple):
    """One side of a plot. Limits and thresholds are coordinates on it."""

    title: str
    low: float
    high: float
    transform: BaseTransform
    """From the values that its ticks show to coordinates."""
    thresholds: tuple[float, ...] = ()


class Drawn(NamedTuple):
    """A gate on a plot."""

    name: str
    events: int
    outlines: list[np.ndarray]
    """(points, 2) each; several where samples have their own. Open sides are infinite."""
    unseen: int = 0
    """Its further axes, which also keep events out."""


@dataclass(frozen=True, eq=False)
class Density:
    """The events of one population on one or two axes."""

    population: str
    scales: tuple[Scale, ...]
    counts: np.ndarray = field(repr=False)
    """(y, x), or (1, x) for one axis. The outermost bins hold all events beyond them."""
    gates: tuple[Drawn, ...] = field(repr=False)

    @property
    def events(self) -> int:
        return int(self.counts.sum())


def density(
    cohort: Cohort,
    of: Gates | Sequence[str],
    *,
    sample: str | None = None,
    gate: str | None = None,
    thresholds: Thresholds | None = None,
    bins: int = BINS,
) -> list[Density]:
    """Bin all events, for `cytolake.report.density_plots` to draw.

    Args:
        cohort: The samples, which are pooled.
        of: Gates, each shown within its parent and on its own axes; or one or two markers.
        sample: The id of the one sample to show.
        gate: The name of the one gate to show.
        thresholds: Prepared values at which to draw lines, by marker.
        bins: Along each axis.

    Example::

        density(cohort, Gates(file="trial.wsp"), sample="P01_day0")
        density(cohort, ["CD4", "CD8"], thresholds={"CD4": 0.45, "CD8": [0.3, 0.6]})
    """
    of = [of] if isinstance(of, str) else of
    if not isinstance(of, Gates) and (not 0 < len(of) <= 2 or gate is not None):
        raise UsageError("Give one or two markers, or give `Gates` and perhaps a `gate` of theirs.")
    if not 8 <= bins <= MOST_BINS:
        raise UsageError(f"`bins` is {bins}. Give 8 to {MOST_BINS:,}.")
    if thresholds and isinstance(of, Gates) and of.file:
        raise UsageError("Thresholds are on the prepared scale, and a file's gates have their own.")
    cohort = cohort.unprojected
    if sample is not None and sample not in cohort.usable:
        raise UsageError(f"{sample!r} is no usable sample. {suggest(sample, cohort.usable)}")
    jobs = _jobs(cohort, of, list(cohort.usable) if sample is None else [sample], gate)
    first = jobs[0]
    marks = _marks(first, thresholds or {})
    pooled = jobs[:POOLED_SAMPLES]
    views = fit_to_stored([job.sample for job in pooled], partial(fit_views, pooled, marks))
    totals: Arrays = {}
    for start in range(0, len(jobs), _SAMPLES_AT_ONCE):
        batch = jobs[start : start + _SAMPLES_AT_ONCE]
        for found in map_samples("Binning events", batch, Bin(views=views, bins=bins)):
            totals = {name: totals.get(name, 0) + part for name, part in found.items()}

    def drawn(number: int, place: int) -> Drawn:
        shown = first.panels[number].gates[place]
        panels = (job.panels[number] for job in jobs)
        outlines = {p.gates[place].shape: p.outline(p.gates[place]) for p in panels}
        events = int(totals["inside"][first.plan.positions[shown.name]])
        return Drawn(shown.name, events, [*outlines.values()], len(shown.axes[2:]))

    titles = first.plan.coordinates.titles
    return [
        Density(
            panel.parent or " and ".join(name for _, name in cohort.narrowed) or "All events",
            tuple(
                Scale(titles[axis], *view, axis.transform, marks.get(axis, ()))
                for axis, view in zip(panel.axes, views[number], strict=True)
            ),
            totals[f"panel{number}"],
            tuple(drawn(number, place) for place in range(len(panel.gates))),
        )
        for number, panel in enumerate(first.panels)
    ]


def _jobs(
    cohort: Cohort, of: Gates | Sequence[str], names: list[str], gate: str | None
) -> list[Job]:
    """In the order of their contents."""
    names = sorted(names, key=lambda name: cohort.members[name].key)
    if isinstance(of, Gates):
        plans, plain = of.plans(cohort, names), []
    else:
        axes, markers = tuple(map(Axis, of)), GatedMarkers(cohort, of)
        plans = plan_each(lambda name: Plan((), markers.coordinates(axes, name)), names)
        plain = [Panel(None, axes)]
    jobs, omissions = [], []
    for name, plan in plans.items():
        if isinstance(plan, str):
            omissions.append(Omission("sample", name, f"Not drawn. {plan}"))
            continue
        if gate is not None and gate not in plan.positions:
            raise UsageError(f"There is no gate {gate!r}. {suggest(gate, plan.positions)}")
        panels = plain or panels_of(one for one in plan.gates if gate in (None, one.name))
        if not panels:
            raise UsageError(f"{gate!r} is Boolean, and has no axes. Draw the gates it combines.")
        jobs.append(Job(cohort.members[name], plan, panels))
    if any(job.layout != jobs[0].layout for job in jobs):
        raise InputError("The samples' gates are on different scales. Draw one, with `sample`.")
    warn_of(omissions)
    return jobs


def _marks(job: Job, thresholds: Thresholds) -> dict[Axis, tuple[float, ...]]:
    """Thresholds by axis. Those of other markers are passed over, if any is drawn."""
    lines = {marker_key(m): tuple(np.atleast_1d(at).tolist()) for m, at in thresholds.items()}
    titles = job.plan.coordinates.titles
    marks = {
        axis: lines.get(marker_key(title), lines.get(marker_key(axis.channel), ()))
        for axis, title in titles.items()
    }
    if lines and not any(marks.values()):
        first = next(iter(thresholds))
        raise UsageError(f"No threshold is on a drawn marker. {suggest(first, titles.values())}")
    return marks
