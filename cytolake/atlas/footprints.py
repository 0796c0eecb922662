"""Where one subject's cells fall on an atlas's maps, visit by visit."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cytolake.atlas.applied import Applied, OnAtlas
from cytolake.atlas.files import kept
from cytolake.atlas.frozen import FrozenAtlas, is_novel
from cytolake.cohort import Cohort
from cytolake.cohort.events import Events
from cytolake.engine.samples import map_samples
from cytolake.errors import UsageError, suggest
from cytolake.formats.visits import visit_order
from cytolake.stats.columns import text
from cytolake.store.derived import Arrays

BINS = 90
MOST_VISITS = 11


@dataclass(frozen=True, eq=False, repr=False)
class Footprints:
    atlas: FrozenAtlas
    subject: str
    visits: list[str]
    """In order. Samples stand for visits where the sheet has none."""
    counts: np.ndarray
    """(visits, levels, 2, BINS, BINS) all cells and novel ones, by the squares of `squares`."""
    skipped: int
    """Visits before the last that are left out for lack of room."""


def squares(places: np.ndarray, frame: np.ndarray) -> np.ndarray:
    """Each place's number in a square grid, row by row from below, around the places `frame`."""
    low, high = frame.min(axis=0), frame.max(axis=0)
    shares = (places - (low + high) / 2) / (1.1 * (high - low).max() or 1) + 0.5
    x, y = (shares * BINS).astype(np.int64).clip(0, BINS - 1).T
    return y * BINS + x


def binned(square: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    return np.bincount(square, weights, BINS * BINS).reshape(BINS, BINS)


def follow(cohort: Cohort, subject: object, labels: str | None = None) -> Footprints:
    """One subject's maps over time, for `cytolake.report.subject_maps`.

    Without a subject column, give a sample's id.
    """
    applied = Applied.of(cohort, labels)
    who, wanted = _subjects(applied.cohort), text(subject) or ""
    if not (who == wanted).any():
        raise UsageError(f"There is no subject {wanted!r}. {suggest(wanted, who.unique())}")
    return _footprints(applied, wanted, _visits(applied.cohort)[who == wanted])


def footprints_of(applied: Applied, scores: pd.Series, count: int) -> dict[str, Footprints]:
    """Those of the subjects whose last sample scores highest, among the samples scored."""
    visits, who = _visits(applied.cohort), _subjects(applied.cohort)
    visits = visits[visits.index.isin(scores.index)]
    last = scores[visits.index].groupby(who).last().nlargest(count)
    return {name: _footprints(applied, name, visits[who == name]) for name in last.index}


def _subjects(cohort: Cohort) -> pd.Series:
    """By sample, in order of visits. A sample of no subject stands for itself."""
    ids, column = _visits(cohort).index, cohort.design.subject
    named = cohort.samples[column][ids] if column else ids
    return pd.Series([text(who) or str(own) for who, own in zip(named, ids, strict=True)], ids)


def _visits(cohort: Cohort) -> pd.Series:
    """Each sample's caption, in order of time."""
    ids, column = list(cohort.usable), cohort.design.visit
    values = cohort.samples[column][ids] if column else pd.Series(None, ids)
    rank = {text(visit): at for at, visit in enumerate(visit_order(values.dropna()))}
    found = {name: text(visit) if pd.notna(visit) else None for name, visit in values.items()}
    ordered = sorted(ids, key=lambda name: rank.get(found[name], -1))
    return pd.Series([found[name] or str(name) for name in ordered], ordered)


def _footprints(applied: Applied, subject: str, visits: pd.Series) -> Footprints:
    shown = visits.iloc[np.unique(np.linspace(0, len(visits) - 1, MOST_VISITS).round().astype(int))]
    summary = _Footprint(content=applied.content, columns=applied.columns)
    found = map_samples("Mapping", [applied.cohort.members[name] for name in shown.index], summary)
    counts = np.stack([one["counts"] for one in found])
    return Footprints(applied.atlas, subject, list(shown), counts, len(visits) - len(shown))


class _Footprint(OnAtlas):
    name, version = "atlas-footprint", 1

    def summarise(self, events: Events) -> Arrays:
        levels = kept(events.sample.bucket, self.content).levels
        counts = np.zeros((len(levels), 2, BINS, BINS), np.int64)
        for block in events.all_blocks():
            _, placements = self.placed(events.sample, block)
            novel = is_novel(placements)
            for own, level, found in zip(counts, levels, placements, strict=True):
                there = found.population >= 0
                square = squares(np.column_stack([found.x, found.y])[there], level.places)
                own += [binned(square), binned(square[novel[there]])]
        return {"counts": counts}
