"""Simulated cohorts with known answers, for the demo, the tests and the benchmarks."""

from cytolake.simulate.aml import simulate_aml
from cytolake.simulate.marrow import simulate_marrow
from cytolake.simulate.trial import simulate_cohort
from cytolake.simulate.tubes import SimulatedCohort

__all__ = ["SimulatedCohort", "simulate_aml", "simulate_cohort", "simulate_marrow"]
