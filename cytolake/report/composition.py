"""The report's section on populations."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from cytolake.errors import counted
from cytolake.populations.cluster_model import ATYPICAL
from cytolake.populations.results import PopulationResults
from cytolake.populations.table import FEWEST_EVENTS
from cytolake.report.figures import composition
from cytolake.report.figures.colours import ranks
from cytolake.report.figures.style import PALETTE
from cytolake.report.study import Study
from cytolake.report.summary import Finding
from cytolake.report.wording import cell, figures, listed

DRAWN = 40
"""Populations in a figure; the table lists them all."""
_ORIGINS = {
    "column": "the labels in the files",
    "probabilities": "the class probabilities in the files",
    "phenotypes": "the table of phenotypes",
    "gates": "the gates",
    "clusters": "automatic clustering",
    "atlas": "the reference atlas",
}
_NOTABLE_PERCENT = 5


def context(study: Study, results: PopulationResults) -> dict[str, Any]:
    percent, counts = _wide(results, "percent"), _wide(results, "count")
    drawn = percent.loc[:, percent.columns.isin(percent.mean().nlargest(DRAWN).index)]
    parts = _parts(results, percent)
    views = {}
    for title, groups in _groupings(study, percent.index).items():
        order = percent.index if groups is None else groups.index
        views[title] = {
            "bars": composition.composition_bars(percent.loc[order, parts], groups)
            if parts
            else None,
            "ranges": composition.population_ranges(drawn.loc[order], groups),
        }
    typical = results.table.drop(columns="parent").groupby("population").median().loc[drawn.columns]
    enrichment, medians = (
        typical[[f"{statistic} {marker}" for marker in results.markers]].set_axis(
            results.markers, axis=1
        )
        for statistic in ("MEM", "median")
    )
    of_parent = _wide(results, "percent_of_parent")
    rows = [
        {
            "name": name,
            "parent": population.parent,
            "phenotype": " ".join(m + s for m, s in results.phenotypes[name].items() if s != "-"),
            "count": round(counts[name].median()),
            "percent": np.percentile(percent[name], [50, 0, 100]),
            "of_parent": of_parent[name].dropna().median(),
            "too_few": int((counts[name] < FEWEST_EVENTS).sum()),
        }
        for name, population in zip(percent, results.labels.populations, strict=True)
    ]
    return {
        "origin": _origin(results),
        "clustered": "clusters" in results.labels.method,
        "whole": _whole(results),
        "views": views,
        "averaged": len(percent) > composition.BARS,
        "hidden": percent.shape[1] - drawn.shape[1],
        "heatmap": composition.enrichment_heatmap(enrichment, medians),
        "rows": rows,
        "nested": any(row["parent"] for row in rows),
        "fewest": FEWEST_EVENTS,
    }


def findings(study: Study, results: PopulationResults) -> Iterator[Finding]:
    percent, counts = _wide(results, "percent"), _wide(results, "count")
    leaves = results.labels.leaves
    largest = percent[leaves].median().nlargest(3)
    sizes = listed([f"{name} ({figures(share)}%)" for name, share in largest.items()])
    detail = f"Largest in the typical sample, as a share of {_whole(results)}: {sizes}."
    if "clusters" in results.labels.method:
        detail += " Clusters are named by their markers alone; check them before naming cell types."
    rare = [name for name in leaves if counts[name].median() < FEWEST_EVENTS and name != ATYPICAL]
    if rare and not study.graphs:  # The graphs warn of these themselves.
        detail += (
            f" Too rare to describe in most samples, with under {FEWEST_EVENTS} cells: "
            f"{listed(rare) if len(rare) < 6 else counted(len(rare), 'population')}."
        )
    yield Finding(
        f"Cells were counted in {counted(len(leaves), 'population')}, from {_origin(results)}.",
        detail,
    )

    if "clusters" in results.labels.method and ATYPICAL in leaves:
        most = percent[ATYPICAL].nlargest(5)
        most = most[most >= min(most.max(), _NOTABLE_PERCENT)]
        yield Finding(
            "Some kinds of cell occur in single samples only.",
            f"They are counted together as “{ATYPICAL}”, which is "
            f"{listed([f'{figures(share)}% of {name}' for name, share in most.items()])}. "
            "Check the stains there: if those worked, the cells are peculiar to the sample.",
            caution=True,
        )
    if (
        results.labels.method.keys() & {"column", "phenotypes"}
        and not results.labels.method["within"]
    ):
        tops = [p.name for p in results.labels.populations if p.parent not in percent]
        unlabelled = 100 - percent[tops].sum(axis=1)
        if unlabelled.median() >= _NOTABLE_PERCENT:
            yield Finding(
                "Some cells belong to no population.",
                f"That is {figures(unlabelled.median())}% of the typical sample, and "
                f"{figures(unlabelled.max())}% of {unlabelled.idxmax()}. They still count "
                "towards the total that percentages are of.",
                caution=True,
            )


def _wide(results: PopulationResults, column: str) -> pd.DataFrame:
    names = results.labels.names
    samples = results.table.index.get_level_values("sample")[:: len(names)]
    return pd.DataFrame(results.table[column].to_numpy().reshape(-1, len(names)), samples, names)


def _parts(results: PopulationResults, percent: pd.DataFrame) -> list[str]:
    """The leaves, unless they add up to more than the whole, as overlapping gates can."""
    leaves = [name for name in results.labels.leaves if percent[name].any()]
    return leaves if percent[leaves].sum(axis=1).max() <= 100.5 else []


def _groupings(study: Study, samples: pd.Index) -> dict[str, pd.Series | None]:
    """For each of the design's columns with a few levels, each sample's level, sorted by it."""
    design, found = study.design, {}
    for name in filter(None, (design.group, design.visit, design.batch)):
        values = study.samples[name].reindex(samples)
        if 1 < values.nunique(dropna=False) <= len(PALETTE):
            ordered = values.loc[
                (ranks(values) if name == design.visit else values).sort_values().index
            ]
            levels = ordered.astype(object).map(
                lambda value: "no value" if pd.isna(value) else cell(value)
            )
            found[name] = levels.map(
                {level: f"{level} ({n:,})" for level, n in levels.value_counts().items()}
            )
    return {**found} or {"": None}


def _origin(results: PopulationResults) -> str:
    return next(
        (text for kind, text in _ORIGINS.items() if kind in results.labels.method), "the labels"
    )


def _whole(results: PopulationResults) -> str:
    return (
        f"the events in {' and '.join(results.within)}" if results.within else "all analysed events"
    )
