"""From a selection to a cohort: the markers, the fitted defaults, and each sample's recipe."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from cytolake.cohort.cohort import Cohort
from cytolake.cohort.events import Sample
from cytolake.cohort.matrices import UserMatrices
from cytolake.cohort.pooled import POOLED_SAMPLES, fit_to_stored
from cytolake.cohort.selection import Request, Selection
from cytolake.errors import InputError, UsageError, counted, some, suggest
from cytolake.formats.matrices import read_spillover
from cytolake.formats.metadata import guess_design
from cytolake.formats.panel_sheets import PanelSheet, read_panel_sheet
from cytolake.formats.recording import Header
from cytolake.notes import Choice, Omission
from cytolake.prepare import (
    Preparation,
    Probe,
    Recipe,
    choose_markers,
    describe_channels,
    make_recipe,
    missing_markers,
    resolve,
    unused_channels,
)
from cytolake.prepare.aliases import misnamed, misnaming
from cytolake.prepare.channels import find_channel
from cytolake.prepare.compensation import Matrix
from cytolake.prepare.spelling import marker_key
from cytolake.settings import Design
from cytolake.store.catalogue import Snapshot
from cytolake.store.entries import OWN_COLUMNS
from cytolake.store.keys import digest
from cytolake.store.pins import Fitted, Pins


def make_cohort(snapshot: Snapshot, request: Request, pins: Pins) -> Cohort:
    selection = Selection(snapshot, request)
    assembly = Assembly(selection, pins)
    candidates = set(selection.names)
    selection.names = selection.keep(selection.names, assembly.check_panel)
    other_panels = frozenset(candidates.difference(selection.names))
    if not assembly.preparation.resolved:
        assembly.fit_defaults(drop_constant=request.preparation.markers is None)
    selection.names = selection.keep(selection.names, assembly.add_member)

    recipe = assembly.recipes[selection.names[0]]
    members = {name: assembly.sample(name) for name in selection.names}
    return replace(
        assembly.cohort(snapshot.samples.loc[selection.names], members, recipe.markers),
        columns=recipe.columns,
        other_panels=other_panels,
        headers=selection.headers,
        remake=Origin(snapshot, request, pins),
    )


@dataclass(frozen=True, eq=False)
class Origin:
    """What a cohort was made from. Calling it makes the cohort under another preparation."""

    snapshot: Snapshot
    request: Request
    pins: Pins

    def __call__(self, preparation: Preparation) -> Cohort:
        return make_cohort(self.snapshot, replace(self.request, preparation=preparation), self.pins)


class Assembly:
    """The steps toward a cohort, which share the preparation as far as it is resolved."""

    def __init__(self, selection: Selection, pins: Pins) -> None:
        self.selection, self.request, self.pins = selection, selection.request, pins
        self.recipes: dict[str, Recipe] = {}
        self.matrices = UserMatrices(selection.snapshot, self.request.preparation)
        if address := self.request.preparation.matrix_address:
            # What was fitted under a matrix does not hold once its file is edited.
            self.pins = replace(pins, context=digest(pins.context, read_spillover(address).values))

        panel = read_panel_sheet(self.request.panel) if self.request.panel else PanelSheet({})
        asked = self.request.preparation
        self.preparation = asked.model_copy(update={"aliases": panel.aliases | asked.aliases})
        self.preparation, self.choices = choose_markers(
            selection.headers, self.preparation, self.matrices
        )
        self._unused = panel.unused
        self._misnamed = {}
        if aliases := self.preparation.aliases:
            everyone = {name: self._header(name) for name in selection.fit_for_analysis}
            self._misnamed = misnamed(everyone, aliases)
        if asked.markers is None:
            self.leave_out_unused()

    def missing(self, name: str) -> list[str]:
        return missing_markers(self._header(name), self.preparation, self.matrices(name))

    def check_panel(self, name: str) -> Omission | None:
        if missing := self.missing(name):
            return Omission("sample", name, f"Its panel lacks {some(missing)}.")
        return None

    def fit_defaults(self, *, drop_constant: bool) -> None:
        """Fitted on every sample of the panel, so that all cohorts of a lake share one scale."""

        def fit() -> Fitted:
            by_content = {
                self.selection.entries[name].measurements: name
                for name in self.selection.fit_for_analysis
                if not (self.check_panel(name) or self._check_names(name))
            }
            names = [by_content[key] for key in sorted(by_content)[:POOLED_SAMPLES]]
            known = [(self._header(name), self.matrices(name)) for name in names]
            samples = [self.sample(name) for name in names]
            return fit_to_stored(samples, partial(_resolve, self.preparation, known, drop_constant))

        asked = self.preparation.model_dump(mode="json")
        resolved, choices = self.pins.get(["prepare", asked, drop_constant, self.request.seed], fit)
        self.preparation = Preparation.model_validate(resolved)
        self.choices += choices

    def add_member(self, name: str, markers: tuple[str, ...] | None = None) -> Omission | None:
        """Make a sample's recipe, for all of the markers or for a tube's share of them."""
        if omission := self._check_names(name):
            return omission
        matrix, preparation = self.matrices(name), self.preparation
        if markers:
            preparation = preparation.model_copy(update={"markers": markers})
        try:
            self.recipes[name] = make_recipe(self._header(name), preparation, matrix)
        except InputError as error:
            return Omission("sample", name, str(error), problem=True)
        return None

    def sample(self, name: str) -> Sample:
        stored = self.selection.entries[name].stored_in(self.pins.bucket)
        return Sample(stored, self.recipes.get(name), self.request.seed)

    def cohort(
        self, samples: pd.DataFrame, members: dict[str, Sample], markers: tuple[str, ...]
    ) -> Cohort:
        design, guessed = design_of(samples, self.request.design)
        unused = unused_channels(self.selection.headers, self.preparation, self.matrices)
        return Cohort(
            samples=samples,
            members=members,
            markers=markers,
            columns=markers,
            pins=self.pins,
            preparation=self.preparation,
            design=design,
            where=self.request.where,
            seed=self.request.seed,
            version=self.selection.snapshot.version,
            choices=(*self.choices, *guessed),
            omissions=(*self.selection.omissions, *unused),
        )

    def leave_out_unused(self) -> None:
        """Drop from the default markers those that the panel sheet marks as unused."""
        unused = set()
        for header in {h.channels: h for h in self.selection.headers.values()}.values():
            infos = describe_channels(header, self.preparation.aliases)
            places = (find_channel(channel, infos) for channel in self._unused)
            unused |= {infos[place].key for place in places if place is not None}
        markers = self.preparation.chosen_markers()
        kept = tuple(marker for marker in markers if marker_key(marker) not in unused)
        if not kept:
            raise InputError(
                f"{self.request.panel} marks every marker as unused. Mark some for use."
            )
        if kept != markers:
            self.preparation = self.preparation.model_copy(update={"markers": kept})
            dropped = some((marker for marker in markers if marker not in kept), 50)
            value = f"{counted(len(kept), 'marker')}: {some(kept, 50)}"
            reason = f"The panel sheet marks {dropped} as unused."
            self.choices.append(Choice("prepare.markers", value, reason))

    def _check_names(self, name: str) -> Omission | None:
        for info in self._misnamed.get(name, ()):
            if info.key in map(marker_key, self.preparation.chosen_markers()):
                return Omission("sample", name, misnaming(info), problem=True)
        return None

    def _header(self, name: str) -> Header:
        return self.selection.entries[name].header


def _resolve(
    preparation: Preparation,
    known: list[tuple[Header, Matrix | None]],
    drop_constant: bool,
    draws: list[np.ndarray],
) -> Fitted:
    probes = [Probe(h, draw, matrix) for (h, matrix), draw in zip(known, draws, strict=True)]
    resolved, choices = resolve(preparation, probes, drop_constant=drop_constant)
    return resolved.model_dump(mode="json"), choices


def design_of(samples: pd.DataFrame, given: Design | None) -> tuple[Design, list[Choice]]:
    """The roles that the user left out are guessed, lest visits pass for independent subjects."""
    sheet, given = samples.drop(columns=list(OWN_COLUMNS)), given or Design()
    for role, column in given:
        if column is not None and column not in sheet:
            raise UsageError(
                f"`design.{role}` is {column!r}, which is not a column of the sample sheet. "
                + suggest(column, sheet.columns)
            )
    roles, choices = given.model_dump(exclude_unset=True), []
    for choice in guess_design(sheet)[1]:
        role = choice.setting.removeprefix("design.")
        if role not in roles and choice.value not in roles.values():
            roles[role] = choice.value
            choices.append(choice)
    return Design(**roles), choices
