"""Choosing events by position, and finding them again as the chunks stream past.

The generator (SplitMix64) is written out because a frozen sample must be rebuilt bit for bit,
and NumPy does not promise the same draws from one release to the next.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from cytolake.kernels.jit import kernel

_ONE = np.uint64(1)


@kernel
def _below(state: np.ndarray, limit: int) -> int:
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = state[0]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return int((bits >> np.uint64(11)) * 2.0**-53 * limit)


@kernel
def _scatter(state: np.ndarray, first: int, size: int, picks: np.ndarray) -> None:
    """Floyd's draw without replacement, read off a bitmap so that it comes out sorted."""
    taken = np.zeros(size // 64 + 1, np.uint64)
    for last in range(size - len(picks), size):
        pick = _below(state, last + 1)
        if taken[pick >> 6] >> np.uint64(pick & 63) & _ONE:
            pick = last
        taken[pick >> 6] |= _ONE << np.uint64(pick & 63)
    filled = 0
    for place in range(len(taken)):
        word = taken[place]
        while word:
            picks[filled] = first + 64 * place + int(trailing_zeros(word))  # type: ignore[call-arg]
            word &= word - _ONE
            filled += 1


@kernel
def pick(
    sizes: np.ndarray, takes: np.ndarray, runs: bool, seed: np.uint64, picks: np.ndarray
) -> None:
    """Fill `picks` with rising positions: `takes[i]` from the i-th stretch of `sizes[i]`."""
    state = np.full(1, seed, np.uint64)
    first = filled = 0
    for stretch in range(len(sizes)):
        size, take = sizes[stretch], takes[stretch]
        if runs:
            start = first + _below(state, size - take + 1)
            for step in range(take):
                picks[filled + step] = start + step
        else:
            _scatter(state, first, size, picks[filled : filled + take])
        first += size
        filled += take


@kernel
def picked_rows(
    picks: np.ndarray, firsts: np.ndarray, counts: np.ndarray, order: np.ndarray
) -> np.ndarray:
    """The picked rows of a chunk, class by class.

    `order` lists its rows by class. Class k has `counts[k]` of them, from position `firsts[k]`.
    """
    begins, ends = np.searchsorted(picks, firsts), np.searchsorted(picks, firsts + counts)
    rows = np.empty((ends - begins).sum(), np.int64)
    filled = passed = 0
    for k in range(len(firsts)):
        for at in range(begins[k], ends[k]):
            rows[filled] = order[passed + picks[at] - firsts[k]]
            filled += 1
        passed += counts[k]
    return rows


@kernel
def strongest(members: np.ndarray) -> np.ndarray:
    """Each row's largest column, the last of equals; one past the columns for a row of zeros."""
    classes = np.empty(len(members), np.int16)
    for row in range(len(members)):
        best, found = 1e-30, members.shape[1]
        for column in range(members.shape[1]):
            if members[row, column] >= best:
                best, found = members[row, column], column
        classes[row] = found
    return classes
