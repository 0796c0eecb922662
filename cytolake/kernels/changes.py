"""L1 distances between rows."""

import numpy as np

from cytolake.kernels import simd
from cytolake.kernels.jit import kernel
from cytolake.kernels.simd import WIDTH, load


def summed_changes(rows: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """The sum of |a - b| for (m, 2) positions in `rows`. No pair affects another."""
    count, length = rows.shape
    padded = simd.zeros((count, length + -length % WIDTH), np.float64)
    padded[:, :length] = rows
    sums = np.empty(len(pairs))
    _sum_changes(padded, np.ascontiguousarray(pairs, np.int64), sums)
    return sums


@kernel
def _sum_changes(rows: np.ndarray, pairs: np.ndarray, sums: np.ndarray) -> None:
    for pair in range(len(pairs)):
        first, second, total = pairs[pair, 0], pairs[pair, 1], simd.splat(0.0)
        for j in range(0, rows.shape[1], WIDTH):
            change = load(rows, (first, j)) - load(rows, (second, j))
            total += max(change, 0.0 - change)
        sums[pair] = simd.total(total)
