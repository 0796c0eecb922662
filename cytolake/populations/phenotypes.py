"""Semi-automated gating (Shemonti et al. 2025): a table of signs, and a threshold a marker."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Annotated, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from cytolake.cohort import Cohort
from cytolake.cohort.pooled import fit_to_pooled
from cytolake.errors import UsageError, suggest
from cytolake.formats.locations import absolute
from cytolake.formats.phenotype_tables import Phenotype, read_phenotype, read_phenotype_table
from cytolake.notes import Choice
from cytolake.populations.cuts import Cuts, given_cuts, is_valley, suggest_cuts
from cytolake.populations.gated_markers import GatedMarkers
from cytolake.populations.labeller import FilePath, Labeller, Scheme
from cytolake.populations.matching import Match, Matcher
from cytolake.prepare.spelling import marker_key
from cytolake.store.keys import digest
from cytolake.store.pins import Fitted

ByMarker = dict[str, dict[str, float]]
Typed = Annotated[
    Phenotype,
    BeforeValidator(read_phenotype, json_schema_input_type=str | dict[str, str | None] | None),
]


class Phenotypes(Labeller):
    """Populations defined by a sign for each marker. Among siblings, the first match wins.

    Example::

        cl.label(cohort, Phenotypes(table={"B": "CD20+ CD3-", "T": "CD3+"}))
    """

    kind, version = "phenotypes", 1

    table: dict[str, Typed] | None = None
    """Each population's signs, as `CD3+ CD4low` or as a mapping, which may name a `parent`."""
    file: FilePath | None = None
    """Instead of `table`: a CSV, TSV or XLSX with a row a population and a column a marker."""
    thresholds: dict[str, float | Cuts] = Field(default_factory=dict)
    """Above these, on the prepared scale, a marker is `+`. By default, from pooled events."""
    overrides: dict[str, dict[str, float | Cuts]] = Field(default_factory=dict)
    """Other thresholds for single samples, by id."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.table is None) == (self.file is None):
            raise ValueError("give the phenotypes either as `table` or as `file`")
        return self

    def needs(self) -> tuple[str, ...]:
        return tuple(self._matcher().cuts)

    def located(self, folder: str) -> Self:
        return self.model_copy(update={"file": self.file and absolute(self.file, Path(folder))})

    def fitted(self, cohort: Cohort) -> tuple[Self, list[Choice]]:
        wanted = self._matcher().cuts
        # A marker that has left the table leaves behind the threshold that was written for it.
        idle = set(map(marker_key, cohort.markers)) - set(map(marker_key, wanted))
        given = {m: at for m, at in self.thresholds.items() if marker_key(m) not in idle}
        cuts = _by_marker("thresholds", given, wanted)
        places = GatedMarkers(cohort, wanted).places
        lacking = {
            marker: (places[marker], names, cuts[marker])
            for marker, names in wanted.items()
            if set(names) - set(cuts[marker])
        }
        choices: list[Choice] = []
        if lacking:
            fit = partial(fit_to_pooled, cohort.usable.values(), partial(_suggest, lacking))
            suggested, choices = cohort.pinned([self.kind, self.version, lacking], fit)
            cuts |= suggested
        literal = {m: Cuts(**own) if len(own) > 1 else own["positive"] for m, own in cuts.items()}
        return self.located(".").model_copy(update={"thresholds": literal}), choices

    def scheme(self, cohort: Cohort) -> Scheme:
        matcher = self._matcher()
        usual = _by_marker("thresholds", self.thresholds, matcher.cuts)
        places = GatedMarkers(cohort, matcher.cuts).places
        columns = tuple(at for at, names in enumerate(matcher.cuts.values()) for _ in names)

        def rule(setting: str, changes: Mapping[str, float | Cuts]) -> Match:
            values: list[float] = []
            for marker, changed in _by_marker(setting, changes, matcher.cuts).items():
                own = [(usual[marker] | changed)[name] for name in matcher.cuts[marker]]
                if own != sorted(own):
                    raise UsageError(
                        f"With `{setting}`, the cuts of {marker} are {own}, which do not rise. "
                        "Override its other cuts too."
                    )
                values += own
            return Match(matcher, columns, tuple(values))

        rules = dict.fromkeys(cohort.usable, rule("thresholds", {}))
        known = {str(name): name for name in (*cohort.members, *(o.name for o in cohort.omissions))}
        for sample, changes in self.overrides.items():
            if sample not in known and cohort.where is None:
                raise UsageError(
                    f"`overrides` names no sample: {sample!r}. {suggest(sample, known)}"
                )
            rules[known.get(sample, sample)] = rule(f"overrides.{sample}", changes)
        model = digest(matcher.key, list(matcher.cuts.items()))
        return Scheme(
            tuple(matcher.populations), rules, model, matcher.tallies, tuple(places.values())
        )

    def _matcher(self) -> Matcher:
        return Matcher(read_phenotype_table(self.file) if self.file else self.table or {})


def _by_marker(
    setting: str, given: Mapping[str, float | Cuts], wanted: Mapping[str, object]
) -> ByMarker:
    """The given cuts of each wanted marker, under the table's spelling of it."""
    spelling = {marker_key(marker): marker for marker in wanted}
    found: ByMarker = {marker: {} for marker in wanted}
    for marker, cuts in given.items():
        if marker_key(marker) not in spelling:
            raise UsageError(
                f"`{setting}` names {marker!r}, which no phenotype uses. Remove or correct it. "
                + suggest(marker, wanted)
            )
        found[spelling[marker_key(marker)]] = given_cuts(cuts)
    return found


def _suggest(
    lacking: Mapping[str, tuple[int, tuple[str, ...], dict[str, float]]], pool: np.ndarray
) -> Fitted:
    suggested, choices = {}, []
    for marker, (column, names, given) in lacking.items():
        values = pool[:, column]
        suggested[marker], how = suggest_cuts(values, names, given)
        found = [(name, cut) for name, cut in suggested[marker].items() if name in how]
        value = ", ".join(f"{name} above {cut:g}" for name, cut in found)
        methods = (f"{how[name]} ({np.mean(values > cut):.1%} are above)" for name, cut in found)
        reason = f"From pooled events: {'; '.join(methods)}."
        if not all(is_valley(method) for method in how.values()):
            reason += " Without a valley this is a guess, so check it on a plot."
        choices.append(Choice(f"thresholds.{marker}", value, reason))
    return suggested, choices
