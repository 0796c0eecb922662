"""The columns of a sample sheet that are named like outcomes and survival times."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from cytolake.formats.headings import headed, plain
from cytolake.notes import Choice
from cytolake.settings import Design
from cytolake.stats.columns import text

_OUTCOMES = ("outcome", "response", "responder", "relapse", "relapsed", "recurrence", "remission")
_UNITS = ("time", "days", "weeks", "months", "years", "")
_FLAGS = ("event", "status", "")
_DEATH = ("death", "dead", "died", "vitalstatus")
_ANY_EVENT = ("event", *_DEATH, "status")
# The stem of each kind of time, and what else its event may be called.
_ENDPOINTS = {
    "os": _DEATH,
    "overallsurvival": _DEATH,
    "efs": ("event",),
    "pfs": ("progression", "progressed"),
    "rfs": (),
    "dfs": (),
    "survival": _ANY_EVENT,
    "timetoevent": ("event",),
    "timetorelapse": ("relapse", "relapsed"),
    "followup": ("event", *_DEATH),
}


def named_like_outcomes(names: Iterable[str]) -> list[str]:
    return headed(names, _OUTCOMES)


def passed_over(sheet: pd.DataFrame, design: Design) -> list[str]:
    return [
        f"{name} was not taken as the outcome, since it has more than two values. Empty the cells "
        "that mean unknown, or name it as `statistics.outcome` to compare them all."
        for name in named_like_outcomes(sheet.columns)
        if name != design.group and sheet[name].nunique() > 2
    ]


def is_the_event(sheet: pd.DataFrame, group: str | None, event: str) -> bool:
    """Groups that are the event under another name would differ in survival by definition."""
    if group is None or group == event or not named_like_outcomes([group]):
        return group == event
    both = sheet[[group, event]].dropna().drop_duplicates()
    return len(both) == both[group].nunique() == both[event].nunique()


def recognised(sheet: pd.DataFrame, design: Design, given: Mapping[str, Any]) -> list[Choice]:
    """Values for the settings `outcome`, `time` and `event`, where none is given."""
    free = sheet.columns.difference([design.subject or "", design.visit or "", design.batch or ""])
    binary = [name for name in free if len({*map(text, sheet[name].unique())} - {None}) == 2]
    choices = []
    if given["outcome"] is None and (found := named_like_outcomes(binary)):
        reason = "Its name says so, and it holds two values."
        choices.append(Choice("statistics.outcome", found[0], reason))
    numeric = [name for name in free if pd.api.types.is_any_real_numeric_dtype(sheet[name])]
    for stem, others in _ENDPOINTS.items() if given["time"] is None else ():
        spellings = [plain(stem + first + unit) for first in ("", "time") for unit in _UNITS]
        times = headed([name for name in numeric if name not in binary], spellings)
        events = headed(binary, [*(stem + flag for flag in _FLAGS), *others])
        if times and events:
            reason = "The names of these two columns say that they hold survival."
            choices.append(Choice("statistics.time", times[0], reason))
            choices.append(Choice("statistics.event", events[0], reason))
            break
    return choices
