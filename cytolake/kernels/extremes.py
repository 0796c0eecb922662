"""The least and the greatest distance between two sets of points, without their matrix."""

import math

import numpy as np

from cytolake.kernels import simd
from cytolake.kernels.jit import kernel
from cytolake.kernels.simd import WIDTH, load


def distance_range(x: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """Between (n, p) and (m, p) points, to about a millionth of the greatest."""
    middle = (x.mean(axis=0) + y.mean(axis=0)) / 2
    x, y = x - middle, y - middle
    scale = float(max(np.abs(x).max(), np.abs(y).max())) or 1.0
    # Repeating points fills the last rows and lanes, and changes neither extreme.
    rows = (x / scale).astype(np.float32).take(range(len(x) + len(x) % 2), axis=0, mode="clip")
    columns = simd.zeros((y.shape[1], len(y) + -len(y) % WIDTH), np.float32)
    columns[:] = (y / scale).take(np.arange(columns.shape[1]), axis=0, mode="clip").T
    least, greatest = _squared_range(rows, columns)
    return scale * math.sqrt(least), scale * math.sqrt(greatest)


@kernel
def _squared_range(rows: np.ndarray, columns: np.ndarray) -> tuple[float, float]:
    zero = simd.splat(np.float32(0))
    least, greatest = simd.splat(np.float32(np.inf)), zero
    for i in range(0, len(rows), 2):
        for j in range(0, columns.shape[1], WIDTH):
            first = second = zero
            for axis in range(len(columns)):
                lanes = load(columns, (axis, j))
                first = simd.add_square(first, lanes - simd.broadcast(rows, (i, axis)))
                second = simd.add_square(second, lanes - simd.broadcast(rows, (i + 1, axis)))
            least, greatest = min(least, min(first, second)), max(greatest, max(first, second))
    return -simd.highest(zero - least), simd.highest(greatest)
