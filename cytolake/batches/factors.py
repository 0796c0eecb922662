"""The technical factors of a cohort: its batch, site, instrument and date."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cytolake.cohort import Cohort
from cytolake.formats import headings
from cytolake.formats.cells import date_readings
from cytolake.stats import columns
from cytolake.stats.observations import FEWEST_SUBJECTS, MOST_LEVELS

_SITE = ("site", "studysite", "hospital", "centre", "center", "lab", "institution")
_INSTRUMENT = ("instrument", "cytometer")
_DATE = ("acquisitiondate", "rundate", "date")
_PERIODS = {"D": "day", "W": "week", "M": "month", "Q": "quarter", "Y": "year"}
_MOSTLY = 0.8


@dataclass(frozen=True, eq=False)
class Factor:
    name: str
    levels: pd.Series
    """Text by sample, missing where it is unknown."""
    origin: str
    is_date: bool = False
    same_as: tuple[str, ...] = ()
    """The factors that divide the samples in just the same way."""


def find_factors(cohort: Cohort, batch: str | None, subjects: pd.Series) -> list[Factor]:
    """Those that divide the samples, each division once."""
    found: dict[bytes, Factor] = {}
    taken = cohort.design.subject, cohort.design.visit, cohort.design.group
    for factor in _candidates(cohort, batch, subjects):
        if factor.levels.nunique() < 2 or factor.name in taken:
            continue
        first = found.setdefault(division := pd.factorize(factor.levels)[0].tobytes(), factor)
        if first.name != factor.name:
            found[division] = replace(first, same_as=(*first.same_as, factor.name))
    return list(found.values())


def _candidates(cohort: Cohort, batch: str | None, subjects: pd.Series) -> Iterator[Factor]:
    sheet = cohort.samples.loc[subjects.index]

    def column(stems: tuple[str, ...]) -> str | None:
        spellings = [heading for heading in headings.BATCH if heading.startswith(stems)]
        return next(iter(headings.headed(sheet.columns, spellings)), None)

    def keywords(*names: str) -> pd.Series:
        own = (cohort.headers[s].keywords if s in cohort.headers else {} for s in sheet.index)
        joined = [" ".join(found.get(name, "") for name in names) for found in own]
        return pd.Series(list(map(columns.text, joined)), sheet.index, "str")

    instrument = column(_INSTRUMENT)
    dated = next(iter(headings.headed(sheet.columns, _DATE)), None)
    for name in dict.fromkeys(filter(None, [batch, column(_SITE), instrument])):
        levels = pd.Series(list(map(columns.text, sheet[name])), sheet.index, "str")
        yield Factor(name, levels, "the sheet")
    if not instrument:
        yield Factor("instrument", keywords("$CYT", "$CYTSN"), "$CYT and $CYTSN")
    if dated is None or dated != batch:
        dates = _dates(sheet[dated].map(columns.text) if dated else keywords("$DATE"))
        for code, period in _PERIODS.items():
            levels = dates.dt.to_period(code).astype("str").where(dates.notna())
            filled = subjects.groupby(levels).transform("nunique") >= FEWEST_SUBJECTS
            # The shortest periods that are few enough to show and full enough to test.
            if 0 < levels.nunique() <= MOST_LEVELS and filled.sum() >= _MOSTLY * levels.count():
                name = f"{dated} (by {period})" if dated else f"acquisition {period}"
                yield Factor(name, levels, dated or "$DATE", is_date=True)
                break


def _dates(cells: pd.Series) -> pd.Series:
    """Missing where a cell is no date, or could be either of two."""
    readings = {cell: date_readings(str(cell)) for cell in cells.dropna().unique()}
    known = [own for own in readings.values() if own]
    orders = [order for order in ("day", "month") if all(order in own for own in known)]
    meant = {
        cell: {own[order] for order in orders or own if order in own}
        for cell, own in readings.items()
    }
    days = {cell: np.datetime64(min(own), "s") for cell, own in meant.items() if len(own) == 1}
    return pd.Series([days.get(cell) for cell in cells], cells.index, "datetime64[s]")
