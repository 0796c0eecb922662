"""From reference cells to an atlas: by clustering each level's map, or from their own labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib import metadata

import numpy as np

from cytolake.atlas.embedding import FEWEST_CELLS, cluster, embed
from cytolake.atlas.frozen import FrozenAtlas
from cytolake.atlas.levels import MOST_LEVELS, MOST_ZONES, Level
from cytolake.atlas.manifest import Cluster, Manifest
from cytolake.atlas.naming import name_by_rules
from cytolake.atlas.placing import LevelMap
from cytolake.atlas.reference import Reference
from cytolake.atlas.zoning import Labelled, zone
from cytolake.errors import InputError, counted, some, suggest
from cytolake.store.labels import Population
from cytolake.version import __version__

_MUCH_NOISE = 0.05
_MUCH_OVERLAP = 0.01


def discover(levels: Sequence[Level], novel_share: float, reference: Reference) -> FrozenAtlas:
    """Map, cluster and name each level in turn. Every level must list its markers."""
    draft = _Draft(reference, novel_share)
    for level in levels:
        rows, where = draft.rows_of(level.within), level.within or "the first level"
        places = embed(draft.values(level, rows), level, reference.seed)
        clusters = cluster(places, level, reference.seed)
        found = clusters >= 0
        if not found.any():
            raise InputError(
                f"DBSCAN finds no cluster in {where}. Raise `eps` or lower `min_samples`; "
                "`cytolake.atlas.sweep` shows their effect."
            )
        means = reference.cells.iloc[rows[found]].groupby(clusters[found]).mean()
        prefix = f"{level.within} cluster" if level.within else "cluster"
        named, cautions = name_by_rules(means, level.names, prefix)
        if (noise := 1 - found.mean()) > _MUCH_NOISE:
            cautions.append(f"DBSCAN leaves {noise:.0%} of the cells in no cluster. Raise `eps`.")
        if len(means) == 1 and not level.clusters:
            cautions.append("DBSCAN finds one cluster. Lower `eps` or `neighbours` to divide it.")
        draft.cautions += [f"In {where}: {caution}" for caution in cautions]
        names = list(dict.fromkeys([*(name for name in level.names if name in named), *named]))
        described = tuple(
            Cluster(population=name, cells=size, means=own)
            for name, size, own in zip(
                named, np.bincount(clusters[found]).tolist(), means.to_dict("records"), strict=True
            )
        )
        positions = np.array([*map(names.index, named), -1])[clusters]
        draft.add(level, rows, places, Labelled(names, positions, described))
    return draft.finished()


def train(
    populations: Mapping[int, Population], template: Level, novel_share: float, reference: Reference
) -> FrozenAtlas:
    """A level for each population that has parts, with zones drawn on the markers themselves.

    `populations` are keyed by their columns in `reference.members`.
    """
    draft = _Draft(reference, novel_share)
    parents = list(dict.fromkeys(population.parent for population in populations.values()))
    if len(parents) > MOST_LEVELS:
        raise InputError(f"The labels have over {MOST_LEVELS} levels. Choose fewer `populations`.")
    for parent in parents:
        if parent is not None and len(draft.inside.get(parent, ())) < FEWEST_CELLS:
            draft.cautions.append(f"{parent!r} has too few reference cells to be divided.")
            continue
        rows = draft.rows_of(parent)
        columns = [at for at, population in populations.items() if population.parent == parent]
        names = [populations[at].name for at in columns]
        members = reference.members[rows][:, columns].astype(np.float32)
        _refuse_overlap(members, names)
        # Cells outside every part are learnt too, or they would be forced into the nearest.
        positions = np.column_stack([members, 1 - members.sum(axis=1)]).argmax(axis=1)
        sizes = np.bincount(positions, minlength=len(names) + 1)
        if absent := [name for name, size in zip(names, sizes, strict=False) if not size]:
            draft.cautions.append(f"No reference cell is in {some(absent)}, so no cell will be.")
        names.append(f"rest of {parent or 'the cells'}")
        used, positions = np.unique(positions, return_inverse=True)
        neighbours = max(2, min(template.neighbours, len(rows) - 1))
        level = template.model_copy(update={"within": parent, "neighbours": neighbours})
        places = embed(draft.values(level, rows), level, reference.seed)
        draft.add(level, rows, places, Labelled([names[at] for at in used], positions))
    return draft.finished()


def _refuse_overlap(members: np.ndarray, names: Sequence[str]) -> None:
    inside = (members > 0.5).astype(np.float64)
    shared = np.triu(inside.T @ inside, 1)
    sizes = np.maximum(inside.sum(axis=0), 1)
    shares = shared / np.minimum.outer(sizes, sizes)
    if shares.max() > _MUCH_OVERLAP:
        first, second = np.unravel_index(shares.argmax(), shares.shape)
        raise InputError(
            f"{names[first]!r} and {names[second]!r} share "
            f"{counted(int(shared[first, second]), 'reference cell')}, and an atlas gives a cell "
            "one label at each level. List under `populations` some that do not overlap."
        )


@dataclass
class _Draft:
    reference: Reference
    novel_share: float
    levels: list[LevelMap] = field(default_factory=list)
    inside: dict[str, np.ndarray] = field(default_factory=dict)
    """The rows of each population so far."""
    cautions: list[str] = field(default_factory=list)

    def rows_of(self, population: str | None) -> np.ndarray:
        if population is None:
            return np.arange(len(self.reference.cells), dtype=np.int32)
        if population not in self.inside:
            hint = " ".join([*self.cautions, suggest(population, self.inside)])
            raise InputError(f"No earlier level has the population {population!r}. {hint}")
        return self.inside[population]

    def values(self, level: Level, rows: np.ndarray) -> np.ndarray:
        return self.reference.cells[list(level.markers or ())].to_numpy()[rows]

    def add(self, level: Level, rows: np.ndarray, places: np.ndarray, labelled: Labelled) -> None:
        if len(labelled.names) > MOST_ZONES:
            raise InputError(
                f"{level.within or 'The first level'} has {len(labelled.names):,} populations, and "
                f"at most {MOST_ZONES} are allowed. Raise `eps`, or join some under one name."
            )
        if taken := [name for name in labelled.names if name in self.inside]:
            raise InputError(f"Two levels have a population called {some(taken)}. Rename one.")
        donors = np.array(self.reference.provenance.donors)[self.reference.sample_of[rows]]
        unzoned = self.values(level, rows), places, donors
        made = zone(level, labelled, *unzoned, self.novel_share, self.reference.seed)
        self.levels.append(replace(made, rows=rows))
        for position, name in enumerate(labelled.names):
            self.inside[name] = rows[made.populations == position]

    def finished(self) -> FrozenAtlas:
        reference = self.reference
        if len(set(reference.provenance.donors)) == 1:
            self.cautions.append(
                "The reference has one donor, so novelty cannot allow for differences between "
                "people, and will flag more normal cells than it should."
            )
        mapped = any(level.fitted.settings.embedding == "umap" for level in self.levels)
        libraries = ["scikit-learn", *["umap-learn"] * mapped]
        manifest = Manifest(
            reference=reference.provenance,
            levels=tuple(level.fitted for level in self.levels),
            novel_share=self.novel_share,
            cautions=tuple(self.cautions),
            software={"cytolake": __version__} | {n: metadata.version(n) for n in libraries},
        )
        return FrozenAtlas(manifest, reference.cells, reference.sample_of, tuple(self.levels))
