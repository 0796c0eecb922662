"""The `statistics:` block of a pipeline: every test that the sample sheet allows."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import pandas as pd
from pydantic import Field, model_validator

from cytolake.errors import CytolakeError, InputError
from cytolake.formats.headings import plain
from cytolake.kernels.discoveries import q_values
from cytolake.notes import Choice, Omission
from cytolake.settings import Design, Settings
from cytolake.stats import columns, outcomes, sheets
from cytolake.stats.bootstrap import Resampling, mean_intervals
from cytolake.stats.classifiers import Classification, Model, Training, cross_validate
from cytolake.stats.comparisons import Kind, Recipe, comparisons
from cytolake.stats.contrasts import Test
from cytolake.stats.lifetimes import Survival, lifetimes, observe_lifetimes
from cytolake.stats.observations import MOST_LEVELS, Data, Observations, Roles, observe, sheet_of
from cytolake.stats.partition import Shuffling, observe_distances, partition_terms
from cytolake.stats.switching import switching

_LEADING = ["family", "comparison", "column", "population", "measure"]
_LEVELS = ["group", "reference", "visit", "baseline"]


class Statistics(Settings):
    """Tests of the groups and visits that `design` names."""

    test: Test = "regression"
    """All allow for the batch. Only `regression` takes covariates."""
    covariates: tuple[str, ...] = ()
    """Columns to adjust for besides the batch, such as age."""
    reference: str | None = None
    """The group that the others are compared with. By default, every pair is compared."""
    baseline: str | None = None
    """The visit that changes are measured from, and outcomes predicted from. Default: the first."""
    frequency: Literal["percent", "percent_of_parent", "per_microlitre"] = "percent"
    """What the size of a population is."""
    intensity: Literal["median", "mean"] | None = "median"
    """What a marker's level in a population is. Null tests frequencies alone."""
    permutations: int = Field(999, ge=19, le=1_000_000)
    """For PERMANOVA."""
    outcome: str | None = None
    """A column with two values, to compare and to predict. By default, one named like `relapse`."""
    classifiers: tuple[Model, ...] = ("threshold",)
    """What predicts the outcome: `threshold`, `forest` (a few seconds more), both or neither."""
    time: str | None = None
    """The column of survival times. By default, one named like `os_months`."""
    event: str | None = None
    """The column that says whether each survival time ended in the event."""

    @model_validator(mode="after")
    def _coherent(self) -> "Statistics":
        if (self.time is None) != (self.event is None):
            raise ValueError("give both `time` and `event`, or neither")
        if self.covariates and self.test != "regression":
            raise ValueError("only `test: regression` can adjust for `covariates`")
        return self


@dataclass(frozen=True, eq=False, repr=False)
class StatisticsResults:
    design: Design
    settings: Statistics
    comparisons: pd.DataFrame
    """Rows of `compare`, `compare_visits` and `compare_changes`, with `q` over each `family`.

    `q_family` says whether the family holds any finding, allowing for the number of families.
    `cells` is the population's size in the median sample.
    """
    intervals: pd.DataFrame
    """Of frequencies, for each `column` that was compared."""
    permanova: pd.DataFrame
    """By `metric` and `term`, with `q` over all rows."""
    survival: Survival | None
    classification: Classification | None
    not_tested: pd.DataFrame
    """`test` and `reason`."""
    remarks: list[str]
    """Which samples some test had to do without."""
    choices: list[Choice]
    omissions: list[Omission] = field(default_factory=list)

    def tables(self) -> dict[str, pd.DataFrame]:
        names = ("comparisons", "intervals", "permanova", "not_tested")
        found = {name: getattr(self, name) for name in names}
        if lived := self.survival:
            test = {"chi2": lived.chi2, "p": lived.p, "note": lived.note}
            found |= {"survival_curves": lived.curves, "survival": lived.groups.assign(**test)}
        if learnt := self.classification:
            found |= {"classifiers": learnt.scores, "predictions": learnt.predictions}
        return {name: table for name, table in found.items() if len(table)}


