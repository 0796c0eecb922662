"""A cohort of specimens, each merged from its tubes."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

from cytolake.cohort.assembly import Assembly, design_of
from cytolake.cohort.census import take_census
from cytolake.cohort.cohort import Cohort
from cytolake.cohort.events import Sample
from cytolake.cohort.selection import Request, Selection
from cytolake.cohort.tubes import common_markers, disputes, merged_sample, specimens_table
from cytolake.errors import InputError, UsageError, counted, some, suggest
from cytolake.notes import Choice, Omission
from cytolake.prepare import group_panels
from cytolake.prepare.tubes import MIN_SHARED
from cytolake.store.catalogue import Snapshot
from cytolake.store.pins import Pins


def make_merged_cohort(snapshot: Snapshot, request: Request, pins: Pins) -> Cohort:
    specimen_of = _specimens(snapshot, request)
    excluded = [
        tube
        for name in request.exclude
        for tube in [tube for tube, of in specimen_of.items() if of == name] or [name]
    ]
    selection = Selection(snapshot, replace(request, exclude=excluded))
    unassigned = f"It has no {request.tubes!r}, so it belongs to no specimen."
    selection.names = selection.keep(
        selection.names,
        lambda name: None if name in specimen_of else Omission("sample", name, unassigned),
    )
    assembly = Assembly(selection, pins)
    if request.preparation.markers is None:
        _choose_union(assembly, specimen_of)
    markers = assembly.preparation.chosen_markers()
    measured = {name: _without(markers, assembly.missing(name)) for name in selection.names}
    too_few = f"It has fewer than {MIN_SHARED} of the markers, so it cannot be merged."
    selection.names = selection.keep(
        selection.names,
        lambda name: (
            Omission("sample", name, too_few) if len(measured[name]) < MIN_SHARED else None
        ),
    )
    _fit_on_backbone(assembly, [measured[name] for name in selection.names])
    selection.names = selection.keep(
        selection.names, lambda name: assembly.add_member(name, measured[name])
    )

    _check_repeats(assembly, specimen_of)
    members = _merge(assembly, specimen_of)
    tubes = snapshot.samples.loc[selection.names]
    samples = specimens_table(tubes, specimen_of, members)
    for column, disputed in disputes(tubes, specimen_of).items():
        if disputed.any():
            reason = (
                f"The tubes of {some(disputed.index[disputed])} disagree about {column!r}, "
                "which is left empty there."
            )
            assembly.choices.append(Choice("tubes", str(request.tubes), reason))
    return assembly.cohort(samples, members, markers)


def _specimens(snapshot: Snapshot, request: Request) -> dict[str, str]:
    if request.preparation.sma:
        raise UsageError("`sma` cannot be combined with `tubes`. Remove one of them.")
    if request.tubes not in snapshot.samples:
        raise UsageError(
            f"`tubes` is {request.tubes!r}, which is not a column of the samples table. "
            + suggest(str(request.tubes), snapshot.samples.columns)
        )
    return snapshot.samples[request.tubes].convert_dtypes().dropna().astype(str).to_dict()


def _choose_union(assembly: Assembly, specimen_of: dict[str, str]) -> None:
    by_specimen: dict[str, list[str]] = defaultdict(list)
    aliases, setting = assembly.preparation.aliases, assembly.preparation.compensation
    for panel in group_panels(assembly.selection.headers, aliases, assembly.matrices, setting):
        for name in panel.samples:
            by_specimen[specimen_of[name]] += panel.markers
    markers = common_markers(list(by_specimen.values()))
    assembly.preparation = assembly.preparation.model_copy(update={"markers": markers})
    value = f"{counted(len(markers), 'marker')}: {some(markers, 50)}"
    reason = "At least half of the specimens have each of these in one of their tubes."
    assembly.choices = [Choice("prepare.markers", value, reason)]
    assembly.leave_out_unused()


def _fit_on_backbone(assembly: Assembly, panels: list[tuple[str, ...]]) -> None:
    """The markers that every tube has set the transform for all."""
    if assembly.preparation.resolved:
        return
    markers = assembly.preparation.chosen_markers()
    backbone = tuple(marker for marker in markers if all(marker in own for own in panels))
    if not backbone:
        raise InputError(
            "No marker is in every tube, so the tubes cannot be put on one scale. "
            "Exclude the files of other panels, or name the tubes' markers in a panel sheet."
        )
    assembly.preparation = assembly.preparation.model_copy(update={"markers": backbone})
    assembly.fit_defaults(drop_constant=False)
    assembly.preparation = assembly.preparation.model_copy(update={"markers": markers})


def _check_repeats(assembly: Assembly, specimen_of: dict[str, str]) -> None:
    """Files of one panel are pooled if they are replicates, but not if they are two visits."""
    selection, column = assembly.selection, assembly.request.tubes
    alike = defaultdict(list)
    for name in selection.names:
        alike[specimen_of[name], assembly.recipes[name].markers].append(name)
    repeats = [(specimen, names) for (specimen, _), names in alike.items() if names[1:]]
    if not repeats:
        return
    design, _ = design_of(selection.table.loc[selection.names], assembly.request.design)
    for specimen, names in repeats:
        for telling in filter(None, (design.subject, design.visit, design.group)):
            if selection.table.loc[names, telling].nunique() > 1:
                raise InputError(
                    f"`tubes` is {column!r}, which makes {some(names)} tubes of {specimen!r}, but "
                    f"they have the same markers and differ in {telling!r}. Give `tubes` a "
                    "column with one value for each specimen, or correct the sheet."
                )
    reason = f"Files of one panel are pooled in {some(dict(repeats))}."
    assembly.choices.append(Choice("tubes", str(column), reason))


def _merge(assembly: Assembly, specimen_of: dict[str, str]) -> dict[str, Sample]:
    selection, markers = assembly.selection, assembly.preparation.chosen_markers()
    by_panel: dict[tuple[str, ...], dict[str, Sample]] = defaultdict(dict)
    for name in selection.names:
        by_panel[assembly.recipes[name].markers][name] = assembly.sample(name)
    tubes = defaultdict(list)
    for panel, samples in by_panel.items():
        census = take_census(samples, panel)
        selection.omissions += [omission for omission in census.omissions if omission.problem]
        for name in census.usable:
            tubes[specimen_of[name]].append(samples[name])

    members = {}

    def merge(specimen: str) -> Omission | None:
        try:
            members[specimen] = merged_sample(tubes[specimen], markers)
        except InputError as error:
            return Omission("sample", specimen, str(error), problem=True)
        return None

    for specimen in selection.keep(sorted({specimen_of[name] for name in selection.names}), merge):
        partial = [t for t in tubes[specimen] if t.recipe and t.recipe.markers != markers]
        if partial:
            everywhere = set(markers).intersection(*(t.recipe.markers for t in partial if t.recipe))
            reason = (
                f"Their tube did not measure all of {some(_without(markers, everywhere), 50)}; "
                "the missing values are imputed from the nearest event of another tube, so "
                "co-expression across tubes is inferred, not observed."
            )
            events = sum(tube.size for tube in partial)
            selection.omissions.append(Omission("events", specimen, reason, events))
    return members


def _without(markers: tuple[str, ...], others: Collection[str]) -> tuple[str, ...]:
    return tuple(marker for marker in markers if marker not in others)
