"""An atlas judged against other labels, on donors that it has not seen."""

import numpy as np
import pandas as pd

from cytolake.atlas.applied import Applied, OnAtlas
from cytolake.atlas.files import kept
from cytolake.atlas.reference import restricted
from cytolake.cohort import Cohort
from cytolake.cohort.events import Events
from cytolake.engine.samples import map_samples
from cytolake.errors import InputError, some
from cytolake.store.derived import Arrays
from cytolake.store.labels import LabelStore


def evaluate(cohort: Cohort, truth: str, labels: str | None = None) -> pd.DataFrame:
    """Compare an atlas's labels with those of the label set `truth`, by their names.

    Reference samples, and other samples of their subjects, are left out. `attrs["samples"]` lists
    the rest. Events that `truth` leaves unlabelled count as outside every population.

    Returns:
        By population, pooled over those samples: true `cells`, `precision`, `recall` and `f1`.
    """
    applied = Applied.of(cohort, labels)
    atlas, true = applied.atlas, LabelStore(cohort.bucket).get(truth)
    if not (shared := [name for name in atlas.names if name in true.names]):
        raise InputError(
            f"The atlas ({some(atlas.names)}) and {truth!r} ({some(true.names)}) have no "
            "population of the same name. Name them alike."
        )
    sheet, subject = applied.cohort.samples, cohort.design.subject
    seen = sheet["content"].isin(atlas.manifest.reference.samples)
    if subject:
        seen |= sheet[subject].isin(sheet[subject][seen].dropna())
    if seen.all():
        raise InputError(
            "Every sample is from a reference donor, on whom an atlas looks better than it is. "
            "Leave some donors out of `reference`."
        )
    judged = restricted(applied.cohort, sheet.index[~seen]).with_labels(true).usable
    summary = _Agreement(
        content=applied.content,
        columns=applied.columns,
        given=tuple(map(atlas.names.index, shared)),
        true=tuple(map(true.position, shared)),
    )
    found = map_samples("Evaluating", list(judged.values()), summary)
    both, given, cells = np.sum([one["counts"] for one in found], axis=0)
    with np.errstate(invalid="ignore"):
        scores = {
            "precision": both / given,
            "recall": both / cells,
            "f1": 2 * both / (given + cells),
        }
    table = pd.DataFrame({"cells": cells, **scores}, pd.Index(shared, name="population"))
    table.attrs["samples"] = list(judged)
    return table


class _Agreement(OnAtlas):
    name, version = "atlas-agreement", 1
    given: tuple[int, ...]
    true: tuple[int, ...]

    def summarise(self, events: Events) -> Arrays:
        atlas, counts = kept(events.sample.bucket, self.content), np.zeros((3, len(self.true)))
        for block in events.all_blocks():
            _, placements = self.placed(events.sample, block)
            given = atlas.members([one.population for one in placements])[:, self.given]
            true = block.members[:, self.true].astype(np.float64)
            counts += [(given * true).sum(axis=0), given.sum(axis=0), true.sum(axis=0)]
        return {"counts": counts}