def run_statistics(
    cohort: Data,
    populations: pd.DataFrame | None,
    distances: Mapping[str, Any],
    settings: Statistics | None = None,
    *,
    design: Design | None = None,
) -> StatisticsResults:
    """Run every test that the design allows, and say of the others why not.

    Args:
        cohort: Or a table of samples by id, with a `design`.
        populations: From `population_table`.
        distances: Results of `cl.distances`, by metric.
    """
    run = _Run(cohort, populations, settings or Statistics(), design)
    tested, means = run.compare()
    return StatisticsResults(
        design=run.design,
        settings=run.settings,
        comparisons=tested,
        intervals=means,
        permanova=run.permanova(distances),
        survival=run.survival(),
        classification=run.classify(),
        not_tested=pd.DataFrame(list(run.refusals), columns=["test", "reason"], dtype="str"),
        remarks=list(filter(None, run.remarks)),
        choices=run.choices,
    )


class _Run:
    def __init__(
        self, data: Data, table: pd.DataFrame | None, settings: Statistics, design: Design | None
    ) -> None:
        self.sheet, own = sheet_of(data)
        self.design, self.seed = design or own, getattr(data, "seed", 0)
        self.refusals: dict[tuple[str, str], None] = {}
        self.remarks: dict[str, None] = {}
        self.settings = settings
        self.choices: list[Choice] = []
        self.values, self.cells = None, pd.Series(dtype=float)
        with self.trying("Outcomes"):
            self._find_outcomes()
        with self.trying("Visits"):
            self._number_visits()
        if table is not None:
            with self.trying("Populations"):
                markers = [c for c in table if c.startswith(f"{settings.intensity} ")]
                self.values = table[[columns.named(table, settings.frequency), *markers]]
                if "count" in table:
                    self.cells = table["count"].groupby("population").median()

    @contextmanager
    def trying(self, test: str) -> Iterator[None]:
        try:
            yield
        except CytolakeError as error:
            self.refusals[test, str(error)] = None

    def compare(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        settings, group, tested, means = self.settings, self.design.group, [], []
        groupings = [group]
        if settings.outcome:
            with self.trying("Outcomes"):
                groupings.append(columns.named(self.sheet, settings.outcome))
        if not group and not self.design.visit:
            del groupings[0]
        if not groupings:
            reason = "The sheet has no group or visit. Name them under `design` to compare them."
            self.refusals["Comparisons", reason] = None
        for column in dict.fromkeys(groupings if self.values is not None else []):
            with self.trying(f"Comparisons by {column or self.design.visit}"):
                seen = self._noted(observe(self.sheet, self.values, self._roles(column)))
                kinds: list[Kind] = ["groups"] if column else []
                switches = switching(seen)
                self.remarks |= dict.fromkeys(switches.notes)
                repeats = len(set(seen.subject)) < len(seen.subject)
                if self.design.visit and column and repeats and not switches.crossover:
                    kinds.append("changes")
                if self.design.visit and column == group:
                    kinds.append("visits")
                for kind in kinds:
                    name = str(self.design.visit if kind == "visits" else column)
                    title = f"{'Changes' if kind == 'changes' else 'Comparisons'} by {name}"
                    with self.trying(title):
                        reference = settings.reference if column == group else None
                        tested.append(self._comparisons(kind, seen, reference, title))
                sizes = seen.values.xs(settings.frequency, axis=1, level=1, drop_level=False)
                found = mean_intervals(replace(seen, values=sizes), Resampling(seed=self.seed))
                levels = dict.fromkeys(found.columns.intersection(_LEVELS), "str")
                means.append(found.astype(levels).assign(column=column))
        table = _stacked(tested, [*_LEADING, *_LEVELS])
        if tested:
            best = table.groupby("family")["q"].min()
            table["q_family"] = table["family"].map(pd.Series(q_values(best), best.index))
            table["cells"] = table["population"].map(self.cells)
        return table, _stacked(means, [*_LEADING[2:], "group", "visit"])

    def permanova(self, distances: Mapping[str, Any]) -> pd.DataFrame:
        design, tables = self.design, []
        asked = Shuffling(permutations=self.settings.permutations, seed=self.seed)
        for metric, d in distances.items() if design.group or design.visit or design.batch else ():
            with self.trying("PERMANOVA"):
                seen, matrix = observe_distances(d, self.sheet, self._roles(design.group))
                table = partition_terms(self._noted(seen), matrix, asked)
                for row in table[table["p"].isna()].itertuples():
                    self.refusals[f"PERMANOVA of {row.term}", row.note] = None
                tables.append(table.assign(metric=metric))
        table = _stacked(tables, ["metric", "term"])
        return table.assign(q=q_values(table["p"])) if tables else table

    def survival(self) -> Survival | None:
        time, event = self.settings.time, self.settings.event
        if time and event:
            with self.trying("Survival"):
                group = self._named(self.design.group)
                same = outcomes.is_the_event(self.sheet, group, columns.named(self.sheet, event))
                roles: Roles = {"design": self.design, "group": None if same else group}
                seen = self._noted(observe_lifetimes(self.sheet, time, event, roles))
                found = lifetimes(seen, time, event)
                if found.group and found.note:
                    self.refusals["Log-rank test", found.note] = None
                return found
        return None

    def classify(self) -> Classification | None:
        settings = self.settings
        if settings.outcome and settings.classifiers and self.values is not None:
            with self.trying(f"Prediction of {settings.outcome}"):
                roles: Roles = {"design": self.design, "group": settings.outcome}
                asked = Training(models=settings.classifiers, at=settings.baseline, seed=self.seed)
                seen = self._noted(observe(self.sheet, self.values, roles))
                if switching(seen).subjects:
                    raise InputError(
                        f"{settings.outcome} changes between a subject's visits, so it is not "
                        "clear what to predict. Give each subject one value."
                    )
                return cross_validate(seen, asked)
        return None

    def _comparisons(
        self, kind: Kind, seen: Observations, reference: str | None, title: str
    ) -> pd.DataFrame:
        recipe = Recipe(
            test=self.settings.test, reference=reference, baseline=self.settings.baseline
        )
        table = comparisons(kind, seen, recipe)
        untested = table["p"].isna()
        refused = title if untested.all() else f"Some {title[0].lower()}{title[1:]}"
        for _, rows in table.groupby(list(table.columns.intersection(_LEVELS))):
            if untested[rows.index].all():
                self.refusals[refused, rows["note"].iloc[0]] = None
        what = (table["measure"] == self.settings.frequency).map(
            {True: "frequencies", False: "intensities"}
        )
        table["family"] = f"{title}: " + what
        table["q"] = table.groupby("family")["p"].transform(q_values)
        return table.assign(comparison=kind, column=seen.design.group)

    def _roles(self, group: str | None) -> Roles:
        """The arm may be a covariate of the outcome, but not of itself."""
        covariates = [
            name for name in self.settings.covariates if plain(name) != plain(group or "")
        ]
        return {"design": self.design, "group": group, "covariates": covariates}

    def _noted(self, seen: Observations) -> Observations:
        self.remarks |= dict.fromkeys(seen.notes)
        self.design = self.design.model_copy(update={"subject": seen.design.subject})
        return seen

    def _number_visits(self) -> None:
        subject, visit = self._named(self.design.subject), self._named(self.design.visit)
        if visit and self.sheet[visit].nunique() > MOST_LEVELS:
            if not subject:
                self.design = self.design.model_copy(update={"visit": None})
                raise InputError(f"{visit} has over {MOST_LEVELS} values, and there is no subject.")
            self.sheet, remark = sheets.numbered_visits(self.sheet, subject, visit)
            self.remarks[remark] = None

    def _find_outcomes(self) -> None:
        self.choices = outcomes.recognised(self.sheet, self.design, self.settings.model_dump())
        chosen = {c.setting.removeprefix("statistics."): c.value for c in self.choices}
        self.settings = self.settings.model_copy(update=chosen)
        subject, outcome = self._named(self.design.subject), self._named(self.settings.outcome)
        if not outcome:
            self.remarks |= dict.fromkeys(outcomes.passed_over(self.sheet, self.design))
        elif subject:
            self.sheet, remark = sheets.shared_outcomes(self.sheet, subject, outcome)
            self.remarks[remark] = None

    def _named(self, name: str | None) -> str | None:
        return name and columns.named(self.sheet, name)


def _stacked(tables: list[pd.DataFrame], leading: list[str]) -> pd.DataFrame:
    """One table that always has the `leading` columns, as text."""
    table = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()
    table = table.reindex(columns=[*leading, *table.columns.difference(leading, sort=False)])
    return table.astype(dict.fromkeys(leading, "str"))
