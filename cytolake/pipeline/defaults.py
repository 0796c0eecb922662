"""Resolving what a pipeline leaves open, and telling those choices from a user's edits."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cytolake.cohort import Cohort
from cytolake.cohort.selection import Request
from cytolake.lake import Lake
from cytolake.notes import Choice
from cytolake.pipeline.spec import Metrics, Pipeline, Reason, Record
from cytolake.populations.thresholds import fit_thresholds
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
_BY_MARKER = ("clip", "ranges", "thresholds")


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
    reasons = _standing(pipeline)
    for choice in fresh:
        users = _checksums(pipeline.as_data(), choice.setting)
        if earlier := reasons.get(choice.setting):
            users = {key: own for key, own in users.items() if own not in earlier.checksum.split()}
        ours = (own for key, own in _checksums(data, choice.setting).items() if key not in users)
        # A single value is ours even where the user wrote part of it, such as a transform's name.
        checksum = " ".join(ours) or " ".join(_checksums(data, choice.setting).values())
        reasons[choice.setting] = Reason(
            value=choice.value, reason=choice.reason, checksum=checksum
        )
    record = Record(prepare=_scale(data), reasons=reasons)
    return Plan(resolved.model_copy(update={"chosen": record}), folder, cohort, fresh)


def _standing(pipeline: Pipeline) -> dict[str, Reason]:
    """The recorded choices that the user has not edited, or not for every marker."""
    reasons, data = pipeline.chosen.reasons if pipeline.chosen else {}, pipeline.as_data()
    return {at: why for at, why in reasons.items() if _unedited(data, at, why)}


def _unedited(data: dict[str, Any], setting: str, why: Reason) -> list[str]:
    return [key for key, own in _checksums(data, setting).items() if own in why.checksum.split()]


def _without_stale(pipeline: Pipeline) -> Pipeline:
    """Reopen the choices that were fitted for a preparation which the user has since edited."""
    data = pipeline.as_data()
    if pipeline.chosen is None or pipeline.chosen.prepare == _scale(data):
        return pipeline
    for setting, why in _standing(pipeline).items():
        if not setting.startswith(_ON_THE_PREPARED_SCALE):
            continue
        holder, key = _find(data, setting)
        if key in _BY_MARKER:
            for marker in _unedited(data, setting, why):
                del holder[key][marker]
        elif setting == "prepare.sma":
            holder[key] = {"dimensions": holder[key]["dimensions"]}
        else:
            del holder[key]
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


def _checksums(data: dict[str, Any], setting: str) -> dict[str, str]:
    """One for each marker's entry or, for other settings, one for the whole value."""
    holder, key = _find(data, setting)
    parts = holder.get(key, {}) if key in _BY_MARKER else {key: holder.get(key)}
    return {name: digest(name, value)[:6] for name, value in parts.items()}


def _scale(data: dict[str, Any]) -> str:
    """A checksum of the settings that the fitted ones depend on."""
    return digest(data["prepare"])[:8]
