"""Batch effects: how large they are, and on request their removal."""

from cytolake.batches.diagnosis import Diagnosis, diagnose
from cytolake.batches.normalising import normalisation_of, normalise, run_normalisation
from cytolake.batches.options import Normalisation

__all__ = [
    "Diagnosis",
    "Normalisation",
    "diagnose",
    "normalisation_of",
    "normalise",
    "run_normalisation",
]
