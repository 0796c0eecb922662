"""Quality control: masks over events, and checks of whole samples. Stored events never change."""

from cytolake.quality.checks import SampleChecks, check_samples
from cytolake.quality.cleaning import Cleaning, apply_masks, clean
from cytolake.quality.results import QualityResults, assess
from cytolake.quality.settings import QualitySettings

__all__ = [
    "Cleaning",
    "QualityResults",
    "QualitySettings",
    "SampleChecks",
    "apply_masks",
    "assess",
    "check_samples",
    "clean",
]
