"""The graphs of a cohort, on one layout."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cytolake.errors import StorageError, UsageError, counted, some, suggest
from cytolake.formats.visits import visit_order
from cytolake.graphs.edges import all_pairs
from cytolake.graphs.editing import DEFAULT_COSTS, EditCosts, edit_terms
from cytolake.graphs.graph import PopulationGraph, mean_graph
from cytolake.graphs.layout import Layout
from cytolake.store.keys import digest


class _NoGraphError(UsageError, KeyError):
    """A KeyError too, as a mapping must raise."""

    __str__ = UsageError.__str__


@dataclass(frozen=True, eq=False, repr=False)
class PopulationGraphs(Mapping[Any, PopulationGraph]):
    """Each sample's graph, by its id. Made by `cytolake.population_graphs`."""

    graphs: Mapping[Any, PopulationGraph]
    layout: Layout
    samples: pd.DataFrame
    """Their rows of the sample sheet."""
    costs: EditCosts = DEFAULT_COSTS

    def __getitem__(self, sample: Any) -> PopulationGraph:
        if sample not in self.graphs:
            hint = suggest(str(sample), map(str, self.graphs))
            raise _NoGraphError(f"There is no graph of {sample!r}. {hint}")
        return self.graphs[sample]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.graphs)

    def __len__(self) -> int:
        return len(self.graphs)

    def __repr__(self) -> str:
        return f"<Graphs of {counted(len(self), 'sample')}: {some(self.layout.populations, 15)}>"

    @property
    def vertices(self) -> pd.DataFrame:
        """A row for each sample and population."""
        names = {"population": self.layout.populations}
        return self._table(names, PopulationGraph.vertex_columns)

    @property
    def edges(self) -> pd.DataFrame:
        """A row for each sample and edge. The weight is missing where a population is."""
        first, second = np.array(self.layout.populations)[self.layout.edges.T]
        return self._table({"population": first, "other": second}, PopulationGraph.edge_columns)

    def mean(self, samples: Iterable[Any] | None = None, *, name: str = "mean") -> PopulationGraph:
        """The mean graph of some samples, or of all."""
        chosen = self if samples is None else [samples] if isinstance(samples, str) else samples
        return mean_graph((self[sample] for sample in chosen), name)

    def means(self, by: str) -> dict[Any, PopulationGraph]:
        """A mean graph for each value in a column of the sheet. Visits come in order."""
        if by not in self.samples:
            hint = suggest(str(by), map(str, self.samples))
            raise UsageError(f"The samples have no column {by!r}. {hint}")
        values = self.samples[by].dropna()
        return {
            level: self.mean(values.index[values == level], name=str(level))
            for level in visit_order(values)
        }

    def edit_distances(self, costs: EditCosts | None = None) -> pd.DataFrame:
        """The matrix that `cl.distances(cohort, "ged")` gives, from these graphs in memory."""
        sizes = [(costs or self.costs).sizes_of(graph) for graph in self.values()]
        pairs = all_pairs(len(self))
        matrix = np.zeros((len(self), len(self)))
        matrix[tuple(pairs.T)] = np.add(*edit_terms(sizes, pairs))
        return pd.DataFrame(
            matrix + matrix.T, self.samples.index, self.samples.index.rename("other")
        )

    def write_graphml(self, folder: str | PathLike[str]) -> None:
        """A file for each sample, named after it."""
        try:
            Path(folder).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise StorageError(
                f"Cannot make the folder {folder}: {error.strerror}. Choose another."
            ) from error
        for stem, graph in zip(_file_stems(map(str, self)), self.values(), strict=True):
            graph.write_graphml(Path(folder) / f"{stem}.graphml")

    def _table(
        self,
        names: Mapping[str, Any],
        columns: Callable[[PopulationGraph], dict[str, np.ndarray]],
    ) -> pd.DataFrame:
        parts = [columns(graph) for graph in self.values()]
        rows = len(next(iter(names.values())))
        return pd.DataFrame(
            {
                "sample": self.samples.index.repeat(rows),
                **{key: np.tile(values, len(self)) for key, values in names.items()},
                **{key: np.concatenate([part[key] for part in parts]) for key in parts[0]},
            }
        )


def _file_stems(names: Iterable[str]) -> list[str]:
    """Safe in a path, and distinct even where letter case is ignored."""
    stems = {name: re.sub(r"[^\w .+-]|^\.", "_", name)[:60] for name in names}
    uses = Counter(stem.casefold() for stem in stems.values())
    return [
        stem if uses[stem.casefold()] == 1 else f"{stem}-{digest(name)[:8]}"
        for name, stem in stems.items()
    ]
