"""How far a subsample is from its full sample, in units that people set tolerances in."""

import numpy as np

from cytolake.audit.transport.scores import TAIL
from cytolake.audit.transport.tallies import Tally
from cytolake.store.derived import Arrays

ERRORS = ("mean_error", "spread_error", "quantile_error", "tail_error", "wasserstein")


def fraction_errors(full: np.ndarray, drawn: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each class's weighted share of the subsample, less its share of the full sample."""
    return drawn * weights / (drawn @ weights) - full / full.sum()


def errors(full: Tally, drawn: Tally) -> Arrays:
    """(groups, markers) arrays, NaN where a group has no drawn event; and what sizes depend on."""
    whole, part = full.moments, drawn.moments
    with np.errstate(invalid="ignore", divide="ignore"):
        (below, gaps), (drawn_below, drawn_gaps) = _shares(full), _shares(drawn)
        apart, widths = drawn_below - below, np.diff(full.ruler.edges)
        # The area between the two distribution functions within each bin, which is exact.
        areas = drawn_gaps - gaps
        areas[..., 1:-1] += apart[..., :-1] * widths
        in_tail = np.minimum(below, 1 - below) <= TAIL
        roughness = (np.sqrt((below * (1 - below)).clip(0))[..., :-1] * widths).sum(axis=2)
        correlations = np.nan_to_num(_correlations(drawn) - _correlations(full), posinf=0, neginf=0)
    return {
        "events": full.classes,
        "drawn": drawn.classes,
        "unusable": np.array(full.classes.sum() - full.usable),
        "drawn_unusable": np.array(drawn.classes.sum() - drawn.usable),
        "fraction_error": fraction_errors(full.classes, drawn.classes, drawn.weights),
        "mean_error": whole.mean_errors(part),
        "spread_error": whole.in_sd(part.sd - whole.sd),
        "quantile_error": np.abs(apart).max(axis=2),
        "tail_error": np.abs(apart * in_tail).max(axis=2),
        "wasserstein": whole.in_sd(np.abs(areas).sum(axis=2)),
        "correlation_error": np.abs(correlations).max(),
        "kurtosis": whole.kurtosis.max(axis=1),
        "roughness": np.nan_to_num(whole.in_sd(roughness)).max(axis=1),
    }


def _shares(tally: Tally) -> tuple[np.ndarray, np.ndarray]:
    """The share of events up to each edge, and the gaps for each event."""
    totals = tally.counts.sum(axis=2, keepdims=True)
    return tally.counts.cumsum(axis=2)[..., :-1] / totals, tally.gaps / totals


def _correlations(tally: Tally) -> np.ndarray:
    """Of normal scores. NaN for a constant marker."""
    total = tally.counts[0, 0].sum()
    means = (tally.counts[0] * tally.ruler.scores).sum(axis=1) / total
    covariances = tally.products / total - np.outer(means, means)
    variances = np.diag(covariances)
    spreads = np.sqrt(np.where(variances > 1e-9, variances, np.nan))
    return covariances / np.outer(spreads, spreads)
