"""Sharing a budget among classes, and choosing the positions of the events to read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from cytolake.errors import UsageError
from cytolake.store.bounded import Sampling
from cytolake.store.keys import digest


def allocate(
    class_totals: ArrayLike | Mapping[Any, int], budget: int = 20_000, *, minimum: int = 0
) -> np.ndarray:
    """The events to draw from each class, by largest remainders, with ties to the earlier class.

    Args:
        class_totals: The events in each class; or a table with such a row for each sample.
        budget: Events in all. With no more than that, every event is drawn.
        minimum: The fewest from a class that has so many. The others share what is left.

    Example::

        allocate([66439, 11773, 12768, 66, 3618, 449803], 20_000)
        # array([ 2441,   432,   469,     2,   133, 16523])
    """
    given = list(class_totals.values()) if isinstance(class_totals, Mapping) else class_totals
    totals = _counts(given, "The class totals", (1, 2))
    wanted, least = int(_counts(budget, "The budget")), int(_counts(minimum, "The minimum"))
    rows = [_allocate(row, wanted, least) for row in np.atleast_2d(totals).tolist()]
    return np.array(rows, np.int64).reshape(totals.shape)


def _counts(given: Any, what: str, dimensions: tuple[int, ...] = (0,)) -> np.ndarray:
    try:
        values = np.asarray(given, np.float64)
    except (ValueError, TypeError):
        values = np.array(np.nan)
    whole = (values >= 0) & (values < 2**53) & (values == np.floor(values))
    if values.ndim not in dimensions or not whole.all():
        shape = "a whole number" if dimensions == (0,) else "a list of whole numbers"
        raise UsageError(f"{what} must be {shape} of events, 0 or more.")
    return values.astype(np.int64)


def _allocate(totals: list[int], budget: int, minimum: int) -> list[int]:
    """In Python's integers, so that equal remainders are exactly equal."""
    if sum(totals) <= budget:
        return totals
    floors = [min(minimum, total) for total in totals]
    if sum(floors) > budget:
        raise UsageError(
            f"A minimum of {minimum:,} a class takes {sum(floors):,} events, and the budget is "
            f"{budget:,}. Lower the minimum or raise the budget."
        )
    shares, free = list(floors), list(range(len(totals)))
    while True:
        pool = sum(totals[k] for k in free)
        short = {k for k in free if budget * totals[k] < floors[k] * pool}
        if not short:
            break
        budget -= sum(floors[k] for k in short)
        free = [k for k in free if k not in short]
    for k in free:
        shares[k] = budget * totals[k] // pool
    by_remainder = sorted(free, key=lambda k: -(budget * totals[k] % pool))
    for k in by_remainder[: budget - sum(shares[k] for k in free)]:
        shares[k] += 1
    return shares


@dataclass(frozen=True)
class Plan:
    """One sample's design. A position counts events class by class, or in file order if blind."""

    sampling: Sampling
    totals: tuple[int, ...]
    content: str

    @cached_property
    def pools(self) -> list[int]:
        """The events in each pool that is drawn from by itself."""
        return [sum(self.totals)] if self.sampling.blind else list(self.totals)

    @cached_property
    def allotment(self) -> list[int]:
        return _allocate(self.pools, self.sampling.budget, self.sampling.minimum)

    @cached_property
    def weights(self) -> np.ndarray:
        """Of each class's events, averaging 1. All are 1 unless a minimum changed the allotment."""
        if self.allotment == _allocate(self.pools, self.sampling.budget, 0):
            return np.ones(len(self.totals))
        rate = sum(self.allotment) / sum(self.totals)
        return np.array(
            [rate * t / a if a else 1.0 for t, a in zip(self.totals, self.allotment, strict=True)]
        )

    def changed(self, **settings: Any) -> Self:
        return type(self)(self.sampling.model_copy(update=settings), self.totals, self.content)

    def picks(self, purpose: str = "draw") -> np.ndarray:
        """Rising positions. Another purpose replays the design under a fresh seed."""
        from cytolake.kernels.picks import pick  # numba is slow to import

        seed = np.uint64(int(digest(self.content, self.sampling.seed, purpose)[:16], 16))
        picks = np.empty(sum(self.allotment), np.int32 if sum(self.totals) < 2**31 else np.int64)
        pick(*self._stretches, self.sampling.strata is not None, seed, picks)
        return picks

    @cached_property
    def _stretches(self) -> tuple[np.ndarray, np.ndarray]:
        sizes: list[int] = []
        takes: list[int] = []
        for pool, share in zip(self.pools, self.allotment, strict=True):
            strata = _equal_parts(pool, max(1, min(self.sampling.strata or 1, share)))
            sizes += strata
            takes += _allocate(list(strata), share, 0)
        return np.array(sizes), np.array(takes)


def _equal_parts(total: int, parts: int) -> Sequence[int]:
    return [total * (part + 1) // parts - total * part // parts for part in range(parts)]
