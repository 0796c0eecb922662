"""Signs that a mask has removed real cells, and so may have changed a result."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import pandas as pd

from cytolake.cohort import Cohort
from cytolake.errors import counted, some

_HEAVY_LOSS = 0.25
_MANY_AT_A_LIMIT = 0.01
_LONG_STRETCH = 0.05
_UNEVEN_GAP, _UNEVEN_P = 0.02, 0.05
_FEWEST = 3


class Caution(NamedTuple):
    headline: str
    detail: str


def shares_masked(attrition: pd.DataFrame) -> pd.DataFrame:
    """Of each sample's events, for the masks that applied to some sample."""
    masked = attrition.drop(columns=["events", "kept"]).astype(float)
    return masked.div(attrition["events"], axis=0).dropna(axis=1, how="all")


def find_cautions(
    cohort: Cohort, attrition: pd.DataFrame, fullest: Mapping[str, str]
) -> Iterator[Caution]:
    """`fullest` names each sample's detector with most masked events at its limit."""
    shares = shares_masked(attrition).fillna(0)
    lost = shares.drop(columns="gate", errors="ignore").sum(axis=1)
    if heavy := lost.index[lost > _HEAVY_LOSS].tolist():
        yield Caution(
            f"{counted(len(heavy), 'sample')} lost over {_HEAVY_LOSS:.0%} of the events.",
            f"After quality control, what remains of {some(heavy)} may not represent the specimen.",
        )
    if bright := _over(shares, "margins", _MANY_AT_A_LIMIT):
        detectors = sorted({fullest[name] for name in bright if name in fullest})
        yield Caution(
            f"The brightest cells of {counted(len(bright), 'sample')} were off the scale.",
            f"Up to {shares['margins'].max():.1%} of {some(bright)} were set aside at the upper "
            f"limit of {some(detectors) or 'a detector'}. If they are a population, it is missing "
            "from every result. The quality setting `margins: false` keeps them.",
        )
    changing = _over(shares, "unstable", _LONG_STRETCH)
    if len(changing) >= max(_FEWEST, len(shares) / 3):
        yield Caution(
            f"The signal changed during acquisition in {len(changing)} of {len(shares)} samples.",
            "That is too many for chance clogs. If the change is part of the experiment, as in a "
            "calcium flux, it has been removed. The quality setting `unstable: false` keeps it.",
        )
    for column in filter(None, dict.fromkeys([cohort.design.group, cohort.design.visit])):
        for mask in shares:
            yield from _uneven(cohort, shares[mask], column)


def _over(shares: pd.DataFrame, mask: str, limit: float) -> list[str]:
    return shares.index[shares[mask] > limit].tolist() if mask in shares else []


def _uneven(cohort: Cohort, shares: pd.Series, column: str) -> Iterator[Caution]:
    sheet, subject = cohort.samples.loc[shares.index], cohort.design.subject
    own = pd.Series(sheet.index, sheet.index)
    subjects = sheet[subject].astype("string").fillna(own) if subject else own
    means = shares.groupby([sheet[column].astype("string").to_numpy(), subjects.to_numpy()]).mean()
    levels = {level: part for level, part in means.groupby(level=0) if len(part) >= _FEWEST}
    usual = pd.Series({level: part.median() for level, part in levels.items()}, dtype=float)
    if len(levels) < 2 or usual.max() - usual.min() < _UNEVEN_GAP:
        return
    from scipy.stats import kruskal

    if kruskal(*levels.values()).pvalue <= _UNEVEN_P:
        yield Caution(
            f"Quality control removed unequal shares of events by {column}.",
            f"The mask `{shares.name}` typically takes {usual.max():.1%} in {usual.idxmax()} and "
            f"{usual.min():.1%} in {usual.idxmin()}. That can make or hide a difference between "
            "them, so check that your conclusions hold without it.",
        )
