"""The parts of the page, in order. Each has a template of its name."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from types import ModuleType

from cytolake.report import (
    audit,
    batches,
    comparisons,
    composition,
    contexts,
    gating,
    graphs,
    monitoring,
    quality,
)
from cytolake.report.contexts import Context
from cytolake.report.study import Study
from cytolake.report.summary import Finding, summarise

_SHORT = {
    "found": "Findings",
    "omitted": "Left out",
    "map": "Map",
    "quality": "Quality",
    "explained": "Arrows",
    "graphs": "Graphs",
    "monitoring": "Atlas",
}


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    context: Callable[[Study], Context | None]
    """The template's variables, or None if the study has nothing to put in this section."""
    findings: Callable[[Study], Iterable[Finding]] = lambda study: ()

    @property
    def link(self) -> str:
        return _SHORT.get(self.name, self.title)


def findings(study: Study) -> list[str]:
    """The findings that open the report, a few plain sentences each."""
    return [f"{found.headline} {found.detail}" for found in _found(study)]


def _found(study: Study) -> list[Finding]:
    """Tests come first, then cautions, then what only describes."""
    every = [found for section in SECTIONS for found in section.findings(study)]
    return sorted(every, key=lambda found: (not found.tested, not found.caution))


def _chapter(module: ModuleType, title: str, field: str) -> Section:
    """The section for one of a study's optional results, by a module's two functions."""

    def context(study: Study) -> Context | None:
        results = getattr(study, field)
        return module.context(study, results) if results else None

    def found(study: Study) -> Iterable[Finding]:
        results = getattr(study, field)
        return module.findings(study, results) if results and hasattr(module, "findings") else ()

    return Section(module.__name__.rpartition(".")[2], title, context, found)


SECTIONS = [
    Section("found", "What was found", lambda study: {"findings": _found(study)}, summarise),
    Section("omitted", "What was left out or altered", contexts.omitted),
    Section("map", "Sample map", contexts.sample_map),
    Section("explained", "What the map follows", contexts.explained),
    _chapter(quality, "Quality control", "quality"),
    _chapter(batches, "Batches", "batches"),
    _chapter(gating, "Gates", "gates"),
    _chapter(composition, "Populations", "populations"),
    _chapter(monitoring, "Against the reference", "monitoring"),
    _chapter(comparisons, "Comparisons", "comparisons"),
    _chapter(graphs, "Population graphs", "graphs"),
    Section("coexpression", "Co-expression", contexts.coexpressed),
    Section("distances", "Distances", contexts.distances),
    Section("outliers", "Outliers", contexts.outliers),
    _chapter(audit, "Subsamples", "audit"),
    Section("methods", "Methods", contexts.methods),
]
