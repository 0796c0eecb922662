"""An atlas as a way of labelling: fitted on reference samples, trained from labels, or frozen."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import Field, PrivateAttr, model_validator

from cytolake.atlas.embedding import require_umap
from cytolake.atlas.events import Placer
from cytolake.atlas.files import as_bytes, from_bytes, kept, read_file
from cytolake.atlas.fitting import discover, train
from cytolake.atlas.frozen import FrozenAtlas, is_novel
from cytolake.atlas.levels import MOST_CELLS, MOST_LEVELS, Level
from cytolake.atlas.reference import Drawing, Reference, restricted, spelled, widened
from cytolake.atlas.scales import misfits, on_scale
from cytolake.cohort import Cohort
from cytolake.cohort.events import Block
from cytolake.cohort.filters import matching
from cytolake.errors import CytolakeWarning, UsageError, counted, some
from cytolake.formats.locations import absolute
from cytolake.notes import Choice
from cytolake.populations.channels import only
from cytolake.populations.labeller import FilePath, Labelled, Labeller, Rule, Scheme
from cytolake.prepare import Recipe
from cytolake.store.atlases import AtlasName, AtlasStore
from cytolake.store.bucket import Bucket
from cytolake.store.keys import digest
from cytolake.store.labels import LabelSet, LabelStore, Population
from cytolake.store.pins import Fitted, Pins

_FITTING = ("reference", "labels", "populations", "markers", "cells", "levels", "novel_share")


class Atlas(Labeller):
    """Labels at every level of a reference atlas, which is fitted once and kept in the lake.

    Example::

        cl.label(cohort, Atlas(reference="group == 'healthy'", markers=["CD19", "CD45", "SSC-A"]))
    """

    kind, version = "atlas", 1
    tallies: ClassVar[dict[str, str]] = {
        "novel": "They are unlike the atlas's reference cells, as are a few in any sample, but "
        "carry the label of the nearest. `cytolake.atlas.monitor` counts them."
    }

    reference: str | None = None
    """A filter that picks the reference samples, such as `group == 'healthy'`."""
    labels: str | None = None
    """A label set to learn from, in place of clustering and naming."""
    populations: tuple[str, ...] | None = Field(default=None, min_length=1)
    """The populations of that set to learn. By default, all."""
    markers: tuple[str, ...] | None = Field(default=None, min_length=2)
    """By default, the cohort's. A marker that only a naming rule reads need not be listed."""
    cells: int = Field(default=10_000, ge=1, le=MOST_CELLS)
    """The most that are drawn from each reference sample."""
    levels: tuple[Level, ...] = Field(default=(Level(),), min_length=1, max_length=MOST_LEVELS)
    """With `labels`, give one at most, which says how every map is made."""
    novel_share: float = Field(default=0.01, ge=0.0001, le=0.2)
    """The share of a normal donor's cells that a level may call novel."""
    freeze_as: str | None = None
    """A name under which the lake keeps the atlas, for `frozen`."""
    frozen: str | None = None
    """Apply the atlas that this lake keeps under this name."""
    file: FilePath | None = None
    """Apply the atlas in this file, from `cytolake.atlas.save`."""
    check_scale: bool = True
    """Refuse samples whose compensation or range is unlike that of a frozen atlas's reference."""
    _content: str | None = PrivateAttr(None)

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        fits = [name for name in _FITTING if getattr(self, name) != _default(name)]
        if sum(map(bool, (fits, self.frozen, self.file))) > 1:
            raise ValueError(f"give only one of `frozen`, `file` and {some(fits) or 'a reference'}")
        parents = [level.within for level in self.levels]
        if parents[0] or None in parents[1:] or len(set(parents)) < len(parents):
            raise ValueError("give each level but the first its own population, as `within`")
        if self.labels and (parents[1:] or self.levels[0].names):
            raise ValueError("the levels and names come from `labels`, so give none of your own")
        if self.populations and not self.labels:
            raise ValueError("`populations` chooses among those of `labels`, so give that too")
        return self

    @classmethod
    def recalled(cls, settings: Mapping[str, Any], model: str) -> Self:
        atlas = cls.model_validate(settings)
        atlas._content = model
        return atlas

    def located(self, folder: str) -> Self:
        return self.model_copy(update={"file": self.file and absolute(self.file, Path(folder))})

    def fitted(self, cohort: Cohort) -> tuple[Self, list[Choice]]:
        if self._content:
            return self, []
        if not (self.reference or self.labels or self.frozen or self.file):
            raise UsageError(
                "Say where the atlas comes from: `reference` (a filter such as "
                "\"group == 'healthy'\"), `labels`, `frozen` or `file`."
            )
        return self.settled(cohort)

    def settled(self, cohort: Cohort) -> tuple[Self, list[Choice]]:
        """`fitted`, taking the whole cohort for the reference if none is named."""
        store, choices, settled = AtlasStore(cohort.bucket), list[Choice](), self.model_copy()
        if self.file:
            from_bytes(packed := read_file(self.file), self.file)
            content = store.put(packed)
        elif self.frozen:
            content = store.names.get(self.frozen).content
        else:
            settled = self.model_copy(update={"markers": self.markers or cohort.markers})
            source = LabelStore(cohort.bucket).get(self.labels) if self.labels else None
            question = [self.kind, self.version, settled._recipe, source and source.definition]
            content, choices = cohort.pinned(question, partial(settled._fit, cohort, source))
        if self.freeze_as:
            entry = AtlasName(name=self.freeze_as, content=content)
            earlier = None if cohort.pins.refit else store.names.find(entry.name)
            if earlier not in (None, entry):
                raise UsageError(
                    f"Another atlas is frozen as {entry.name!r}. Choose another `freeze_as`, or "
                    "replace it with --refit (refit=True)."
                )
            store.names.freeze(entry.name, entry, replace=cohort.pins.refit)
        settled._content = content
        for caution in cautions(settled.atlas(cohort), cohort):
            warnings.warn(caution, CytolakeWarning, stacklevel=4)
        return settled, choices

    def atlas(self, cohort: Cohort) -> FrozenAtlas:
        return kept(cohort.bucket, self.content(cohort))

    def content(self, cohort: Cohort) -> str:
        """The hash of the atlas, which is fitted first if need be."""
        return self._content or self.fitted(cohort)[0].content(cohort)

    def scheme(self, cohort: Cohort) -> Scheme:
        content = self.content(cohort)
        atlas = kept(cohort.bucket, content)
        scaled = on_scale(cohort, atlas)
        names = [name for name in cohort.usable if name in scaled.cohort.usable]
        omitted = (*scaled.cohort.omissions, *scaled.cohort.census.omissions)
        rules: dict[str, Rule | str] = {o.name: o.reason for o in omitted if o.kind == "sample"}
        for name in names:
            member = scaled.cohort.members[name]
            recipe = (
                only(member.recipe, scaled.columns) if scaled.remade and member.recipe else None
            )
            rules[name] = _Zones(Placer(cohort.bucket, content, member.stored.content), recipe)
        if self.check_scale and (self.frozen or self.file):
            rules |= misfits(scaled, atlas, names)
        # A rule with its own recipe reads the stored values.
        return Scheme(
            atlas.populations, rules, content, reads=(0,) if scaled.remade else scaled.columns
        )

    @property
    def _recipe(self) -> list[Any]:
        # Keys are sorted in a digest, but the order of naming rules matters.
        fields = self.model_dump(mode="json", include=set(_FITTING))
        return [fields, [list(level.names) for level in self.levels]]

    def _fit(self, cohort: Cohort, source: LabelSet | None) -> Fitted:
        if self.reference:
            if (chosen := matching(cohort.samples, self.reference)).empty:
                raise UsageError(
                    f"No sample of the cohort passes `reference: {self.reference}`. Check its "
                    "spelling, and that the cohort's own `where` keeps the reference samples."
                )
            cohort = restricted(cohort, chosen)
        asked, lists = list(cohort.members), [one.markers or self.markers for one in self.levels]
        wanted = [marker for markers in lists for marker in markers or ()]
        wanted += [marker for level in self.levels for marker in level.naming_markers]
        cohort = widened(cohort, wanted)
        levels = [
            level.model_copy(update={"markers": spelled(cohort, markers or ())})
            for level, markers in zip(self.levels, lists, strict=True)
        ]
        if any(len(level.markers or ()) < 2 for level in levels):
            raise UsageError("An atlas needs two different markers or more. Add to `markers`.")
        make: Callable[[Reference], FrozenAtlas] = partial(discover, levels, self.novel_share)
        if source:
            cohort = cohort.with_labels(source)
            make = partial(train, _chosen(source, self.populations), levels[0], self.novel_share)
        drawing = Drawing.of(cohort, wanted, self.cells)

        def fit() -> Fitted:
            if any(level.embedding == "umap" for level in levels):
                require_umap()
            return drawing.fit("Fitting the atlas", partial(_freeze, cohort.bucket, make)), []

        # The same cells and settings give the same atlas, whichever cohort asks.
        question = [
            self.kind,
            self.version,
            self._recipe,
            source and source.definition,
            drawing.key,
        ]
        content, _ = Pins(cohort.bucket, cohort.pins.refit).get(question, fit)
        reason = f"Up to {counted(drawing.cells, 'cell')} from each; new samples do not move it."
        if unfit := [name for name in asked if name not in cohort.usable]:
            reason += f" Left out, for lack of markers, labels or events: {some(unfit)}."
        value = f"{counted(len(cohort.usable), 'sample')}: {some(cohort.usable, 12)}"
        return content, [Choice("reference", value, reason)]


