"""Labels for every event, and tables of the populations that they define."""

from cytolake.populations.clusters import Clusters
from cytolake.populations.column import Column
from cytolake.populations.cuts import Cuts
from cytolake.populations.densities import density
from cytolake.populations.gates import Gates
from cytolake.populations.labelling import Labelling, label
from cytolake.populations.phenotypes import Phenotypes
from cytolake.populations.probabilities import Probabilities
from cytolake.populations.table import population_table

__all__ = [
    "Clusters",
    "Column",
    "Cuts",
    "Gates",
    "Labelling",
    "Phenotypes",
    "Probabilities",
    "density",
    "label",
    "population_table",
]
