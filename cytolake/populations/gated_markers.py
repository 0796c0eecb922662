"""The prepared markers that typed gates and plots name, whether or not the cohort analyses them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from cytolake.cohort import Cohort
from cytolake.errors import InputError, suggest
from cytolake.gating.coordinates import Coordinates, find_place, missing_channel
from cytolake.gating.hierarchy import Axis
from cytolake.populations.channels import only
from cytolake.prepare import NoTransform, describe_channels
from cytolake.prepare.spelling import marker_key
from cytolake.prepare.transforms import BaseTransform


@dataclass(frozen=True, eq=False)
class _PartlyAdjusted(Coordinates):
    """The recipe knows nothing of normalisation, so analysed markers come from prepared values."""

    analysed: Mapping[Axis, int] = field(default_factory=dict)

    def __call__(self, stored: np.ndarray, prepared: np.ndarray) -> np.ndarray:
        found = super().__call__(stored, prepared)
        for axis, place in self.analysed.items():
            found[self.rows[axis]] = prepared[:, place]
        return found


class GatedMarkers:
    """A name is a marker in any plain spelling, or the channel that carries one."""

    def __init__(self, cohort: Cohort, names: Iterable[str]) -> None:
        self.cohort = cohort.unprojected
        aliases = cohort.preparation.aliases
        panels = {header.channels: header for header in cohort.headers.values()}
        self._infos = {key: describe_channels(header, aliases) for key, header in panels.items()}
        markers = {name: self.marker(name) for name in names}
        self.wider = cohort.with_markers(markers.values())
        keys = [marker_key(marker) for marker in self.wider.markers]
        self.places = {name: keys.index(marker_key(marker)) for name, marker in markers.items()}

    def marker(self, name: str) -> str:
        analysed = {marker_key(marker): marker for marker in self.cohort.markers}
        if marker_key(name) in analysed:
            return analysed[marker_key(name)]
        carried = {
            infos[place].key: infos[place].label
            for infos in self._infos.values()
            if (place := find_place(name, infos)) is not None
        }
        if not carried:
            known = [*self.cohort.markers, *(i.label for s in self._infos.values() for i in s)]
            raise InputError(f"No sample has the marker {name!r}. {suggest(name, known)}")
        if len(carried) > 1:
            markers = " or ".join(sorted(carried.values()))
            raise InputError(f"Depending on the sample, {name} carries {markers}. Name the marker.")
        key, label = carried.popitem()
        return analysed.get(key, label)

    def transform_of(self, name: str) -> BaseTransform:
        marker = self.wider.markers[self.places[name]]
        return self.wider.preparation.transform_of(marker) or NoTransform()

    def coordinates(self, axes: Sequence[Axis], sample: str) -> Coordinates:
        places = {axis: self.places[axis.channel] for axis in axes}
        titles = {axis: self.wider.markers[place] for axis, place in places.items()}
        if self.wider.markers == self.cohort.markers:
            return Coordinates(places, titles)
        member = self.wider.members.get(sample)
        if member is None:
            raise self._lacking(sample)
        if not member.recipe or member.stored.content != self.cohort.members[sample].stored.content:
            raise InputError("Merged tubes hold only the analysed markers. Add these to `markers`.")
        used = sorted(set(places.values()))
        narrow = only(member.recipe, used)
        columns = {axis: used.index(place) for axis, place in places.items()}
        if not member.adjustment:
            return Coordinates(columns, titles, narrow)
        analysed = {axis: at for axis, at in places.items() if at < len(self.cohort.markers)}
        return _PartlyAdjusted(columns, titles, narrow, analysed=analysed)

    def _lacking(self, sample: str) -> InputError:
        header = self.cohort.headers.get(sample)
        infos = self._infos[header.channels] if header else []
        for marker in self.wider.markers[len(self.cohort.markers) :]:
            if infos and marker_key(marker) not in {info.key for info in infos}:
                return missing_channel(marker, infos)
        reasons = (o.reason for o in self.wider.omissions if o.name == sample)
        return InputError(next(reasons, "It cannot be prepared on the gated markers."))
