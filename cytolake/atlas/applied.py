"""A cohort that an atlas has labelled, and the place of each of its cells."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from cytolake.atlas.events import Placer
from cytolake.atlas.files import kept
from cytolake.atlas.frozen import FrozenAtlas
from cytolake.atlas.labeller import Atlas
from cytolake.atlas.placing import Placement
from cytolake.atlas.reference import restricted
from cytolake.atlas.scales import on_scale
from cytolake.cohort import Cohort
from cytolake.cohort.events import Block, Sample
from cytolake.engine.samples import Summary
from cytolake.errors import UsageError, some
from cytolake.populations.defaults import labelled
from cytolake.prepare import Preparation
from cytolake.store.keys import digest
from cytolake.store.labels import LabelSet, LabelStore

if TYPE_CHECKING:
    import dask.dataframe as dd


class OnAtlas(Summary):
    """A summary of a sample's cells as an atlas places them."""

    content: str
    columns: tuple[int, ...]

    def placed(self, sample: Sample, block: Block) -> tuple[np.ndarray, list[Placement]]:
        """A block's values on the atlas's markers, and its placements."""
        values = block.values.take(self.columns, axis=1)
        return values, Placer(sample.bucket, self.content, sample.stored.content)(values)


@dataclass(frozen=True)
class Applied:
    cohort: Cohort
    """On the atlas's scale, narrowed as it was when labelled, and carrying the labels."""
    content: str
    columns: tuple[int, ...]

    @classmethod
    def of(cls, cohort: Cohort, labels: str | None, *, whole: bool = False) -> "Applied":
        """With `whole`, the cohort is narrowed no further than it was when it was labelled."""
        if not isinstance(cohort, Cohort):
            raise UsageError("Give a cohort that an atlas has labelled, such as `lake.cohort()`.")
        sets = LabelStore(cohort.bucket).all()
        made = [name for name, one in sets.items() if Atlas.kind in one.method]
        if (labels is None and len(made) != 1) or (labels is not None and labels not in made):
            raise UsageError(
                f"Name as `labels` one of the label sets that an atlas made: {some(made, 20)}."
                if made
                else "No atlas has labelled this lake. Use `cl.label(cohort, cl.atlas.Atlas(...))`."
            )
        if whole:
            members = {
                name: replace(one, gates=tuple(gate for gate in one.gates if gate.mask))
                for name, one in cohort.members.items()
            }
            cohort = replace(cohort, members=members, narrowed=())
        _require_same_values(cohort, sets[labels or made[0]])
        cohort = labelled(cohort, labels or made[0])
        assert cohort.labels is not None
        own, names = cohort.labels, {one.definition: name for name, one in sets.items()}
        for population, definition in own.method["within"]:
            if definition not in names:
                raise UsageError(f"The set that defined {population!r} is replaced. Label again.")
            if [population, definition] not in cohort.scope:
                cohort = cohort.within(f"{names[definition]}:{population}")
        scaled = on_scale(cohort, kept(cohort.bucket, own.method["model"]))
        same = restricted(scaled.cohort, (n for n in cohort.members if n in scaled.cohort.members))
        return cls(same.with_labels(own), own.method["model"], scaled.columns)

    @property
    def atlas(self) -> FrozenAtlas:
        return kept(self.cohort.bucket, self.content)


def _require_same_values(cohort: Cohort, labels: LabelSet) -> None:
    """Cells are placed again from this cohort's values, and must get the labels that they have."""
    then, now = Preparation.model_validate(labels.method["prepare"]), cohort.preparation
    adjusted = [step.scope for step in cohort.steps if step.adjusts]
    differs = {
        "compensation": then.compensation != now.compensation
        and {then.compensation, now.compensation} != {"file", "if-present"},
        "aliases": then.aliases != now.aliases,
        "normalisation": digest(adjusted) != digest(labels.method.get("adjusted", [])),
    }
    if other := [name for name, changed in differs.items() if changed]:
        raise UsageError(
            f"The label set {labels.name!r} was made under other {' and '.join(other)} than this "
            "cohort's. Give the cohort that was labelled, or label this one."
        )


def cells(cohort: Cohort, labels: str | None = None) -> "dd.DataFrame":
    """A lazy row for every cell of a cohort that an atlas has labelled.

    Args:
        labels: The label set's name, if atlases have made several.

    Returns:
        `sample`, `event` (its row in the file, from 0), the atlas's markers on its scale, the
        deepest `population`, and `novel`. Then, for each level n, `population_n`, `x_n`, `y_n`,
        `confidence_n` and `novelty_n`, which are missing for a cell that does not reach it.

    Example::

        cl.atlas.cells(cohort).groupby("sample")["novel"].mean().compute()
    """
    import dask.dataframe as dd

    applied = Applied.of(cohort, labels)
    samples, atlas = applied.cohort.usable, applied.atlas
    summary = OnAtlas(content=applied.content, columns=applied.columns)
    rows = _Rows(summary, pd.CategoricalDtype(list(samples)))
    chunks = [
        (number, sample, chunk)
        for number, sample in enumerate(samples.values())
        for chunk in range(len(sample.stored.chunk_sizes))
    ]
    nothing = np.empty((0, len(atlas.markers)))
    meta = rows.frame(atlas, 0, np.arange(0), nothing, atlas.placements(nothing))
    return dd.from_map(rows, *zip(*chunks, strict=True), meta=meta, label="atlas-cells")


@dataclass(frozen=True)
class _Rows:
    summary: OnAtlas
    ids: pd.CategoricalDtype

    def __call__(self, number: int, sample: Sample, chunk: int) -> pd.DataFrame:
        sizes, inside = sample.stored.chunk_sizes, sample.inside(chunk)
        events = sum(sizes[:chunk]) + (np.arange(sizes[chunk]) if inside is None else inside)
        atlas = kept(sample.bucket, self.summary.content)
        return self.frame(atlas, number, events, *self.summary.placed(sample, sample.block(chunk)))

    def frame(
        self,
        atlas: FrozenAtlas,
        number: int,
        events: np.ndarray,
        values: np.ndarray,
        placements: list[Placement],
    ) -> pd.DataFrame:
        ids = pd.Categorical.from_codes(np.full(len(events), number), dtype=self.ids)
        markers = pd.DataFrame(values, columns=list(atlas.markers))
        parts = pd.DataFrame({"sample": ids, "event": events}), markers, atlas.table(placements)
        return pd.concat(parts, axis=1)
