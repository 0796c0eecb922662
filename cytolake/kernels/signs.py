"""Which side of each of several cuts an event lies on, as the bits of one number."""

import numpy as np

from cytolake.kernels.jit import kernel

MOST_CUTS = 63


def sign_codes(values: np.ndarray, columns: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """(n,) with bit j set where `values[:, columns[j]] > cuts[j]`; -1 where one is not finite."""
    codes = np.empty(len(values), np.int64)
    _encode(values, columns.astype(np.uint64), cuts, codes)
    return codes


@kernel
def _encode(values: np.ndarray, columns: np.ndarray, cuts: np.ndarray, codes: np.ndarray) -> None:
    for row in range(len(values)):
        code, finite = 0, True
        for bit in range(len(cuts)):
            value = values[row, columns[bit]]
            code |= (value > cuts[bit]) << bit
            finite &= abs(value) < np.inf
        codes[row] = code if finite else -1
