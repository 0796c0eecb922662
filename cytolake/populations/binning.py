"""The work behind density plots that runs on workers: choosing limits, and counting."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cytolake.cohort.events import SampleJob
from cytolake.engine.samples import Summary
from cytolake.gating.hierarchy import Axis
from cytolake.gating.panels import Panel, view_of
from cytolake.gating.plan import Plan
from cytolake.store.derived import Arrays
from cytolake.store.keys import digest

Views = tuple[tuple[tuple[float, float], ...], ...]
"""For each panel and each of its axes, the lower and upper limit."""


@dataclass(frozen=True)
class Job(SampleJob):
    """A sample with its gates."""

    plan: Plan
    panels: list[Panel]

    @property
    def key(self) -> str:
        return digest(self.sample.key, self.plan.key, repr(self.panels))

    @property
    def layout(self) -> list[object]:
        """What samples must share to be pooled."""
        titles = self.plan.coordinates.titles
        return [
            ([gate.name for gate in panel.gates], [(titles[a], a.transform) for a in panel.axes])
            for panel in self.panels
        ]


def fit_views(
    jobs: list[Job], marks: Mapping[Axis, Sequence[float]], draws: list[np.ndarray]
) -> Views:
    values = [
        job.plan.coordinates(draw, job.sample.prepare(draw))
        for job, draw in zip(jobs, draws, strict=True)
    ]

    def view(number: int, side: int) -> tuple[float, float]:
        panels = [job.panels[number] for job in jobs]
        pool = [
            drawn[job.plan.coordinates.rows[panel.axes[side]]]
            for job, panel, drawn in zip(jobs, panels, values, strict=True)
        ]
        corners = [x for p in panels for gate in p.gates for x in p.outline(gate)[:, side]]
        axis = panels[0].axes[side]
        return view_of(axis, np.concatenate(pool), [*corners, *marks.get(axis, ())])

    return tuple(
        tuple(view(number, side) for side in range(len(panel.axes)))
        for number, panel in enumerate(jobs[0].panels)
    )


class Bin(Summary):
    name, version = "density", 1
    views: Views
    bins: int

    def summarise(self, job: Job) -> Arrays:
        from cytolake.kernels.geometry import count_in_bins

        plan, inside = job.plan, np.zeros(len(job.plan.gates), np.int64)
        counts = [np.zeros((self.bins ** (len(p.axes) - 1), self.bins), int) for p in job.panels]
        for stored, prepared, _ in job.sample.open().all_blocks():
            members, values = (
                plan.apply(stored, prepared).members,
                plan.coordinates(stored, prepared),
            )
            inside += members.sum(axis=0)
            measured = np.ones(len(stored), bool)
            measured[plan.coordinates.gaps(stored, prepared)] = False
            for panel, view, out in zip(job.panels, self.views, counts, strict=True):
                chosen = measured
                if panel.parent is not None:
                    chosen = members[:, plan.positions[panel.parent]].copy()
                axes = np.array([plan.coordinates.rows[axis] for axis in panel.axes])
                count_in_bins(values, axes, np.array(view), chosen, out)
        return {"inside": inside, **{f"panel{number}": out for number, out in enumerate(counts)}}
