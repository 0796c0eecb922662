"""Entropic optimal transport between weighted point sets."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cytolake.errors import InputError, UsageError, suggest
from cytolake.kernels import gibbs, semidual

MOST_PAIRS = 20_000**2
"""The largest problem, in pairs of points. Each takes four bytes."""
_WIDEST = 1e30  # The largest ratio of a cost to epsilon, or of epsilon to every cost.
_COSTS = ("sqeuclidean", "euclidean")
_MAX_ITERATIONS = 10_000


@dataclass(frozen=True)
class Transport:
    """A solved transport problem, whose plan is P and whose costs are C."""

    cost: float
    """<P, C>, in the units of the cost."""
    dual: float
    """The entropic value <f, a> + <g, b>, which equals <P, C> + epsilon KL(P | a x b)."""
    iterations: int
    """Passes over the kernel, each as much work as one Sinkhorn iteration."""
    converged: bool
    """Whether the tolerance was met. If not, the values may be far off."""
    error: float
    """The L1 distance from the plan's marginals to the weights, which sum to 1."""


class _Sets(NamedTuple):
    """Point sets as the solver takes them."""

    points: np.ndarray
    """(sets, p, n). A weightless point is moved onto a weighted one, so that it changes nothing."""
    weights: np.ndarray
    """(sets, n), each row summing to 1."""


def sinkhorn(
    x: ArrayLike,
    y: ArrayLike,
    *,
    epsilon: float,
    a: ArrayLike | None = None,
    b: ArrayLike | None = None,
    cost: Literal["sqeuclidean", "euclidean"] = "sqeuclidean",
    tolerance: float = 5e-4,
    max_iterations: int = _MAX_ITERATIONS,
) -> Transport:
    """Solve entropic optimal transport between two weighted sets of points.

    Args:
        x: (n, p) points, or (n,) points on a line.
        y: (m, p) points. n times m may be up to 20,000 x 20,000, and takes 4 n m bytes.
        epsilon: The weight of the entropy, in the units of the cost. A twentieth of the mean cost
            is a good start; a smaller one comes closer to exact transport and takes longer.
        a: (n,) weights of `x`, equal by default. They may be 0, and are scaled to sum to 1.
        b: (m,) weights of `y`.
        cost: Of moving a unit of mass: the squared distance, or the distance.
        tolerance: Stop once the misplaced mass is below this, and what it would cost to move
            it is below this share of the dual value.
        max_iterations: Give up after so many iterations, with `converged` false.

    >>> moved = sinkhorn([[0, 0], [0, 9]], [[2, 0], [2, 9]], epsilon=0.5)
    >>> round(moved.cost, 3), moved.converged
    (4.0, True)
    """
    _check_settings(cost, epsilon=epsilon, tolerance=tolerance, max_iterations=max_iterations)
    x, y = _points(x, "x"), _points(y, "y")
    if x.shape[1] != y.shape[1]:
        raise InputError(
            f"x has shape {x.shape} and y has shape {y.shape}. "
            "Give both a row for each point and the same columns."
        )
    if len(x) * len(y) > MOST_PAIRS:
        raise InputError(
            f"{len(x):,} by {len(y):,} points is above the limit of {MOST_PAIRS:,} pairs. "
            "Subsample them, or pass cluster centres with their weights."
        )
    source = _prepare(x[None], _weights(a, "a", len(x))[None])
    target = _prepare(y[None], _weights(b, "b", len(y))[None])
    pair, squared = np.zeros((1, 2), np.int64), cost == "sqeuclidean"
    dtype = np.float32 if _single_suffices(source, target, pair, epsilon, squared) else np.float64
    problem, plan = gibbs.allocate(len(x), len(y), x.shape[1], squared=squared, dtype=dtype)
    settings = float(epsilon), float(tolerance), int(min(math.ceil(max_iterations), 2**62))
    outcome = semidual.solve(problem, plan, source, target, pair, settings)
    dual, shift, error, iterations, converged = outcome[0].item()
    value = gibbs.plan_cost(problem, plan) * float(epsilon)
    if converged:
        value, dual = _reconcile(value, dual, float(epsilon), min(len(x), len(y)))
    return Transport(value + shift, dual + shift, iterations, converged, error)


