"""Labels for every event, and tables of the populations that they define."""

from cytolake.populations.clusters import Clusters
from cytolake.populations.column import Column
from cytolake.populations.labelling import Labelling, label

__all__ = ["Clusters", "Column", "Labelling", "label"]
