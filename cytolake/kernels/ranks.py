"""Approximate ranks without sorting, by a table over the leading bits of each float32."""

import numpy as np

from cytolake.kernels.jit import kernel

_DROPPED = 16
"""The bits that remain tell apart values that differ by 0.8%."""
_CELLS = 1 << (32 - _DROPPED)
TOP = 255
"""The highest rank."""


@kernel
def rank_tables(bits: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """(columns, cells): each cell's mid-rank from 0 to `TOP` among (events, channels) values."""
    tables = np.empty((len(columns), _CELLS), np.uint8)
    counts = np.empty(_CELLS, np.int32)
    scale, half = TOP / (2 * len(bits)), _CELLS // 2
    for place, column in enumerate(columns):
        counts[:] = 0
        for row in range(len(bits)):
            counts[bits[row, column] >> _DROPPED] += 1
        below, rank = 0, 0
        for order in range(_CELLS):
            cell = _CELLS - 1 - order if order < half else order - half  # Negatives run backwards.
            tables[place, cell] = rank
            if counts[cell]:
                tables[place, cell] = int((2 * below + counts[cell]) * scale + 0.5)
                below += counts[cell]
                rank = int(2 * below * scale + 0.5)
    return tables


@kernel
def add_ranks(
    bits: np.ndarray,
    columns: np.ndarray,
    tables: np.ndarray,
    first: int,
    width: int,
    sums: np.ndarray,
) -> None:
    """Add a chunk that starts at event `first` to the (runs of `width` events, columns) sums."""
    start = 0
    while start < len(bits):
        run = (first + start) // width
        stop = min((run + 1) * width - first, len(bits))
        rows = bits[start:stop]
        for place in range(len(columns)):
            table, values, total = tables[place], rows[:, columns[place]], 0
            for row in range(len(values)):
                total += table[values[row] >> _DROPPED]
            sums[run, place] += total
        start = stop


@kernel
def any_equal(values: np.ndarray, columns: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """For each event, whether any of these columns holds its wanted value."""
    found = np.empty(len(values), np.bool_)
    for row in range(len(values)):
        hit = False
        for place in range(len(columns)):
            hit |= values[row, columns[place]] == wanted[place]
        found[row] = hit
    return found


def as_bits(values: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(values, np.float32).view(np.uint32)
