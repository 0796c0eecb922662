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
from cytolake.kernels.pairwise import BAND, as_columns, as_rows, cost_range, fill_band
from cytolake.kernels.simd import WIDTH, load, multiply_add, store
from cytolake.kernels.sinkhorn import sinkhorn

EPSILON = 0.1
_TOLERANCE = 5e-4
_FEWEST_ROWS, _PILOT_STEPS, _MOST_SWEEPS = 288, 5, 5
_SLOWEST = 0.7  # The share of the error that a sweep may leave.
_LEAD = 2 * WIDTH
# A quartic whose 16th power is exp(-t / EPSILON) for t from 0 to 1, within 3 parts in 100,000.
_QUARTIC = tuple(
    np.polynomial.Chebyshev.interpolate(lambda t: np.exp(-t / EPSILON / 16), 4, [0, 1])
    .convert(kind=np.polynomial.Polynomial)
    .coef.astype(np.float32)
)


class Cloud(NamedTuple):
    points: np.ndarray
    weights: np.ndarray


def rescaled_cost(first: Cloud, second: Cloud) -> tuple[float, bool]:
    """<P, C> for the distances C and the plan P of (C - min C) / (max C - min C); and success."""
    (x, a), (y, b) = sorted([first, second], key=lambda cloud: -len(cloud.points))
    few = [np.sort(points[:: len(points) // 16 + 1], axis=0) for points in (x, y)]
    middle = sum(ordered[len(ordered) // 2] for ordered in few) / 2
    x, y = (np.subtract(points, middle, dtype=float, order="C") for points in (x, y))
    unit = float(max(x.max(), y.max(), -x.min(), -y.min())) or 1.0
    rows, others = as_rows(x, unit), as_rows(y, unit)
    least, greatest = cost_range(rows, others)
    epsilon = EPSILON * (greatest - least)
    if epsilon <= 1e-6 * least:  # Every plan costs the same.
        return unit * greatest, True
    if len(x) > _FEWEST_ROWS and least < 100 * epsilon:
        shares = _padded(a / a.sum(), len(rows)), _padded(b / b.sum(), len(others))
        if (cost := _stream(rows, as_columns(others), shares, (least, greatest))) is not None:
            return unit * cost, True
    # Shifting the costs changes no plan, and scaling them is the same as scaling epsilon.
    moved = sinkhorn(x, y, a=a, b=b, epsilon=unit * epsilon, cost="euclidean", tolerance=2e-4)
    return moved.cost, moved.converged


def _stream(
    rows: np.ndarray,
    columns: np.ndarray,
    weights: tuple[np.ndarray, np.ndarray],
    limits: tuple[float, float],
) -> float | None:
    """The value, or None if Sinkhorn's plain iteration is too slow here."""
    a, b = weights
    band, sums = simd.zeros((2 * BAND, len(b)), np.float32), simd.zeros((4, len(b)), np.float32)
    few, shares = _pilot(rows, a)
    gibbs = np.empty((len(few), len(b)), np.float32)
    _fill_gibbs(few, columns, band, limits, gibbs)
    scaling = np.ones(len(b))
    for _ in range(_PILOT_STEPS):
        sums[0], sums[1] = b * scaling, 0
        _fit_stored(gibbs, shares, sums)
        scaling = 1 / sums[1].astype(np.float64)
    for _ in range(_MOST_SWEEPS):
        sums[0], sums[1:] = b * scaling, 0
        cost = _sweep(rows, a, columns, band, sums, limits)
        fitted, masses, excesses, squares = sums.astype(np.float64)
        error, scaling = math.sqrt(b @ (scaling * masses - 1) ** 2), 1 / masses
        # The plan's chi-squared is the sum of the rates at which all kinds of error decay. Unlike
        # an observed rate, it cannot miss a slow one, such as that of two outliers that pair up.
        rate = fitted @ (squares * scaling) - 1
        if not rate < _SLOWEST:
            return None
        # Fitting the columns moves mass that costs this much more than its rows' mean.
        excess = excesses * scaling
        cost += b @ excess
        if error * math.sqrt(b @ excess**2) * rate / (1 - rate) <= _TOLERANCE * cost:
            return float(cost)
    return None


def _pilot(rows: np.ndarray, a: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A few of the rows, weighted to have nearly the mean of them all.

    Outlying rows differ most from each other, so they are drawn more often, and weigh less.
    """
    count, mean = BAND * (16 + min(len(rows) // 32, 128)), a @ rows
    squares = np.abs(rows @ np.append(-2 * mean[:-1], 1) + mean[:-1] @ mean[:-1])
    odds = (squares + 0.01 * (a @ squares) + 1e-30) ** 0.75
    order = odds.argsort()
    reach = (a * odds)[order].cumsum()
    drawn = order[np.searchsorted(reach, (np.arange(count) + 0.5) / count * reach[-1])]
    few, weights = rows[drawn], 1 / odds[drawn]
    weights /= weights.sum()
    centre = weights @ few
    spread = few - centre
    scatter = (spread.T * weights) @ spread
    ridge = (1e-4 * scatter.trace() + 1e-30) * np.eye(len(mean))
    weights *= np.maximum(1 + spread @ np.linalg.solve(scatter + ridge, mean - centre), 0.1)
    return few, weights / weights.sum()


def _padded(weights: np.ndarray, length: int) -> np.ndarray:
    return np.concatenate([weights, np.zeros(length - len(weights))])


@step
def _gibbs(distance: Any, slope: Any, offset: Any) -> Any:
    """Over so short a range, this takes half the time of a general exponential."""
    t, root = multiply_add(distance, slope, offset), simd.splat(_QUARTIC[4])
    root = multiply_add(root, t, simd.splat(_QUARTIC[3]))
    root = multiply_add(root, t, simd.splat(_QUARTIC[2]))
    root = multiply_add(root, t, simd.splat(_QUARTIC[1]))
    root = multiply_add(root, t, simd.splat(_QUARTIC[0]))
    root = root * root
    root = root * root
    root = root * root
    return root * root


@step
def _exponentiate(
    band: np.ndarray, limits: tuple[float, float], gibbs: np.ndarray, first: int
) -> None:
    """Turn a band's squares into distances, and put their kernel in `gibbs` from row `first`."""
    scale, length = 1 / (limits[1] - limits[0]), band.shape[1]
    slope, offset = simd.splat(np.float32(scale)), simd.splat(np.float32(-limits[0] * scale))
    # Roots are slow but have a unit of their own, so they run ahead beside the multiplications.
    for j in range(-_LEAD, length, WIDTH):
        for row in range(BAND):
            if j + _LEAD < length:
                store(band, (row, j + _LEAD), simd.sqrt(load(band, (row, j + _LEAD))))
            if j >= 0:
                store(gibbs, (first + row, j), _gibbs(load(band, (row, j)), slope, offset))


@kernel
def _fill_gibbs(
    rows: np.ndarray,
    columns: np.ndarray,
    band: np.ndarray,
    limits: tuple[float, float],
    gibbs: np.ndarray,
) -> None:
    for first in range(0, len(rows), BAND):
        fill_band(rows, columns, first, band)
        _exponentiate(band, limits, gibbs, first)


@kernel
def _fit_stored(gibbs: np.ndarray, a: np.ndarray, sums: np.ndarray) -> None:
    """As `_sweep`, on a stored kernel and for the columns' masses alone."""
    for row in range(len(gibbs)):
        mass = simd.splat(np.float32(0))
        for j in range(0, gibbs.shape[1], WIDTH):
            mass = multiply_add(load(gibbs, (row, j)), load(sums, (0, j)), mass)
        share = simd.splat(np.float32(a[row] / simd.total(mass)))
        for j in range(0, gibbs.shape[1], WIDTH):
            store(sums, (1, j), multiply_add(load(gibbs, (row, j)), share, load(sums, (1, j))))


@kernel
def _sweep(
    rows: np.ndarray,
    a: np.ndarray,
    columns: np.ndarray,
    band: np.ndarray,
    sums: np.ndarray,
    limits: tuple[float, float],
) -> float:
    """Fit the rows to `a` under the column weights `sums[0]`, and return that plan's cost.

    For a weight of 1, it adds to `sums[1:]` each column's mass, its cost above its rows' means, and
    its squared mass over its rows' weights. `band` is room for some rows' distances and kernel.
    """
    zero, total, fits = simd.splat(np.float32(0)), 0.0, np.empty((BAND, 3), np.float32)
    for first in range(0, len(rows), BAND):
        fill_band(rows, columns, first, band)
        _exponentiate(band, limits, band, BAND)
        for row in range(BAND):
            mass = cost = zero
            for j in range(0, band.shape[1], WIDTH):
                weighted = load(band, (BAND + row, j)) * load(sums, (0, j))
                mass, cost = mass + weighted, multiply_add(weighted, load(band, (row, j)), cost)
            fit = 1 / simd.total(mass)
            mean = simd.total(cost) * fit
            fits[row, 0], fits[row, 1], fits[row, 2] = fit, a[first + row] * fit, mean
            total += a[first + row] * mean
        for j in range(0, band.shape[1], WIDTH):
            masses, excesses, squares = load(sums, (1, j)), load(sums, (2, j)), load(sums, (3, j))
            for row in range(BAND):
                gibbs = load(band, (BAND + row, j))
                moved = gibbs * simd.broadcast(fits, (row, 1))
                above = load(band, (row, j)) - simd.broadcast(fits, (row, 2))
                masses, excesses = masses + moved, multiply_add(moved, above, excesses)
                squares = multiply_add(moved, gibbs * simd.broadcast(fits, (row, 0)), squares)
            store(sums, (1, j), masses)
            store(sums, (2, j), excesses)
            store(sums, (3, j), squares)
    return total
