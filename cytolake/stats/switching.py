"""Subjects whose group changes from one visit to another, as in a crossover trial."""

from dataclasses import dataclass, replace

import pandas as pd

from cytolake.errors import counted
from cytolake.stats.observations import Observations


@dataclass(frozen=True)
class Switching:
    subjects: int = 0
    crossover: bool = False
    """Most subjects switch, and in both directions."""
    notes: tuple[str, ...] = ()


def switching(seen: Observations) -> Switching:
    """Nobody switches if a visit gives samples of several groups, as with stimulations."""
    group, visit = seen.design.group, seen.design.visit
    if not (group and visit):
        return Switching()
    codes = {role: seen.role(role).cat.codes.to_numpy() for role in ("visit", "group")}
    rows = pd.DataFrame({"subject": seen.subject, **codes}).drop_duplicates()
    if rows.duplicated(["subject", "visit"]).any():
        return Switching()
    rows["before"] = rows.sort_values("visit").groupby("subject")["group"].shift()
    moves = rows.dropna().query("before != group")
    if not (subjects := moves["subject"].nunique()):
        return Switching()
    steps = set(zip(moves["before"], moves["group"], strict=True))
    both_ways = any(step[::-1] in steps for step in steps)
    crossover = both_ways and subjects > rows["subject"].nunique() / 2
    treatment = (
        f"It is read as a crossover: groups are compared within subjects, adjusted for {visit}."
        if crossover
        else "A change from baseline counts in the group of its later visit."
    )
    note = f"{group} changes between visits in {counted(subjects, 'subject')}. {treatment}"
    return Switching(subjects, crossover, (note,))


def across_periods(seen: Observations) -> Observations:
    """With the visit as something to adjust for, and not to split by."""
    adjusted = tuple(dict.fromkeys([*seen.adjusted_for, str(seen.design.visit)]))
    return replace(seen.without("visit"), adjusted_for=adjusted)
