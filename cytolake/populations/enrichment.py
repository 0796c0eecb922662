"""Marker enrichment modelling (MEM; Diggins et al. 2017, doi:10.1038/nmeth.4149)."""

import math

import numpy as np

from cytolake.cohort import Cohort
from cytolake.cohort.pooled import fit_to_pooled
from cytolake.prepare import Arcsinh, Hyperlog, Log, Logicle

LEAST_IQR = 0.5
_LIKE_ARCSINH, _USUAL_RANGE = (3, 15), 8


def mem_scores(inside: np.ndarray, outside: np.ndarray) -> np.ndarray:
    """From -10 to 10, given (samples, populations, markers, 3) quartiles in arcsinh units.

    `outside` describes the sample's other events. Each sample's strongest score is scaled to 10.
    """
    own, others = (np.maximum(q[..., 2] - q[..., 0], LEAST_IQR) for q in (inside, outside))
    shift = inside[..., 1] - outside[..., 1]
    scores = (np.abs(shift) + others / own - 1) * np.where(shift < 0, -1, 1)
    strongest = np.nan_to_num(np.abs(scores)).max(axis=(1, 2), keepdims=True)
    return 10 * scores / np.where(strongest > 0, strongest, 1) + 0.0


def log_units(cohort: Cohort) -> np.ndarray:
    """What brings each marker to the arcsinh scale, for which the formula is written."""
    units = []
    for marker in cohort.markers:
        match transform := cohort.preparation.transform_of(marker):
            case Arcsinh(cofactor=float()):
                units.append(1.0)
            case Logicle() | Hyperlog() | Arcsinh():
                units.append(((transform.m or 0) + (transform.a or 0)) * math.log(10))
            case Log():
                units.append((transform.m or 0) * math.log(10))
            case _:
                units.append(math.nan)
    if np.isnan(units).any():
        pooled = cohort.usable.values()
        spans, _ = cohort.pinned("spans", lambda: (fit_to_pooled(pooled, _spans), []))
        unknown = np.isnan(units)
        # An unknown scale is stretched to the usual range of arcsinh values, unless it has that.
        widest = np.array(spans)[unknown].max()
        is_alike = not widest or _LIKE_ARCSINH[0] <= widest <= _LIKE_ARCSINH[1]
        return np.where(unknown, 1.0 if is_alike else _USUAL_RANGE / widest, units)
    return np.array(units)


def _spans(pool: np.ndarray) -> list[float]:
    return np.ptp(np.quantile(pool, [0.001, 0.999], axis=0, method="nearest"), axis=0).tolist()
