"""Merging one sample's tubes, which share some markers, by nearest neighbour.

An event takes each marker that its tube lacks from the most similar event of a tube that has it.
Such values were never measured on that cell: they
hold only what the shared markers predict.
"""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cytolake.errors import InputError, UsageError, some, suggest
from cytolake.prepare.spelling import marker_key, natural_order

if TYPE_CHECKING:
    from cytolake.kernels.neighbours import Index

MIN_SHARED = 2
"""One marker cannot tell which cells are alike."""


class Tube(NamedTuple):
    """A bounded draw of one tube's prepared events."""

    markers: Sequence[str]
    events: np.ndarray
    """(n, markers)."""


@dataclass(frozen=True, eq=False)
class _Donation:
    """What one tube gives to another. Columns are places in the union of markers."""

    shared: list[int]
    given: list[int]
    index: "Index"
    values: np.ndarray
    """(indexed events, given)."""


@dataclass(frozen=True, eq=False)
class MergedTubes:
    """Completes any block of any tube to the union of the markers. Made by `merge_tubes`."""

    markers: tuple[str, ...]
    _measured: dict[str, list[int]]
    _donations: dict[str, list[_Donation]]

    def imputed(self, tube: str) -> np.ndarray:
        """(markers,) booleans: which columns this tube did not measure."""
        return ~np.isin(np.arange(len(self.markers)), self._columns(tube))

    def complete(self, tube: str, events: np.ndarray) -> np.ndarray:
        """(n, the tube's markers) prepared events as (n, markers), row by row.

        Measured values are kept. An event with a shared marker missing is given NaN.
        """
        from cytolake.kernels.neighbours import nearest

        measured = self._columns(tube)
        _check_shape(tube, events, len(measured))
        merged = np.full((len(events), len(self.markers)), np.nan)
        merged[:, measured] = events
        for donation in self._donations[tube]:
            shared = merged[:, donation.shared]
            rows = np.flatnonzero(np.isfinite(shared).all(axis=1))
            if len(rows):
                donors, _ = nearest(donation.index, np.ascontiguousarray(shared[rows]))
                merged[rows[:, None], donation.given] = donation.values[donors]
        return merged

    def _columns(self, tube: str) -> list[int]:
        if tube not in self._measured:
            raise UsageError(f"There is no tube {tube!r}. {suggest(tube, self._measured)}")
        return self._measured[tube]


def merge_tubes(tubes: Mapping[str, Tube]) -> MergedTubes:
    """Plan the merge of a sample's tubes, all prepared with the same transform.

    A missing marker comes from the tube that has it and shares the most markers. Markers from
    one tube come from one of its events, which keeps their co-expression.
    """
    spellings = sorted((m for tube in tubes.values() for m in tube.markers), key=natural_order)
    labels = {marker_key(marker): marker for marker in spellings}
    markers, places = tuple(labels.values()), {key: place for place, key in enumerate(labels)}
    measured = {name: [places[marker_key(m)] for m in t.markers] for name, t in tubes.items()}
    draws = {}
    for name, tube in tubes.items():
        _check_shape(name, tube.events, len(tube.markers))
        if len(set(measured[name])) < len(tube.markers):
            raise InputError(f"The tube {name!r} lists a marker twice. Keep one of its columns.")
        draws[name] = _draw(tube.events, measured[name], len(markers))
    # Ties between donors go by their content, so that the tubes' names and order play no part.
    donors = sorted((d for d in draws.values() if len(d.events)), key=_Draw.precedence)
    donations = {name: _donations(name, draws[name], donors, markers) for name in tubes}
    return MergedTubes(markers, measured, donations)


class _Draw(NamedTuple):
    columns: set[int]
    events: np.ndarray
    """(complete events, the union of markers), NaN in the columns that were not measured."""

    def precedence(self) -> tuple[int, bytes]:
        return -len(self.events), hashlib.sha256(self.events.tobytes()).digest()


def _draw(events: np.ndarray, columns: list[int], markers: int) -> _Draw:
    complete = events[np.isfinite(events).all(axis=1)]
    spread = np.full((len(complete), markers), np.nan)
    spread[:, columns] = complete
    return _Draw(set(columns), spread)


def _donations(
    name: str, receiver: _Draw, donors: Sequence[_Draw], markers: Sequence[str]
) -> list[_Donation]:
    from cytolake.kernels.neighbours import build_index

    lacking, donations = set(range(len(markers))) - receiver.columns, []
    for donor in sorted(donors, key=lambda donor: -len(donor.columns & receiver.columns)):
        shared, given = sorted(donor.columns & receiver.columns), sorted(donor.columns & lacking)
        if given and len(shared) >= MIN_SHARED:
            index = build_index(np.ascontiguousarray(donor.events[:, shared]))
            donations.append(_Donation(shared, given, index, donor.events[:, given]))
            lacking -= donor.columns
    if lacking:
        raise InputError(
            f"The tube {name!r} cannot be given {some(markers[c] for c in sorted(lacking))}: no "
            f"tube that has events of them shares {MIN_SHARED} markers with it. Name scatter "
            "among the markers, or analyse the tubes apart."
        )
    return donations


def _check_shape(tube: str, events: np.ndarray, markers: int) -> None:
    if events.ndim != 2 or events.shape[1] != markers:
        raise InputError(
            f"The tube {tube!r} has {markers} markers, but its events have the shape "
            f"{events.shape}. Pass one column for each marker."
        )
