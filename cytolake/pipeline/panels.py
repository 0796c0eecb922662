"""Studies for the samples whose panels the main one leaves out."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from cytolake.cohort.matrices import UserMatrices
from cytolake.errors import counted
from cytolake.formats.locations import is_remote
from cytolake.lake import Lake
from cytolake.pipeline.defaults import Plan
from cytolake.pipeline.planning import FILE, plan_anew, plan_file
from cytolake.pipeline.reading import read_pipeline
from cytolake.pipeline.spec import Pipeline
from cytolake.prepare import Panel, Preparation, group_panels, plan_analyses

log = logging.getLogger("cytolake")


def with_other_panels(main: Plan, *, refit: bool) -> list[Plan]:
    """The main plan, and one in the same lake for each further panel of two samples or more."""
    plans: list[Plan] = []
    waiting, exclude = set(main.cohort.other_panels), main.pipeline.exclude
    while len(waiting) > 1:
        file = main.folder / f"panel-{len(plans) + 2}" / FILE
        if file.exists() and not refit:
            plans.append(plan_file(read_pipeline(file), file, exclude))
        elif panel := _largest_panel(main, waiting):
            plans.append(plan_anew(_for_panel(main, panel.markers, file.parent), file, exclude))
        else:
            break
        waiting &= plans[-1].cohort.other_panels
        size = counted(len(plans[-1].cohort), "sample")
        log.info(
            "Another panel, of %s, is analysed by itself. Its settings, such as gates, labels and "
            "normalisation, are its own, in %s.",
            size,
            file,
        )
    return [_pointing_to(plans, main), *plans] if plans else [main]


def _largest_panel(main: Plan, names: set[str]) -> Panel | None:
    located = main.pipeline.located(main.folder)
    snapshot, prepare = Lake(located.lake).snapshot(), located.prepare
    headers = {name: snapshot.entries[name].header for name in names}
    aliases, matrices = main.cohort.preparation.aliases, UserMatrices(snapshot, prepare)
    analyses = plan_analyses(group_panels(headers, aliases, matrices, prepare.compensation))
    return analyses[0] if analyses and len(analyses[0].samples) > 1 else None


def _for_panel(main: Plan, markers: Sequence[str], folder: Path) -> Pipeline:
    located = main.pipeline.located(main.folder)
    inside = not is_remote(located.lake) and Path(located.lake).parent == main.folder
    return Pipeline(
        title=f"{main.pipeline.title or main.folder.name}, {folder.name}",
        lake=f"../{Path(located.lake).name}" if inside else located.lake,
        panel=located.panel,
        where=located.where,
        seed=located.seed,
        design=located.design,
        quality=located.quality.model_copy(update={"gate": None}),
        prepare=Preparation(
            markers=tuple(markers),
            aliases=located.prepare.aliases,
            compensation=located.prepare.matrix_address,
        ),
    )


def _pointing_to(others: Sequence[Plan], main: Plan) -> Plan:
    """The main plan, with the samples of other panels told where they are analysed."""
    homes = {name: plan.folder.name for plan in others[::-1] for name in plan.cohort.members}
    omissions = tuple(
        replace(o, reason=f"{o.reason} It is analysed in {homes[o.name]}/report.html.")
        if o.kind == "sample" and o.name in homes and o.name in main.cohort.other_panels
        else o
        for o in main.cohort.omissions
    )
    return replace(main, cohort=replace(main.cohort, omissions=omissions))
