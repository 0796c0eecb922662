"""All that quality control found in a study."""

from dataclasses import dataclass

import pandas as pd
import xarray as xr

from cytolake.cohort import Cohort
from cytolake.notes import Choice, Omission
from cytolake.quality.checks import SampleChecks, check_samples
from cytolake.quality.cleaning import Cleaning


@dataclass(frozen=True, repr=False, eq=False)
class QualityResults:
    cleaning: Cleaning
    checks: SampleChecks | None

    @property
    def choices(self) -> list[Choice]:
        return self.cleaning.choices

    @property
    def omissions(self) -> list[Omission]:
        return self.cleaning.omissions

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {
            "attrition": self.cleaning.attrition.reset_index(),
            "masks_skipped": self.cleaning.skipped,
        }
        return tables | ({"sample_flags": self.checks.flags} if self.checks else {})


def assess(
    cleaning: Cleaning, distances: xr.Dataset | None = None, *, cohort: Cohort | None = None
) -> QualityResults | None:
    """Add the sample-level checks, if the settings ask for them. None under `quality: none`.

    `cohort` is the one that was analysed, if it was narrowed after it was cleaned.
    """
    if cleaning.settings.checks:
        return QualityResults(cleaning, check_samples(cohort or cleaning.cohort, distances))
    return QualityResults(cleaning, None) if cleaning.settings.masks else None
