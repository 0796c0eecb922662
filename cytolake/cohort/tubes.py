"""A specimen that was stained in several tubes, as one sample with all of their markers."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from cytolake.cohort.events import Sample
from cytolake.errors import InputError, some
from cytolake.prepare.spelling import marker_key, natural_order
from cytolake.prepare.tubes import MIN_SHARED, MergedTubes, Tube, merge_tubes
from cytolake.store.bucket import Bucket
from cytolake.store.entries import OWN_COLUMNS
from cytolake.store.keys import digest

DONOR_EVENTS = 100_000
"""The most events of a tube among which the other tubes' events look for their neighbour."""
ALGORITHM = 1


@dataclass(frozen=True)
class MergedEvents:
    """The prepared events of all of a specimen's tubes, read like one sample's stored events."""

    tubes: tuple[Sample, ...]
    """Each with a recipe for the markers that it has, in the order of their keys."""
    markers: tuple[str, ...]

    @property
    def bucket(self) -> Bucket:
        return self.tubes[0].bucket

    @cached_property
    def content(self) -> str:
        tubes = [
            (tube.key, [self.markers.index(m) for m in _measured(tube)]) for tube in self.tubes
        ]
        return digest(ALGORITHM, tubes)

    @property
    def rows(self) -> int:
        return sum(self.chunk_sizes)

    @property
    def columns(self) -> int:
        return len(self.markers)

    @property
    def chunk_sizes(self) -> tuple[int, ...]:
        return tuple(size for tube in self.tubes for size in tube.stored.chunk_sizes)

    def chunk(self, number: int) -> np.ndarray:
        tube, own_number = self._places[number]
        merged = self._merged.complete(tube.key, tube.prepare(tube.stored.chunk(own_number)))
        return merged.take([self._merged.markers.index(marker) for marker in self.markers], axis=1)

    def imputed(self, number: int) -> list[str]:
        """The markers that the events of a chunk borrowed from another tube."""
        measured = _measured(self._places[number][0])
        return [marker for marker in self.markers if marker not in measured]

    @cached_property
    def _places(self) -> list[tuple[Sample, int]]:
        return [(tube, n) for tube in self.tubes for n in range(len(tube.stored.chunk_sizes))]

    @cached_property
    def _merged(self) -> MergedTubes:
        return merge_tubes(
            {t.key: Tube(_measured(t), t.open().draw(DONOR_EVENTS).values) for t in self.tubes}
        )


def merged_sample(tubes: Sequence[Sample], markers: Sequence[str]) -> Sample:
    """Raises `InputError` where a tube cannot be given every marker."""
    panels = [set(_measured(tube)) for tube in tubes]
    if lacking := [marker for marker in markers if not any(marker in own for own in panels)]:
        raise InputError(f"None of its tubes has {some(lacking)}.")
    for own in panels:
        reachable = own.union(*(other for other in panels if len(own & other) >= MIN_SHARED))
        if lacking := [marker for marker in markers if marker not in reachable]:
            raise InputError(
                f"Its tubes share fewer than {MIN_SHARED} markers, so {some(lacking)} cannot be "
                "imputed. Add scatter to `markers`."
            )
    events = MergedEvents(tuple(sorted(tubes, key=lambda tube: tube.key)), tuple(markers))
    return Sample(events, None, tubes[0].seed)


def common_markers(specimens: Sequence[Sequence[str]]) -> tuple[str, ...]:
    """The markers that at least half of the specimens have in one tube or another."""
    uses = Counter(marker for markers in specimens for marker in markers)
    spelling = {marker_key(m): m for m in sorted(uses, key=lambda m: (uses[m], m))}
    holders = Counter(key for markers in specimens for key in set(map(marker_key, markers)))
    common = (spelling[key] for key, count in holders.items() if 2 * count >= len(specimens))
    return tuple(sorted(common, key=natural_order))


def disputes(tubes: pd.DataFrame, specimen_of: Mapping[str, str]) -> pd.DataFrame:
    """By specimen and column of the sheet, whether its tubes disagree.

    Columns on which all do, such as the tube's number, describe no specimen and are left out.
    """
    grouped = tubes.drop(columns=list(OWN_COLUMNS)).groupby(pd.Series(specimen_of, name="sample"))
    disputed, compared = grouped.nunique().gt(1), grouped.count().gt(1)
    return disputed.loc[:, ~disputed.any() | (compared & ~disputed).any()]


def specimens_table(
    tubes: pd.DataFrame, specimen_of: Mapping[str, str], members: Mapping[str, Sample]
) -> pd.DataFrame:
    """A row for each specimen, with the sheet's values on which its tubes agree."""
    grouped = tubes.groupby(pd.Series(specimen_of, name="sample"))
    disputed = disputes(tubes, specimen_of).loc[list(members)]
    table = grouped[list(disputed)].first().loc[list(members)].mask(disputed)
    table.insert(0, "events", [member.size for member in members.values()])
    return table.assign(
        source=grouped["source"].agg("; ".join),
        content=[member.stored.content for member in members.values()],
        duplicate_of=None,
        repairs=grouped["repairs"].agg(lambda repairs: " ".join(filter(None, repairs))),
    )


def _measured(tube: Sample) -> tuple[str, ...]:
    assert tube.recipe is not None
    return tube.recipe.markers
