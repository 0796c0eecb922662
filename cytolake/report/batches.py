"""The report's section on batch effects and their removal."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from cytolake.batches import Diagnosis
from cytolake.batches.diagnosis import AS_ANALYSED, BEFORE
from cytolake.batches.factors import Factor
from cytolake.errors import counted
from cytolake.report.figures import batches as figure
from cytolake.report.study import Study
from cytolake.report.summary import Finding
from cytolake.report.wording import figures, listed, metric_name, percent

SIGNIFICANT = 0.05
"""Shared out among the factors."""


def context(study: Study, results: Diagnosis) -> dict[str, Any] | None:
    if not results.factors:
        return None
    tests = results.distances.sort_values("stage", key=lambda s: s != BEFORE, kind="stable")
    tested = results.markers.dropna(subset="r2")["factor"].unique()
    return {
        "factors": [
            {"factor": factor, "tests": _rows(tests[tests["factor"] == factor.name])}
            for factor in results.factors
        ],
        "notes": tests[tests["note"] != ""].drop_duplicates(["factor", "note"]).to_dict("records"),
        "confounding": results.confounding.to_dict("records"),
        "shares": {name: figure.shares_by_marker(results, name) for name in tested},
        "distributions": figure.distributions_by_batch(results),
        "normalisation": results.normalisation,
        "before": BEFORE,
        "markers_shown": figure.MARKERS_SHOWN,
        "batches_shown": figure.BATCHES_SHOWN,
    }


def findings(study: Study, results: Diagnosis) -> Iterator[Finding]:
    for row in results.confounding.itertuples():
        if row.verdict == "confounded":
            yield Finding(
                f"Differences by {row.column} cannot be told from differences by {row.factor}.",
                f"Too few samples differ in {row.column} alone, so a technical effect could pass "
                "for biology. No analysis of these samples by themselves can repair that.",
                caution=True,
            )
        elif row.verdict == "uneven":
            yield Finding(
                f"The levels of {row.column} are spread unevenly over {row.factor}.",
                f"{row.factor} predicts {percent(row.overlap)} of {row.column}. Trust only "
                "comparisons that are adjusted for it.",
                caution=True,
            )
    quiet = []
    for place, factor in enumerate(results.factors):
        tests = results.distances[results.distances["factor"] == factor.name].dropna(subset="p")
        now, before = (tests[tests["stage"] == stage] for stage in (AS_ANALYSED, BEFORE))
        if now.empty:
            continue
        linked = now[now["p"] <= SIGNIFICANT / len(results.factors)]
        if place == 0 and len(before) and "emd" in set(now["metric"]):
            yield _normalised(results, factor, now, before.iloc[0], linked)
        elif len(linked):
            yield _effect(results, factor, linked.iloc[0], sure=now.index[0] in linked.index)
        else:
            quiet.append(factor.name)
    if quiet:
        yield Finding(
            f"No batch effect was found for {listed(quiet, 'or')}.",
            "That does not rule out one that is small, or confined to rare cells.",
        )


def _rows(tests: pd.DataFrame) -> list[dict[str, Any]]:
    return tests.assign(tested=tests["p"].notna()).to_dict("records")


def _effect(results: Diagnosis, factor: Factor, test: "pd.Series[Any]", *, sure: bool) -> Finding:
    markers = results.markers
    markers = markers[(markers["stage"] == AS_ANALYSED) & (markers["factor"] == factor.name)]
    worst = figure.worst_first(markers)[:3]
    return Finding(
        f"There {'is' if sure else 'may be'} a batch effect of {factor.name}.",
        f"It accounts for {percent(test['r2'])} of the variation {test['unit']} by "
        f"{metric_name(test['metric'])} ({percent(test['r2_chance'])} by chance; "
        f"p = {figures(test['p'])}; {counted(int(test['subjects']), 'subject')})"
        f"{f', and shows most in {listed(worst)}' if worst else ''}. For "
        f"{percent(test['neighbours'])} of samples, the closest match from another subject shares "
        f"it ({percent(test['neighbours_chance'])} by chance). Such differences may come from "
        "instruments or handling, not from biology.",
        caution=True,
        tested=True,
    )


def _normalised(
    results: Diagnosis,
    factor: Factor,
    now: pd.DataFrame,
    before: "pd.Series[Any]",
    linked: pd.DataFrame,
) -> Finding:
    after = now[now["metric"] == "emd"].iloc[0]
    detail = (
        f"By {metric_name('emd')}, {factor.name} accounted for {percent(before['r2'])} of the "
        f"variation {before['unit']} before, and {percent(after['r2'])} after "
        f"({percent(after['r2_chance'])} by chance). Closest matches shared it for "
        f"{percent(before['neighbours'])} of samples before, and {percent(after['neighbours'])} "
        f"after ({percent(after['neighbours_chance'])} by chance)."
    )
    if len(linked):
        detail += f" It still shows by {listed([*linked['metric'].map(metric_name)])}."
        headline = f"An effect of {factor.name} remains after normalisation."
        return Finding(headline, detail, caution=True, tested=True)
    step = results.normalisation
    if step and step.model and not step.settings.controls:
        detail += " The correction was fitted to these same samples, which flatters it."
    return Finding(
        f"No effect of {factor.name} was found after normalisation.", detail, tested=True
    )
