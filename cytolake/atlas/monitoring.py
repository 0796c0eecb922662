"""Each sample's composition, markers and novel cells, and each group's course by the reference."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from cytolake.atlas.applied import Applied, OnAtlas
from cytolake.atlas.cautions import cautions
from cytolake.atlas.files import kept
from cytolake.atlas.footprints import Footprints, footprints_of
from cytolake.atlas.frozen import FrozenAtlas, is_novel
from cytolake.atlas.labeller import Atlas
from cytolake.atlas.placing import Placement
from cytolake.cohort import Cohort
from cytolake.cohort.events import Events
from cytolake.engine.samples import map_samples
from cytolake.errors import CytolakeWarning, InputError
from cytolake.notes import Choice, Omission
from cytolake.populations.table import FEWEST_EVENTS
from cytolake.settings import Design
from cytolake.stats import intervals
from cytolake.store.derived import Arrays

FEWEST_NOVEL, TIMES_EXPECTED = 20, 10
"""A population is unusual in a sample with this many novel cells, and this many times its due."""
SHOWN_SUBJECTS = 4
EVERYTHING = "All cells"


@dataclass(frozen=True, eq=False, repr=False)
class Monitoring:
    """Made by `monitor`. Marker means are on the atlas's scale, and include novel cells."""

    atlas: FrozenAtlas
    labels: str
    design: Design
    samples: pd.DataFrame
    """By sample: `cells`, `novel`, `percent_novel`, `unusual` (the population with the most novel
    cells, among those with far more than expected), and whether it is a `reference` sample."""
    table: pd.DataFrame
    """By sample and population: `count`, `percent`, `percent_of_parent`, `novel`, `percent_novel`
    (of the population) and `mean CD19` for each marker."""
    courses: pd.DataFrame
    """As from `cytolake.stats.intervals`, with the atlas's own donors as the group `band`."""
    band: str
    subjects: dict[str, Footprints]
    """The maps over time of the few subjects with the most novel cells at their last visit."""
    cautions: list[str]
    choices: list[Choice] = field(default_factory=list)
    omissions: list[Omission] = field(default_factory=list)

    def __repr__(self) -> str:
        unusual = self.samples["unusual"].count()
        return f"<Monitoring of {len(self.samples):,} samples, {unusual:,} with many novel cells>"

    def tables(self) -> dict[str, pd.DataFrame]:
        found = {
            "atlas_samples": self.samples.reset_index(),
            "atlas_populations": self.table.reset_index(),
            "atlas_courses": self.courses,
            "atlas_clusters": self.atlas.clusters,
        }
        return {name: table for name, table in found.items() if len(table)}


def monitor(cohort: Cohort, labels: str | None = None) -> Monitoring:
    """Follow a cohort that an atlas has labelled over its visits, against the atlas's reference.

    Args:
        cohort: Its `design` names the subject, visit and group columns. All cells that the
            atlas labelled are counted, even if the cohort is now narrowed to some of them.
        labels: The label set's name, if atlases have made several.
    """
    applied = Applied.of(cohort, labels, whole=True)
    cohort, atlas = applied.cohort, applied.atlas
    assert cohort.labels is not None
    names, known = list(cohort.usable), set(atlas.manifest.reference.samples)
    summary = _Tally(content=applied.content, columns=applied.columns)
    found = map_samples("Monitoring", list(cohort.usable.values()), summary)
    table, samples = _tables(atlas, names, found)
    samples["reference"] = [cohort.members[name].stored.content in known for name in names]

    noted = cautions(atlas, cohort, cohort.labels.method[Atlas.kind].get("reference"))
    others = samples.index[~samples["reference"]]
    sheet, design = cohort.samples.loc[others], cohort.design.model_copy(update={"batch": None})
    taken = set(map(str, sheet[design.group])) if design.group else set()
    band = "the atlas's reference" if "reference" in taken else "reference"
    overall = pd.concat({EVERYTHING: samples[["percent_novel"]]}, names=["population"]).swaplevel()
    courses = [_band(atlas).assign(group=band)]
    if len(others):
        with warnings.catch_warnings(record=True, action="always") as notes:
            try:
                courses[:0] = [_course(sheet, one, design) for one in (_measures(table), overall)]
            except InputError as error:
                noted.append(f"The groups are not followed over visits. {error}")
        noted += dict.fromkeys(str(n.message) for n in notes if n.category is CytolakeWarning)
    return Monitoring(
        atlas=atlas,
        labels=cohort.labels.name,
        design=cohort.design,
        samples=samples,
        table=table,
        courses=pd.concat(courses, ignore_index=True),
        band=band,
        subjects=footprints_of(applied, samples["percent_novel"][others], SHOWN_SUBJECTS),
        cautions=noted,
    )


