"""The report's section on population graphs, and its findings."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cytolake.errors import counted, some
from cytolake.graphs import PopulationGraph, Trajectories
from cytolake.graphs.visits import CLASSES
from cytolake.metrics.population_graphs import GraphResults
from cytolake.populations.cluster_model import ATYPICAL
from cytolake.report.figures.graphs import comparison_graph, graph_series, population_graph
from cytolake.report.figures.trajectories import trajectory_lines
from cytolake.report.study import Study
from cytolake.report.summary import Finding
from cytolake.report.wording import cell, figures, listed

_MOST_GROUPS, _MOST_VISITS = 4, 6


def context(study: Study, results: GraphResults) -> dict[str, Any]:
    """The variables of `graphs.html`. A few figures are drawn, however large the study."""
    graphs, courses = results.graphs, results.trajectories
    whole = f"Mean of {counted(len(graphs), 'sample')}" if len(graphs) > 1 else None
    example = _example(study, results)
    return {
        "metric": results.metric,
        "whole": population_graph(graphs.mean(name=whole or str(next(iter(graphs))))),
        "small": _too_small(results),
        "courses": courses and _courses(study, results, courses),
        "example": example
        and {
            "title": example[0],
            "series": graph_series(example[1]),
            "change": comparison_graph(example[1][0], example[1][-1], costs=graphs.costs),
        },
    }


def findings(study: Study, results: GraphResults) -> Iterator[Finding]:
    if results.trajectories:
        yield _responses(study, results, results.trajectories)
    small = _too_small(results).drop(ATYPICAL, errors="ignore")  # It is empty by design.
    if rare := list(small.index[small > len(results.graphs) / 2]):
        yield Finding(
            f"{counted(len(rare), 'population')} had too few cells in most samples.",
            f"With fewer than {results.metric.fewest_cells:g} cells, their distances "
            f"are unreliable. The graphs mark {some((f'“{name}”' for name in rare), 3)}.",
            caution=True,
        )


def _responses(study: Study, results: GraphResults, courses: Trajectories) -> Finding:
    classes = courses.subjects["responder"]
    moved, everyone = classes[classes != "unchanged"], counted(len(classes), "subject")
    if moved.empty:
        return Finding(
            "No subject's populations changed clearly from baseline.",
            f"In {everyone}, the graph edit distance from baseline stayed within "
            f"{results.settings.noise_multiple:g} times that between two halves of a sample.",
        )
    kinds = [
        f"{CLASSES[name]} in {count:,} ({name}-level)"
        for name in ("secondary", "primary")
        if (count := int((moved == name).sum()))
    ]
    detail = f"The distance from baseline {listed(kinds)}. " if kinds else ""
    if (groups := _groups(study, courses)) is not None:
        shares = classes.ne("unchanged").groupby(groups).agg(["sum", "size"])
        by_group = [f"{n:,} of {size:,} in {name}" for name, n, size in shares.itertuples()]
        detail += f"That is {listed(by_group)}, counting every kind of change. "
    if suspect := [subject for subject in _with_outliers(study) if subject in moved.index]:
        detail += f"An outlying sample may be the cause in {some(map(cell, suspect))}. "
    return Finding(
        f"The populations changed from baseline in {len(moved):,} of {everyone}.",
        f"{detail}This describes the cells, not a clinical response, and is no test.",
    )


def _courses(study: Study, results: GraphResults, courses: Trajectories) -> dict[str, Any]:
    classes, groups = courses.subjects["responder"], _groups(study, courses)
    everyone = pd.Series("Subjects", classes.index)
    counts = pd.crosstab(classes, everyone if groups is None else groups)
    return {
        "figure": trajectory_lines(courses),
        "baseline": None if courses.baseline is None else cell(courses.baseline),
        "multiple": figures(results.settings.noise_multiple),
        "groups": list(counts),
        "rows": [
            {"name": name, "meaning": meaning, "counts": counts.loc[name].tolist()}
            for name, meaning in CLASSES.items()
            if name in counts.index
        ],
    }


def _groups(study: Study, courses: Trajectories) -> pd.Series | None:
    """Each subject's group, if subjects keep to one and there are few."""
    design = study.design
    if not design.group:
        return None
    by_subject = study.samples.groupby(design.subject)[design.group]
    groups = by_subject.first().reindex(courses.subjects.index)
    if by_subject.nunique().max() > 1 or not 1 < groups.nunique() <= _MOST_GROUPS:
        return None
    return groups.map(lambda group: "no group" if pd.isna(group) else cell(group))


def _with_outliers(study: Study) -> list[Any]:
    flagged = study.samples.index.isin(study.outliers["sample"])
    return study.samples.loc[flagged, study.design.subject].dropna().unique().tolist()


def _too_small(results: GraphResults) -> pd.Series:
    """For the populations that are ever too small, in how many samples."""
    graphs = results.graphs
    counts = np.sum([graph.too_small for graph in graphs.values()], axis=0)
    small = pd.Series(counts, graphs.layout.populations)
    return small[small > 0].sort_values(ascending=False, kind="stable")


def _example(study: Study, results: GraphResults) -> tuple[str, list[PopulationGraph]] | None:
    """The most telling graphs to put side by side: visits, else groups, else two samples."""
    graphs, design = results.graphs, study.design
    sheet = graphs.samples
    if courses := results.trajectories:
        subject = courses.subjects["last"].idxmax()
        visits = courses.visits.loc[courses.visits["subject"] == subject, "visit"].tolist()
        own = sheet.loc[sheet[design.subject] == subject, design.visit]
        shown = [visits[0], *visits[1:][1 - _MOST_VISITS :]]
        series = [graphs.mean(own.index[own == visit], name=cell(visit)) for visit in shown]
        return f"The subject who ends furthest from baseline: {cell(subject)}", series
    if design.group and 1 < sheet[design.group].nunique() <= _MOST_GROUPS:
        sizes = sheet[design.group].value_counts()
        means = [
            replace(graph, name=f"{cell(level)} ({counted(sizes[level], 'sample')})")
            for level, graph in graphs.means(design.group).items()
        ]
        return f"Mean graphs by {design.group}", means
    matrix = results.distances["distance"].to_pandas()
    typical = matrix.sum().idxmin()
    if not matrix[typical].any():
        return None
    pair = [graphs[typical], graphs[matrix[typical].idxmax()]]
    return "The most typical sample, and the one furthest from it", pair
