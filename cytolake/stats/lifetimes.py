"""Kaplan-Meier curves and the log-rank test."""

import warnings
from dataclasses import dataclass
from typing import Unpack

import numpy as np
import pandas as pd

from cytolake.errors import CytolakeWarning, InputError, counted
from cytolake.stats import columns
from cytolake.stats.contrasts import require_subjects
from cytolake.stats.events import happened
from cytolake.stats.observations import Data, Observations, Roles, covariates_of, observe, sheet_of
from cytolake.stats.ranks import permuted_p
from cytolake.stats.regression import Untestable, separate

_FEWEST_EVENTS = 3


@dataclass(frozen=True, eq=False)
class Survival:
    time: str
    event: str
    group: str | None
    curves: pd.DataFrame
    """By `group` and `time`: `at_risk`, `events`, `censored`, `survival`, `low` and `high`."""
    groups: pd.DataFrame
    """`subjects`, `events`, and the `median` time, which is missing if it was not reached."""
    chi2: float
    p: float
    """Of the log-rank test, within batches. If it is missing, `note` says why."""
    note: str


def survival(data: Data, *, time: str, event: str, **roles: Unpack[Roles]) -> Survival:
    """A survival curve for each group, and the log-rank test, with each subject counted once.

    Args:
        time: The column of times until the event, or until the subject was last seen.
        event: The column that says whether it happened: 1 or 0, yes or no, dead or alive.

    Example::

        cl.stats.survival(sheet, time="months", event="died", group="arm").p
    """
    seen = observe_lifetimes(data, time, event, roles)
    seen.warn()
    found = lifetimes(seen, time, event)
    if found.group and np.isnan(found.p):
        warnings.warn(f"No log-rank test. {found.note}", CytolakeWarning, stacklevel=2)
    return found


def observe_lifetimes(data: Data, time: str, event: str, roles: Roles) -> Observations:
    table, design = sheet_of(data)
    time, event = columns.named(table, time), columns.named(table, event)
    if covariates_of(roles):
        raise InputError("The log-rank test takes no covariates. Name one as the `batch` instead.")
    if time == event or event == roles.get("group"):
        raise InputError(f"{event} is given two roles. Name a different column for each.")
    times = columns.numbers(table[time])
    if (times < 0).any():
        raise InputError(f"{time} holds negative times. Give the time since the study's start.")
    table = table.assign(**{time: times, event: happened(table[event])})
    roles = {"design": design, **roles, "visit": None}
    return observe(table, [time, event], roles, [time, event])


def lifetimes(seen: Observations, time: str, event: str) -> Survival:
    design = seen.design
    facts = pd.DataFrame(seen.values.to_numpy(), columns=["time", "event"])
    facts["group"] = (
        seen.role("group").array if design.group else pd.Categorical(["all"] * len(facts))
    )
    for fact, name in zip(facts, (time, event, design.group), strict=True):
        if (facts[fact].groupby(seen.subject).nunique() > 1).any():
            raise InputError(
                f"{name} differs between samples of one {design.subject}, and a survival curve "
                "counts each subject once. Give a subject one value."
            )
    # A subject who was measured in several batches is counted in the first.
    batches = seen.role("batch").cat.codes.to_numpy() if design.batch else np.zeros(len(facts))
    facts["batch"] = pd.Series(batches).groupby(seen.subject).transform("min")
    facts = facts.groupby(seen.subject).first()
    seen.split("group")

    curves = {level: _curve(own) for level, own in facts.groupby("group", observed=True)}
    groups = facts.groupby("group", observed=True)["event"].agg(subjects="size", events="sum")
    halved = [own.loc[own["survival"] <= 0.5 + 1e-12, "time"].min() for own in curves.values()]
    groups = groups.astype(int).assign(median=halved).reset_index().astype({"group": "str"})
    chi2, p, note = np.nan, np.nan, "No group is named."
    try:
        if design.group:
            require_subjects(design.group, dict(groups[["group", "subjects"]].to_numpy()))
            (chi2, p), note = _log_rank(facts, design.group, str(design.batch)), ""
    except Untestable as reason:
        note = str(reason)
    table = pd.concat(curves, names=["group"]).reset_index("group").reset_index(drop=True)
    return Survival(time, event, design.group, table, groups, chi2, p, note)


def _curve(facts: pd.DataFrame) -> pd.DataFrame:
    """With Greenwood's variance, on the log-log scale that keeps the interval within 0 and 1."""
    curve = facts.groupby("time")["event"].agg(leaving="size", events="sum").astype(int)
    leaving, events = curve.pop("leaving"), curve["events"]
    at_risk = leaving[::-1].cumsum()[::-1]
    alive = (1 - events / at_risk).cumprod()
    with np.errstate(divide="ignore", invalid="ignore"):
        error = np.sqrt((events / (at_risk * (at_risk - events))).cumsum()) / -np.log(alive)
    low, high = (alive ** np.exp(z * error.fillna(0)) for z in (1.959964, -1.959964))
    found = {"censored": leaving - events, "survival": alive, "low": low, "high": high}
    return curve.assign(at_risk=at_risk, **found).reset_index()


def _log_rank(facts: pd.DataFrame, name: str, batch: str) -> tuple[float, float]:
    """The larger of the chi-squared p-value, too small for few events, and the permuted one."""
    from statsmodels.duration.survfunc import survdiff

    if (events := int(facts["event"].sum())) < _FEWEST_EVENTS:
        raise Untestable(
            f"The event happened {counted(events, 'time')}, and it takes {_FEWEST_EVENTS}."
        )
    member, strata = columns.coded(facts["group"]), facts["batch"].to_numpy()
    nuisance = {batch: columns.coded(facts["batch"].astype("category"))}
    _, own = separate(name, member, np.ones((len(facts), 1)), nuisance)
    if own.shape[1] < member.shape[1] - 1:
        raise Untestable(f"A level of {name} is confounded with {batch}. Leave its samples out.")
    try:
        chi2, p = survdiff(facts["time"], facts["event"], member.argmax(axis=1), strata=strata)
    except np.linalg.LinAlgError:
        raise Untestable("No event happened while all the groups were being followed.") from None

    time, scores = facts["time"].to_numpy(), facts["event"].to_numpy().copy()
    # A subject's score is its event less the hazard that it lived through.
    for rows in (strata == stratum for stratum in np.unique(strata)):
        _, step, leaving = np.unique(time[rows], return_inverse=True, return_counts=True)
        hazards = np.bincount(step, scores[rows]) / leaving[::-1].cumsum()[::-1]
        scores[rows] -= hazards.cumsum()[step]
    return float(chi2), max(float(p), *permuted_p(scores, own, strata, jointly=True).tolist())
