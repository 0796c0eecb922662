"""Simulated blood mononuclear cells: their types, sizes and markers."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

# What a positive cell gives, in units of an 18-bit detector.
_POSITIVE = {
    "CD3": 14_000, "CD4": 12_000, "CD8": 22_000, "CD56": 7_000, "FoxP3": 5_000, "CCR7": 6_000,
    "CD45RA": 16_000, "CD45": 24_000, "CD19": 9_000, "CD14": 20_000, "CD38": 6_000,
    "HLA-DR": 11_000, "Viability": 26_000,
}  # fmt: skip
MARKERS = tuple(_POSITIVE)

_NEGATIVE = 0.004
_LEVELS = {"low": 0.12, "+": 1.0, "++": 2.2}


class CellType(NamedTuple):
    name: str
    population: str
    """Where the T-cell phenotype table puts it."""
    percent: float
    phenotype: str
    """Its markers, as `CD3 CD38:low`; the others are negative."""
    scatter: tuple[float, float] = (72_000, 21_000)


_T = "CD45 CD3"
_LARGE = (118_000, 68_000)
CELL_TYPES = (
    CellType("NK", "NK", 9, "CD45 CD56 CD45RA CD38", (78_000, 26_000)),
    CellType("NKT", "NKT", 2.5, f"{_T} CD56 CD8:low CD45RA:low"),
    CellType("Treg", "Treg", 2.5, f"{_T} CD4 FoxP3 CCR7:low HLA-DR:low"),
    CellType("CD4 naive", "CD4 naive", 15, f"{_T} CD4 CCR7 CD45RA CD38:low"),
    CellType("CD4 CM", "CD4 CM", 11, f"{_T} CD4 CCR7"),
    CellType("CD4 EM", "CD4 EM", 6.5, f"{_T} CD4"),
    CellType("CD4 EMRA", "CD4 EMRA", 1.2, f"{_T} CD4 CD45RA"),
    CellType("CD8 naive", "CD8 naive", 7.5, f"{_T} CD8 CCR7 CD45RA CD38:low"),
    CellType("CD8 CM", "CD8 CM", 2.5, f"{_T} CD8 CCR7"),
    CellType("CD8 EM", "CD8 EM", 5.5, f"{_T} CD8"),
    CellType("activated CD8 EM", "CD8 EM", 0.4, f"{_T} CD8 CD38:++ HLA-DR", (88_000, 28_000)),
    CellType("CD8 EMRA", "CD8 EMRA", 4, f"{_T} CD8 CD45RA"),
    CellType("double-negative T", "Other CD3+", 2.2, f"{_T} CD45RA:low"),
    CellType("B", "Other CD3-", 8.5, "CD45 CD19 HLA-DR CD45RA CCR7 CD38:low"),
    CellType("monocyte", "Other CD3-", 15, "CD45 CD14 HLA-DR CD38 CD4:low", _LARGE),
    CellType("dead", "dead", 2.5, "Viability CD45:low CD3:low", (42_000, 30_000)),
    CellType("debris", "debris", 2, "", (16_000, 7_000)),
)
ACTIVATED = [cell_type.name for cell_type in CELL_TYPES].index("activated CD8 EM")


def _expression(phenotype: str) -> list[float]:
    parts = (word.partition(":") for word in phenotype.split())
    levels = {marker: _LEVELS[level or "+"] for marker, _, level in parts}
    return [levels.get(marker, _NEGATIVE) for marker in MARKERS]


_LEVEL = np.array([_expression(cell_type.phenotype) for cell_type in CELL_TYPES])
_LOG_MEDIAN = np.log(_LEVEL * list(_POSITIVE.values()))
_LOG_SPREAD = np.where(_LEVEL < 1, 0.55, 0.3).astype(np.float32)
_SCATTER = np.array([cell_type.scatter for cell_type in CELL_TYPES], np.float32)
_SCATTER_SPREAD = np.array([0.06, 0.17], np.float32)

# Two hidden causes correlate a cell's markers: its size, and how activated it is.
_ACTIVATION = {"CD38": 0.25, "HLA-DR": 0.25, "CCR7": -0.15, "CD45RA": -0.15, "CD3": -0.05}
_LOADINGS = np.array(
    [[0.16] * len(MARKERS), [_ACTIVATION.get(marker, 0) for marker in MARKERS]], np.float32
)


class Cells(NamedTuple):
    types: np.ndarray
    """(cells,) indices into `CELL_TYPES`."""
    scatter: np.ndarray
    """(cells, 2) forward and side scatter."""
    markers: np.ndarray
    """(cells, markers) the light from each marker's dye."""


@dataclass(frozen=True)
class Blood:
    """The cells of one person at one time."""

    shares: np.ndarray
    """(types,) summing to 1."""
    log_medians: np.ndarray
    """(types, markers)"""

    @classmethod
    def typical(cls) -> "Blood":
        percent = np.array([cell_type.percent for cell_type in CELL_TYPES])
        return cls(percent / percent.sum(), _LOG_MEDIAN)

    def varied(self, random: np.random.Generator, amount: float) -> "Blood":
        """Other blood like this: `amount` is 1 between people, and less between visits."""
        shares = self.shares * random.lognormal(0, 0.2 * amount, len(CELL_TYPES))
        shift = random.normal(0, 0.06 * amount, len(MARKERS))
        return Blood(shares / shares.sum(), self.log_medians + shift)

    def activated(self, share: float) -> "Blood":
        """With activated CD8 effector-memory cells added, to make up `share` of the whole."""
        shares = self.shares * (1 - share)
        shares[ACTIVATED] += share
        return Blood(shares, self.log_medians)

    def draw(self, random: np.random.Generator, count: int) -> Cells:
        types = random.choice(len(CELL_TYPES), count, p=self.shares)
        hidden = random.standard_normal((count, 2), np.float32)
        logs = random.standard_normal((count, len(MARKERS)), np.float32)
        logs *= _LOG_SPREAD[types]
        logs += self.log_medians.astype(np.float32)[types]
        logs += hidden @ _LOADINGS
        shape = random.standard_normal((count, 2), np.float32) * _SCATTER_SPREAD
        scatter = _SCATTER[types] * np.exp(shape + 0.1 * hidden[:, :1])
        return Cells(types, scatter, np.exp(logs, out=logs))
