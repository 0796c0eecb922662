"""What the tests show, in sentences that give the number of subjects behind each claim."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from cytolake.errors import counted, some
from cytolake.ordination.explanatory import SIGNIFICANT
from cytolake.report.differences import difference, level, occasion, probability, subjects
from cytolake.report.figures.outcomes import MODELS
from cytolake.report.summary import Finding
from cytolake.report.wording import figures, listed, metric_name, percent
from cytolake.stats import Classification, StatisticsResults, Survival
from cytolake.stats.outcomes import named_like_outcomes

FEWEST_CELLS = 50
"""In the median sample, for a marker's level to be a headline. Fewer are often doublets."""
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


def _in_a_sentence(tests: pd.Series) -> str:
    return listed([t if t[1].isupper() else t[0].lower() + t[1:] for t in tests.unique()])


def _populations(rows: pd.DataFrame, results: StatisticsResults) -> Iterator[Finding]:
    """A column's findings. A change over visits also makes groups differ, and is told once."""
    sizes = rows["measure"] == results.settings.frequency
    found, told = rows["q"] <= SIGNIFICANT, set()
    kinds = [_sure(rows[found & sizes & (rows["comparison"] == kind)]) for kind in _KINDS]
    for own in sorted(kinds, key=lambda own: own["q_family"].min() > SIGNIFICANT):
        if len(own):
            lead = own.loc[(own["mean"] - own["mean_reference"]).abs().idxmax()]
            if lead.population not in told:
                told.add(lead.population)
                yield _finding(lead, results, _other_populations(lead, own))
    scarce = ~sizes & (rows["cells"] < FEWEST_CELLS)
    if len(own := _sure(rows[found & ~sizes & ~scarce])):
        lead = own.loc[own["effect_size"].abs().idxmax()]
        others = len(own.drop_duplicates(["population", "measure"])) - 1
        also = f" {counted(others, 'other marker level')} differ too." * (others > 1)
        also = also or " One other marker level differs too." * others
        if lead.population in set(rows.loc[found & sizes, "population"]):
            also = f" The population's size differs too, which alone can shift its markers.{also}"
        yield _finding(lead, results, also)
    names = rows["column"].mask(rows["comparison"] == "visits", results.design.visit)
    if len(quiet := rows[~names.isin(names[found & ~scarce])]):
        most = quiet.loc[(quiet["n"] + quiet["n_reference"]).idxmax()]
        detail = (
            f"None of {counted(len(quiet), 'comparison')} stood out from chance, with up to "
            f"{subjects(most)}"
        )
        if found[quiet.index].any():
            detail += f", apart from marker levels in populations of under {FEWEST_CELLS} cells"
        yield Finding(
            f"No population was found to differ by {listed([*names[quiet.index].unique()], 'or')}.",
            f"{detail}. That does not rule out a difference that a larger study would find.",
        )


def _sure(found: pd.DataFrame) -> pd.DataFrame:
    """The rows of families that stand out among the families, if any do."""
    sure = found["q_family"] <= SIGNIFICANT
    return found[sure] if sure.any() else found


def _finding(row: Any, results: StatisticsResults, also: str) -> Finding:
    headline, detail = difference(row, results)
    if row.q_family <= SIGNIFICANT:
        return Finding(headline[0].upper() + headline[1:], detail + also, tested=True)
    families = results.comparisons.dropna(subset="p")["family"].nunique()
    detail += (
        f" Chance alone could give that in one of the study's {families} families of tests "
        f"({probability('q', row.q_family)} over them)."
    )
    return Finding(f"There is weak evidence that {headline}", detail, tested=True)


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
        headlines = {crossed: f"How whole samples change over time differs by {design.group}."}
    for term in [term for term in headlines if term in found.index]:
        row = found.loc[term]
        given = [c for c in (design.batch, *results.settings.covariates) if c and c != design.group]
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
        f"{row.events:,} of {counted(row.subjects, 'subject')} in {level(found.group, row.group)}"
        + (f" (median {figures(row.median, 3)})" if pd.notna(row.median) else "")
        for row in found.groups.itertuples()
    ]
    verb = "differs" if found.p <= SIGNIFICANT else "was not found to differ"
    detail = f"The event ({found.event}) happened to {listed(groups)}"
    detail += f"; log-rank {probability('p', found.p)}."
    if found.p <= SIGNIFICANT and named_like_outcomes([str(found.group)]):
        detail += (
            f" If {found.group} became known during follow-up, subjects had to live long enough "
            "to be classed, and that alone makes curves differ."
        )
    return Finding(f"Survival ({found.time}) {verb} by {found.group}.", detail)


def _prediction(found: Classification, results: StatisticsResults) -> Finding:
    scores = found.scores.set_index("model")
    models = scores.drop(["majority", "batch alone"], errors="ignore")
    best = models.loc[models["auc"].idxmax()]
    by_batch = scores["auc"].get("batch alone", 0.5)
    when = f" at {occasion(results.design.visit, found.visit)}" if found.visit else ""
    source = f"Populations{when}"
    case, control = (level(found.outcome, name) for name in (found.case, found.control))
    detail = (
        f"On subjects it had not seen ({found.cases:,} {case}, {found.controls:,} "
        f"{control}), the {'better model, the ' * (len(models) > 1)}"
        f"{MODELS[best.name].lower()}{',' * (len(models) > 1)} has an AUC of {best.auc:.2f} "
        f"({best.auc_low:.2f} to {best.auc_high:.2f}), where chance is 0.5."
    )
    if best.auc_low <= 0.5:
        detail += " With few subjects, chance also gives lower scores." * bool(best.auc < 0.4)
        return Finding(f"{source} were not found to predict {found.outcome}.", detail)
    if best.auc_low <= by_batch:
        detail += f" Knowing {results.design.batch} alone gives {by_batch:.2f}."
        headline = f"{source} predict {found.outcome}, but perhaps only through the batch."
        return Finding(headline, detail, caution=True)
    detail += " Confirm it on a new cohort before relying on it."
    return Finding(f"{source} predict {found.outcome} better than chance.", detail)
