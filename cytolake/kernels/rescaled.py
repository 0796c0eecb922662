"""Transport under Euclidean costs rescaled to run from 0 to 1 (Shemonti et al. 2025).

At that paper's epsilon no entry of the Gibbs kernel is below exp(-10), and the plan is so diffuse
that a few rows give nearly the right column scaling. A pass or two over all pairs, storing none,
then give the value and a first-order bound on its error. Harder problems go to the general solver.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from cytolake.kernels import simd
from cytolake.kernels.jit import kernel, step
from cytolake.kernels.simd import WIDTH, broadcast, load, multiply_add, store
from cytolake.kernels.sinkhorn import sinkhorn

EPSILON = 0.1
_TOLERANCE = 5e-4
_BAND = 4  # Rows handled together, so that they share each load of the columns' data.
_FEWEST_ROWS, _PILOT_SWEEPS, _MOST_SWEEPS = 288, 2, 4
_SLOWEST = 0.6  # The share of the error that a sweep may leave.


class Cloud(NamedTuple):
    points: np.ndarray
    weights: np.ndarray


def rescaled_cost(first: Cloud, second: Cloud) -> tuple[float, bool]:
    """<P, C> for the distances C and the plan P of (C - min C) / (max C - min C); and success."""
    (x, a), (y, b) = sorted([first, second], key=lambda cloud: -len(cloud.points))
    middle = (np.median(x[:: len(x) // 16 + 1], 0) + np.median(y[:: len(y) // 16 + 1], 0)) / 2
    x, y = x - middle, y - middle
    unit = float(max(np.abs(x).max(), np.abs(y).max())) or 1.0
    rows, columns = _as_rows(x / unit), _as_columns(y / unit)
    band = simd.zeros((_BAND + 1, len(columns) * WIDTH), np.float32)
    least, greatest = _extremes(rows, columns, band)
    epsilon = EPSILON * (greatest - least)
    if epsilon <= 1e-6 * least:  # Every plan costs the same.
        return unit * greatest, True
    if len(x) > _FEWEST_ROWS and least < 100 * epsilon:
        shares = _padded(a / a.sum(), len(rows)), _padded(b / b.sum(), band.shape[1])
        if (cost := _stream(rows, columns, band, shares, (least, epsilon))) is not None:
            return unit * cost, True
    # Shifting the costs changes no plan, and scaling them is the same as scaling epsilon.
    moved = sinkhorn(x, y, a=a, b=b, epsilon=unit * epsilon, cost="euclidean", tolerance=2e-4)
    return moved.cost, moved.converged


def _stream(
    rows: np.ndarray,
    columns: np.ndarray,
    band: np.ndarray,
    weights: tuple[np.ndarray, np.ndarray],
    scale: tuple[float, float],
) -> float | None:
    """The value, or None if Sinkhorn's plain iteration is too slow here."""
    a, b = weights
    pilot = _pilot(rows, a)
    sums, scaling = simd.zeros((4, len(b)), np.float32), np.ones(len(b))
    for sweep in range(-_PILOT_SWEEPS, _MOST_SWEEPS):
        sums[0], sums[1:] = b * scaling, 0
        cost = _sweep(*(pilot if sweep < 0 else (rows, a)), columns, band, sums, scale)
        weights, masses, excesses, squares = sums.astype(np.float64)
        error, scaling = math.sqrt(b @ (scaling * masses - 1) ** 2), 1 / masses
        # The plan's chi-squared is the sum of the rates at which all kinds of error decay. Unlike
        # an observed rate, it cannot miss a slow one, such as that of two outliers that pair up.
        rate = weights @ (squares * scaling) - 1
        if sweep >= -1 and not rate < _SLOWEST:
            return None
        if sweep >= 0:
            # Fitting the columns moves mass that costs this much more than its rows' mean.
            excess = excesses * scaling
            cost += b @ excess
            if error * math.sqrt(b @ excess**2) * rate / (1 - rate) <= _TOLERANCE * cost:
                return float(cost)
    return None


