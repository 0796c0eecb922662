"""Labels for every event, and tables of the populations that they define."""

from cytolake.populations.labelling import Labelling, label

__all__ = ["Labelling", "label"]
