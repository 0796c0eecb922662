"""What the sample-level checks need to know of each sample, from a draw of its events."""

from dataclasses import dataclass, replace

import numpy as np

from cytolake.cohort import Cohort
from cytolake.cohort.events import Sample
from cytolake.engine.samples import Summary, map_samples
from cytolake.prepare import NoTransform
from cytolake.quality.layout import Inapplicable, Layout, layout_of
from cytolake.quality.pulses import upper_limits
from cytolake.quality.scanning import Job
from cytolake.store.derived import Arrays

QUANTILES = (0.005, 0.5, 0.8, 0.995)
_DRAWN = 5_000
_BRIGHTEST = 0.03
_LEAST_BRIGHT = 30


@dataclass(frozen=True)
class _Job(Job):
    layout: Layout | None  # type: ignore[assignment]


class _Profile(Summary):
    name, version = "quality-profile", 2

    def summarise(self, job: _Job) -> Arrays:
        sample = job.sample
        stored = replace(sample, recipe=None).open().draw(_DRAWN, usable_only=False).stored
        values = sample.prepare(stored)
        usable = np.isfinite(values).all(axis=1)
        if not usable.any():
            return {}
        ordered = np.sort(values[usable].T)
        found = {"quantiles": ordered[:, (np.array(QUANTILES) * ordered.shape[1]).astype(int)].T}
        if job.layout is None:
            return found
        try:
            job.layout.require_raw_light()
            found |= _spill(sample, stored[usable])
            limits = upper_limits(stored, job.layout, job.layout.detectors)
        except Inapplicable as why:
            return found | {"skipped": np.array(str(why))}
        found["detectors"] = np.array([job.layout.labels[limit.column] for limit in limits])
        return found | {"saturated": np.array([limit.share for limit in limits])}


def _spill(sample: Sample, stored: np.ndarray) -> Arrays:
    """For (marker a, marker b), how b reads in the cells that are brightest in a.

    `slopes` holds the 10th, 50th and 90th percentiles of b / a on the linear scale, and `heights`
    the median b in units of b's noise.
    """
    assert sample.recipe is not None
    bright = int(_BRIGHTEST * len(stored))
    if bright < _LEAST_BRIGHT:
        return {}
    markers = len(sample.recipe.markers)
    linear = replace(sample.recipe, transforms=(NoTransform(),) * markers).apply(stored)
    ordered = np.sort(linear.T)
    # The tightest tenth of the events shows the noise, wherever spillover has put the others.
    tenth = len(linear) // 10
    noise = 2 * (ordered[:, tenth:] - ordered[:, :-tenth]).min(axis=1)
    slopes, heights = np.zeros((3, markers, markers)), np.zeros((markers, markers))
    ranks = [bright // 10, bright // 2, bright - 1 - bright // 10]
    for a in range(markers):
        cells = linear[np.argpartition(linear[:, a], -bright)[-bright:]].T
        if cells[a].min() > 0:
            slopes[:, a] = np.sort(cells / cells[a])[:, ranks].T
            np.divide(np.sort(cells)[:, bright // 2], noise, heights[a], where=noise > 0)
    return {"slopes": slopes.astype(np.float32), "heights": heights.astype(np.float32)}


def profiles(cohort: Cohort) -> dict[str, Arrays]:
    """Of each usable sample, after its masks and before any normalisation."""
    members = cohort.unprojected.members
    jobs = {
        name: _Job(replace(members[name], labels=None, adjustment=None), layout_of(cohort, name))
        for name in cohort.usable
    }
    found = map_samples("Checking samples", list(jobs.values()), _Profile())
    return {name: profile for name, profile in zip(jobs, found, strict=True) if profile}