def _pilot(rows: np.ndarray, a: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A few of the rows, weighted to have nearly the mean of them all."""
    count = _BAND * (16 + min(len(rows) // 24, 128))
    few = rows[np.searchsorted(a.cumsum(), (np.arange(count) + 0.5) / count)]
    mean = few.mean(axis=0, dtype=np.float64)
    spread = few - mean
    ridge = (1e-4 * np.square(spread).sum() + 1e-30) * np.eye(len(mean))
    shifts = spread @ np.linalg.solve(spread.T @ spread + ridge, a @ rows - mean)
    weights = np.maximum(1 / count + shifts, 0.1 / count)
    return few, weights / weights.sum()


def _padded(weights: np.ndarray, length: int) -> np.ndarray:
    return np.concatenate([weights, np.zeros(length - len(weights))])


def _as_rows(points: np.ndarray) -> np.ndarray:
    """(n, p + 1) with each squared length last. Repeating a point changes neither extreme."""
    rows = np.empty((len(points) + -len(points) % (2 * WIDTH), points.shape[1] + 1), np.float32)
    rows[: len(points), :-1] = points
    rows[: len(points), -1] = np.einsum("ij,ij->i", points, points)
    rows[len(points) :] = rows[0]
    return rows


def _as_columns(points: np.ndarray) -> np.ndarray:
    """(m / WIDTH, p + 1, WIDTH), with the coordinates times -2."""
    rows = _as_rows(points)
    columns = simd.zeros((len(rows) // WIDTH, rows.shape[1], WIDTH), np.float32)
    columns[:] = rows.reshape(len(columns), WIDTH, -1).swapaxes(1, 2)
    columns[:, :-1] *= -2
    return columns


@step
def _finish(
    band: np.ndarray, row: int, j: int, left: Any, right: Any, length: Any, rooted: bool
) -> None:
    left, right, zero = left + length, right + length, simd.splat(np.float32(0))
    if rooted:
        left, right = simd.sqrt(max(left, zero)), simd.sqrt(max(right, zero))
    store(band, (row, j), left)
    store(band, (row, j + WIDTH), right)


@step
def _fill_band(
    rows: np.ndarray, columns: np.ndarray, first: int, band: np.ndarray, rooted: bool
) -> None:
    """The distances, or their squares, from the rows that start at `first` to every column."""
    last = columns.shape[1] - 1
    for group in range(0, len(columns), 2):
        s0 = s1 = s2 = s3 = load(columns, (group, last, 0))
        t0 = t1 = t2 = t3 = load(columns, (group + 1, last, 0))
        for axis in range(last):
            simd.keep_rolled()
            left, right = load(columns, (group, axis, 0)), load(columns, (group + 1, axis, 0))
            x = broadcast(rows, (first, axis))
            s0, t0 = multiply_add(x, left, s0), multiply_add(x, right, t0)
            x = broadcast(rows, (first + 1, axis))
            s1, t1 = multiply_add(x, left, s1), multiply_add(x, right, t1)
            x = broadcast(rows, (first + 2, axis))
            s2, t2 = multiply_add(x, left, s2), multiply_add(x, right, t2)
            x = broadcast(rows, (first + 3, axis))
            s3, t3 = multiply_add(x, left, s3), multiply_add(x, right, t3)
        j = group * WIDTH
        _finish(band, 0, j, s0, t0, broadcast(rows, (first, last)), rooted)
        _finish(band, 1, j, s1, t1, broadcast(rows, (first + 1, last)), rooted)
        _finish(band, 2, j, s2, t2, broadcast(rows, (first + 2, last)), rooted)
        _finish(band, 3, j, s3, t3, broadcast(rows, (first + 3, last)), rooted)


@kernel
def _extremes(rows: np.ndarray, columns: np.ndarray, band: np.ndarray) -> tuple[float, float]:
    least, greatest = simd.splat(np.float32(np.inf)), simd.splat(np.float32(0))
    for first in range(0, len(rows), _BAND):
        _fill_band(rows, columns, first, band, False)
        for j in range(0, band.shape[1], WIDTH):
            s0, s1 = load(band, (0, j)), load(band, (1, j))
            s2, s3 = load(band, (2, j)), load(band, (3, j))
            least = min(least, min(min(s0, s1), min(s2, s3)))
            greatest = max(greatest, max(max(s0, s1), max(s2, s3)))
    return math.sqrt(max(simd.lowest(least), 0.0)), math.sqrt(simd.highest(greatest))


@kernel
def _sweep(
    rows: np.ndarray,
    a: np.ndarray,
    columns: np.ndarray,
    band: np.ndarray,
    sums: np.ndarray,
    scale: tuple[float, float],
) -> float:
    """Fit the rows to `a` under the column weights `sums[0]`, and return that plan's cost.

    For a weight of 1, it adds to `sums[1:]` each column's mass, its cost above its rows' means, and
    its squared mass over its rows' weights.
    """
    least, epsilon = scale
    slope, offset = simd.splat(np.float32(-1 / epsilon)), simd.splat(np.float32(least / epsilon))
    zero, total = simd.splat(np.float32(0)), 0.0
    for first in range(0, len(rows), _BAND):
        _fill_band(rows, columns, first, band, True)
        for row in range(_BAND):
            mass = cost = zero
            for j in range(0, band.shape[1], WIDTH):
                distance = load(band, (row, j))
                gibbs = simd.exp(multiply_add(distance, slope, offset))
                store(band, (_BAND, j), gibbs)
                weighted = gibbs * load(sums, (0, j))
                mass, cost = mass + weighted, multiply_add(weighted, distance, cost)
            fit = np.float32(1 / simd.total(mass))
            share, mean = np.float32(a[first + row]), np.float32(simd.total(cost) * fit)
            total += a[first + row] * mean
            for j in range(0, band.shape[1], WIDTH):
                odds, above = load(band, (_BAND, j)) * fit, load(band, (row, j)) - mean
                moved = odds * share
                store(sums, (1, j), load(sums, (1, j)) + moved)
                store(sums, (2, j), multiply_add(moved, above, load(sums, (2, j))))
                store(sums, (3, j), multiply_add(moved, odds, load(sums, (3, j))))
    return total
