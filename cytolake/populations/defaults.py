"""Which labels an analysis uses when the user names none."""

from contextlib import suppress
from dataclasses import replace

from cytolake.cohort import Cohort
from cytolake.errors import InputError, UsageError, some
from cytolake.notes import Choice, warn_of
from cytolake.populations.clusters import Clusters
from cytolake.populations.column import Column, label_column
from cytolake.populations.labeller import Labeller
from cytolake.populations.labelling import default_name, free_name, make_labels
from cytolake.prepare import Preparation
from cytolake.store.labels import LabelSet, LabelStore


def default_labeller(cohort: Cohort) -> tuple[Labeller, list[Choice]]:
    """The files' own labels if they have them, and otherwise clusters."""
    spent = any(Column.kind in labels.method for labels, _ in cohort.narrowed)
    if not spent and (column := label_column(cohort)):
        with suppress(InputError):  # It is empty, or has too many values to be labels.
            Column(column=column).fitted(cohort)
            reason = "The files label their events."
            return Column(column=column), [Choice("labels", f"the column {column!r}", reason)]
    reason = "No gates or phenotypes were given, and the files hold no labels for these events."
    return Clusters(), [Choice("labels", "clusters", reason)]


def labelled(cohort: Cohort, labels: str | None = None) -> Cohort:
    """The cohort, carrying the label set of that name.

    Without a name, this is the set that it carries already, else the lake's only set, else the
    default, made now. A stored set is first extended to samples that have arrived since.
    """
    if labels is not None and not isinstance(labels, str):
        raise UsageError("Give `labels` as the name of a label set. `cytolake.label` makes one.")
    if cohort.labels and labels in (None, cohort.labels.name):
        return cohort
    store = LabelStore(cohort.bucket)
    stored = _only_set(cohort, store) if labels is None else store.get(labels)
    if stored:
        return cohort.with_labels(_extended(stored, cohort, store))
    method, _ = default_labeller(cohort)
    done = make_labels(cohort, method, free_name(default_name(method.kind, cohort.scope), cohort))
    warn_of(done.omissions)
    return cohort.with_labels(done.labels)


def _only_set(cohort: Cohort, store: LabelStore) -> LabelSet | None:
    sets = [labels for labels in store.all().values() if divides(labels, cohort)]
    if len(sets) > 1:
        raise UsageError(
            f"The lake has several label sets: {some((repr(s.name) for s in sets), 20)}. "
            f"Name one, as in `labels={sets[0].name!r}`."
        )
    return sets[0] if sets else None


def divides(labels: LabelSet, cohort: Cohort) -> bool:
    """Not if the cohort lies in one of its leaves, nor if it is another population's default."""
    if any(own.name == labels.name and name in own.leaves for own, name in cohort.narrowed):
        return False
    scope = labels.method.get("within")
    defaults = (default_name(kind.kind, scope) for kind in (Clusters, Column) if scope)
    within = [step for step in cohort.scope if isinstance(step, list)]
    return scope == within or labels.name not in defaults


def in_view(cohort: Cohort) -> LabelSet:
    """The cohort's labels; if it is narrowed to a parent among those, only what lies under it."""
    labels = cohort.labels
    assert labels is not None
    shown = labels.populations
    for own, name in cohort.narrowed:
        if own.name == labels.name:
            branch = {name}
            for population in shown:  # Parents come before their children.
                if population.parent in branch:
                    branch.add(population.name)
            shown = tuple(p for p in shown if p.parent in branch) or shown
    return labels.model_copy(update={"populations": shown})


def _extended(labels: LabelSet, cohort: Cohort, store: LabelStore) -> LabelSet:
    """The set with any new samples labelled as the old ones were, as far as that is possible."""
    new = [name for name, m in cohort.members.items() if m.stored.content not in labels.samples]
    kinds = [kind for kind in Labeller.__subclasses__() if kind.kind in labels.method]
    if not (kinds and new and cohort.usable.keys() & new):
        return labels
    # Samples that cannot be labelled so are left to `with_labels`, which reports them.
    with suppress(InputError, UsageError):
        method = kinds[0].recalled(labels.method[kinds[0].kind], labels.method["model"])
        original = _as_labelled(labels, cohort, store)
        covered = {member.stored.content for member in original.usable.values()}
        # New values in a column add populations, which is safe if no sample loses its labels.
        may_grow = isinstance(method, Column) and covered >= labels.samples.keys()
        done = make_labels(original, method, labels.name, extending=None if may_grow else labels)
        warn_of(omission for omission in done.omissions if omission.name in new)
        return done.labels
    return labels


def _as_labelled(labels: LabelSet, cohort: Cohort, store: LabelStore) -> Cohort:
    """The cohort's samples, prepared and narrowed as they were when the set was made."""
    preparation = Preparation.model_validate(labels.method["prepare"])
    adjusted = "adjusted" in labels.method
    if adjusted:  # If the cohort is normalised in another way, the definitions will differ.
        cohort = cohort.with_markers(preparation.markers or ())
    elif cohort.remake and preparation != cohort.preparation:
        cohort = cohort.remake(preparation)
    members = {
        name: replace(m, gates=(), labels=None, adjustment=m.adjustment if adjusted else None)
        for name, m in cohort.members.items()
    }
    steps = tuple(step for step in cohort.steps if adjusted or not step.adjusts)
    original = replace(cohort, members=members, narrowed=(), labels=None, steps=steps)
    names = {other.definition: name for name, other in store.all().items()}
    for population, definition in labels.method["within"]:
        if definition not in names:
            raise InputError(f"The label set that defined {population!r} has been replaced.")
        original = original.within(f"{names[definition]}:{population}")
    return original
