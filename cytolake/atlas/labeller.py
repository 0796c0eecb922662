"""An atlas as a way of labelling: fitted on reference samples, trained from labels, or frozen."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import Field, PrivateAttr, model_validator

from cytolake.atlas.cautions import cautions
from cytolake.atlas.events import Placer
from cytolake.atlas.files import from_bytes, kept, read_file
from cytolake.atlas.frozen import FrozenAtlas, is_novel
from cytolake.atlas.levels import MOST_CELLS, MOST_LEVELS, Level
from cytolake.atlas.pinning import FITTING, pinned
from cytolake.atlas.scales import misfits, on_scale
from cytolake.cohort import Cohort
from cytolake.cohort.events import Block, Sample
from cytolake.errors import CytolakeWarning, UsageError, some
from cytolake.formats.locations import absolute
from cytolake.notes import Choice
from cytolake.populations.labeller import FilePath, Labelled, Labeller, Rule, Scheme
from cytolake.store.atlases import AtlasName, AtlasStore
from cytolake.store.keys import digest


class Atlas(Labeller):
    """Labels at every level of a reference atlas, which is fitted once and kept in the lake.

    Example::

        cl.label(cohort, Atlas(reference="group == 'healthy'", markers=["CD19", "CD45", "SSC-A"]))
    """

    kind, version = "atlas", 2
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
    _kept: dict[str, str] = PrivateAttr(default_factory=dict)
    """The atlas's hash, by the settings that it is for, so that an altered copy is fitted anew."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        fits = [name for name in FITTING if getattr(self, name) != _default(name)]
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
        atlas._kept = {atlas.model_dump_json(): model}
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
            content, choices = pinned(settled, cohort)
        if self.freeze_as:
            entry = AtlasName(name=self.freeze_as, content=content)
            earlier = None if cohort.pins.refit else store.names.find(entry.name)
            if earlier not in (None, entry):
                raise UsageError(
                    f"Another atlas is frozen as {entry.name!r}. Choose another `freeze_as`, or "
                    "replace it with --refit (refit=True)."
                )
            store.names.freeze(entry.name, entry, replace=cohort.pins.refit)
        settled._kept = {settled.model_dump_json(): content}
        for caution in cautions(settled.atlas(cohort), cohort, self.reference):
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
            placer = Placer(cohort.bucket, content, member.stored.content)
            remade = replace(member, gates=(), labels=None) if scaled.remade else None
            rules[name] = _Zones(placer, remade, scaled.columns)
        if self.check_scale and (self.frozen or self.file):
            rules |= misfits(scaled, atlas, names)
        # A rule that prepares its sample anew reads the stored values.
        return Scheme(
            atlas.populations, rules, content, reads=() if scaled.remade else scaled.columns
        )

    @property
    def _content(self) -> str | None:
        return self._kept.get(self.model_dump_json())


def _default(field: str) -> Any:
    return Atlas.model_fields[field].default


@dataclass(frozen=True)
class _Zones:
    placer: Placer
    remade: Sample | None
    """The sample on the atlas's scale, if the cohort has it on another."""
    columns: tuple[int, ...]

    @property
    def key(self) -> str:
        return digest(self.placer.content, self.remade and self.remade.key)

    def __call__(self, block: Block) -> Labelled:
        values = block.values
        if self.remade:
            values = self.remade.prepare(block.stored).take(self.columns, axis=1)
        found = self.placer(values)
        members = self.placer.atlas.members([level.population for level in found])
        return Labelled(members, {"novel": int(is_novel(found).sum())})
