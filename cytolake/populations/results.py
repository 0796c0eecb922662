"""What a pipeline keeps of its populations, for `results/` and the report."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from cytolake.cohort import Cohort
from cytolake.notes import Choice, Omission
from cytolake.populations.defaults import in_view, labelled
from cytolake.populations.signatures import phenotypes
from cytolake.populations.table import population_table
from cytolake.store.labels import LabelSet


@dataclass(frozen=True, eq=False, repr=False)
class PopulationResults:
    labels: LabelSet
    """Without the populations that the cohort is narrowed to or away from."""
    within: list[str]
    """The populations that the cohort is narrowed to, which percentages are of."""
    markers: list[str]
    table: pd.DataFrame
    """From `population_table`."""
    phenotypes: dict[str, dict[str, str]]
    choices: list[Choice] = field(default_factory=list)
    omissions: list[Omission] = field(default_factory=list)

    def tables(self) -> dict[str, pd.DataFrame]:
        signs = pd.DataFrame(list(self.phenotypes.values()), dtype="str").fillna("DC")
        signs.insert(0, "population", self.labels.names)
        signs.insert(1, "parent", pd.array([p.parent for p in self.labels.populations], "str"))
        return {"populations": self.table.reset_index(), "phenotypes": signs}


def describe_populations(
    cohort: Cohort, labels: str | None = None, thresholds: Mapping[str, float] | None = None
) -> PopulationResults:
    """The table and the phenotypes of the named set; by default, of the cohort's own."""
    known = set(cohort.omissions)
    cohort = labelled(cohort, labels)
    shown, table = in_view(cohort), population_table(cohort)
    signs = phenotypes(cohort, thresholds)
    return PopulationResults(
        labels=shown,
        within=[name for _, name in cohort.narrowed],
        markers=list(cohort.markers),
        table=table[table.index.isin(shown.names, level="population")],
        phenotypes={name: signs[name] for name in shown.names},
        omissions=[omission for omission in cohort.omissions if omission not in known],
    )
