"""Resolving what a pipeline leaves open."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from cytolake.batches import run_normalisation
from cytolake.cohort import Cohort
from cytolake.cohort.selection import Request
from cytolake.lake import Lake
from cytolake.metrics.ged import GED
from cytolake.notes import Choice
from cytolake.pipeline.labelling import Labelled, label_and_narrow
from cytolake.pipeline.record import record, standing, without_stale
from cytolake.pipeline.spec import Metrics, Pipeline
from cytolake.populations.thresholds import fit_thresholds
from cytolake.quality import Cleaning, apply_masks


@dataclass(frozen=True)
class Plan:
    """A pipeline with a literal for every default, and the cohort that it selects."""

    pipeline: Pipeline
    folder: Path
    """Where its relative paths start."""
    cohort: Cohort
    cleaning: Cleaning
    labelled: Labelled
    fresh: list[Choice]
    """The choices that were made just now."""

    @property
    def choices(self) -> list[Choice]:
        """Every choice that still stands, whenever it was made."""
        return [Choice(at, why.value, why.reason) for at, why in standing(self.pipeline).items()]


def make_plan(
    written: Pipeline, folder: Path, *, refit: bool = False, exclude: Sequence[str] = ()
) -> Plan:
    """`exclude` adds to the pipeline's own list, for this run alone."""
    pipeline = without_stale(written, folder)
    located = pipeline.located(folder).model_copy(update={"exclude": (*pipeline.exclude, *exclude)})
    cleaning = apply_masks(_select(located, refit), pipeline.quality, made_later=pipeline.labels)
    whole = cleaning.cohort
    if pipeline.normalise:
        whole = run_normalisation(whole, pipeline.normalise)
    labelled = label_and_narrow(whole, pipeline, located)
    cohort = labelled.cohort
    fresh, metrics = [*cohort.choices, *cleaning.choices, *labelled.choices], {}
    for metric in pipeline.metrics.wanted:
        if isinstance(metric, GED) and metric.labels is None and labelled.main:
            metric = metric.model_copy(update={"labels": labelled.main.name})
            if labelled.main.name in labelled.sets:
                reason = "It is the last set under `labels` that divides the analysed events."
                fresh.append(metric.choice("labels", labelled.main.name, reason))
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
            "design": cohort.design if cohort.design.model_fields_set else None,
            "prepare": cohort.preparation.model_copy(update=own),
            "labels": labelled.settings,
            "metrics": Metrics(**metrics),
            "thresholds": thresholds,
        }
    )
    chosen, told = record(pipeline, resolved, fresh, folder), standing(written)
    news = [c for c in fresh if told.get(c.setting) != chosen.reasons[c.setting]]
    resolved = resolved.model_copy(update={"chosen": chosen})
    return Plan(resolved, folder, cohort, cleaning, labelled, news)


def _select(located: Pipeline, refit: bool) -> Cohort:
    request = Request(
        located.prepare,
        panel=located.panel,
        tubes=located.tubes,
        where=located.where,
        exclude=located.exclude,
        design=located.design,
        seed=located.seed,
    )
    return Lake(located.lake).select(request, refit=refit)


def _one_a_setting(choices: Iterable[Choice]) -> list[Choice]:
    merged: dict[str, Choice] = {}
    for choice in choices:
        earlier = merged.get(choice.setting)
        reason = f"{earlier.reason} {choice.reason}" if earlier else choice.reason
        merged[choice.setting] = Choice(choice.setting, choice.value, reason)
    return list(merged.values())
