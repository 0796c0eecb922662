"""Whether newly arrived batches differ from the samples that came before.

Subjects, not events, are the unit: any two samples differ by more than their events' noise. Stored
channels are compared uncompensated, so that every panel is covered and nothing is fitted.
"""

import math
import warnings
from collections import defaultdict
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from cytolake.audit.transport.measuring import Measured
from cytolake.audit.watch.records import Batch, Shift
from cytolake.cohort.assembly import design_of
from cytolake.cohort.events import Events, Sample
from cytolake.cohort.selection import Request, Selection
from cytolake.engine.samples import Summary, map_samples
from cytolake.errors import InputError
from cytolake.prepare import Preparation
from cytolake.prepare.spelling import marker_key
from cytolake.store.bucket import Bucket
from cytolake.store.catalogue import Snapshot
from cytolake.store.derived import Arrays

QUANTILES = (0.1, 0.5, 0.9)
LEAST_SHIFT = 0.25
"""In within-sample SDs. Enough samples make any difference significant."""
OWN_HISTORY = 5
"""With so many earlier samples of its own batch or site, a batch is compared with those alone."""
_SDS_BETWEEN_DECILES = 2.563


class _Profile(Summary):
    name, version = "drift-profile", 1

    def summarise(self, events: Events) -> Arrays:
        stored = events.draw(20_000, usable_only=False).values
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # all NaN
            levels = np.nanquantile(np.where(np.isfinite(stored), stored, np.nan), QUANTILES, 0)
        return {"quantiles": levels}


def compare_batches(
    bucket: Bucket,
    snapshot: Snapshot,
    baseline: Collection[str],
    damaged: Collection[str],
    false_alarms: float,
) -> list[Batch]:
    """A verdict for the samples whose digests are not in the baseline, batch by batch."""
    try:
        analysed = Selection(snapshot, Request(Preparation())).names  # no controls or duplicates
    except InputError:
        return []
    entries = {
        s: snapshot.entries[s] for s in analysed if snapshot.entries[s].content not in damaged
    }
    names = sorted(entries, key=lambda sample: entries[sample].content)
    design, _ = design_of(snapshot.samples.loc[analysed], None)

    def column(name: str | None) -> dict[str, str]:
        return (
            snapshot.samples[name].dropna().convert_dtypes().astype(str).to_dict() if name else {}
        )

    levels, subjects = column(design.batch), column(design.subject)
    measured = {sample: Measured(entries[sample].header) for sample in names}
    earlier: dict[frozenset[str], list[str]] = defaultdict(list)
    arrived: dict[tuple[frozenset[str], str], list[str]] = defaultdict(list)
    for sample in names:
        panel = frozenset(map(marker_key, measured[sample].names))
        known = entries[sample].content in baseline
        (earlier[panel] if known else arrived[panel, levels.get(sample, "")]).append(sample)

    def profiles(samples: list[str]) -> list[pd.DataFrame]:
        bare = [Sample(entries[sample].stored_in(bucket), None, 0) for sample in samples]
        found = map_samples("Profiling", bare, _Profile())
        return [
            pd.DataFrame(m.linear(own["quantiles"])[:, m.columns], columns=m.names)
            for m, own in zip(map(measured.__getitem__, samples), found, strict=True)
        ]

    batches, share = [], false_alarms / max(1, sum(bool(earlier[panel]) for panel, _ in arrived))
    for (panel, level), new in arrived.items():
        own = [sample for sample in earlier[panel] if levels.get(sample, "") == level]
        old = own if len(own) >= OWN_HISTORY else earlier[panel]
        name = f"New samples of {design.batch} {level}" if level else "New samples"
        outcome: Mapping[str, object] = {"verdict": "first"}
        if old:
            units = [(s in new, subjects.get(s, f"sample {s}")) for s in (*old, *new)]
            outcome = judge_batch(profiles([*old, *new]), units, share)
        facts = {"name": name, "samples": sorted(new), "compared_with": len(old)}
        batches.append(Batch.model_validate({**facts, **outcome}))
    return sorted(batches, key=lambda batch: (batch.name, batch.samples))


def judge_batch(
    profiles: list[pd.DataFrame], units: list[tuple[bool, str]], false_alarms: float
) -> dict[str, object]:
    """A permutation test of the largest standardised difference over markers and quantiles.

    A profile has a row for each quantile; a unit is whether the sample is new, and its subject.
    """
    markers = {marker_key(name): name for name in profiles[0]}
    values = np.stack([p.rename(columns=marker_key)[list(markers)] for p in profiles])
    values = _comparable(values).reshape(len(values), -1)
    by_unit = pd.DataFrame(values).groupby(pd.MultiIndex.from_tuples(units), sort=False).mean()
    new = np.array([is_new for is_new, _ in by_unit.index])
    if math.comb(len(new), int(new.sum())) * false_alarms < 1 + (2 * new.sum() == len(new)):
        return {"verdict": "too few"}
    centred = np.nan_to_num((by_unit - by_unit.mean()).to_numpy())
    standard = centred / centred.std(axis=0).clip(1e-9)
    own = np.abs(standard[new].sum(axis=0)) * (1 - 1e-9)
    rng, permutations = np.random.default_rng(0), min(100_000, math.ceil(100 / false_alarms))
    null = np.array(
        [
            np.abs(standard[rng.choice(len(new), new.sum(), replace=False)].sum(axis=0)).max()
            for _ in range(permutations)
        ]
    )
    p_values = (1 + permutations - np.searchsorted(np.sort(null), own)) / (1 + permutations)
    sizes = centred[new].mean(axis=0) - centred[~new].mean(axis=0)
    shifts: dict[str, Shift] = {}
    for at in np.argsort(-np.abs(sizes)):
        if p_values[at] <= false_alarms and abs(sizes[at]) >= LEAST_SHIFT:
            level, marker = QUANTILES[at // len(markers)], [*markers.values()][at % len(markers)]
            shifts.setdefault(marker, Shift(marker=marker, quantile=level, size=sizes[at]))
    verdict = "drifted" if shifts else "steady"
    return {"verdict": verdict, "p_value": p_values.min(), "shifts": list(shifts.values())}


def _comparable(values: np.ndarray) -> np.ndarray:
    """(samples, quantiles, markers) on an arcsinh scale, in typical within-sample SDs."""

    def typical_sd(levels: np.ndarray) -> np.ndarray:
        spans = pd.DataFrame(levels[:, -1] - levels[:, 0]).median().to_numpy()
        return np.where(spans > 0, spans / _SDS_BETWEEN_DECILES, 1)

    compressed = np.arcsinh(values / typical_sd(values))
    return compressed / typical_sd(compressed)
