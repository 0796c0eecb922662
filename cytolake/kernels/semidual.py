"""Entropic transport as the maximum of its semi-dual, a concave function of the column potentials.

A sweep gives the gradient. Sinkhorn's iteration is gradient ascent with a diagonal preconditioner;
we put L-BFGS on top of it, which needs tens of sweeps where the plain iteration needs thousands.
The line search reads only slopes, since float32 sums are too noisy to compare values.
"""

import math
from typing import NamedTuple

import numpy as np

from cytolake.kernels import gibbs, simd
from cytolake.kernels.gibbs import Plan, Problem
from cytolake.kernels.jit import kernel, step
from cytolake.kernels.simd import WIDTH, load, store

_MEMORY = 6
# Together these keep each entry that the kernel flushed to zero below exp(-12) of its row.
_LONGEST_STEP, _LONGEST_DRIFT = 4.0, 20.0
_BOLDEST = (
    3.0  # The most that L-BFGS may lengthen Sinkhorn's own step, in directions it has not met.
)
_NOISE = 1e-6  # The relative error of a column's sum that float32 alone can cause.
_NEGLIGIBLE = 3e-6  # A column's weight, at the usual cost.
_PATIENCE = 500  # Sweeps at one level before the first attempt is given up.
_COOLING = 4.0  # From one level of epsilon to the next.

OUTCOME = np.dtype(
    [("dual", "f8"), ("shift", "f8"), ("error", "f8"), ("iterations", "i8"), ("converged", "?")],
    align=True,
)
"""`shift` is what centring took off the cost, and is still to be added to the dual value."""


class Ascent(NamedTuple):
    """The solver's state. Each vector has an entry a column."""

    g: np.ndarray
    """The potentials that the kernel has absorbed."""
    drift: np.ndarray
    """How far the potentials have moved since, in units of the level."""
    marginal: np.ndarray
    column_costs: np.ndarray
    direction: np.ndarray
    diagonal: np.ndarray
    steps: np.ndarray
    """(memory + 1, m) a ring of the last changes of the potentials."""
    responses: np.ndarray
    """The changes of the marginal that they caused."""
    curvatures: np.ndarray
    shares: np.ndarray


def solve(
    problem: Problem,
    plan: Plan,
    sources: tuple[np.ndarray, np.ndarray],
    targets: tuple[np.ndarray, np.ndarray],
    pairs: np.ndarray,
    settings: tuple[float, float, int],
) -> np.ndarray:
    """An `OUTCOME` for each pair of a source and a target. The last pair's plan is left behind.

    Sources and targets are (sets, p, n) points with (sets, n) weights that sum to 1. The settings
    are epsilon, the tolerance and the most sweeps a pair.
    """
    m, ring = len(problem.b), _MEMORY + 1
    vectors, history = simd.zeros((6, m), np.float64), simd.zeros((2, ring, m), np.float64)
    state = Ascent(*vectors, *history, *np.zeros((2, ring)))
    outcomes = np.zeros(len(pairs), OUTCOME)
    _solve(problem, plan, state, sources, targets, pairs, settings, outcomes)
    return outcomes


@step
def _dot(x: np.ndarray, y: np.ndarray) -> float:
    products = simd.splat(0.0)
    for j in range(0, len(x), WIDTH):
        products = simd.multiply_add(load(x, j), load(y, j), products)
    return simd.total(products)


@step
def _add(x: np.ndarray, times: float, y: np.ndarray) -> float:
    """Add a multiple of `y` to `x`, and return the largest magnitude in `x`."""
    largest = simd.splat(0.0)
    for j in range(0, len(x), WIDTH):
        summed = simd.multiply_add(load(y, j), times, load(x, j))
        store(x, j, summed)
        largest = max(largest, max(summed, 0.0 - summed))
    return simd.highest(largest)


@step
def _aim(state: Ascent, b: np.ndarray, known: int) -> float:
    """Set the L-BFGS direction from the `known` steps so far, and return its largest magnitude."""
    _, _, marginal, column_costs, direction, diagonal, steps, responses, curvatures, shares = state
    ring, oldest = len(steps), max(known - _MEMORY, 0)
    usual_cost = 1 + _dot(b, column_costs)
    for j in range(len(b)):
        direction[j] = b[j] - marginal[j]
        # Near the logarithmic mean, which would give Sinkhorn's own step, but bounded.
        mean = (b[j] + marginal[j] + 4 * math.sqrt(b[j] * marginal[j])) / 6
        # Columns of no consequence would otherwise ask for long steps, and so shorten the rest.
        diagonal[j] = 1 / (mean + _NEGLIGIBLE * usual_cost / (usual_cost + column_costs[j]))
    for age in range(known - 1, oldest - 1, -1):
        k = age % ring
        shares[k] = _dot(steps[k], direction) / curvatures[k]
        _add(direction, -shares[k], responses[k])
    scale = 1.0
    if known:
        k, spread = (known - 1) % ring, simd.splat(0.0)
        for j in range(0, len(b), WIDTH):
            response = load(responses, (k, j))
            spread += response * response * load(diagonal, j)
        scale = min(curvatures[k] / simd.total(spread), _BOLDEST)
    for j in range(len(b)):
        direction[j] *= scale * diagonal[j]
    for age in range(oldest, known):
        k = age % ring
        _add(direction, shares[k] - _dot(responses[k], direction) / curvatures[k], steps[k])
    return _add(direction, 0.0, direction)


