"""A fitted atlas, and what it says of any cell."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from cytolake.atlas.manifest import Manifest
from cytolake.atlas.placing import LevelMap, Placement
from cytolake.errors import InputError, counted, some
from cytolake.prepare.spelling import marker_key
from cytolake.store.labels import Population


@dataclass(frozen=True, eq=False, repr=False)
class FrozenAtlas:
    """Reference cells with their maps and zones. Made by `cytolake.atlas.fit` or `load`."""

    manifest: Manifest
    cells: pd.DataFrame
    """The reference cells' prepared markers."""
    sample_of: np.ndarray
    """Each cell's position in `manifest.reference.samples`."""
    levels: tuple[LevelMap, ...]

    def __repr__(self) -> str:
        return (
            f"<Atlas of {counted(len(self.cells), 'cell')} from "
            f"{counted(len(self.manifest.reference.samples), 'sample')}, "
            f"{counted(len(self.levels), 'level')}: {some(self.names, 15)}>"
        )

    @cached_property
    def markers(self) -> tuple[str, ...]:
        """Those that a cell needs in order to be placed."""
        used = {marker for level in self.levels for marker in level.fitted.markers}
        return tuple(marker for marker in self.cells if marker in used)

    @cached_property
    def populations(self) -> tuple[Population, ...]:
        return tuple(
            Population(name=name, parent=level.fitted.settings.within)
            for level in self.levels
            for name in level.fitted.populations
        )

    @property
    def names(self) -> list[str]:
        return [population.name for population in self.populations]

    @property
    def clusters(self) -> pd.DataFrame:
        """Each cluster's level, name, size and mean markers, from which to write naming rules."""
        return pd.DataFrame(
            {"level": number, "population": one.population, "cells": one.cells, **one.means}
            for number, level in enumerate(self.levels, 1)
            for one in level.fitted.clusters
        )

    def place(self, events: pd.DataFrame | np.ndarray) -> pd.DataFrame:
        """The columns of `cytolake.atlas.cells`, for events that are on the atlas's scale already.

        An array's columns are `markers`. Nothing here checks the scale, as `cytolake.label` does.
        """
        index = events.index if isinstance(events, pd.DataFrame) else None
        if isinstance(events, pd.DataFrame):
            events = events.take(self.columns_in(list(map(str, events))), axis=1)
        wrong = f"Give numbers, with a column for each of {some(self.markers, 50)}."
        try:
            values = np.asarray(events, np.float64)
        except (TypeError, ValueError):
            raise InputError(wrong) from None
        if values.shape[1:] != (len(self.markers),):
            raise InputError(f"The events have the shape {values.shape}. {wrong}")
        table = self.table(self.placements(values))
        return table if index is None else table.set_axis(index)

    def columns_in(self, names: Sequence[str]) -> tuple[int, ...]:
        """The position of each of `markers` among some names, in any plain spelling."""
        keys = list(map(marker_key, names))
        if missing := [marker for marker in self.markers if marker_key(marker) not in keys]:
            raise InputError(
                f"The atlas needs {some(missing, 12)}, which the events lack. If they have them "
                "under other names, rename them, or give `aliases`."
            )
        return tuple(keys.index(marker_key(marker)) for marker in self.markers)

    def placements(self, values: np.ndarray) -> list[Placement]:
        """(n, markers) values at each level. A cell with a value that is not finite has none."""
        inside: dict[str | None, np.ndarray] = {None: np.isfinite(values).all(axis=1)}
        found = []
        for level in self.levels:
            own = values.take([self.markers.index(m) for m in level.fitted.markers], axis=1)
            found.append(level.place(own, np.flatnonzero(inside[level.fitted.settings.within])))
            for position, name in enumerate(level.fitted.populations):
                inside[name] = found[-1].population == position
        return found

    def members(self, populations: Sequence[np.ndarray]) -> np.ndarray:
        """(n, populations) membership, from each level's positions."""
        pairs = zip(self.levels, populations, strict=True)
        return np.hstack([at[:, None] == range(len(one.fitted.populations)) for one, at in pairs])

    def table(self, placements: Sequence[Placement]) -> pd.DataFrame:
        columns: dict[str, object] = {}
        deepest, first = np.full(len(placements[0].x), -1), 0
        every, *kinds = self._categories
        for number, (kind, found) in enumerate(zip(kinds, placements, strict=True), 1):
            own = found._asdict() | {"population": pd.Categorical.from_codes(found[0], dtype=kind)}
            columns |= {f"{field}_{number}": values for field, values in own.items()}
            deepest = np.where(found.population < 0, deepest, first + found.population)
            first += len(kind.categories)
        population = pd.Categorical.from_codes(deepest, dtype=every)
        columns = {"population": population, "novel": is_novel(placements), **columns}
        return pd.DataFrame(columns, copy=False)

    @cached_property
    def _categories(self) -> list[pd.CategoricalDtype]:
        """Of all populations, and then of each level's."""
        levels = (list(level.fitted.populations) for level in self.levels)
        return [pd.CategoricalDtype(names) for names in (self.names, *levels)]


def is_novel(placements: Sequence[Placement]) -> np.ndarray:
    """Whether each cell is novel at any level."""
    return np.any([found.novelty > 1 for found in placements], axis=0)