def _course(sheet: pd.DataFrame, measures: pd.DataFrame, design: Design) -> pd.DataFrame:
    found = intervals(sheet, measures, design=design)
    found = found.astype({role: object for role in ("group", "visit") if role in found})
    return found if design.group else found.assign(group="samples")


def _band(atlas: FrozenAtlas) -> pd.DataFrame:
    """From the atlas's own cells, so that it travels with the atlas."""
    reference, values = atlas.manifest.reference, atlas.cells[list(atlas.markers)].to_numpy()
    names = list(reference.samples)
    parts = (values[atlas.sample_of == position] for position in range(len(names)))
    table, _ = _tables(atlas, names, [_tally(atlas, own, atlas.placements(own)) for own in parts])
    sheet = pd.DataFrame({"donor": reference.donors}, names)
    return _course(sheet, _measures(table), Design(subject="donor"))


def _measures(table: pd.DataFrame) -> pd.DataFrame:
    return table.drop(columns=["count", "percent", "novel", "percent_novel"])


def _tables(
    atlas: FrozenAtlas, names: list[str], found: Sequence[Arrays]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    counts, novel, sums = (np.stack([one[part] for one in found]) for part in ("n", "novel", "sum"))
    parents = [-1 if p.parent is None else atlas.names.index(p.parent) for p in atlas.populations]
    enough = np.where(counts >= FEWEST_EVENTS, counts, np.nan)
    whole = np.where(counts[:, -1:] > 0, counts[:, -1:], np.nan)
    columns = {
        "count": counts[:, :-1],
        "percent": 100 * counts[:, :-1] / whole,
        "percent_of_parent": 100 * counts[:, :-1] / enough[:, parents],
        "novel": novel[:, :-1],
        "percent_novel": (100 * novel / enough)[:, :-1],
        **{f"mean {m}": (sums[..., at] / enough)[:, :-1] for at, m in enumerate(atlas.markers)},
    }
    ids = pd.Index(names, name="sample", tupleize_cols=False)
    index = pd.MultiIndex.from_product([ids, atlas.names], names=["sample", "population"])
    table = pd.DataFrame({name: values.ravel() for name, values in columns.items()}, index)

    due = min(TIMES_EXPECTED * atlas.manifest.novel_share, 0.5) * counts
    excess = np.where((novel >= FEWEST_NOVEL) & (novel > due), novel, 0)
    excess[:, parents] = 0  # A leaf says more than its parent.
    unusual = [atlas.names[row.argmax()] if row.any() else None for row in excess]
    totals = {
        "cells": counts[:, -1],
        "novel": novel[:, -1],
        "percent_novel": 100 * novel[:, -1] / whole[:, 0],
        "unusual": pd.array(unusual, "str"),
    }
    return table, pd.DataFrame(totals, ids)


def _tally(atlas: FrozenAtlas, values: np.ndarray, placements: Sequence[Placement]) -> Arrays:
    """Counts and sums for each population, and lastly for all placed cells."""
    placed = placements[0].population >= 0
    members = np.column_stack([atlas.members([one.population for one in placements]), placed])
    return {
        "n": members.sum(axis=0),
        "novel": members[is_novel(placements)].sum(axis=0),
        "sum": members[placed].T.astype(np.float64) @ values[placed],
    }


class _Tally(OnAtlas):
    name, version = "atlas-tally", 1

    def summarise(self, events: Events) -> Arrays:
        atlas, totals = kept(events.sample.bucket, self.content), Arrays()
        for block in events.all_blocks():
            found = _tally(atlas, *self.placed(events.sample, block))
            totals = {name: totals.get(name, 0) + part for name, part in found.items()}
        return totals
