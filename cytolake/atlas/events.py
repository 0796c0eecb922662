"""Every event's place on an atlas, kept in the lake so that it is found once."""

import hashlib
from dataclasses import dataclass

import numpy as np

from cytolake.atlas.files import kept
from cytolake.atlas.frozen import FrozenAtlas
from cytolake.atlas.placing import Placement
from cytolake.store.bucket import Bucket
from cytolake.store.derived import SummaryStore

_VERSION = 2
"""Raise it, and `Atlas.version`, when the same atlas would place a cell differently."""


@dataclass(frozen=True)
class Placer:
    """Places the blocks of one sample, on a worker."""

    bucket: Bucket
    content: str
    """The atlas's hash."""
    sample: str
    """The sample's."""

    @property
    def atlas(self) -> FrozenAtlas:
        return kept(self.bucket, self.content)

    def __call__(self, values: np.ndarray) -> list[Placement]:
        store = SummaryStore(self.bucket, f"atlas-places-{_VERSION}-{self.content}")
        key = f"{self.sample}-{hashlib.sha256(values.tobytes()).hexdigest()[:32]}"
        if stored := store.load(key):
            levels = zip(stored["populations"], stored["measures"], strict=True)
            return [Placement(populations, *measures) for populations, measures in levels]
        found = self.atlas.placements(values)
        populations, measures = [level[0] for level in found], [level[1:] for level in found]
        store.save(key, {"populations": np.array(populations), "measures": np.array(measures)})
        return found
