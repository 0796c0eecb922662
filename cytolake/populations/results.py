"""What a pipeline keeps of its populations, for `results/` and the report."""

from dataclasses import dataclass, field

import pandas as pd

from cytolake.cohort import Cohort
from cytolake.notes import Choice, Omission
from cytolake.populations.defaults import labelled
from cytolake.populations.signatures import phenotypes
from cytolake.populations.table import population_table
from cytolake.store.labels import LabelSet


@dataclass(frozen=True, eq=False, repr=False)
class PopulationResults:
    labels: LabelSet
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


def describe_populations(cohort: Cohort, labels: str | None = None) -> PopulationResults:
    """The table and the phenotypes of the named set; by default, of the cohort's own."""
    known = set(cohort.omissions)
    cohort = labelled(cohort, labels)
    assert cohort.labels is not None
    return PopulationResults(
        labels=cohort.labels,
        within=[name for _, name in cohort.narrowed],
        markers=list(cohort.markers),
        table=population_table(cohort),
        phenotypes=phenotypes(cohort),
        omissions=[omission for omission in cohort.omissions if omission not in known],
    )
