"""The report's section on gates: the whole hierarchy, drawn on a typical sample."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cytolake.cohort import Cohort
from cytolake.cohort.events import Events
from cytolake.engine.samples import Summary, map_samples
from cytolake.populations.densities import Density, density
from cytolake.populations.gates import Gates
from cytolake.report.figures.density import density_plots
from cytolake.report.study import Study
from cytolake.store.derived import Arrays
from cytolake.store.labels import LabelSet

MOST_PLOTS = 24


@dataclass(frozen=True, eq=False)
class GateCheck:
    sample: str
    among: int
    """The gated samples, of which it is the most typical."""
    densities: list[Density]
    boolean: list[str]
    """The gates that have no axes to be drawn on."""


class _Shares(Summary):
    name, version = "gate-shares", 1

    def summarise(self, events: Events) -> Arrays:
        sums = [(b.members.sum(axis=0), len(b.members)) for b in events.all_blocks()]
        return {"shares": np.sum([inside for inside, _ in sums], axis=0) / sum(n for _, n in sums)}


def check_gates(cohort: Cohort, gates: Gates, labels: LabelSet) -> GateCheck:
    """Bin the sample whose populations are nearest to their median sizes.

    `cohort` is the one that was labelled, before it is narrowed to any of these gates.
    """
    samples = cohort.with_labels(labels).usable
    names = sorted(samples, key=lambda name: samples[name].key)
    found = map_samples("Checking gates", [samples[name] for name in names], _Shares())
    # Square roots give rare populations a say.
    sizes = np.sqrt([one["shares"] for one in found])
    typical = names[np.abs(sizes - np.median(sizes, axis=0)).sum(axis=1).argmin()]
    densities = density(cohort, gates, sample=typical)
    drawn = {gate.name for one in densities for gate in one.gates}
    return GateCheck(typical, len(names), densities, [n for n in labels.names if n not in drawn])


def context(study: Study, checks: dict[str, GateCheck]) -> dict[str, Any]:
    def drawn(check: GateCheck) -> tuple[GateCheck, Any, int]:
        shown, rest = check.densities[:MOST_PLOTS], check.densities[MOST_PLOTS:]
        return check, density_plots(shown, size=250), len(rest)

    return {"checks": list(map(drawn, checks.values()))}
