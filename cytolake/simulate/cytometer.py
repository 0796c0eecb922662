"""A simulated flow cytometer: spillover, gains, autofluorescence, noise, doublets and clogs."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cytolake.formats.recording import Channel, Spillover
from cytolake.simulate.blood import MARKERS, Cells

RANGE = 262_144
TIME_STEP = 0.01
"""Seconds in a unit of the time channel."""

_EVENTS_A_SECOND = 400
_DOUBLET_SHARE = 0.015
_CLOG_CHANCE = 0.1
"""Of a tube that runs for long enough."""
_CLOG_AFTER_EVENTS = 10_000
_CLOG_SHARE, _CLOG_DIMMING = 0.06, 0.4


class _Dye(NamedTuple):
    detector: str
    laser: int
    emission: int
    """Both in nanometres."""


_DYES = {
    "CD3": _Dye("BUV395-A", 355, 395),
    "CD4": _Dye("BUV737-A", 355, 737),
    "CD8": _Dye("BV785-A", 405, 785),
    "CD56": _Dye("BV605-A", 405, 605),
    "FoxP3": _Dye("PE-A", 561, 578),
    "CCR7": _Dye("BV421-A", 405, 421),
    "CD45RA": _Dye("FITC-A", 488, 520),
    "CD45": _Dye("BV510-A", 405, 510),
    "CD19": _Dye("PE-Cy7-A", 561, 780),
    "CD14": _Dye("PerCP-Cy5-5-A", 488, 695),
    "CD38": _Dye("APC-A", 640, 660),
    "HLA-DR": _Dye("BV711-A", 405, 711),
    "Viability": _Dye("APC-Cy7-A", 640, 780),
}
DETECTORS = tuple(_DYES[marker].detector for marker in MARKERS)
CHANNELS = (
    *(Channel(name, range=RANGE) for name in ("FSC-A", "FSC-H", "SSC-A", "SSC-H")),
    *(Channel(_DYES[marker].detector, marker, RANGE) for marker in MARKERS),
    Channel("Time", range=RANGE),
)

_LASER = np.array([_DYES[marker].laser for marker in MARKERS])
_EMISSION = np.array([_DYES[marker].emission for marker in MARKERS])
# For each unit of side scatter. Cells glow most in the green.
_AUTOFLUORESCENCE = (0.001 + 0.005 * np.exp(-(((_EMISSION - 510) / 80) ** 2))).astype(np.float32)


@dataclass(frozen=True)
class Cytometer:
    matrix: np.ndarray
    """(dyes, detectors) spillover, with a unit diagonal."""
    gains: np.ndarray
    """(dyes,) the site's batch effect, which compensation does not remove."""
    scatter_gains: np.ndarray

    @classmethod
    def built(cls, random: np.random.Generator) -> "Cytometer":
        # A dye's spectrum has a long red tail, and other lasers excite it a little.
        redder = _EMISSION[None, :] - _EMISSION[:, None]
        overlap = np.exp(-np.abs(redder) / np.where(redder > 0, 110, 45))
        matrix = overlap * np.where(_LASER[:, None] == _LASER[None, :], 0.45, 0.08)
        matrix = np.round(matrix * random.lognormal(0, 0.25, matrix.shape), 4)
        np.fill_diagonal(matrix, 1)
        return cls(matrix, random.lognormal(0, 0.2, len(MARKERS)), random.lognormal(0, 0.05, 2))

    @property
    def spillover(self) -> Spillover:
        values = tuple(map(tuple, self.matrix.tolist()))
        return Spillover(DETECTORS, DETECTORS, values, "$SPILLOVER")

    def acquire(
        self, random: np.random.Generator, cells: Cells, staining: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Uncompensated (events, channels) values, and which events are doublets.

        `staining` scales each dye: 1 for a good stain, and 0 for none.
        """
        count = len(cells.types)
        doublets = random.random(count) < _DOUBLET_SHARE
        partners = random.integers(count, size=int(doublets.sum()))
        # Two cells in line add their areas, but give a pulse no higher than the larger's.
        area, height = cells.scatter.copy(), cells.scatter.copy()
        area[doublets] += cells.scatter[partners]
        height[doublets] = np.maximum(height[doublets], cells.scatter[partners])
        height *= 0.86 + 0.02 * random.standard_normal((count, 2), np.float32)

        light = cells.markers @ ((staining * self.gains)[:, None] * self.matrix).astype(np.float32)
        light[doublets] += light[partners]
        light += area[:, 1:] * _AUTOFLUORESCENCE
        # Photon noise grows with the light; the electronics add a constant.
        light += random.standard_normal(light.shape, np.float32) * np.sqrt(6 * light + 45**2)

        events = np.empty((count, len(CHANNELS)), np.float32)
        events[:, 0:4:2] = area * self.scatter_gains
        events[:, 1:4:2] = height * self.scatter_gains
        events[:, 4:-1] = light
        np.minimum(events, RANGE - 1, out=events)
        seconds = random.exponential(1 / _EVENTS_A_SECOND, count).cumsum()
        events[:, -1] = np.floor(seconds / TIME_STEP)
        events[_clog(random, count), :-1] *= _CLOG_DIMMING
        return events, doublets


def _clog(random: np.random.Generator, count: int) -> slice:
    """The events that a clog pushes off the laser's focus: in most tubes, none."""
    chance, place = random.spawn(1)[0].random(2)  # A stream of its own moves no other event.
    if count < _CLOG_AFTER_EVENTS or chance >= _CLOG_CHANCE:
        return slice(0)
    start = int((0.1 + 0.7 * place) * count)
    return slice(start, start + int(_CLOG_SHARE * count))
