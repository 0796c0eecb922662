"""The passes over all pairs of points that entropic transport needs.

Costs and potentials are in units of the final epsilon, and `level` is the current one. The Gibbs
kernel exp(-C / level) underflows, so what is stored has the column potentials absorbed and each
row scaled to a maximum of 1. It is always float32. Its exponents are differences of terms as
large as the costs, so the caller chooses their precision.
"""

import math
from typing import NamedTuple

import numpy as np

from cytolake.kernels import simd
from cytolake.kernels.jit import kernel, step
from cytolake.kernels.simd import WIDTH, broadcast, load, multiply_add, splat, store, total

_BAND = 4  # Rows handled together, so that they share each load of the columns' data.
_FLUSH = 128  # Rows summed in float32 before the sum moves to float64.


class Problem(NamedTuple):
    """Two weighted point sets, padded with weightless points to whole bands and vectors."""

    x: np.ndarray
    """(n, p)"""
    y: np.ndarray
    """(m / WIDTH, p, WIDTH)"""
    a: np.ndarray
    b: np.ndarray
    squared: bool
    """Whether the cost is the squared distance, rather than the distance."""
    band: np.ndarray
    """(4, m) room for the costs of a few rows."""
    offsets: np.ndarray
    """(m,) room for a term a column."""


class Plan(NamedTuple):
    """The transport plan `a[i] * gibbs[i, j] * scaling[j] / row_sums[i]`, exact in its rows."""

    gibbs: np.ndarray
    """`b[j] * exp((g[j] - C[i, j]) / level - row_shifts[i])`"""
    row_shifts: np.ndarray
    row_sums: np.ndarray
    scaling: np.ndarray
    recent: np.ndarray
    """(m,) room for the column sums of the last few rows."""


