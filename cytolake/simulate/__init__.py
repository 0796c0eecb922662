"""A simulated multi-site trial with known answers, for the demo, the tests and the benchmarks."""

from cytolake.simulate.trial import SimulatedCohort, simulate_cohort

__all__ = ["SimulatedCohort", "simulate_cohort"]
