"""What the tests show, in sentences that give the number of subjects behind each claim."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from cytolake.errors import counted, some
from cytolake.ordination.explanatory import SIGNIFICANT
from cytolake.report.figures.outcomes import MODELS
from cytolake.report.summary import Finding
from cytolake.report.wording import figures, listed, metric_name, percent
from cytolake.stats import Classification, StatisticsResults, Survival

_KINDS = ("changes", "groups", "visits")
_WORTH_NAMING = 3
"""The ratio beyond which a population's shift is more than another's shadow."""


def claims(results: StatisticsResults) -> Iterator[Finding]:
    if len(results.comparisons):
        tested = results.comparisons.dropna(subset="p")
        for _, rows in tested.groupby(tested["column"].fillna(""), sort=False):
            yield from _populations(rows, results)
    yield from _whole_samples(results)
    if results.survival and pd.notna(results.survival.p):
        yield _survival(results.survival)
    if results.classification:
        yield _prediction(results.classification, results)
    if results.design.group or results.design.visit or len(results.not_tested) > 1:
        for reason, tests in results.not_tested.groupby("reason", sort=False)["test"]:
            yield Finding(f"Not tested: {_in_a_sentence(tests)}.", str(reason), caution=True)


def probability(name: str, value: float) -> str:
    return f"{name} < 0.0001" if value < 1e-4 else f"{name} = {figures(value)}"


def effect(row: Any) -> str:
    """The estimate with its interval."""
    kind = "ratio" if row.scale == "log" else "difference"
    return f"{kind} {figures(row.estimate)} ({figures(row.low)} to {figures(row.high)})"


def _in_a_sentence(tests: pd.Series) -> str:
    return listed([t if t[1].isupper() else t[0].lower() + t[1:] for t in tests.unique()])


def _populations(rows: pd.DataFrame, results: StatisticsResults) -> Iterator[Finding]:
    """A column's findings. A change over visits also makes groups differ, and is told once."""
    sizes = rows["measure"] == results.settings.frequency
    found, told = rows["q"] <= SIGNIFICANT, set()
    for kind in _KINDS:
        own = rows[found & sizes & (rows["comparison"] == kind)]
        if len(own):
            lead = own.loc[(own["mean"] - own["mean_reference"]).abs().idxmax()]
            if lead.population not in told:
                told.add(lead.population)
                yield _difference(lead, results, _other_populations(lead, own))
    if len(own := rows[found & ~sizes]):
        lead = own.loc[own["effect_size"].abs().idxmax()]
        others = len(own.drop_duplicates(["population", "measure"])) - 1
        also = f" {counted(others, 'other marker level')} differ too." * (others > 1)
        yield _difference(lead, results, also or " One other marker level differs too." * others)
    if len(rows) and not found.any():
        names = rows["column"].mask(rows["comparison"] == "visits", results.design.visit)
        most = rows.loc[(rows["n"] + rows["n_reference"]).idxmax()]
        yield Finding(
            f"No population was found to differ by {listed(list(names.unique()), 'or')}.",
            f"None of {counted(len(rows), 'comparison')} stood out from chance, with up to "
            f"{_subjects(most)}. That does not rule out a small difference.",
        )


def _subjects(row: Any) -> str:
    if row.test in ("paired regression", "paired t", "Wilcoxon"):
        return f"{counted(row.n, 'subject')}, each compared with themselves"
    return f"{row.n:,} against {counted(row.n_reference, 'subject')}"


def _difference(row: Any, results: StatisticsResults, also: str) -> Finding:
    size = row.measure == results.settings.frequency
    up, mean, reference = row.estimate > (row.scale == "log"), row["mean"], row.mean_reference
    what = "The share of" if size else f"{row.measure.split(' ', 1)[1]} on"
    what += f" {row.population} cells"
    unit = "%" * size
    if row.measure == "per_microlitre":
        what, unit = f"The count of {row.population} cells", " per µL"
    own = f"the {row.column} “{row.group}” group"
    than = f"in {own} than in “{row.reference}”"
    if row.comparison == "changes":
        verb = ("rose more", "fell less") if up else ("rose less", "fell more")
        headline = f"{what} {verb[int(mean + reference < 0)]} {than}."
        points = " percentage points" if unit == "%" else unit
        digits = 1 if max(abs(mean), abs(reference)) >= 1 else 3
        detail = (
            f"From {row.baseline} to {row.visit} it changed by {mean:+z.{digits}f}{points} on "
            f"average, against {reference:+z.{digits}f}"
        )
    elif row.comparison == "visits":
        among = f" in {own}" if pd.notna(row.group) else ""
        headline = f"{what} {'rose' if up else 'fell'} from {row.baseline} to {row.visit}{among}."
        detail = (
            f"It went from {figures(reference, 3)}{unit} to {figures(mean, 3)}{unit} on average"
        )
    else:
        when = f" at {row.visit}" if pd.notna(row.visit) else ""
        headline = f"{what} is {'higher' if up else 'lower'} {than}{when}."
        detail = f"It averages {figures(mean, 3)}{unit} against {figures(reference, 3)}{unit}"
    adjusted = f"; adjusted for {row.adjusted_for}" if row.adjusted_for else ""
    detail += f" ({_subjects(row)}; {probability('q', row.q)}{adjusted})."
    return Finding(headline, detail + also, tested=True)


