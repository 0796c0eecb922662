"""Resolving what a pipeline leaves open, and telling those choices from a user's edits."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cytolake.cohort import Cohort
from cytolake.cohort.selection import Request
from cytolake.lake import Lake
from cytolake.notes import Choice
from cytolake.ordination.quantities import fit_thresholds
from cytolake.pipeline.spec import Metrics, Pipeline, Reason, Record
from cytolake.settings import Design
from cytolake.store.keys import digest

_ON_THE_PREPARED_SCALE = (
    "prepare.sma",
    "prepare.marker_transforms",
    "metrics.sinkhorn",
    "metrics.wasserstein",
    "metrics.emd",
    "thresholds",
)


@dataclass(frozen=True)
class Plan:
    """A pipeline with a literal for every default, and the cohort that it selects."""

    pipeline: Pipeline
    folder: Path
    """Where its relative paths start."""
    cohort: Cohort
    fresh: list[Choice]
    """The choices that were made just now."""

    @property
    def choices(self) -> list[Choice]:
        """Every choice that still stands, whenever it was made."""
        return [Choice(at, r.value, r.reason) for at, r in _standing(self.pipeline).items()]


def make_plan(pipeline: Pipeline, folder: Path, *, refit: bool = False) -> Plan:
    pipeline = _without_stale(pipeline)
    located = pipeline.located(folder)
    request = Request(
        located.prepare,
        panel=located.panel,
        tubes=pipeline.tubes,
        where=pipeline.where,
        exclude=pipeline.exclude,
        design=pipeline.design,
        seed=pipeline.seed,
    )
    cohort = Lake(located.lake).select(request, refit=refit)
    fresh, metrics = list(cohort.choices), {}
    for metric in pipeline.metrics.wanted:
        metrics[metric.name], choices = metric.fitted(metric.view(cohort))
        fresh += choices
    thresholds, choices = fit_thresholds(cohort, pipeline.thresholds)
    fresh = _one_a_setting([*fresh, *choices])

    # What the user wrote stays as written: the panel sheet and the matrix are read each time.
    own = {
        "aliases": pipeline.prepare.aliases,
        "compensation": pipeline.prepare.compensation or cohort.preparation.compensation,
    }
    resolved = pipeline.model_copy(
        update={
            # With no design yet, a sheet that is added later still gets one.
            "design": pipeline.design or (cohort.design if cohort.design != Design() else None),
            "prepare": cohort.preparation.model_copy(update=own),
            "metrics": Metrics(**metrics),
            "thresholds": thresholds,
        }
    )
    data = resolved.as_data()
    reasons = _standing(pipeline) | {
        c.setting: Reason(value=c.value, reason=c.reason, checksum=_checksum(data, c.setting))
        for c in fresh
    }
    record = Record(prepare=_checksum(data, "prepare"), reasons=reasons)
    return Plan(resolved.model_copy(update={"chosen": record}), folder, cohort, fresh)


def _standing(pipeline: Pipeline) -> dict[str, Reason]:
    """The recorded choices that the user has not edited."""
    reasons, data = pipeline.chosen.reasons if pipeline.chosen else {}, pipeline.as_data()
    return {at: why for at, why in reasons.items() if why.checksum == _checksum(data, at)}


def _without_stale(pipeline: Pipeline) -> Pipeline:
    """Reopen the choices that were fitted for a preparation which the user has since edited."""
    data = pipeline.as_data()
    if pipeline.chosen is None or pipeline.chosen.prepare == _checksum(data, "prepare"):
        return pipeline
    for setting in _standing(pipeline):
        if setting.startswith(_ON_THE_PREPARED_SCALE):
            holder, key = _find(data, setting)
            fitted = holder.pop(key)
            if setting == "prepare.sma":
                holder[key] = {"dimensions": fitted["dimensions"]}
    return Pipeline.model_validate(data)


def _one_a_setting(choices: Iterable[Choice]) -> list[Choice]:
    merged: dict[str, Choice] = {}
    for choice in choices:
        earlier = merged.get(choice.setting)
        reason = f"{earlier.reason} {choice.reason}" if earlier else choice.reason
        merged[choice.setting] = Choice(choice.setting, choice.value, reason)
    return list(merged.values())


def _find(data: dict[str, Any], setting: str) -> tuple[dict[str, Any], str]:
    *parents, key = setting.split(".", 2)  # a third step may be a marker with dots in its name
    for parent in parents:
        data = data[parent] if isinstance(data.get(parent), dict) else {}
    return data, key


def _checksum(data: dict[str, Any], setting: str) -> str:
    holder, key = _find(data, setting)
    return digest(holder.get(key))[:8]
