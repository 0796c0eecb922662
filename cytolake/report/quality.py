"""The report's section on quality: what was masked, and which samples deserve a second look."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pandas as pd

from cytolake.errors import UsageError, counted, some, suggest
from cytolake.quality import Cleaning, QualityResults
from cytolake.quality.cautions import shares_masked
from cytolake.report.figures.acquisition import time_plot
from cytolake.report.figures.style import as_chart
from cytolake.report.study import Study
from cytolake.report.summary import Finding
from cytolake.report.wording import listed

if TYPE_CHECKING:
    import altair

MOST_PLOTS, MOST_ROWS = 6, 10
HEADINGS = {
    "unstable": "Unstable flow",
    "margins": "Off the scale",
    "doublets": "Doublets",
    "gate": "Outside the gate",
}


def plot_time(cleaning: Cleaning, sample: str) -> "altair.LayerChart":
    """One sample's signal against time, with what was masked as unstable."""
    if sample in cleaning.traces:
        return as_chart(time_plot)(cleaning.traces[sample])
    if sample not in cleaning.attrition.index:
        raise UsageError(
            f"There is no sample {sample!r}. {suggest(sample, map(str, cleaning.attrition.index))}"
        )
    skipped = cleaning.skipped
    reasons = skipped.loc[(skipped["sample"] == sample) & (skipped["mask"] == "unstable"), "reason"]
    why = " ".join(reasons) or "Clean with `unstable=True`."
    raise UsageError(f"{sample} has no plot against time. {why}")


def context(study: Study, results: QualityResults) -> dict[str, Any]:
    cleaning, checks = results.cleaning, results.checks
    shares = shares_masked(cleaning.attrition)
    worst = shares.sum(axis=1).sort_values(ascending=False, kind="stable").index[:MOST_ROWS]
    unstable = _unstable(shares)
    flags = checks.flags.to_dict("records") if checks else []
    return {
        "headings": [HEADINGS[mask] for mask in shares],
        "total": _row("All samples", cleaning.attrition.sum(), shares.columns),
        "rows": [_row(name, cleaning.attrition.loc[name], shares.columns) for name in worst],
        "samples": len(shares),
        "skipped": [
            (HEADINGS[mask], reason, count)
            for (mask, reason), count in cleaning.skipped.value_counts(["mask", "reason"]).items()
        ],
        "plots": [(name, time_plot(cleaning.traces[name])) for name in unstable[:MOST_PLOTS]],
        "unstable": unstable,
        "checked": checks is not None,
        "flags": flags[: 5 * MOST_ROWS],
        "more_flags": len(flags[5 * MOST_ROWS :]),
        "unchecked": checks.skipped if checks else {},
    }


def findings(study: Study, results: QualityResults) -> Iterator[Finding]:
    shares = shares_masked(results.cleaning.attrition)
    if unstable := _unstable(shares):
        yield Finding(
            f"The flow was unsteady in {counted(len(unstable), 'sample')}.",
            f"The affected events of {some(unstable)} were set aside, at most "
            f"{shares['unstable'].max():.0%} of a sample. The rest were analysed.",
        )
    for caution in results.cleaning.cautions:
        yield Finding(caution.headline, caution.detail.replace("`", '"'), caution=True)
    if results.checks and len(flags := results.checks.flags):
        faults = flags.groupby("sample")["check"].agg(lambda own: listed(list(own.unique())))
        yield Finding(
            f"{counted(len(faults), 'sample')} may have a technical fault.",
            some((f"{name} ({fault})" for name, fault in faults.items()), 3)
            + ". Flagged samples are still in every result.",
            caution=True,
        )


def _unstable(shares: pd.DataFrame) -> list[str]:
    own = shares.get("unstable", pd.Series(dtype=float))
    return own[own > 0].sort_values(ascending=False, kind="stable").index.tolist()


def _row(name: str, counts: Any, masks: pd.Index) -> list[str]:
    def share(count: float) -> str:
        if pd.isna(count):
            return "skipped"
        part = count / counts["events"]
        return "<0.1%" if 0 < part < 0.0005 else f"{part:.1%}"

    return [name, f"{int(counts['events']):,}", *(share(counts[m]) for m in [*masks, "kept"])]
