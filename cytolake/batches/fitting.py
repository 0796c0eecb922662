"""Fit a model once, keep it in the lake, and add the batches that arrive later."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cytolake.batches.adjustments import bends
from cytolake.batches.aggregates import common_mix, roster, weighted
from cytolake.batches.clustering import Clustering, find_clusters
from cytolake.batches.controls import find_controls, no_control
from cytolake.batches.measuring import mean_quantiles, measure_batch
from cytolake.batches.options import Normalisation
from cytolake.cohort import Cohort
from cytolake.cohort.cohort import Within
from cytolake.errors import InputError, some
from cytolake.stats import columns
from cytolake.stats.observations import FEWEST_SUBJECTS
from cytolake.store.normalisation import ModelStore, Part, Reference
from cytolake.store.pins import Fitted

_UNLIKE = 0.2
"""The share of events that would have to change cluster."""


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """The reference, and the parts for a cohort's batches."""

    store: ModelStore
    reference: Reference
    parts: Mapping[str, Part]

    def unlike(self) -> list[str]:
        """The batches whose events fall in other clusters than the reference's do."""
        usual = np.array(self.reference.sizes)
        return [name for name, p in self.parts.items() if abs(p.sizes - usual).sum() / 2 > _UNLIKE]

    def table(self) -> pd.DataFrame:
        """By batch and marker: the clusters with a curve, and the largest shift of a median."""
        markers = self.reference.markers
        rows = []
        for batch, part in self.parts.items():
            shifts: list[list[float]] = [[] for _ in markers]
            for (_, marker), source, target, _ in bends(self.reference, part):
                middle = slice((len(source) - 1) // 2, len(source) // 2 + 1)
                shifts[marker].append((target - source)[middle].mean())
            founding = batch in self.reference.founders
            rows += [
                (batch, name, len(part.samples), founding, len(own), max(own, key=abs, default=0.0))
                for name, own in zip(markers, shifts, strict=True)
            ]
        names = ["batch", "marker", "samples", "in_reference", "clusters", "largest_shift"]
        return pd.DataFrame(rows, columns=names)


class Fitting:
    """A cohort's batches, and the samples that stand for them."""

    def __init__(
        self, cohort: Cohort, asked: Normalisation, batch: str, protect: list[str]
    ) -> None:
        self.cohort, self.asked, self.batch, self.protect = cohort, asked, batch, protect
        self.batches = sorted(roster(cohort, batch, ())["batch"].unique())
        self.measured = find_controls(cohort, asked.controls, batch) if asked.controls else cohort
        if asked.controls:  # A specimen that belongs to no group cannot carry a group's difference.
            sheet = self.measured.samples
            self.protect = [name for name in protect if not columns.labels(sheet[name]).hasnans]
        self.table = roster(self.measured, batch, self.protect)

    def model(self) -> Model:
        question = [
            "normalise",
            self.asked.model_dump(mode="json", include={"method", "controls", "name"}),
            [self.batch, self.protect, self.asked.cluster_count, self.asked.knots],
        ]
        # The model describes instruments, so lifting a mask is no reason to move every result.
        narrowing = tuple(step for step in self.cohort.steps if isinstance(step, Within))
        where = None if self.asked.name else self.cohort.where
        key, _ = replace(self.cohort, where=where, steps=narrowing).pinned(question, self._found)
        store = ModelStore(self.cohort.bucket, key)
        reference = store.reference()
        parts = {batch: self._stored(store, reference, batch) for batch in self.batches}
        self._require([batch for batch, part in parts.items() if part is None])
        clustering = Clustering(reference.centres, reference.clusters, reference.limits)
        for batch in self.batches:
            if parts[batch] is None:
                parts[batch] = new = self._measure(batch, reference.mix, clustering)
                store.save(new)
        return Model(store, reference, {batch: part for batch, part in parts.items() if part})

    def _found(self) -> Fitted:
        """Fit and store the reference, from the batches that there are now."""
        if len(self.batches) < 2:
            raise InputError(
                f"Normalising takes two batches, and {self.batch} names "
                f"{f'only {self.batches[0]}' if self.batches else 'none'}. Name another `batch`."
            )
        self._require(self.batches)
        mix = common_mix(self.table, self.batch, self.protect)
        everyone = [*self.cohort.usable.values(), *self.measured.usable.values()]
        clustering = find_clusters(everyone, self.asked.cluster_count, self.cohort.seed)
        parts = [self._measure(batch, mix, clustering) for batch in self.batches]
        reference = Reference(
            method="splines" if self.asked.method == "splines" else "percentiles",
            markers=list(self.cohort.markers),
            percentiles=self.asked.knots,
            **clustering._asdict(),
            mix=mix,
            founders={part.batch: part.key for part in parts},
            sizes=np.sort([part.sizes for part in parts], axis=0).mean(axis=0).tolist(),
            quantiles=mean_quantiles(parts),
        )
        store = ModelStore(self.cohort.bucket, reference.key)
        for part in parts:
            store.save(part)
        store.save(reference)
        return reference.key, []

    def _measure(self, batch: str, mix: dict[str, float], clustering: Clustering) -> Part:
        controls = bool(self.asked.controls)
        rows = self.table[self.table["batch"] == batch]
        rows = weighted(rows, mix, 1 if controls else FEWEST_SUBJECTS)
        members = self.measured.members
        return measure_batch(rows, members, clustering, self.asked.knots, controls=controls)

    def _stored(self, store: ModelStore, reference: Reference, batch: str) -> Part | None:
        key = reference.founders.get(batch)
        part = store.part(batch, key) if key else store.find(batch)
        if part:
            rows = self.table[self.table["content"].isin(list(part.samples))]
            same = (rows["batch"] == batch) & (rows["kind"] == rows["content"].map(part.samples))
            if not same.all():
                raise InputError(
                    f"The sheet has changed since the normalisation of {self.batch} {batch} was "
                    f"fitted on {some(sorted(rows.index[~same]), 3)}. Refit it, with --refit or "
                    "`lake.cohort(refit=True)`."
                )
        return part

    def _require(self, batches: list[str]) -> None:
        """Name the batches that have no control to be measured on, and why."""
        if lacking := [batch for batch in batches if batch not in set(self.table["batch"])]:
            faults = [*self.measured.omissions, *self.measured.census.omissions]
            reasons = [f" {o.name}: {o.reason}" for o in faults if o.kind == "sample"]
            raise no_control(lacking, self.batch, "".join(reasons[:3]))
