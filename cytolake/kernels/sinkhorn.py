"""Entropic optimal transport between weighted point sets."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import logsumexp


@dataclass(frozen=True)
class Transport:
    """A solved transport problem."""

    cost: float
    dual: float
    iterations: int
    converged: bool
    error: float


def sinkhorn(
    x: np.ndarray,
    y: np.ndarray,
    *,
    epsilon: float,
    a: np.ndarray | None = None,
    b: np.ndarray | None = None,
    cost: Literal["sqeuclidean", "euclidean"] = "sqeuclidean",
    tolerance: float = 1e-4,
    max_iterations: int = 5000,
) -> Transport:
    """Solve entropic transport between (n, p) and (m, p) points."""
    a = np.ones(len(x)) if a is None else a
    b = np.ones(len(y)) if b is None else b
    costs = cdist(x[a > 0], y[b > 0], cost)
    a, b = a[a > 0] / a.sum(), b[b > 0] / b.sum()
    g = np.zeros(len(b))
    error, iterations = np.inf, 0
    while error > tolerance and iterations < max_iterations:
        f = -epsilon * logsumexp((g - costs) / epsilon, b=b, axis=1)
        g = -epsilon * logsumexp((f[:, None] - costs) / epsilon, b=a[:, None], axis=0)
        plan = np.exp((f[:, None] + g - costs) / epsilon) * a[:, None] * b
        u = np.ones(len(a))
        for _ in range(50):
            v = b / (u @ plan)
            error = float(np.abs(u * (plan @ v) - a).sum())
            if error <= tolerance:
                break
            u = a / (plan @ v)
            iterations += 1
        f, g = f + epsilon * np.log(u), g + epsilon * np.log(v)
    value = float(u @ (plan * costs) @ v)
    return Transport(value, float(f @ a + g @ b), iterations, error <= tolerance, error)


def transport_values(
    centres: np.ndarray, weights: np.ndarray, pairs: np.ndarray, *, epsilon: float
) -> tuple[np.ndarray, np.ndarray]:
    """The dual value of each pair of sketches, and whether it converged."""
    solved = [
        sinkhorn(centres[i], centres[j], epsilon=epsilon, a=weights[i], b=weights[j])
        for i, j in pairs
    ]
    return np.array([s.dual for s in solved]), np.array([s.converged for s in solved], dtype=bool)
