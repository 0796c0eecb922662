"""A lazy selection of prepared samples, and the view of one sample that summaries read."""

from cytolake.cohort.cohort import Cohort

__all__ = ["Cohort"]
