"""The report's section on groups, visits and outcomes."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from cytolake.ordination.explanatory import SIGNIFICANT
from cytolake.report.claims import FEWEST_CELLS, claims
from cytolake.report.differences import effect
from cytolake.report.figures.intervals import interval_panels
from cytolake.report.figures.outcomes import MODELS, roc_curves, survival_curves
from cytolake.report.study import Study
from cytolake.report.summary import Finding
from cytolake.stats import StatisticsResults

_PANELS = 8
_ROWS = 40
_ROWS_WITHOUT_FINDINGS = 5


def findings(study: Study, results: StatisticsResults) -> Iterator[Finding]:
    return claims(results)


def context(study: Study, results: StatisticsResults) -> dict[str, Any] | None:
    """The template's variables, or None if the sheet gives nothing to test."""
    design, lived, learnt = results.design, results.survival, results.classification
    if not (design.group or design.visit or design.batch or lived or learnt):
        return None
    columns = results.intervals["column"].fillna("").unique()
    return {
        "design": design,
        "settings": results.settings,
        "significant": SIGNIFICANT,
        "blocks": [block for column in columns if (block := _block(results, column))],
        "permanova": _permanova(results.permanova),
        "survival": lived and {"found": lived, "figure": survival_curves(lived)},
        "prediction": learnt and {"found": learnt, "figure": roc_curves(learnt), "names": MODELS},
        "not_tested": results.not_tested.to_dict("records"),
        "remarks": results.remarks,
    }


def _block(results: StatisticsResults, column: str) -> dict[str, Any] | None:
    """The figure and the table of one grouping of the samples."""
    tests, means = (
        t[t["column"].fillna("") == column] for t in (results.comparisons, results.intervals)
    )
    if tests.empty or not tests["p"].count():
        return None
    tests = tests.dropna(subset="p").sort_values(["q", "p"], kind="stable")
    sizes = tests[tests["measure"] == results.settings.frequency]
    # What was found comes first, by its size; then what came closest.
    gap = (sizes["mean"] - sizes["mean_reference"]).abs().where(sizes["q"] <= SIGNIFICANT, 0)
    gap = gap.reindex(tests.index, fill_value=0).sort_values(ascending=False, kind="stable")
    tests = tests.loc[gap.index]
    drawn = tests.loc[tests.index.isin(sizes.index), "population"].unique()
    panels = [means[means["population"] == name] for name in drawn[:_PANELS]]
    found = int((tests["q"] <= SIGNIFICANT).sum())
    shown = tests.head(min(max(found, _ROWS_WITHOUT_FINDINGS), _ROWS))
    return {
        "column": column or results.design.visit,
        "figure": panels and interval_panels(pd.concat(panels), legend=column),
        "drawn": len(panels),
        "populations": len(drawn),
        "found": found,
        "families": tests.groupby("family", sort=True).size().to_dict(),
        "rows": [
            {**row._asdict(), "compared": _compared(row), "effect": effect(row)}
            | {"scarce": row.measure != results.settings.frequency and row.cells < FEWEST_CELLS}
            for row in shown.itertuples()
        ],
    }


def _compared(row: Any) -> str:
    if row.comparison == "visits":
        among = f", in {row.group}" if pd.notna(row.group) else ""
        return f"{row.visit} against {row.baseline}{among}"
    when = f", at {row.visit}" if pd.notna(row.visit) else ""
    if row.comparison == "changes":
        when = f", change to {row.visit}"
    return f"{row.group} against {row.reference}{when}"


def _permanova(table: pd.DataFrame) -> dict[str, list[dict[str, Any]]]:
    tested = table.dropna(subset="p") if len(table) else table
    return {str(metric): own.to_dict("records") for metric, own in tested.groupby("metric")}
