"""Control of false discoveries among many tests."""

import numpy as np
from numpy.typing import ArrayLike


def q_values(p: ArrayLike) -> np.ndarray:
    """Benjamini-Hochberg q-values. Missing p-values stay missing and do not count as tests."""
    p = np.asarray(p, dtype=np.float64)
    tests = np.count_nonzero(~np.isnan(p))
    falling = np.argsort(p)[:tests][::-1]
    q = np.full(len(p), np.nan)
    q[falling] = np.minimum.accumulate(p[falling] * tests / np.arange(tests, 0, -1))
    return q
