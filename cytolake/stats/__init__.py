"""Tests of groups, visits and outcomes, on a cohort or a plain table. The subject is the unit."""

from cytolake.kernels.discoveries import q_values
from cytolake.settings import Design
from cytolake.stats.analysis import Statistics, StatisticsResults, run_statistics
from cytolake.stats.bootstrap import intervals
from cytolake.stats.classifiers import Classification, classify
from cytolake.stats.comparisons import compare, compare_changes, compare_visits
from cytolake.stats.lifetimes import Survival, survival
from cytolake.stats.partition import permanova

__all__ = [
    "Classification",
    "Design",
    "Statistics",
    "StatisticsResults",
    "Survival",
    "classify",
    "compare",
    "compare_changes",
    "compare_visits",
    "intervals",
    "permanova",
    "q_values",
    "run_statistics",
    "survival",
]
