"""Whether streams of events hold the same events, judged in bounded memory."""

from collections import Counter

import numpy as np

KEPT_HASHES = 2**20
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def row_hashes(events: np.ndarray) -> np.ndarray:
    """64 bits an event, equal for equal values whatever their type."""
    hashes = np.zeros(len(events), np.uint64)
    for column in events.T:
        hashes ^= column.astype(np.float64).view(np.uint64)
        hashes ^= hashes >> np.uint64(32)
        hashes *= _MIXER
    return hashes


class Overlaps:
    """Keeps the events whose hashes lie below a falling bound: a fair draw of every stream."""

    def __init__(self) -> None:
        self._bound = np.uint64(2**64 - 1)
        self._kept: list[tuple[str, np.ndarray]] = []

    def add(self, stream: str, events: np.ndarray) -> None:
        hashes = np.unique(row_hashes(events))
        self._kept.append((stream, hashes[hashes <= self._bound]))
        while self._bound and sum(len(kept) for _, kept in self._kept) > KEPT_HASHES:
            self._bound >>= np.uint64(1)
            self._kept = [(name, kept[kept <= self._bound]) for name, kept in self._kept]

    def worst(self) -> tuple[float, tuple[str, ...]]:
        """The share of events that another stream has too, and the pair with most in common."""
        if not self._kept:
            return 0.0, ()
        names = sorted({name for name, _ in self._kept})
        streams = [
            np.unique(np.concatenate([kept for name, kept in self._kept if name == stream]))
            for stream in names
        ]
        hashes = np.concatenate(streams)
        order = np.argsort(hashes, kind="stable")
        owners = np.repeat(np.arange(len(names)), list(map(len, streams)))[order]
        repeats = np.flatnonzero(np.diff(hashes[order]) == 0)
        if not len(repeats):
            return 0.0, ()
        pairs = Counter(zip(owners[repeats].tolist(), owners[repeats + 1].tolist(), strict=True))
        [(pair, _)] = pairs.most_common(1)
        return len(repeats) / (len(hashes) - len(repeats)), tuple(names[at] for at in pair)
