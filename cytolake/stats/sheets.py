"""What a pipeline does to a sample sheet before its tests. Each step says what it did."""

import pandas as pd

from cytolake.stats import columns
from cytolake.stats.observations import MOST_LEVELS


def numbered_visits(sheet: pd.DataFrame, subject: str, visit: str) -> tuple[pd.DataFrame, str]:
    """Dates and study days differ from subject to subject; first and second visits do not."""
    times = columns.levels(sheet[visit], timed=True).cat.codes
    number = times.where(times >= 0).groupby(columns.labels(sheet[subject])).rank(method="dense")
    named = number.where(number <= MOST_LEVELS).map("visit {:.0f}".format, na_action="ignore")
    remark = f"{visit} has many values, so each subject's first {MOST_LEVELS} are numbered."
    return sheet.assign(**{visit: named}), remark


def shared_outcomes(sheet: pd.DataFrame, subject: str, outcome: str) -> tuple[pd.DataFrame, str]:
    """An outcome is often written once, beside a subject's last sample."""
    said = columns.labels(sheet[outcome])
    own = said.groupby(columns.labels(sheet[subject]))
    filled = said.where(said.notna(), own.transform("first"))
    if (own.nunique() > 1).any() or filled.count() == said.count():
        return sheet, ""
    remark = f"A subject's {outcome} is taken to hold for those of their samples that lack it."
    return sheet.assign(**{outcome: filled}), remark