def allocate(n: int, m: int, p: int, *, squared: bool, dtype: type) -> tuple[Problem, Plan]:
    """Room for problems of n by m points in p dimensions, whose costs are of type `dtype`."""
    n, m = n + -n % _BAND, m + -m % WIDTH
    x, y = simd.zeros((n, p), dtype), simd.zeros((m // WIDTH, p, WIDTH), dtype)
    a, row_shifts, row_sums = np.zeros((3, n))
    room = simd.zeros((_BAND + 1, m), dtype)
    scaling, recent = simd.zeros((2, m), np.float32)
    return (
        Problem(x, y, a, simd.zeros((m,), np.float64), squared, room[:-1], room[-1]),
        Plan(simd.zeros((n, m), np.float32), row_shifts, row_sums, scaling, recent),
    )


@step
def pose(
    problem: Problem,
    source: tuple[np.ndarray, np.ndarray],
    target: tuple[np.ndarray, np.ndarray],
    epsilon: float,
    column_costs: np.ndarray,
) -> float:
    """Centre and scale two sets of (p, n) points and (n,) weights into a problem.

    Under the squared cost each set gets its own centre, which leaves the plan as it is and takes
    a constant off its cost. That constant is returned.

    Also finds each column's mean cost or, where the cost is not squared, a bound on it.
    """
    (x, a), (y, b) = source, target
    for i in range(len(a)):
        problem.a[i] = a[i]
    for j in range(len(problem.b)):
        problem.b[j], column_costs[j] = b[j] if j < len(b) else 0.0, 0.0
    unit = 1 / (math.sqrt(epsilon) if problem.squared else epsilon)
    variance = shift = 0.0
    for axis in range(len(x)):
        mean = _mean(x, a, axis)
        other_mean = _mean(y, b, axis) if problem.squared else mean
        shift += (other_mean - mean) ** 2
        for i in range(len(problem.a)):
            problem.x[i, axis] = value = (x[axis, min(i, len(a) - 1)] - mean) * unit
            variance += problem.a[i] * value * value
        for j in range(len(problem.b)):
            value = (y[axis, min(j, len(b) - 1)] - other_mean) * unit
            problem.y[j // WIDTH, axis, j % WIDTH] = value
            column_costs[j] += value * value
    for j in range(len(problem.b)):
        square = column_costs[j] + variance
        column_costs[j] = square if problem.squared else math.sqrt(square)
    return shift


@step
def _mean(points: np.ndarray, weights: np.ndarray, axis: int) -> float:
    offset = 0.0
    for i in range(len(weights)):
        offset += weights[i] * (points[axis, i] - points[axis, 0])
    return points[axis, 0] + offset


@step
def _fill_band(x: np.ndarray, y: np.ndarray, squared: bool, first: int, band: np.ndarray) -> None:
    """The costs from the rows that start at `first` to every column."""
    for group in range(len(y)):
        s0 = s1 = s2 = s3 = splat(y.dtype.type(0))
        for axis in range(y.shape[1]):
            column = load(y, (group, axis, 0))
            s0 = simd.add_square(s0, column - broadcast(x, (first, axis)))
            s1 = simd.add_square(s1, column - broadcast(x, (first + 1, axis)))
            s2 = simd.add_square(s2, column - broadcast(x, (first + 2, axis)))
            s3 = simd.add_square(s3, column - broadcast(x, (first + 3, axis)))
        if not squared:
            s0, s1, s2, s3 = simd.sqrt(s0), simd.sqrt(s1), simd.sqrt(s2), simd.sqrt(s3)
        j = group * WIDTH
        store(band, (0, j), s0)
        store(band, (1, j), s1)
        store(band, (2, j), s2)
        store(band, (3, j), s3)


@step
def survey(problem: Problem, g: np.ndarray) -> tuple[float, float]:
    """Find column potentials `g` under which every row and column of the kernel holds a 1.

    Returns their dual value without entropy, and the largest cost.
    """
    x, y, a, b, squared, band, least = problem
    far = splat(y.dtype.type(np.inf))
    for j in range(0, len(b), WIDTH):
        store(least, j, far)
    dual, largest = 0.0, splat(y.dtype.type(0))
    for i in range(len(a)):
        row = i % _BAND
        if row == 0:
            _fill_band(x, y, squared, i, band)
        cheapest = far
        for j in range(0, len(b), WIDTH):
            costs = load(band, (row, j))
            cheapest, largest = min(cheapest, costs), max(largest, costs)
        f = simd.lowest(cheapest)
        dual += a[i] * f
        for j in range(0, len(b), WIDTH):
            store(least, j, min(load(least, j), load(band, (row, j)) - f))
    for j in range(len(b)):
        g[j] = least[j]
        dual += b[j] * g[j]
    return dual, simd.highest(largest)


@step
def absorb(problem: Problem, plan: Plan, g: np.ndarray, level: float) -> None:
    """Build the kernel around the column potentials `g`, and round them as it did."""
    x, y, a, b, squared, band, offsets = problem
    for j in range(len(b)):
        log_weight = math.log(b[j])
        offsets[j] = g[j] / level + log_weight
        g[j] = (offsets[j] - log_weight) * level if b[j] > 0 else 0.0
    for first in range(0, len(a), _BAND):
        _fill_band(x, y, squared, first, band)
        for row in range(_BAND):
            top = splat(y.dtype.type(-np.inf))
            for j in range(0, len(b), WIDTH):
                exponents = multiply_add(load(band, (row, j)), -1 / level, load(offsets, j))
                store(band, (row, j), exponents)
                top = max(top, exponents)
            plan.row_shifts[first + row] = simd.highest(top)
        for row in range(_BAND):
            shift = plan.row_shifts[first + row]
            for j in range(0, len(b), WIDTH):
                store(plan.gibbs, (first + row, j), simd.exp(load(band, (row, j)) - shift))


@step
def sweep(plan: Plan, a: np.ndarray, log_scaling: np.ndarray, marginal: np.ndarray) -> None:
    """Scale the columns, fit the rows to `a` and sum the columns, in one pass over the kernel."""
    gibbs, _, row_sums, scaling, recent = plan
    n, m = gibbs.shape
    zero = splat(np.float32(0))
    for j in range(0, m, WIDTH):
        store(scaling, j, simd.exp(load(log_scaling, j)))
        store(marginal, j, splat(0.0))
    u0 = u1 = u2 = u3 = 0.0
    for first in range(0, n + _BAND, _FLUSH):
        for last in range(first - _BAND, min(first + _FLUSH - _BAND, n), _BAND):
            # One band arrives from memory while the one before it, still cached, is summed.
            i, k = min(last + _BAND, n - _BAND), max(last, 0)
            s0 = s1 = s2 = s3 = zero
            for j in range(0, m, WIDTH):
                scale = load(scaling, j)
                s0 = multiply_add(load(gibbs, (i, j)), scale, s0)
                s1 = multiply_add(load(gibbs, (i + 1, j)), scale, s1)
                s2 = multiply_add(load(gibbs, (i + 2, j)), scale, s2)
                s3 = multiply_add(load(gibbs, (i + 3, j)), scale, s3)
                mass = multiply_add(load(gibbs, (k, j)), u0, load(recent, j))
                mass = multiply_add(load(gibbs, (k + 1, j)), u1, mass)
                mass = multiply_add(load(gibbs, (k + 2, j)), u2, mass)
                store(recent, j, multiply_add(load(gibbs, (k + 3, j)), u3, mass))
            t0, t1, t2, t3 = total((s0, s1, s2, s3))
            row_sums[i], row_sums[i + 1], row_sums[i + 2], row_sums[i + 3] = t0, t1, t2, t3
            u0, u1, u2, u3 = a[i] / t0, a[i + 1] / t1, a[i + 2] / t2, a[i + 3] / t3
        for j in range(0, m, WIDTH):
            mass = simd.cast(load(recent, j) * load(scaling, j), np.float64)
            store(marginal, j, load(marginal, j) + mass)
            store(recent, j, zero)


@kernel
def plan_cost(problem: Problem, plan: Plan) -> float:
    """<P, C> for the plan of the last sweep."""
    x, y, a, b, squared, band, _ = problem
    cost = 0.0
    for i in range(len(a)):
        row = i % _BAND
        if row == 0:
            _fill_band(x, y, squared, i, band)
        costs = splat(y.dtype.type(0))
        for j in range(0, len(b), WIDTH):
            mass = simd.cast(load(plan.gibbs, (i, j)) * load(plan.scaling, j), y.dtype)
            costs = multiply_add(mass, load(band, (row, j)), costs)
        cost += a[i] / plan.row_sums[i] * total(costs)
    return cost
