"""One row of the comparisons, in words."""

from typing import Any

import pandas as pd

from cytolake.errors import counted
from cytolake.report.wording import figures
from cytolake.stats import StatisticsResults

_PAIRED = ("paired regression", "paired t", "Wilcoxon")
_RANKED = ("Mann-Whitney", "van Elteren", "Wilcoxon")
_ANSWERS = ("yes", "no", "true", "false")


def probability(name: str, value: float) -> str:
    return f"{name} < 0.0001" if value < 1e-4 else f"{name} = {figures(value)}"


def effect(row: Any) -> str:
    """The estimate with its interval."""
    kind = "ratio" if row.scale == "log" else "difference"
    low, high, estimate = (figures(value, 3) for value in (row.low, row.high, row.estimate))
    return f"{kind} {estimate} ({low} to {high})"


def level(column: object, label: str) -> str:
    """A group's name in quotes. A code such as 1 or yes means nothing without its column."""
    code = len(label) < 2 or label.casefold() in _ANSWERS or not any(map(str.isalpha, label))
    return f"“{column} = {label}”" if code else f"“{label}”"


def occasion(column: object, label: str) -> str:
    return f"{column} {label}" if label.lstrip("-").replace(".", "").isdecimal() else label


def subjects(row: Any) -> str:
    if row.test in _PAIRED:
        return f"{counted(row.n, 'subject')}, each compared with themselves"
    return f"{row.n:,} against {counted(row.n_reference, 'subject')}"


def difference(row: Any, results: StatisticsResults) -> tuple[str, str]:
    """A headline without its capital, and the numbers behind it."""
    design, mean, reference = results.design, row["mean"], row.mean_reference
    # The effect size, unlike a rank test's estimate, always points the way that was tested.
    up = row.effect_size > 0
    what, unit = _quantity(row, results.settings.frequency)
    own, other = (level(row.column, str(name)) for name in (row.group, row.reference))
    visit, baseline = (occasion(design.visit, str(name)) for name in (row.visit, row.baseline))
    than = f"in the {own} group than in the {other} group"
    if row.test in _PAIRED:
        than = f"in {own} samples than in {other} samples"
    caveats = ""
    if row.comparison == "changes":
        verbs = ("rose more", "fell less") if up else ("rose less", "fell more")
        verb = verbs[int(mean < 0)] if up == (mean > reference) else "changed differently"
        headline = f"{what} {verb} {than}."
        points = " percentage points" if unit == "%" else unit
        ours, theirs = (
            "+" * (x > 0) + figures(x + 0.0, 3) for x in (float(mean), float(reference))
        )
        detail = (
            f"From {baseline} to {visit} it changed by {ours}{points} on average, against {theirs}"
        )
    elif row.comparison == "visits":
        among = f" in the {own} group" if pd.notna(row.group) else ""
        headline = f"{what} {'rose' if up else 'fell'} from {baseline} to {visit}{among}."
        detail = f"Its mean went from {figures(reference, 3)}{unit} to {figures(mean, 3)}{unit}"
        caveats = " That alone does not show that the groups differ." * bool(among)
    else:
        when = f" at {visit}" if pd.notna(row.visit) else ""
        headline = f"{what} is {'higher' if up else 'lower'} {than}{when}."
        detail = f"It averages {figures(mean, 3)}{unit} against {figures(reference, 3)}{unit}"
    if up != (mean > reference):
        basis = "ranks" if row.test in _RANKED else f"its {effect(row)}"
        caveats += f" These plain means point the other way from the test, which goes by {basis}."
    adjusted = f"; adjusted for {row.adjusted_for}" if row.adjusted_for else ""
    if design.group not in (None, row.column, *row.adjusted_for.split(", ")):
        adjusted += f"{', but' if adjusted else ';'} not {'' if adjusted else 'adjusted '}"
        adjusted += f"for {design.group}"
    return headline, f"{detail} ({subjects(row)}; {probability('q', row.q)}{adjusted}).{caveats}"


def _quantity(row: Any, frequency: str) -> tuple[str, str]:
    if row.measure != frequency:
        return f"the level of {row.measure.split(' ', 1)[1]} on {row.population} cells", ""
    if frequency == "per_microlitre":
        return f"the count of {row.population} cells", " per µL"
    within = " within their parent" * (frequency == "percent_of_parent")
    return f"the share of {row.population} cells{within}", "%"
