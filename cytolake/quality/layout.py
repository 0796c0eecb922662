"""Which of a sample's stored channels each check reads, as far as its header tells."""

import re
from dataclasses import dataclass

from cytolake.cohort import Cohort
from cytolake.formats.recording import Channel
from cytolake.prepare import describe_channels
from cytolake.prepare.spelling import parse_channel

_CALCIUM_DYE = re.compile(
    r"(?<![a-z])(indo[- ]?1|fluo[- ]?[348]|fura[- ]?(2|red)|rhod[- ]?2|cal[- ]?(520|590|630)"
    r"|calbryte|calcium)(?!\d)",
    re.IGNORECASE,
)


class Inapplicable(Exception):  # noqa: N818 (it is no fault)
    """A check does not suit a sample. The message says why."""


@dataclass(frozen=True)
class Layout:
    channels: tuple[Channel, ...]
    labels: tuple[str, ...]
    detectors: tuple[int, ...]
    """Those that the analysed markers are made from."""
    scatter: tuple[int, ...]
    """Without widths, and without heights where there are areas."""
    clocks: tuple[int, ...]
    pulse: tuple[int, ...]
    """The area and the height of forward scatter, or nothing."""
    mass: bool
    processed: bool

    @property
    def signals(self) -> list[int]:
        return sorted({*self.detectors, *self.scatter})

    def require_steady_assay(self) -> None:
        for channel in self.channels:
            if dye := _CALCIUM_DYE.search(f"{channel.name}, {channel.marker}"):
                raise Inapplicable(f"{dye[0]} is a kinetic dye, whose change is the result.")

    def require_raw_light(self) -> None:
        if self.mass:
            raise Inapplicable("It does not apply to a mass cytometer.")
        if self.processed:
            raise Inapplicable("The values were processed before they were ingested.")


def layout_of(cohort: Cohort, sample: str) -> Layout | None:
    """None for arrays and merged tubes, which have no channels."""
    header, recipe = cohort.headers.get(sample), cohort.members[sample].recipe
    if header is None or recipe is None:
        return None
    infos = describe_channels(header, cohort.preparation.aliases)
    places = {info.key: place for place, info in enumerate(infos)}
    pulses = {n: parse_channel(i.label).pulse for n, i in enumerate(infos) if i.role == "scatter"}
    unwanted = ("width", "height") if "area" in pulses.values() else ("width",)
    measured = (n for n in recipe.sources.tolist() if infos[n].role not in ("time", "counter"))
    return Layout(
        channels=header.channels,
        labels=tuple(info.label for info in infos),
        detectors=tuple(measured),
        scatter=tuple(place for place, pulse in pulses.items() if pulse not in unwanted),
        clocks=tuple(place for place, info in enumerate(infos) if info.role == "time"),
        pulse=(places["fsca"], places["fsch"]) if {"fsca", "fsch"} <= places.keys() else (),
        mass=any(info.metal for info in infos),
        processed=recipe.expects == "transformed",
    )
