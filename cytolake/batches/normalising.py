"""Normalisation as a step of a lazy cohort."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cytolake.batches.adjustments import ToReference, ToUnitRange
from cytolake.batches.aggregates import nested_columns
from cytolake.batches.fitting import Fitting, Model
from cytolake.batches.options import Normalisation
from cytolake.cohort import Cohort
from cytolake.cohort.events import Adjustment, Events
from cytolake.engine.samples import Summary, map_samples
from cytolake.errors import UsageError, counted, some
from cytolake.notes import Choice, Omission, warn_of
from cytolake.settings import from_arguments
from cytolake.stats import columns
from cytolake.store.derived import Arrays

RESCALING_EVENTS = 200_000
_IS_CONTROL = "It is a control for normalisation. To analyse it too, set `keep_controls`."


@dataclass(frozen=True, eq=False, repr=False)
class Normalised:
    """The step. `normalisation_of` finds a cohort's."""

    settings: Normalisation
    """With the batch and the protected columns resolved."""
    model: Model | None
    """None for `rescale`, in which each sample stands alone."""
    adjustments: Mapping[str, Adjustment]
    choice: Choice
    omissions: tuple[Omission, ...]
    adjusts = True

    @property
    def scope(self) -> dict[str, Any]:
        return {"normalise": self.model.store.model if self.model else self.settings.knots}

    def apply(self, cohort: Cohort) -> Cohort:
        dropped = {omission.name for omission in self.omissions if omission.kind == "sample"}
        members = {
            name: replace(member, adjustment=self.adjustments.get(name))
            for name, member in cohort.members.items()
            if name not in dropped
        }
        return replace(
            cohort,
            samples=cohort.samples.loc[list(members)],
            members=members,
            choices=(*cohort.choices, self.choice),
            omissions=(*cohort.omissions, *self.omissions),
        )


def normalise(cohort: Cohort, **settings: Any) -> Cohort:
    """The same cohort with its batch effect taken out, as events are read.

    The model is fitted once and kept in the lake. A later batch is moved to the same reference,
    and no earlier sample moves. `lake.cohort(refit=True)` starts afresh.

    Args:
        **settings: `method`, `batch`, `controls` and the other fields of `Normalisation`.

    Example::

        even = cl.batches.normalise(lake.cohort(), controls="role == 'reference'")
        cl.distances(even, "emd")
    """
    if not isinstance(cohort, Cohort):
        raise UsageError(f"Give a cohort from `lake.cohort()`, not a {type(cohort).__name__}.")
    done = run_normalisation(cohort, from_arguments(Normalisation, settings))
    warn_of(o for o in done.omissions[len(cohort.omissions) :] if o.reason != _IS_CONTROL)
    return done


def run_normalisation(cohort: Cohort, settings: Normalisation) -> Cohort:
    """`normalise`, for callers that report the cohort's `choices` and `omissions` themselves."""
    if normalisation_of(cohort):
        raise UsageError("The cohort is normalised already. Start from `lake.cohort()`.")
    design, protect = cohort.design, settings.protect
    if protect is None:
        protect = tuple(filter(None, [design.group, None if settings.controls else design.visit]))
    protect = tuple(columns.named(cohort.samples, name) for name in protect)
    settings = settings.model_copy(update={"protect": protect})
    step = _rescaled if settings.method == "rescale" else _to_reference
    return cohort.then(step(cohort, settings))


def normalisation_of(cohort: Cohort) -> Normalised | None:
    return next((step for step in cohort.steps if isinstance(step, Normalised)), None)


def unnormalised(cohort: Cohort) -> Cohort:
    """The same samples and events, with their values as they were."""
    members = {name: replace(m, adjustment=None) for name, m in cohort.members.items()}
    steps = tuple(step for step in cohort.steps if not isinstance(step, Normalised))
    return replace(cohort, members=members, steps=steps)


