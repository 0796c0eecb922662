"""Honest and spoilt subsamples, audited in memory.

`python -m tests.audit.experiments NAME SEEDS` prints the rates that docs/audits.md quotes.
"""

import os
import sys
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from cytolake.audit.allocation import Plan
from cytolake.audit.bounded.corpus import Drawn, Walk
from cytolake.audit.transport.draws import measure_uniform
from cytolake.audit.transport.measuring import measure
from cytolake.audit.transport.results import Auditing
from cytolake.audit.transport.tallies import Ruler
from cytolake.audit.transport.verdict import judge
from cytolake.store.bounded import Sampling

FLOWCYT_CLASSES = ("T", "B", "monocyte", "mast", "HSPC", "other")


@dataclass
class Full:
    name: str
    values: np.ndarray
    classes: np.ndarray
    names: tuple
    markers: list

    @cached_property
    def totals(self):
        return tuple(np.bincount(self.classes, minlength=len(self.names)).tolist())

    @cached_property
    def ruler(self):
        return Ruler.of(self.values, self.classes, np.ones(len(self.names)))

    def plan(self, sampling):
        return Plan(sampling, self.totals, self.name)

    def draw(self, sampling):
        walk = Walk(plan := self.plan(sampling))
        walk.enter(self.classes)
        return self.take(np.sort(walk.rows(plan.picks())))

    def take(self, rows):
        return Drawn(self.values[rows], self.classes[rows], rows)

    def measure(self, drawn, sampling, replays=199, cuts=()):
        chunks = zip(np.split(self.values, cuts), np.split(self.classes, cuts), strict=True)
        columns = np.arange(len(self.markers))
        found = measure(chunks, drawn, columns, self.ruler, self.plan(sampling), replays)
        return found | {"markers": np.array(self.markers)}


def simulated(number, events=3_000, markers=3):
    """Skewed and correlated, with a rare class, a mostly zero marker and drift over time."""
    rng = np.random.default_rng(number)
    classes = rng.choice(3, events, p=[0.7, 0.29, 0.01]).astype(np.int16)
    latent = rng.normal(size=(events, 1)) + rng.normal(size=(events, markers)) + classes[:, None]
    values = np.exp(0.5 * latent + np.linspace(0, 0.3, events)[:, None])
    values[:, -1] *= rng.random(events) < 0.05
    return Full(f"s{number}", values, classes, ("A", "B", "C"), [f"M{j}" for j in range(markers)])


def flowcyt(data, cases=range(1, 11)):
    fulls = []
    for case in cases:
        table = pd.read_csv(data / f"cohorts/flowcyt/csv/Case_{case}.csv").drop(columns="TIME")
        classes = table.pop("label").to_numpy(np.int16)
        values = np.ascontiguousarray(table)
        fulls.append(Full(f"Case_{case}", values, classes, FLOWCYT_CLASSES, list(table)))
    return fulls


def verdict(measured, full, sampling, **settings):
    identity = {"name": "test", "sha256": None, "sampling": sampling}
    return judge(measured, full.names, Auditing(**settings), blind=sampling.blind, **identity)


def honest(fulls, sampling, replays=199):
    return {full.name: full.measure(full.draw(sampling), sampling, replays) for full in fulls}


def spoilt(full, sampling, fault, j):
    """A subsample with a fault in marker j, and the causes and class that should be named."""
    drawn = full.draw(sampling)
    column, own = drawn.stored[:, j], full.values[:, j]
    if fault == "prefix":
        return full.take(np.arange(len(column))), ("composition", "lost class")
    if fault == "lost class":
        return full.take(drawn.rows[drawn.classes != 1]), ("lost class",)
    if fault == "clipped":
        column[:] = column.clip(max=np.quantile(own, 0.99))
        return drawn, ("upper tail",)
    if fault == "shifted":
        column += 0.1 * own.std()
        return drawn, ("shift",)
    np.random.default_rng(sampling.seed).shuffle(column)
    return drawn, ("correlation",)


FAULTS = ("prefix", "clipped", "lost class", "shifted", "shuffled")


def caught(measured, full, sampling, fault, j):
    """`right`, `missed`, or what was blamed instead, with one spoilt sample among honest ones."""
    drawn, causes = spoilt(full, sampling, fault, j)
    audit = verdict(measured | {full.name: full.measure(drawn, sampling)}, full, sampling)
    first = next((found for found in audit.faults if found.sample == full.name), None)
    if first is None:
        return "missed"
    named = {"prefix": True, "lost class": first.population == full.names[1]}
    placed = named.get(fault, first.marker == full.markers[j])
    return "right" if first.cause in causes and placed else first.cause + "*" * (not placed)


def uniform(full, size, seed):
    """As `analyze` audits its own draws."""
    rows = np.random.default_rng(seed).choice(len(full.values), size, replace=False)
    [found] = measure_uniform([full.values], [full.values[rows]])
    return found | {"markers": np.array(full.markers)}


DESIGNS = {
    "stratified": {},
    "runs": {"strata": 16},
    "minimum": {"minimum": 20},
    "blind": {"blind": True},
}


def _real():
    return flowcyt(Path(os.environ["CYTOLAKE_TEST_DATA"]))


def calibration(seeds):
    fulls = [simulated(0)]
    for name, design in DESIGNS.items():
        samplings = [Sampling(budget=300, seed=seed, **design) for seed in range(seeds)]
        audits = [verdict(honest(fulls, s), fulls[0], s) for s in samplings]
        p_values = np.array([audit.p_value for audit in audits])
        failed = sum(not audit.honest for audit in audits)
        print(f"{name}: {failed} of {seeds} fail; p <= 0.1 in {(p_values <= 0.1).mean():.1%}")


def crowd(samples):
    """Honest corpora of many samples, and the same with one faulty sample among them."""
    fulls = [simulated(number) for number in range(samples)]
    sampling = Sampling(budget=1_000, strata=16)
    audit = verdict(measured := honest(fulls, sampling), fulls[0], sampling)
    print(f"honest: {audit.honest}, p = {audit.p_value}, threshold {audit.threshold:.2f}")
    print({fault: caught(measured, fulls[0], sampling, fault, 0) for fault in FAULTS})


def power(seeds, budget=2_000):
    """With each seed, each of the ten real marrows is spoilt in turn, in another marker.

    The first three channels are spared: they saturate, so that clipping them changes nothing.
    """
    fulls, outcomes = _real(), {fault: Counter() for fault in FAULTS}
    for seed in range(seeds):
        sampling = Sampling(budget=budget, seed=seed)
        measured = honest(fulls, sampling)
        for (number, full), fault in product(enumerate(fulls, 10 * seed), FAULTS):
            outcomes[fault][caught(measured, full, sampling, fault, 3 + number % 11)] += 1
        print(f"honest: {verdict(measured, fulls[0], sampling).honest}", outcomes, flush=True)


def draws(seeds):
    whole = Full("", None, None, ("all",), None)
    for name, fulls in {"real": _real(), "simulated": list(map(simulated, range(10)))}.items():
        measured = ({f.name: uniform(f, 500, seed) for f in fulls} for seed in range(seeds))
        failed = sum(not verdict(m, whole, Sampling(blind=True)).honest for m in measured)
        print(f"{name}: {failed} of {seeds} fail")


if __name__ == "__main__":
    experiments = {"calibration": calibration, "crowd": crowd, "power": power, "draws": draws}
    experiments[sys.argv[1]](*map(int, sys.argv[2:]))
