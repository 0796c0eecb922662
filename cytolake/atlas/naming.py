"""Names for any number of clusters, by rules on their mean markers."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from cytolake.errors import counted, some
from cytolake.prepare.spelling import marker_key

_RANKED = re.compile(r"(highest|lowest|high|low|falling|rising)\s+(.+)", re.IGNORECASE)
_COMPARED = re.compile(r"(.+?)\s*([<>])=?\s*(-?(?:\d+\.?\d*|\.\d+))")
_ALMOST = 0.15
"""Of the range of the means: a cluster this near to the extreme one may be the same cells."""


class Condition(NamedTuple):
    test: str
    marker: str
    limit: float = 0.0


def parse(rule: str) -> list[Condition]:
    """The conditions that a cluster must all meet. `rest` has none."""
    if rule.strip().casefold() in ("rest", "the rest"):
        return []
    conditions = []
    for part in re.split(r"\s+and\s+", rule.strip(), flags=re.IGNORECASE):
        if found := _COMPARED.fullmatch(part):
            conditions.append(Condition(found[2], found[1], float(found[3])))
        elif found := _RANKED.fullmatch(part):
            conditions.append(Condition(found[1].casefold(), found[2]))
        else:
            raise ValueError(
                f"cannot read the rule {rule!r}. Write `highest CD19`, `lowest CD45`, `high CD19`, "
                "`low CD45`, `CD34 > 0.5`, `falling CD45`, `rising CD45` or `rest`, or join "
                "several with `and`"
            )
    if len(conditions) > 1 and any(c.test in ("falling", "rising") for c in conditions):
        raise ValueError(f"in the rule {rule!r}, `falling` or `rising` must stand alone")
    return conditions


def name_by_rules(
    means: pd.DataFrame, rules: Mapping[str, str], prefix: str
) -> tuple[list[str], list[str]]:
    """A name for each row of (clusters, markers) means, and sentences on what may be wrong.

    The first rule to claim a cluster keeps it. Rankings then order the clusters that are left, and
    `rest` takes all others. Without it, they are called `prefix` and a number.
    """
    columns = {marker_key(marker): means[marker].to_numpy() for marker in means}
    parsed = {name: parse(rule) for name, rule in rules.items()}
    names, cautions = np.full(len(means), "", object), []
    rankings: dict[tuple[str, str], list[str]] = {}
    for name, conditions in parsed.items():
        if conditions and conditions[0].test in ("falling", "rising"):
            key = conditions[0].test, marker_key(conditions[0].marker)
            rankings.setdefault(key, []).append(name)
        elif conditions:
            meets = np.all([_meets(c, columns[marker_key(c.marker)]) for c in conditions], axis=0)
            cautions += [
                f"The rules for {earlier!r} and {name!r} claim the same cluster, which is called "
                f"{earlier!r}."
                for earlier in dict.fromkeys(names[meets & (names != "")])
            ]
            names[meets & (names == "")] = name
    for (test, marker), ranked in rankings.items():
        free = np.flatnonzero(names == "")
        values = columns[marker][free] * (-1 if test == "falling" else 1)
        names[free] = [ranked[rank] for rank in _ranks(values, len(ranked))]
        if len(free) != len(ranked):
            cautions.append(
                f"{counted(len(free), 'cluster')} met {len(ranked)} ranked names ({some(ranked)}), "
                + ("so some share one." if len(free) > len(ranked) else "which may be misplaced.")
            )
    cautions += _near_misses(parsed, columns, names == "")

    rest = next((name for name, conditions in parsed.items() if not conditions), None)
    numbered = [f"{prefix} {at + 1}" for at in range(len(names))]
    numbered = [f"unnamed {name}" if name in rules else name for name in numbered]
    found = [name or rest or number for name, number in zip(names, numbered, strict=True)]
    cautions += [
        f"No cluster is left for {name!r} ({rules[name]}), so there is no such population."
        for name in rules
        if name not in found
    ]
    return found, cautions


def _meets(condition: Condition, means: np.ndarray) -> np.ndarray:
    signed = -means if condition.test in ("lowest", "low") else means
    match condition.test:
        case ">":
            return means > condition.limit
        case "<":
            return means < condition.limit
        case "highest" | "lowest":
            return np.arange(len(means)) == signed.argmax()
    return _ranks(signed, 2) == 1


def _ranks(values: np.ndarray, groups: int) -> np.ndarray:
    """Each value's group, from the lowest up, when they are cut at their widest gaps."""
    ordered = np.sort(values)
    cuts = np.sort(np.argsort(-np.diff(ordered), kind="stable")[: groups - 1])
    return np.searchsorted(ordered[cuts], values)


def _near_misses(
    parsed: Mapping[str, list[Condition]], columns: Mapping[str, np.ndarray], free: np.ndarray
) -> list[str]:
    """`highest` takes one cluster, even where the map has split its cells into several."""
    cautions = []
    for name, conditions in parsed.items():
        if len(conditions) == 1 and conditions[0].test in ("highest", "lowest"):
            test, marker, _ = conditions[0]
            means = columns[marker_key(marker)]
            extreme = means[_meets(conditions[0], means)]
            if count := int((free & (abs(means - extreme) < _ALMOST * np.ptp(means))).sum()):
                cautions.append(
                    f"`{test} {marker}` gives {name!r} one cluster, and leaves {count} with almost "
                    f"the same {marker}. To take those too, write `{test[:-3]} {marker}`."
                )
    return cautions
