"""The cells that an atlas is fitted to, drawn from its reference samples."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np
import pandas as pd

from cytolake.atlas.levels import MOST_CELLS
from cytolake.atlas.manifest import Provenance
from cytolake.atlas.placing import WILDEST
from cytolake.atlas.scales import is_normalised, scale_of
from cytolake.cohort import Cohort
from cytolake.cohort.events import Events, Sample
from cytolake.engine.samples import Summary, pool_samples
from cytolake.errors import InputError, UsageError, suggest
from cytolake.prepare.spelling import marker_key
from cytolake.store.derived import Arrays
from cytolake.store.keys import digest

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Reference:
    provenance: Provenance
    cells: pd.DataFrame
    sample_of: np.ndarray
    members: np.ndarray
    """(cells, populations) of the label set that the cohort carries, if any."""

    @property
    def seed(self) -> int:
        """In the range that scikit-learn takes."""
        return self.provenance.seed % 2**32


@dataclass(frozen=True)
class Drawing:
    """Reference samples in the order of their contents, so that their names do not matter."""

    provenance: Provenance
    samples: list[Sample]
    columns: list[int]
    cells: int

    @classmethod
    def of(cls, cohort: Cohort, markers: Iterable[str], cells: int) -> "Drawing":
        """From all usable samples of a cohort that has the markers."""
        names = sorted(cohort.usable, key=lambda name: cohort.members[name].stored.content)
        samples, markers = [cohort.members[name] for name in names], spelled(cohort, markers)
        subjects = cohort.samples[cohort.design.subject] if cohort.design.subject else {}
        who = [(name,) if pd.isna(own := subjects.get(name)) else own for name in names]
        provenance = Provenance(
            markers=markers,
            preparation=scale_of(cohort, markers),
            within=tuple(name for _, name in cohort.narrowed),
            normalised=is_normalised(cohort),
            samples=tuple(sample.stored.content for sample in samples),
            donors=tuple(map(list(dict.fromkeys(who)).index, who)),
            seed=cohort.seed,
        )
        columns = [cohort.markers.index(marker) for marker in markers]
        return cls(provenance, samples, columns, max(1, min(cells, MOST_CELLS // len(samples))))

    @property
    def key(self) -> str:
        described = self.provenance.model_dump(mode="json")
        return digest(described, [sample.key for sample in self.samples], self.cells)

    def fit(self, label: str, function: Callable[[Reference], Result]) -> Result:
        """Run a function of the drawn cells on a worker."""
        on_draws = partial(_on_draws, self.provenance, function)
        draw = _Draw(events=self.cells, columns=tuple(self.columns))
        return pool_samples(label, self.samples, draw, fit=on_draws)


def spelled(cohort: Cohort, markers: Iterable[str]) -> tuple[str, ...]:
    """Markers as the cohort spells them, once each."""
    known = {marker_key(marker): marker for marker in cohort.markers}
    found: dict[str, None] = {}
    for marker in markers:
        if marker_key(marker) not in known:
            raise UsageError(f"There is no marker {marker!r}. {suggest(marker, cohort.markers)}")
        found[known[marker_key(marker)]] = None
    return tuple(found)


def restricted(cohort: Cohort, names: Iterable[str]) -> Cohort:
    members = {name: cohort.members[name] for name in names}
    return replace(cohort, samples=cohort.samples.loc[list(members)], members=members)


def widened(cohort: Cohort, markers: Iterable[str]) -> Cohort:
    """The cohort's own samples that have these markers, with the markers prepared."""
    wider = cohort.with_markers(markers)
    if not (names := [name for name in cohort.members if name in wider.members]):
        first = next(iter(cohort.members))
        reason = next(omission.reason for omission in wider.omissions if omission.name == first)
        raise InputError(f"No reference sample is left. {first}: {reason}")
    return restricted(wider, names)


class _Draw(Summary):
    name, version = "reference-cells", 1
    events: int
    columns: tuple[int, ...]

    def summarise(self, events: Events) -> Arrays:
        drawn = events.draw(self.events)
        return {"values": drawn.values.take(self.columns, axis=1), "members": drawn.members}


def _on_draws(
    provenance: Provenance, function: Callable[[Reference], Result], draws: list[Arrays]
) -> Result:
    values, members = (np.concatenate([d[part] for d in draws]) for part in ("values", "members"))
    sample_of = np.repeat(np.arange(len(draws), dtype=np.int32), [len(d["values"]) for d in draws])
    cells = pd.DataFrame(values.clip(-WILDEST, WILDEST), columns=list(provenance.markers))
    return function(Reference(provenance, cells, sample_of, members))
