"""A pipeline's label sets, and the population that they narrow it to."""

from dataclasses import dataclass, replace

from cytolake.cohort import Cohort
from cytolake.errors import UsageError, suggest
from cytolake.notes import Choice, Omission
from cytolake.pipeline.spec import Pipeline
from cytolake.populations.defaults import divides
from cytolake.populations.sets import LabelSettings, make_sets, narrowed
from cytolake.store.labels import LabelSet


@dataclass(frozen=True)
class Labelled:
    whole: Cohort
    cohort: Cohort
    """Narrowed to the pipeline's population."""
    settings: dict[str, LabelSettings]
    """With every default resolved, and paths as they were written."""
    sets: dict[str, LabelSet]
    main: LabelSet | None
    """The set that the tables and the graphs are of."""
    choices: list[Choice]
    omissions: list[Omission]


def label_and_narrow(cohort: Cohort, pipeline: Pipeline, located: Pipeline) -> Labelled:
    """Make the pipeline's sets and, if its graphs would have no populations, the default one."""
    done = Labelled(cohort, cohort, {}, {}, None, [], [])
    if pipeline.labels:
        made = make_sets(cohort, located.labels)
        settings = {
            name: _as_written(fitted, pipeline.labels[name], located.labels[name])
            for name, fitted in made.settings.items()
        }
        done = Labelled(cohort, cohort, settings, made.sets, None, made.choices, made.omissions)
    if pipeline.population is not None:
        done = replace(done, cohort=narrowed(cohort, pipeline.population, done.sets))

    ged = pipeline.metrics.ged
    asked = ged.labels if ged else None
    if asked is not None and asked in done.sets:
        return replace(done, main=done.sets[asked])
    dividing = [labels for labels in done.sets.values() if divides(labels, done.cohort)]
    if dividing and asked is None:
        return replace(done, main=dividing[-1])
    if ged is None:
        return done
    # The default set stays out of `labels`, so that a set which the user adds takes its place.
    default = make_sets(done.cohort, {}, pipeline.thresholds)
    [main] = default.sets.values()
    if asked not in (None, main.name):
        remedy = suggest(str(asked), [*done.sets, main.name])
        raise UsageError(f"`metrics.ged.labels` names no set under `labels`. {remedy}")
    reasons = " ".join(choice.reason for choice in default.choices)
    choice = Choice("metrics.ged.labels", f"{main.name}: {len(main.names)} populations", reasons)
    return replace(
        done,
        main=main,
        choices=[*done.choices, choice],
        omissions=[*done.omissions, *default.omissions],
    )


def _as_written(
    fitted: LabelSettings, written: LabelSettings, located: LabelSettings
) -> LabelSettings:
    paths = {key: value for key, value in written.method if value != getattr(located.method, key)}
    return fitted.model_copy(update={fitted.method.kind: fitted.method.model_copy(update=paths)})
