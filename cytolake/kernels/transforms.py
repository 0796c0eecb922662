"""Scaling, compensation and transforms in one pass over a chunk.

Logicle, hyperlog and arcsinh are odd functions that turn from linear to logarithmic, and each
is read from a table of cubics. The bits of `1 + |x|` address the table, so its cells widen as
the function flattens and no logarithm is taken. Sums run in a fixed order without fused
multiply-adds: an event's result does not depend on the events around it.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cytolake.kernels.jit import kernel

LINEAR, LOGARITHMIC, TABULATED = range(3)

OCTAVES = 48
CELL_BITS = 6
"""64 cells an octave keep the table within 1e-8 of the function, in natural-log units."""
CELLS = OCTAVES << CELL_BITS
TABLE_END = float(2**OCTAVES)
SPARE_BITS = 52 - CELL_BITS
BITS_OF_ONE = 1023 << 52
BLOCK = 256
"""Events that are worked on together, marker-major, within the first-level cache."""


class Shape(NamedTuple):
    """The inverse of an odd transform: `e^z - 1 + k z + p^2 (1 - e^(-z / p))` for z >= 0."""

    p: float = 0.0
    k: float = 0.0

    def value(self, z: np.ndarray | float) -> np.ndarray:
        bend = self.p**2 * np.expm1(-z / self.p) if self.p else 0.0
        return np.expm1(z) + self.k * z - bend

    def slope(self, z: np.ndarray | float) -> np.ndarray:
        bend = self.p * np.exp(-z / self.p) if self.p else 0.0
        return np.exp(z) + self.k + bend


class Curve(NamedTuple):
    """`centre + height * f(x / width)`, where f is x, log x, or the solution z of `shape`."""

    kind: int
    width: float
    height: float
    centre: float
    shape: Shape = Shape()


class Curves(NamedTuple):
    """Several curves, as the kernels take them."""

    kinds: np.ndarray
    parameters: np.ndarray
    """(curves, 3): the factor on x, the height and the centre."""
    table_of: np.ndarray
    tables: np.ndarray
    """(distinct shapes, 4 * CELLS)."""


def pack(curves: Sequence[Curve]) -> Curves:
    shapes = list(dict.fromkeys(curve.shape for curve in curves))
    return Curves(
        np.array([curve.kind for curve in curves]),
        np.array([(1 / (c.width * c.shape.slope(0.0)), c.height, c.centre) for c in curves]),
        np.array([shapes.index(curve.shape) for curve in curves]),
        np.array([_tabulate(shape) for shape in shapes]),
    )


@lru_cache(maxsize=128)
def _tabulate(shape: Shape) -> np.ndarray:
    """Hermite cubics of z against `1 + value / slope(0)`, in each cell's own fraction."""
    octave, cell = np.divmod(np.arange(CELLS + 1), 1 << CELL_BITS)
    knots = np.ldexp(1 + cell / (1 << CELL_BITS), octave)
    unit = shape.slope(0.0)
    target = (knots - 1) * unit
    # The shape is convex and this start is beyond the root, so Newton's steps cannot overshoot.
    z = np.log1p(target)
    for _ in range(100):
        step = (shape.value(z) - target) / shape.slope(z)
        z -= step
        if np.abs(step).max() < 1e-13:
            break
    slopes, widths, rise = unit / shape.slope(z), np.diff(knots), np.diff(z)
    start, end = slopes[:-1] * widths, slopes[1:] * widths
    cubics = [z[:-1], start, 3 * rise - 2 * start - end, start + end - 2 * rise]
    return np.column_stack(cubics).ravel()


@kernel
def transform(values: np.ndarray, out: np.ndarray, curves: Curves, which: int) -> None:
    """Write one of the curves at each of the (n,) values to `out`."""
    factor = curves.parameters[which, 0]
    height = curves.parameters[which, 1]
    centre = curves.parameters[which, 2]
    if curves.kinds[which] == LINEAR:
        for i in range(values.size):
            out[i] = centre + height * (values[i] * factor)
        return
    if curves.kinds[which] == LOGARITHMIC:
        for i in range(values.size):
            out[i] = centre + height * np.log(values[i] * factor)
        return
    table = curves.tables[curves.table_of[which]]
    last = table[-4] + table[-3] + table[-2] + table[-1]
    for i in range(values.size):
        x = np.float64(values[i])
        place = np.float64(abs(x) * factor + 1.0)
        if place < TABLE_END:
            bits = place.view(np.int64) - BITS_OF_ONE
            cell = np.uint32(bits >> SPARE_BITS) * np.uint32(4)
            t = (bits & ((1 << SPARE_BITS) - 1)) * (1.0 / (1 << SPARE_BITS))
            z = table[cell + np.uint32(2)] + t * table[cell + np.uint32(3)]
            z = table[cell] + t * (table[cell + np.uint32(1)] + t * z)
        else:  # Purely logarithmic by now. NaN and infinity also come this way.
            z = last + np.log(place / TABLE_END)
        out[i] = centre + height * math.copysign(z, x)


@kernel
def prepare(
    stored: np.ndarray,
    columns: np.ndarray,
    rates: np.ndarray,
    weights: np.ndarray,
    curves: Curves,
    out: np.ndarray,
) -> None:
    """Fill the (n, p) `out` from the k `columns` of the (n, channels) `stored` values.

    A column with a rate r is first expanded to e^(r x). Marker j is curve j of the sum of the
    columns under `weights[j]`; zero weights are skipped, so that NaN spreads no further.
    """
    inputs = np.empty((columns.size, BLOCK))
    mixed, shaped = np.empty(BLOCK), np.empty(BLOCK)
    for start in range(0, stored.shape[0], BLOCK):
        source, target = stored[start : start + BLOCK], out[start : start + BLOCK]
        rows = source.shape[0]
        for c in range(columns.size):
            column, rate = np.uint64(columns[c]), rates[c]
            for i in range(rows):
                inputs[c, i] = source[i, column]
            if rate != 0.0:
                for i in range(rows):
                    inputs[c, i] = math.exp(rate * inputs[c, i])
        for marker in range(out.shape[1]):
            for i in range(rows):
                mixed[i] = 0.0
            for c in range(columns.size):
                weight = weights[marker, c]
                if weight != 0.0:
                    for i in range(rows):
                        mixed[i] += weight * inputs[c, i]
            transform(mixed[:rows], shaped, curves, marker)
            for i in range(rows):
                target[i, marker] = shaped[i]


@kernel
def project(events: np.ndarray, centre: np.ndarray, loadings: np.ndarray, out: np.ndarray) -> None:
    """Fill the (n, d) `out` with (n, p) events, less their mean and `centre`, on (d, p) axes."""
    markers = events.shape[1]
    for i in range(events.shape[0]):
        total = 0.0
        for marker in range(markers):
            total += events[i, marker]
        mean = total / markers
        for axis in range(loadings.shape[0]):
            score = 0.0
            for marker in range(markers):
                score += (events[i, marker] - mean - centre[marker]) * loadings[axis, marker]
            out[i, axis] = score


def as_floats(values: np.ndarray) -> np.ndarray:
    """Values of any numeric type as the kernels take them: float32 as it is, else float64."""
    return read_only(values if values.dtype == np.float32 else np.asarray(values, np.float64))


def read_only(array: np.ndarray) -> np.ndarray:
    """A C-ordered view that has one numba type, whether or not the array could be written to."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view
