"""A pooled draw from a cohort, on which its defaults are fitted."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from cytolake.cohort.events import Events, Sample
from cytolake.engine.samples import Summary, pool_samples
from cytolake.errors import InputError
from cytolake.store.derived import Arrays

Result = TypeVar("Result")

POOLED_SAMPLES = 200
POOLED_EVENTS = 100_000
LEAST_EVENTS_A_SAMPLE = 1_000


class StoredDraw(Summary):
    """Stored values of every channel, so that one draw serves any preparation."""

    name, version = "draw", 1
    events: int

    def summarise(self, events: Events) -> Arrays:
        return {"stored": events.draw(self.events, usable_only=False).stored}


def pool_members(samples: Iterable[Sample]) -> list[Sample]:
    """Hash order picks samples at random, and the same ones whatever they are called."""
    unlabelled = (replace(sample, labels=None) for sample in samples)
    by_key = {(sample.stored.content, sample.key): sample for sample in unlabelled}
    return [by_key[key] for key in sorted(by_key)[:POOLED_SAMPLES]]


def fit_to_stored(members: Sequence[Sample], fit: Callable[[list[np.ndarray]], Result]) -> Result:
    """`fit` of a draw of each member's stored values, run on a worker."""
    draw = StoredDraw(events=max(LEAST_EVENTS_A_SAMPLE, POOLED_EVENTS // len(members)))
    unprepared = [replace(member, recipe=None, adjustment=None) for member in members]
    return pool_samples("Choosing defaults", unprepared, draw, fit=partial(_on_stored, fit))


def fit_to_pooled(samples: Iterable[Sample], fit: Callable[[np.ndarray], Result]) -> Result:
    """`fit` of the (events, columns) pool of usable prepared events, run on a worker."""
    members = pool_members(samples)
    return fit_to_stored(members, partial(_on_prepared, members, fit))


def tidy(value: float, scale: float) -> float:
    """A fitted value, rounded to a ten-thousandth or so of its scale for people to read."""
    digits = 3 - math.floor(math.log10(scale)) if scale > 0 else 12
    return round(float(value), digits) + 0.0  # never -0.0


def _on_stored(fit: Callable[[list[np.ndarray]], Result], draws: list[Arrays]) -> Result:
    return fit([draw["stored"] for draw in draws])


def _on_prepared(
    members: Sequence[Sample], fit: Callable[[np.ndarray], Result], draws: list[np.ndarray]
) -> Result:
    pool = np.concatenate([m.prepare(draw) for m, draw in zip(members, draws, strict=True)])
    pool = pool[np.isfinite(pool).all(axis=1)]
    if not len(pool):
        raise InputError(
            "Almost no event has a finite value in every marker. Leave the markers that hold "
            "NaN out of `markers`."
        )
    return fit(pool)
