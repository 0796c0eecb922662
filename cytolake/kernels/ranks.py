"""Approximate ranks without sorting, by a table over the leading bits of each float32."""

import numpy as np

from cytolake.kernels.jit import kernel

_DROPPED = 16
"""The bits that remain tell apart values that differ by 0.8%."""
_CELLS = 1 << (32 - _DROPPED)
_OCTAVE = 1 << (23 - _DROPPED)
"""The cells that share a sign and an exponent. Most octaves hold no value."""
TOP = 255
"""The highest rank."""


@kernel
def rank_tables(bits: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """(columns, cells): each cell's mid-rank from 0 to `TOP` among (events, channels) values."""
    tables = np.empty((len(columns), _CELLS), np.uint8)
    counts, octaves = np.zeros(_CELLS, np.int32), _CELLS // _OCTAVE
    by_octave, scale = counts.reshape(octaves, _OCTAVE), TOP / (2 * len(bits))
    for place, column in enumerate(columns):
        for row in range(len(bits)):
            counts[bits[row, column] >> _DROPPED] += 1
        below, rank = 0, 0
        for order in range(octaves):
            negative = order < octaves // 2  # Those run backwards.
            octave = octaves - 1 - order if negative else order - octaves // 2
            own, table = by_octave[octave], tables[place, octave * _OCTAVE :][:_OCTAVE]
            occupied = np.int32(0)
            for cell in range(len(table)):
                table[cell] = rank
                occupied |= own[cell]
            for step in range(_OCTAVE if occupied else 0):
                cell = _OCTAVE - 1 - step if negative else step
                table[cell] = int((2 * below + own[cell]) * scale + 0.5)
                below += own[cell]
                own[cell] = 0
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
