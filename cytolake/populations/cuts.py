"""The cuts between a marker's levels (`-`, `low`, `+`, `++`), and where to put them."""

from collections.abc import Collection
from typing import Self

import numpy as np
from pydantic import model_validator

from cytolake.kernels.valleys import positivity_threshold
from cytolake.populations.thresholds import readable
from cytolake.settings import Settings

CUTS = ("low", "positive", "bright")


class Cuts(Settings):
    """The values, on the prepared scale, above which each level begins."""

    low: float | None = None
    """Between `-` and `low`."""
    positive: float | None = None
    """Below `+`."""
    bright: float | None = None
    """Between `+` and `++`."""

    @model_validator(mode="after")
    def _rising(self) -> Self:
        if (given := list(self.given.values())) != sorted(given):
            raise ValueError("the cuts must rise from low to positive to bright")
        return self

    @property
    def given(self) -> dict[str, float]:
        return {name: value for name, value in self if value is not None}


def given_cuts(cuts: Cuts | float | None) -> dict[str, float]:
    """A plain number is the cut below `+`."""
    return cuts.given if isinstance(cuts, Cuts) else {} if cuts is None else {"positive": cuts}


def suggest_cuts(
    values: np.ndarray, wanted: Collection[str], given: dict[str, float]
) -> tuple[dict[str, float], dict[str, str]]:
    """The wanted cuts of one marker's pooled values, and how each new one was found."""
    cuts, how = dict(given), {}

    def between(name: str) -> np.ndarray:
        at = CUTS.index(name)
        floor = max((cuts[other] for other in CUTS[:at] if other in cuts), default=-np.inf)
        ceiling = min((cuts[other] for other in CUTS[at:] if other in cuts), default=np.inf)
        inside = values[(values > floor) & (values <= ceiling)]
        return inside if len(inside) else np.array([floor if floor > -np.inf else ceiling])

    def place(name: str, value: float, method: str) -> None:
        rounded = readable(value, values)
        at = CUTS.index(name)
        rounded = max([rounded, *(cuts[other] for other in CUTS[:at] if other in cuts)])
        cuts[name] = min([rounded, *(cuts[other] for other in CUTS[at:] if other in cuts)])
        how[name] = method

    if not cuts.keys() & {"low", "positive"}:
        main, method = positivity_threshold(pool := between("positive"))
        # Dim events lie above the main cut, unless a second valley shows them below it.
        is_upper = "low" not in wanted or _valley(pool[pool <= main]) is not None
        place("positive" if is_upper else "low", main, method)
    for name in (name for name in CUTS if name in wanted and name not in cuts):
        pool = between(name)
        if (valley := _valley(pool)) is not None:
            place(name, valley, "a second valley")
        elif name == "bright":
            place(name, float(np.median(pool)), "the median of the positive events")
        else:
            neighbour = cuts["low" if name == "positive" else "positive"]
            middle = (neighbour + float(np.median(pool))) / 2
            place(name, middle, "halfway from the other cut to the median beyond")
    return {name: cuts[name] for name in CUTS if name in cuts}, how


def _valley(values: np.ndarray) -> float | None:
    threshold, method = positivity_threshold(values)
    return threshold if is_valley(method) else None


def is_valley(method: str) -> bool:
    return "valley" in method