@step
def _advance(
    state: Ascent, plan: Plan, a: np.ndarray, b: np.ndarray, known: int, budget: int
) -> tuple[int, float, bool]:
    """Move along the L-BFGS direction until the slope has eased, but not turned far.

    Returns the sweeps used, the largest drift, and whether the step joined the history.
    """
    _, drift, marginal, _, direction, _, steps, responses, curvatures, _ = state
    longest = _LONGEST_STEP / _aim(state, b, known)
    k = known % len(steps)
    for j in range(len(b)):
        responses[k, j] = -marginal[j]
    level_slope = _dot(direction, b)
    start = level_slope - _dot(direction, marginal)
    length, taken, sweeps = min(1.0, longest), 0.0, 0
    while True:
        drifted = _add(drift, length - taken, direction)
        gibbs.sweep(plan, a, drift, marginal)
        sweeps, taken, slope = sweeps + 1, length, level_slope - _dot(direction, marginal)
        if slope < -0.8 * start:
            length = longest = length * max(0.2, start / (start - slope))
        elif slope > 0.9 * start:
            length = min(4 * length, longest)
        if length == taken or sweeps >= min(8, budget):
            break
    for j in range(len(b)):
        steps[k, j] = taken * direction[j]
        responses[k, j] += marginal[j]
    curvatures[k] = taken * (start - slope)
    return sweeps, drifted, start - slope > 1e-3 * start > 0


@step
def _ascend(
    problem: Problem,
    plan: Plan,
    state: Ascent,
    level: float,
    tolerance: float,
    budget: int,
    builds: int,
) -> tuple[float, float, int, bool]:
    """Solve at one level, within `budget` sweeps and so many builds of the kernel."""
    a, b, g, drift, marginal = problem.a, problem.b, state.g, state.drift, state.marginal
    sweeps, known, drifted = 0, int(np.int64(0)), np.inf
    while True:
        if drifted > _LONGEST_DRIFT:
            for j in range(len(b)):
                g[j], drift[j] = g[j] + level * drift[j], 0.0
            gibbs.absorb(problem, plan, g, level)
            gibbs.sweep(plan, a, drift, marginal)
            sweeps, builds, drifted = sweeps + 1, builds - 1, 0.0
        else:
            used, drifted, learnt = _advance(state, plan, a, b, known, budget - sweeps)
            sweeps, known = sweeps + used, known + learnt
        # A small error of mass is a large one of cost if that mass has far to go.
        errors = stakes = simd.splat(0.0)
        for j in range(0, len(b), WIDTH):
            gap = load(b, j) - load(marginal, j)
            gap = max(gap, 0.0 - gap)
            errors += gap
            stakes += max(gap - load(b, j) * _NOISE, 0.0) * load(state.column_costs, j)
        error = simd.total(errors)
        spent = sweeps >= budget or builds < 0 or not math.isfinite(error)
        if error <= tolerance or spent:
            dual = _dot(b, g) + level * _dot(b, drift)
            for i in range(len(a)):
                dual -= level * a[i] * (plan.row_shifts[i] + math.log(plan.row_sums[i]))
            converged = error <= tolerance and simd.total(stakes) <= tolerance * abs(dual)
            if converged or spent:
                for j in range(len(b)):
                    g[j], drift[j] = g[j] + level * drift[j], 0.0
                return dual, error, sweeps, converged


@kernel
def _solve(
    problem: Problem,
    plan: Plan,
    state: Ascent,
    sources: tuple[np.ndarray, np.ndarray],
    targets: tuple[np.ndarray, np.ndarray],
    pairs: np.ndarray,
    settings: tuple[float, float, int],
    outcomes: np.ndarray,
) -> None:
    """Solve each pair by lowering epsilon in levels.

    The first attempt starts near epsilon and suits nearly all data. If it stalls, mass has to
    cross a gap of many epsilons, and a careful one comes down from the largest cost.
    """
    epsilon, tolerance, budget = settings
    for pair in range(len(pairs)):
        i, j, outcome = pairs[pair, 0], pairs[pair, 1], outcomes[pair]
        source, target = (sources[0][i], sources[1][i]), (targets[0][j], targets[1][j])
        outcome.shift = gibbs.pose(problem, source, target, epsilon, state.column_costs)
        for careful in range(2):
            explained, largest = gibbs.survey(problem, state.g)
            top = (
                largest / 30 if careful else (_dot(problem.b, state.column_costs) - explained) / 50
            )
            level = 1.0
            while level < top:
                level *= _COOLING
            while level >= 1 and outcome.iterations < budget:
                left = budget - outcome.iterations
                if left == 1:
                    level = 1.0  # What is returned must belong to the epsilon that was asked for.
                allowed = left if level == 1 else left - 1
                if careful:
                    limits = tolerance, allowed, allowed
                else:
                    limits = tolerance if level == 1 else 0.03, min(allowed, _PATIENCE), 6
                dual, error, sweeps, converged = _ascend(problem, plan, state, level, *limits)
                outcome.dual, outcome.error = dual * epsilon, error
                outcome.iterations += sweeps
                outcome.converged = converged and level == 1
                level = level / _COOLING if converged or careful else 0.0
            if outcome.converged or outcome.iterations >= budget:
                break
