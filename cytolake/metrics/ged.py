"""Graph edit distance between samples' population graphs (Shemonti et al. 2025)."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from cytolake.cohort import Cohort
from cytolake.cohort.events import Events
from cytolake.engine.samples import summary_of
from cytolake.errors import UsageError, some
from cytolake.graphs.edges import EdgeSet, choose_edges
from cytolake.graphs.editing import EditCosts, Sizes, edit_terms
from cytolake.graphs.layout import (
    Layout,
    LevelCosts,
    Phenotype,
    check_size,
    phenotype_distances,
    phenotype_layout,
)
from cytolake.metrics.between_populations import BetweenPopulations
from cytolake.metrics.metric import Metric
from cytolake.metrics.ranges import Range
from cytolake.metrics.transport import Sinkhorn
from cytolake.notes import Choice
from cytolake.populations.defaults import in_view, labelled
from cytolake.populations.signatures import phenotypes
from cytolake.store.derived import Arrays, SummaryStore
from cytolake.store.keys import digest
from cytolake.store.labels import LabelSet


class GED(EditCosts, Metric):
    """The change in the populations' sizes, plus the change in the distances between them."""

    name, title, version = "ged", "Graph edit distance", 1
    tallies: ClassVar = Sinkhorn.tallies

    labels: str | None = None
    """The label set whose populations are the vertices."""
    populations: tuple[str, ...] | None = None
    """The populations to use. By default, those that are no other's parent."""
    edges: EdgeSet = "complete"
    """complete, tree (a minimum spanning tree), threshold, or a list of pairs of populations."""
    threshold: NonNegativeFloat | None = None
    """The largest phenotype distance that `edges: threshold` keeps. By default, the mean."""
    level_costs: LevelCosts | None = None
    """Distances between levels of a marker that are not 1, such as [["+", "++", 0.6]]."""
    positive_above: dict[str, float] | None = None
    """Thresholds that give a phenotype to populations without one. By default, estimated."""
    recipe: Literal["debiased", "paper"] = "debiased"
    """For the distance between populations: debiased, as between samples, or paper."""
    cells: Annotated[int, Field(ge=1, le=20_000)] = 10_000
    """The most cells drawn from a population for its distances. Its size counts them all."""
    fewest_cells: NonNegativeFloat = 20
    """A population with fewer cells in a sample is marked as too small there."""
    centres: Annotated[int, Field(ge=1, le=1_024)] = 64
    """The k-means centres that stand for each population in the debiased recipe."""
    epsilon: PositiveFloat | None = None
    """The debiased recipe's entropic blur, in units of squared distance."""
    clip: dict[str, Range] | None = None
    """The debiased recipe's limits for each marker, which keep a wild event from counting much."""

    @model_validator(mode="after")
    def _no_idle_setting(self) -> Self:
        if self.threshold is not None and self.edges != "threshold":
            raise ValueError("`threshold` applies only with `edges: threshold`. Set that too")
        if not (self.vertex_cost or self.edge_cost):
            raise ValueError("`vertex_cost` and `edge_cost` are both 0. Raise one")
        return self

    def view(self, cohort: Cohort) -> Cohort:
        return labelled(cohort, self.labels)

    def fitted(self, cohort: Cohort) -> tuple[Self, list[Choice]]:
        self._edges(cohort)  # Refuse wrong names before any work.
        update: dict[str, object] = {"labels": _labels(cohort).name}
        choices = []
        if self.labels is None:
            reason = "The label set that the cohort has, or else the default one."
            choices.append(self.choice("labels", _labels(cohort).name, reason))
        if self.recipe == "debiased":
            sketch, chosen = self._sketch.fitted(cohort)
            update |= {"epsilon": sketch.epsilon, "clip": sketch.clip}
            choices += [
                replace(c, setting=c.setting.replace(sketch.name, self.name)) for c in chosen
            ]
        return self.model_copy(update=update), choices

    def bound(self, cohort: Cohort) -> "_Edits":
        edges = self._edges(cohort).tolist()
        return _Edits(graph=self.graph(cohort), costs=self.costs, edges=edges)

    @property
    def costs(self) -> EditCosts:
        return EditCosts(**{name: getattr(self, name) for name in EditCosts.model_fields})

    def graph(self, cohort: Cohort) -> BetweenPopulations:
        """The summary behind each graph, which no cost or edge set changes."""
        return BetweenPopulations(
            positions=tuple(map(_labels(cohort).position, self._names(cohort))),
            cells=self.cells,
            sketch=self._sketch if self.recipe == "debiased" else None,
        )

    def layout(self, cohort: Cohort) -> Layout:
        return phenotype_layout(
            self._phenotypes(cohort),
            edges=self.edges,
            threshold=self.threshold,
            level_costs=self.level_costs or (),
        )

    @property
    def _sketch(self) -> Sinkhorn:
        return Sinkhorn(centres=self.centres, epsilon=self.epsilon, clip=self.clip or {})

    def _names(self, cohort: Cohort) -> Sequence[str]:
        labels = _labels(cohort)
        names = in_view(cohort).leaves if self.populations is None else self.populations
        check_size(len(names))
        for name in names:
            labels.position(name)
        if repeated := [name for name, uses in Counter(names).items() if uses > 1]:
            raise UsageError(f"`populations` repeats {some(repeated)}. List each once.")
        return names

    def _phenotypes(self, cohort: Cohort) -> dict[str, Phenotype]:
        known = phenotypes(cohort, self.positive_above)
        return {name: known[name] for name in self._names(cohort)}

    def _edges(self, cohort: Cohort) -> np.ndarray:
        by_phenotype = self.edges in ("tree", "threshold")  # The others need no pass over events.
        levels = list(self._phenotypes(cohort).values()) if by_phenotype else []
        distances = phenotype_distances(levels, self.level_costs or ())
        return choose_edges(self.edges, self._names(cohort), distances, self.threshold)


