"""The control samples of a cohort's batches, wherever in the lake they are."""

from dataclasses import replace
from functools import reduce

from cytolake.cohort import Cohort
from cytolake.cohort.assembly import Origin, make_cohort
from cytolake.cohort.filters import matching
from cytolake.cohort.selection import sheet_column
from cytolake.errors import InputError, UsageError, some
from cytolake.formats.metadata import control_kind
from cytolake.stats import columns

_WITHOUT_STAIN = ("unstained", "blank")


def find_controls(cohort: Cohort, where: str, batch: str) -> Cohort:
    """Those that pass the filter, prepared, masked and narrowed as the cohort is.

    They may be outside its own filter, or set aside by their role, but not excluded.
    """
    if not isinstance(origin := cohort.remake, Origin):
        raise UsageError(
            "`controls` are files of a lake, and cannot serve arrays or merged tubes. Remove it."
        )
    table, entries = origin.snapshot.samples, origin.snapshot.entries
    if (passing := matching(table, where)).empty:
        raise UsageError(f"No sample passes the filter {where!r}. Correct `controls`.")
    wanted = set(columns.labels(cohort.samples[batch]).dropna())
    batches = columns.labels(table.loc[passing, batch])
    names = [name for name in passing if batches[name] in wanted]
    roles = sheet_column(table, "role")
    for name in names:
        unstained = control_kind(entries[name].source, roles.get(name)) in _WITHOUT_STAIN
        if unstained and name not in origin.request.exclude:
            raise InputError(
                f"The control {name} is unstained, so it lacks {some(cohort.markers)}. Narrow "
                "`controls` to fully stained samples, or remove it to use each batch's own."
            )
    if not names:
        raise no_control(sorted(wanted), batch, "")
    request = replace(
        origin.request,
        preparation=cohort.preparation,
        where=f"sample in {names!r}",
        design=cohort.design,
        with_controls=True,
    )
    try:
        found = make_cohort(origin.snapshot, request, origin.pins)
    except InputError as error:
        raise InputError(f"No control can be used. {error}") from error
    return reduce(Cohort.then, cohort.steps, found).unprojected


def no_control(batches: list[str], column: str, why: str) -> InputError:
    return InputError(
        f"There is no usable control for {column} {some(batches, 10)}.{why} Add one, leave that "
        "batch out, or remove `controls` to use each batch's own samples."
    )
