"""Least squares on one row a subject, with errors that hold for few and unlike subjects."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import special

_NEGLIGIBLE = 1e-8
_FEWEST_SPARE = 2
_FEWEST_FOR_WELCH = 8


class Untestable(Exception):  # noqa: N818
    """The design cannot answer the question. Its message becomes the result's note."""


@dataclass(frozen=True)
class Estimate:
    """Each field has a value for each quantity."""

    value: np.ndarray
    margin: np.ndarray
    """Half of the 95% interval."""
    p: np.ndarray
    effect_size: np.ndarray


def basis(x: np.ndarray, apart_from: np.ndarray | None = None) -> np.ndarray:
    """Orthonormal columns that span `x`, less what the orthonormal `apart_from` spans."""
    if apart_from is not None:
        x = x - apart_from @ (apart_from.T @ x)
    vectors, sizes, _ = np.linalg.svd(x, full_matrices=False)
    return vectors[:, sizes > _NEGLIGIBLE]


def separate(
    name: str, term: np.ndarray, fixed: np.ndarray, nuisance: Mapping[str, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Bases of what is adjusted for and of what the term adds, unless the two are confounded."""
    others = basis(np.hstack([fixed, *nuisance.values()]))
    own = basis(term, others)
    if _measurable(own, others):
        if len(term) - others.shape[1] - own.shape[1] < _FEWEST_SPARE:
            raise Untestable(f"There are too few subjects to adjust for {', '.join(nuisance)}.")
        return others, own
    alone = {key: basis(np.hstack([fixed, x])) for key, x in nuisance.items()}
    culprits = [key for key, x in alone.items() if not _measurable(basis(term, x), x)]
    if not (listed := " and ".join(culprits or nuisance)):
        raise Untestable(f"Too few subjects differ in {name} to measure their variation.")
    raise Untestable(
        f"{name} is {'almost ' * bool(own.size)}confounded with {listed}: their "
        f"effects cannot be told apart. That takes subjects who differ in {name} alone."
    )


def _measurable(own: np.ndarray, others: np.ndarray) -> bool:
    """Whether the term has an estimate that rests on no subject whose error is unknowable."""
    weight = (own**2).sum(axis=1)
    fitted_exactly = weight + (others**2).sum(axis=1) > 1 - _NEGLIGIBLE
    return bool(own.size) and not (weight[fitted_exactly] > _NEGLIGIBLE).any()


def estimate(
    name: str, y: np.ndarray, term: np.ndarray, nuisance: Mapping[str, np.ndarray], *, pooled: bool
) -> Estimate:
    """The coefficient of a 0/1 term in each column of `y`; if the term is all ones, the mean.

    The error is HC2 with Satterthwaite's degrees of freedom, which is Welch's test when there is
    no nuisance. That test raises false alarms when a small group happens to vary little, just
    where the pooled one does not; so with `pooled`, the more cautious one counts in such cases.
    """
    intercept = np.ones((len(y), 0 if term.all() else 1))
    others, own = separate(name, term[:, None], intercept, nuisance)
    model = np.hstack([others, own])
    weights = own[:, 0] / (own[:, 0] @ term)
    value, residuals = weights @ y, y - model @ (model.T @ y)
    leverage = (model**2).sum(axis=1)
    share = weights**2 / np.maximum(1 - leverage, _NEGLIGIBLE)

    variance, instability = np.zeros((2, y.shape[1]))
    for level in np.unique(term):
        w = share * (term == level)
        spread = (w**2 * (1 - 2 * leverage)).sum() + ((model.T * w @ model) ** 2).sum()
        part = w @ residuals**2
        variance += part
        instability += part**2 * spread / (w @ (1 - leverage)) ** 2
    spare = len(y) - model.shape[1]
    sd = np.sqrt((residuals**2).sum(axis=0) / spare)
    sd[sd <= 1e-12 * np.abs(y).max(axis=0)] = np.nan  # What does not vary cannot be tested.
    with np.errstate(invalid="ignore", divide="ignore"):
        errors = [(np.sqrt(variance) + 0 * sd, variance**2 / instability)]
        if pooled:
            (se, df), guarded = errors[0], _spread_is_doubtful(y, residuals, term)
            common = sd * np.linalg.norm(weights)
            errors.append((np.where(guarded, common, se), np.where(guarded, spare, df)))
        p = np.max([2 * special.stdtr(df, -np.abs(value) / se) for se, df in errors], axis=0)
    margin = np.max([se * special.stdtrit(df, 0.975) for se, df in errors], axis=0)
    return Estimate(value, margin, p, value / sd * (1 - 3 / (4 * spare - 1)))


def tied(y: np.ndarray, share: float) -> np.ndarray:
    """Whether more than this share of each column, and at least three of it, are one value."""
    ordered, run = np.sort(y, axis=0), max(int(share * len(y)), 2)
    return (ordered[run:] == ordered[:-run]).any(axis=0)


def _spread_is_doubtful(y: np.ndarray, residuals: np.ndarray, term: np.ndarray) -> np.ndarray:
    """Whether the smaller group is tiny, or could have missed a tail, or could be all ties."""
    larger = term == (term.mean() >= 0.5)
    if (~larger).sum() < _FEWEST_FOR_WELCH or term.mean() == 0.5:
        return np.ones(y.shape[1], bool)
    own = residuals[larger]
    skewness = (own**3).mean(axis=0) / (own**2).mean(axis=0) ** 1.5
    return ~(np.abs(skewness) < np.sqrt(6 / len(own))) | tied(y, 0.2)