def _other_populations(lead: Any, found: pd.DataFrame) -> str:
    others = found[found["population"] != lead.population]
    ratios = others.loc[others["scale"] == "log"]
    large = ratios.loc[
        np.log(ratios["estimate"]).abs() > np.log(_WORTH_NAMING), "population"
    ].unique()
    text = f" Also clearly different: {some(large, 3)}." if len(large) else ""
    if rest := others["population"].nunique() - len(large):
        text += f" Smaller shifts show in {counted(rest, 'other population')}"
        shares = lead.measure != "per_microlitre"
        text += ", which may only mean that shares must add up to 100%." if shares else "."
    return text


def _whole_samples(results: StatisticsResults) -> Iterator[Finding]:
    """The group and the visit by the first metric, so that trying several buys no finding."""
    table, design = results.permanova, results.design
    if table.empty:
        return
    first = table[table["metric"] == table["metric"].iloc[0]].dropna(subset="p").set_index("term")
    found = first[first["q"] <= SIGNIFICANT]
    headlines = {
        term: f"Whole samples differ by {term}." for term in (design.group, design.visit) if term
    }
    if (crossed := f"{design.group} x {design.visit}") in found.index:
        headlines = {crossed: f"Whole samples change differently over time by {design.group}."}
    for term in [term for term in headlines if term in found.index]:
        row = found.loc[term]
        given = list(filter(None, [design.batch, *results.settings.covariates]))
        where = "within" if row.unit == "within subjects" else "between"
        detail = (
            f"That accounts for {percent(row.r2)} of the variation {where} "
            f"{counted(row.subjects, 'subject')} by {metric_name(row.metric)} (PERMANOVA, "
            f"{probability('q', row.q)}{f'; adjusted for {listed(given)}' if given else ''})."
        )
        if row.dispersion_p <= SIGNIFICANT:
            detail += " The groups also differ in how much their subjects vary."
        yield Finding(headlines[term], detail, tested=True)


def _survival(found: Survival) -> Finding:
    groups = [
        f"{row.events:,} of {counted(row.subjects, 'subject')} in “{row.group}”"
        + (f" (median {figures(row.median, 3)})" if pd.notna(row.median) else "")
        for row in found.groups.itertuples()
    ]
    verb = "differs" if found.p <= SIGNIFICANT else "was not found to differ"
    detail = f"The event ({found.event}) happened to {listed(groups)}"
    detail += f"; log-rank {probability('p', found.p)}."
    return Finding(f"Survival ({found.time}) {verb} by {found.group}.", detail)


def _prediction(found: Classification, results: StatisticsResults) -> Finding:
    scores = found.scores.set_index("model")
    models = scores.drop(["majority", "batch alone"], errors="ignore")
    best = models.loc[models["auc"].idxmax()]
    by_batch = scores["auc"].get("batch alone", 0.5)
    source = f"Populations at {found.visit}" if found.visit else "Populations"
    detail = (
        f"On subjects it had not seen ({found.cases:,} “{found.case}”, {found.controls:,} "
        f"“{found.control}”), the {'better model, the ' * (len(models) > 1)}"
        f"{MODELS[best.name].lower()}{',' * (len(models) > 1)} has an AUC of {best.auc:.2f} "
        f"({best.auc_low:.2f} to {best.auc_high:.2f}), where chance is 0.5."
    )
    if best.auc_low <= 0.5:
        return Finding(f"{source} were not found to predict {found.outcome}.", detail)
    if best.auc_low <= by_batch:
        detail += f" Knowing {results.design.batch} alone gives {by_batch:.2f}."
        headline = f"{source} predict {found.outcome}, but perhaps only through the batch."
        return Finding(headline, detail, caution=True)
    detail += " Confirm it on a new cohort before relying on it."
    return Finding(f"{source} predict {found.outcome} better than chance.", detail)
