"""One cell at a time: its place on a map from its neighbours, and its zone by a Gaussian SVM."""

from typing import NamedTuple

import numpy as np

from cytolake.kernels import simd
from cytolake.kernels.jit import kernel
from cytolake.kernels.simd import WIDTH, load, store

_PULLS = 4
_RUN = 64
"""Points that settle side by side, each in its own lane."""


class Machine(NamedTuple):
    """A one-against-one SVM, with each class's support vectors padded to whole vectors."""

    vectors: np.ndarray
    """(p, lanes) float32."""
    coefficients: np.ndarray
    """(classes - 1, lanes) float32: each vector's weight against each other class in turn."""
    starts: np.ndarray
    """(classes + 1,) the first lane of each class."""
    intercepts: np.ndarray
    """For the pairs (0, 1), (0, 2), ... (1, 2), ... A positive sum is a vote for the first."""
    gamma: float


def as_machine(
    vectors: np.ndarray,
    classes: np.ndarray,
    coefficients: np.ndarray,
    intercepts: np.ndarray,
    gamma: float,
) -> Machine:
    """From (n, p) support vectors, their classes, and their (n, classes - 1) coefficients."""
    sizes = np.bincount(classes, minlength=coefficients.shape[1] + 1)
    starts = np.concatenate([[0], np.cumsum(-(-sizes // WIDTH) * WIDTH)])
    lanes = np.concatenate([at + np.arange(n) for at, n in zip(starts, sizes, strict=False)])
    padded = []
    for part in vectors, coefficients:
        padded.append(simd.zeros((part.shape[1], starts[-1]), np.float32))
        padded[-1][:, lanes] = part[np.argsort(classes, kind="stable")].T
    return Machine(padded[0], padded[1], starts, np.array(intercepts, np.float64), float(gamma))


def classify(machine: Machine, points: np.ndarray) -> np.ndarray:
    """The class that wins the most pairs for each of (m, p) points; the first, if several do."""
    winners = np.zeros(len(points), np.int16)
    if len(machine.coefficients):
        # So far out every kernel value is 0, and the squares still fit float32.
        near = np.ascontiguousarray(points.clip(-1e6, 1e6), np.float32)
        _classify(machine, near, simd.zeros(machine.vectors.shape[1:], np.float32), winners)
    return winners


@kernel
def _classify(machine: Machine, points: np.ndarray, near: np.ndarray, winners: np.ndarray) -> None:
    vectors, coefficients, starts, intercepts, gamma = machine
    classes = len(starts) - 1
    sums, votes = np.empty((classes, classes - 1)), np.empty(classes, np.int64)
    for row in range(len(points)):
        for lane in range(0, len(near), WIDTH):
            square = simd.splat(np.float32(0))
            for axis in range(len(vectors)):
                square = simd.add_square(square, load(vectors, (axis, lane)) - points[row, axis])
            store(near, lane, simd.exp(square * np.float32(-gamma)))
        for own in range(classes):
            votes[own] = 0
            for other in range(classes - 1):
                part = simd.splat(np.float32(0))
                for lane in range(starts[own], starts[own + 1], WIDTH):
                    weights = load(coefficients, (other, lane))
                    part = simd.multiply_add(weights, load(near, lane), part)
                sums[own, other] = simd.total(part)
        pair = 0
        for first in range(classes):
            for second in range(first + 1, classes):
                decision = sums[first, second - 1] + sums[second, first] + intercepts[pair]
                votes[first if decision > 0 else second] += 1
                pair += 1
        winners[row] = votes.argmax()


@kernel
def settle(rows: np.ndarray, distances: np.ndarray, places: np.ndarray) -> np.ndarray:
    """(m, 2) places on a map, from each point's (m, k) neighbours among the mapped `places`.

    A point starts at its neighbours' weighted mean. They then pull it as they do in UMAP, the less
    the further they are, so that it ends within one cluster rather than between two.
    """
    count, k = rows.shape
    settled = np.empty((count, 2), np.float32)
    weights = np.empty((k, _RUN), np.float32)
    xs, ys = np.empty((k, _RUN)), np.empty((k, _RUN))
    x, y, whole = np.zeros(_RUN), np.zeros(_RUN), np.empty(_RUN)
    across, up = np.empty(_RUN), np.empty(_RUN)
    for first in range(0, count, _RUN):
        for lane in range(_RUN):
            point = min(first + lane, count - 1)
            nearest = distances[point, 0]
            rate = 1 / max(distances[point, k - 1] - nearest, 1e-300)
            for each in range(k):
                row = np.uint32(rows[point, each])
                weights[each, lane] = (nearest - distances[point, each]) * rate
                xs[each, lane], ys[each, lane] = places[row, 0], places[row, 1]
        for each in range(k):
            for lane in range(0, _RUN, WIDTH):
                store(weights, (each, lane), simd.exp(load(weights, (each, lane))))
        for pull in range(_PULLS + 1):
            whole[:] = across[:] = up[:] = 0
            for each in range(k):
                for lane in range(_RUN):
                    apart = (xs[each, lane] - x[lane]) ** 2 + (ys[each, lane] - y[lane]) ** 2
                    weight = weights[each, lane] / (0.5 + (apart if pull else 0.0))
                    whole[lane] += weight
                    across[lane] += weight * xs[each, lane]
                    up[lane] += weight * ys[each, lane]
            for lane in range(_RUN):
                x[lane], y[lane] = across[lane] / whole[lane], up[lane] / whole[lane]
        for lane in range(min(_RUN, count - first)):
            settled[first + lane, 0], settled[first + lane, 1] = x[lane], y[lane]
    return settled
