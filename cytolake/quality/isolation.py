"""Samples that lie far from their batch, or from their subject's other visits.

A response to treatment moves a sample too. So a distance counts only if hardly any other sample has
moved as far, or if two subjects' samples seem to have changed places.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from cytolake.quality.layout import Inapplicable

_LEAST_PEERS = 6
_TIMES_USUAL, _TIMES_ASTRAY = 3, 2
_TIMES_THE_REST = 1.5
_RARE = 0.05

Found = Iterator[tuple[int, str]]


def far_from_batch(matrix: np.ndarray, batches: np.ndarray, names: Sequence[str]) -> Found:
    """`batches` numbers each sample's batch, with -1 for none."""
    if not (mates := _mates(matrix, batches, _LEAST_PEERS)):
        raise Inapplicable(f"No batch has {_LEAST_PEERS} samples.")
    places = np.concatenate([own for own, _ in mates])
    # The nearest quarter, so that the smaller of two arms is not called far.
    times = np.concatenate([_over_usual(gaps[:, len(own) // 4]) for own, gaps in mates])
    for at in np.flatnonzero(_exceptional(times)):
        yield places[at], f"It is {times[at]:.1f} times as far from its batch as is usual there."


def far_from_subject(
    matrix: np.ndarray, subjects: np.ndarray, names: Sequence[str], visits: np.ndarray | None = None
) -> Found:
    """A swapped tube resembles its true subject's other visits. Two samples of one visit that
    resemble each other have more likely responded alike.
    """
    if len(mates := _mates(matrix, subjects, 2)) < _LEAST_PEERS:
        raise Inapplicable(f"Fewer than {_LEAST_PEERS} subjects have several samples.")
    places = np.concatenate([own for own, _ in mates])
    nearest = np.concatenate([gaps[:, 0] for _, gaps in mates])
    times, usual = _over_usual(nearest), np.median(nearest)
    among: dict[int, int] = {}
    for place in places[nearest > _TIMES_ASTRAY * usual]:
        strangers = np.where(subjects != subjects[place], matrix[place], np.inf)
        if visits is not None and visits[place] >= 0:
            strangers[visits == visits[place]] = np.inf
        if strangers.min() < _TIMES_THE_REST * usual:
            among[place] = int(strangers.argmin())
    swapped = {
        place
        for place, other in among.items()
        for back, home in among.items()
        if (subjects[back], subjects[home]) == (subjects[other], subjects[place]) and back != other
    }
    for place, ratio, is_exceptional in zip(places, times, _exceptional(times), strict=True):
        detail = f"It is {ratio:.1f} times as far from its subject's other samples as is usual"
        if place in swapped:
            yield place, f"{detail}, and close to {names[among[place]]}. Were two tubes swapped?"
        elif is_exceptional:
            yield place, f"{detail}."


def _mates(matrix: np.ndarray, groups: np.ndarray, least: int) -> list[tuple[np.ndarray, ...]]:
    """For each large enough group, its places and each one's distances to the rest, rising."""
    members = (np.flatnonzero(groups == group) for group in range(groups.max() + 1))
    return [(m, np.sort(matrix[np.ix_(m, m)])[:, 1:]) for m in members if len(m) >= least]


def _over_usual(gaps: np.ndarray) -> np.ndarray:
    usual = np.median(gaps)
    return gaps / usual if usual > 0 else np.zeros(len(gaps))


def _exceptional(times: np.ndarray) -> np.ndarray:
    rest = np.sort(times)[-1 - max(2, int(_RARE * len(times)))]
    return times > max(_TIMES_USUAL, _TIMES_THE_REST * rest)