def _to_reference(cohort: Cohort, settings: Normalisation) -> Normalised:
    if not (batch := settings.batch or cohort.design.batch):
        raise UsageError("No column of the sheet is known to name batches. Name one as `batch`.")
    batch = columns.named(cohort.samples, batch)
    fitting = Fitting(cohort.unprojected, settings, batch, list(settings.protect or ()))
    model = fitting.model()
    curves = {name: ToReference(model.store, name, p.key) for name, p in model.parts.items()}
    batches = columns.labels(cohort.samples[batch])

    controls = fitting.measured.members if settings.controls and not settings.keep_controls else {}
    omissions = []
    for name in cohort.members:
        if name in controls:
            omissions.append(Omission("sample", name, _IS_CONTROL))
        elif name in cohort.census.usable and batches[name] not in curves:
            reason = f"It has no {batch}, so it cannot be normalised. Fill that in, or exclude it."
            omissions.append(Omission("sample", name, reason, problem=True))
    if len(omissions) == len(cohort):
        raise UsageError("Every sample is a control. Narrow `controls`, or set `keep_controls`.")
    if settings.controls:
        faults = [*fitting.measured.omissions, *fitting.measured.census.omissions]
        told = {o.name for o in (*cohort.omissions, *cohort.census.omissions, *omissions)}
        omissions += [o for o in faults if o.kind == "sample" and o.name not in told]
    elif nested := nested_columns(cohort, batch):
        reason = (
            f"Each {batch} has a single value of {some(nested)}, so normalising erases differences "
            "by that too. If they are biology, name `controls` that were run with every batch."
        )
        omissions.append(Omission("channel", "all markers", reason))
    idle = model.table().query("clusters == 0").groupby("marker", sort=False)["batch"]
    omissions += [
        Omission(
            "channel",
            str(marker),
            f"It is not normalised in {batch} {some(where)}, where the samples that were measured "
            "have too few events, or too little or too unlike a spread, to fit a curve on.",
        )
        for marker, where in idle
    ]
    omissions += [
        Omission(
            "channel",
            f"all markers in {batch} {name}",
            "Its events fall in other clusters than those of other batches, so much of its "
            "difference remains. If that is a shift in brightness, set `clusters: 1`.",
        )
        for name in model.unlike()
    ]
    return Normalised(
        settings.model_copy(update={"batch": batch, "protect": tuple(fitting.protect)}),
        model,
        {name: curves[own] for name, own in batches.items() if own in curves},
        _choice(settings, model, batch, fitting.protect),
        tuple(omissions),
    )


def _choice(settings: Normalisation, model: Model, batch: str, protect: list[str]) -> Choice:
    reference = model.reference
    value = f"quantile splines in {counted(len(reference.sizes), 'cluster')}, by {batch}"
    if settings.method == "percentiles":
        value = "percentiles {:g} and {:g} matched, by ".format(*settings.knots) + batch
    measured = sum(len(part.samples) for part in model.parts.values())
    reason = f"Fitted on {counted(measured, 'control' if settings.controls else 'sample')}"
    if protect:
        reason += f", weighted to give every batch the same mix of {' and '.join(protect)}"
    reason += f". The reference is the mean of {some(reference.founders)}."
    if later := [name for name in model.parts if name not in reference.founders]:
        reason += f" Added to it later: {some(later)}."
    return Choice("normalise", value, reason)


class Percentiles(Summary):
    name, version = "percentiles", 1
    percentiles: tuple[float, ...]

    def summarise(self, events: Events) -> Arrays:
        values = events.draw(RESCALING_EVENTS).values
        return {"ends": np.percentile(values, self.percentiles, axis=0)}


def _rescaled(cohort: Cohort, settings: Normalisation) -> Normalised:
    if settings.protect:
        raise UsageError(
            "Rescaling each sample would erase differences in brightness by "
            f"{' and '.join(settings.protect)}. Use the method `percentiles`, which rescales whole "
            "batches, or accept the loss with `protect: []`."
        )
    if cohort.columns != cohort.markers:
        raise UsageError("The SMA projection is fitted on another scale. Remove `sma` to rescale.")
    members = [replace(member, labels=None) for member in cohort.usable.values()]
    found = map_samples("Rescaling", members, Percentiles(percentiles=tuple(settings.knots)))
    ends = {name: own["ends"] for name, own in zip(cohort.usable, found, strict=True)}
    omissions = [
        Omission("channel", marker, f"Its two percentiles are equal in {some(flat)}: only shifted.")
        for at, marker in enumerate(cohort.markers)
        if (flat := [name for name, (low, high) in ends.items() if low[at] == high[at]])
    ]
    value = "each sample's percentiles {:g} and {:g} rescaled to 0 and 1".format(*settings.knots)
    return Normalised(
        settings,
        None,
        {name: ToUnitRange(*map(tuple, own.tolist())) for name, own in ends.items()},
        Choice("normalise", value, "Differences in brightness between samples are lost with it."),
        tuple(omissions),
    )