def transport_values(
    centres: np.ndarray, weights: np.ndarray, pairs: np.ndarray, *, epsilon: float
) -> tuple[np.ndarray, np.ndarray]:
    """The dual value of many pairs of sketches under the squared distance, and which converged.

    `centres` is (samples, k, p), `weights` is (samples, k) with 0 for padding, and `pairs` is
    (m, 2). A pair's value depends on neither the other pairs nor the padding.
    """
    sketches, pairs = _prepare(centres, weights), np.asarray(pairs, np.int64).reshape(-1, 2)
    _, k, p = centres.shape
    outcomes = np.zeros(len(pairs), semidual.OUTCOME)
    settings = float(epsilon), 1e-3, _MAX_ITERATIONS
    single = _single_suffices(sketches, sketches, pairs, epsilon, squared=True)
    for dtype, chosen in (np.float32, single), (np.float64, ~single):
        if chosen.any():
            problem, plan = gibbs.allocate(k, k, p, squared=True, dtype=dtype)
            outcomes[chosen] = semidual.solve(
                problem, plan, sketches, sketches, pairs[chosen], settings
            )
    return outcomes["dual"] + outcomes["shift"], outcomes["converged"].copy()


def _prepare(points: np.ndarray, weights: np.ndarray) -> _Sets:
    columns = np.array(points.swapaxes(1, 2), np.float64, order="C")
    sets, weightless = np.nonzero(weights == 0)
    columns[sets, :, weightless] = points[sets, weights.argmax(axis=1)[sets]]
    shares = np.ascontiguousarray(weights / weights.max(axis=1, keepdims=True), np.float64)
    # A running sum, unlike a pairwise one, is the same whatever the padding.
    return _Sets(columns, shares / shares.cumsum(axis=1)[:, -1:])


def _single_suffices(
    sources: _Sets, targets: _Sets, pairs: np.ndarray, epsilon: float, squared: bool
) -> np.ndarray:
    """For each pair, whether float32 resolves all its costs to a hundredth of epsilon."""
    i, j = pairs.T
    low = np.minimum(sources.points.min(axis=2)[i], targets.points.min(axis=2)[j])
    high = np.maximum(sources.points.max(axis=2)[i], targets.points.max(axis=2)[j])
    with np.errstate(over="ignore"):
        diagonal = np.hypot.reduce(high - low, axis=1)
        ratio = (diagonal**2 if squared else diagonal) / epsilon
    if (ratio > _WIDEST).any():
        raise InputError(
            f"Points lie up to {diagonal.max():.3g} apart, so their costs are too large for "
            f"epsilon={epsilon:.3g}. Remove the extreme points or raise epsilon."
        )
    return (ratio < 1e5) & ((ratio > 1e-10) | (ratio == 0))


def _reconcile(cost: float, dual: float, epsilon: float, fewer_points: int) -> tuple[float, float]:
    """Mend the weaker of the two values by the stronger: they differ by epsilon times the KL."""
    if abs(dual - cost) < 1e-6 * epsilon:
        return cost, cost  # Epsilon dwarfs the costs, and the difference is float32 noise.
    # When the costs dwarf epsilon, misplaced mass moves the cost far more than the dual.
    return min(max(cost, dual - epsilon * math.log(fewer_points)), dual), dual


def _check_settings(cost: str, **numbers: float) -> None:
    if cost not in _COSTS:
        raise UsageError(f"There is no cost {cost!r}. {suggest(str(cost), _COSTS)}")
    for name, value in numbers.items():
        if not isinstance(value, Real) or not 0 < float(value) < math.inf:
            raise UsageError(f"{name} is {value!r}. Give a finite number above 0.")


def _numbers(values: ArrayLike, name: str) -> np.ndarray:
    try:
        if np.iscomplexobj(values):
            raise TypeError("they are complex")
        array = np.ma.filled(np.ma.asarray(values, np.float64), np.nan)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(
            f"{name} cannot be read as numbers ({error}). Give real numbers, in rows of one length."
        ) from None
    if not np.isfinite(array).all():
        row = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0, 0]
        raise InputError(f"{name} has a missing or infinite value in row {row}. Remove such rows.")
    return np.asarray(array)


def _points(values: ArrayLike, name: str) -> np.ndarray:
    points = _numbers(values, name)
    if points.ndim not in (1, 2) or points.size == 0:
        raise InputError(
            f"{name} has shape {points.shape}. Give at least one point, as (points, dimensions)."
        )
    return points.reshape(len(points), -1)


def _weights(values: ArrayLike | None, name: str, count: int) -> np.ndarray:
    if values is None:
        return np.ones(count)
    weights = _numbers(values, name)
    if weights.shape != (count,):
        raise InputError(f"{name} has shape {weights.shape}. Give {count:,} weights, one a point.")
    if weights.min() < 0 or weights.max() == 0:
        raise InputError(
            f"The weights in {name} run from {weights.min():g} to {weights.max():g}. "
            "Give weights that are 0 or more, and not all 0."
        )
    return weights