class _Edits(Metric):
    """`GED` as workers run it, with positions in place of names."""

    name, title, version = GED.name, GED.title, GED.version
    columns: ClassVar = {"value": 0.0, "vertex_term": 0.0, "edge_term": 0.0, "converged": True}
    tallies: ClassVar = GED.tallies

    graph: BetweenPopulations
    costs: EditCosts
    edges: list[tuple[int, int]]

    @property
    def key(self) -> str:
        return f"{super().key}-{self.graph.version}-{Sinkhorn.version}"

    def pair_seconds(self, dimensions: int) -> float:
        return 1e-6 + 1e-9 * len(self.edges)

    def summarise(self, events: Events) -> Arrays:
        return self._sized(summary_of(events.sample, self.graph, events))

    def summarise_half(self, half: Events) -> Arrays:
        # Kept like the whole graph, so that other edges or costs read no event again.
        store = SummaryStore(half.sample.bucket, f"{self.graph.key}-halves")
        key = digest(half.sample.key, half.rng("which half").random())
        if (graph := store.load(key)) is None:
            store.save(key, graph := self.graph.summarise(half))
        return self._sized(graph)

    def compare(self, summaries: Sequence[Arrays], pairs: np.ndarray) -> Arrays:
        sizes = [Sizes(summary["vertices"], summary["edges"]) for summary in summaries]
        vertex_term, edge_term = edit_terms(sizes, pairs)
        converged = np.array([summary["converged"] for summary in summaries])
        return {
            "value": vertex_term + edge_term,
            "vertex_term": vertex_term,
            "edge_term": edge_term,
            "converged": converged[pairs[:, 0]] & converged[pairs[:, 1]],
        }

    def _sized(self, graph: Arrays) -> Arrays:
        edges = np.array(self.edges, np.int64).reshape(-1, 2)
        sizes = self.costs.sizes(graph["percent"], graph["weights"], edges)
        converged = graph["converged"][tuple(edges.T)].all()
        return {**sizes._asdict(), "converged": np.array(converged), "clipped": graph["clipped"]}


def _labels(cohort: Cohort) -> LabelSet:
    assert cohort.labels is not None, "the metric is given its own view of the cohort"
    return cohort.labels
