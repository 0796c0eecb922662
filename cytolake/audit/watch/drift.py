"""Whether newly arrived batches differ from the samples that came before.

Subjects, not events, are the unit: any two samples differ by more than their events' noise. Stored
channels are compared uncompensated, so that every panel is covered and nothing is fitted.
"""

import warnings
from collections import defaultdict
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from cytolake.audit.transport.measuring import Measured
from cytolake.audit.watch.arrivals import arrivals
from cytolake.audit.watch.records import Batch, LakeAudit
from cytolake.audit.watch.shifts import QUANTILES, judge_batch
from cytolake.cohort.assembly import design_of
from cytolake.cohort.events import Events, Sample
from cytolake.cohort.selection import Request, Selection
from cytolake.engine.samples import Summary, map_samples
from cytolake.errors import InputError, StorageError
from cytolake.prepare import Preparation
from cytolake.prepare.spelling import marker_key
from cytolake.store.bucket import Bucket
from cytolake.store.catalogue import Snapshot
from cytolake.store.derived import Arrays

OWN_HISTORY = 5
"""With so many earlier samples of its own batch or site, a batch is compared with those alone."""

_Group = tuple[frozenset[str], str]
"""A panel, and a level of the batch column."""


class _Profile(Summary):
    name, version = "drift-profile", 1

    def summarise(self, events: Events) -> Arrays:
        stored = events.draw(20_000, usable_only=False).values
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # all NaN
            levels = np.nanquantile(np.where(np.isfinite(stored), stored, np.nan), QUANTILES, 0)
        return {"quantiles": levels}


class _Comparer:
    """The samples that can drift: no controls, duplicates or damaged ones."""

    def __init__(self, bucket: Bucket, snapshot: Snapshot, damaged: Collection[str]) -> None:
        analysed = Selection(snapshot, Request(Preparation())).names
        entries = sorted(map(snapshot.entries.__getitem__, analysed), key=lambda e: e.content)
        self.bucket = bucket
        self.entries = {entry.sample: entry for entry in entries if entry.content not in damaged}
        self.design, _ = design_of(snapshot.samples.loc[analysed], None)
        self.levels = _column(snapshot, self.design.batch)
        self.subjects = _column(snapshot, self.design.subject)
        self.measured = {sample: Measured(e.header) for sample, e in self.entries.items()}
        self.panels = {s: frozenset(map(marker_key, m.names)) for s, m in self.measured.items()}
        self._profiles: dict[str, pd.DataFrame] = {}

    def groups(self, contents: Collection[str]) -> dict[_Group, list[str]]:
        groups = defaultdict(list)
        for sample, entry in self.entries.items():
            if entry.content in contents:
                groups[self.panels[sample], self.levels.get(sample, "")].append(sample)
        return groups

    def compare(
        self, group: _Group, new: list[str], baseline: Collection[str], false_alarms: float
    ) -> Batch:
        (panel, level), earlier = group, self.groups(baseline)
        old = earlier.get(group, [])
        if len(old) < OWN_HISTORY:
            old = [sample for (own, _), ids in earlier.items() if own == panel for sample in ids]
        outcome: Mapping[str, object] = {"verdict": "first"}
        if old:
            units = [(s in new, self.subjects.get(s, f"sample {s}")) for s in (*old, *new)]
            judged = judge_batch(self._profiles_of([*old, *new]), units, false_alarms)
            # Against so small a baseline they would wait for ever.
            if judged["verdict"] != "too few" or len(old) >= OWN_HISTORY:
                outcome = judged
        name = f"New samples of {self.design.batch} {level}" if level else "New samples"
        facts = {"name": name, "samples": sorted(new), "compared_with": len(old)}
        return Batch.model_validate({**facts, **outcome})

    def _profiles_of(self, samples: list[str]) -> list[pd.DataFrame]:
        missing = [sample for sample in samples if sample not in self._profiles]
        bare = [Sample(self.entries[sample].stored_in(self.bucket), None, 0) for sample in missing]
        for sample, own in zip(missing, map_samples("Profiling", bare, _Profile()), strict=True):
            measured = self.measured[sample]
            levels = measured.linear(own["quantiles"])[:, measured.columns]
            self._profiles[sample] = pd.DataFrame(levels, columns=measured.names)
        return [self._profiles[sample] for sample in samples]


def _column(snapshot: Snapshot, name: str | None) -> dict[str, str]:
    return snapshot.samples[name].dropna().convert_dtypes().astype(str).to_dict() if name else {}


def compare_batches(
    bucket: Bucket,
    snapshot: Snapshot,
    last: LakeAudit | None,
    damaged: Collection[str],
    false_alarms: float,
) -> list[Batch]:
    """A verdict for the samples that are not in the last audit's baseline, as they arrived."""
    try:
        comparer = _Comparer(bucket, snapshot, damaged)
    except InputError:
        return []
    contents = {sample: entry.content for sample, entry in snapshot.entries.items()}
    # A drifted batch is not tested again, lest later samples dilute it.
    batches = [
        batch
        for batch in (last.batches if last else ())
        if last and batch.verdict == "drifted"
        if all(contents.get(sample) == last.samples[sample] for sample in batch.samples)
    ]
    baseline = set(last.baseline if last else ())
    judged = baseline | {contents[sample] for batch in batches for sample in batch.samples}
    since = (last and last.verification.version) or 0
    try:
        held = arrivals(bucket, snapshot, since)
    except StorageError:  # An older version is damaged, so all new samples count as one arrival.
        held = [set(contents.values())]
    rounds = []
    for present in held:
        rounds.append(comparer.groups(present - judged))
        judged |= present
    share = false_alarms / max(1, sum(map(len, rounds if baseline else rounds[1:])))
    waiting: dict[_Group, Batch] = {}
    for groups in rounds:
        earlier = frozenset(baseline)
        for group, new in groups.items():
            new = [*waiting.pop(group).samples, *new] if group in waiting else new
            batch = comparer.compare(group, sorted(new, key=contents.__getitem__), earlier, share)
            if batch.verdict == "too few":
                waiting[group] = batch
            else:
                batches.append(batch)
            if batch.joins_baseline:
                baseline |= {contents[sample] for sample in new}
    return sorted([*batches, *waiting.values()], key=lambda batch: (batch.name, batch.samples))