def cautions(atlas: FrozenAtlas, cohort: Cohort) -> list[str]:
    """What whoever applies the atlas to this cohort should know."""
    found, gates = list(atlas.manifest.cautions), [name for _, name in cohort.narrowed]
    if lacking := [name for name in atlas.manifest.reference.within if name not in gates]:
        found.append(f"The atlas was fitted within {some(lacking)}, and this cohort is not.")
    return found


def _default(field: str) -> Any:
    return Atlas.model_fields[field].default


def _chosen(source: LabelSet, names: tuple[str, ...] | None) -> dict[int, Population]:
    """The chosen populations by their columns, each under its nearest ancestor that is chosen."""
    wanted = {source.names[source.position(name)] for name in names or source.names}
    stands_for: dict[str | None, str | None] = {None: None}
    chosen = {}
    for column, one in enumerate(source.populations):
        parent = stands_for[one.parent]
        stands_for[one.name] = one.name if one.name in wanted else parent
        if one.name in wanted:
            chosen[column] = Population(name=one.name, parent=parent)
    return chosen


def _freeze(bucket: Bucket, make: Callable[[Reference], FrozenAtlas], reference: Reference) -> str:
    return AtlasStore(bucket).put(as_bytes(make(reference)))


@dataclass(frozen=True)
class _Zones:
    placer: Placer
    recipe: Recipe | None

    @property
    def key(self) -> str:
        return digest(self.placer.content, self.recipe and self.recipe.key)

    def __call__(self, block: Block) -> Labelled:
        found = self.placer(self.recipe.apply(block.stored) if self.recipe else block.values)
        members = self.placer.atlas.members([level.population for level in found])
        return Labelled(members, {"novel": int(is_novel(found).sum())})
