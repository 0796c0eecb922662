"""Whether an honest subsample is large enough, and what would be."""

import math

import numpy as np
from scipy.special import ndtri

from cytolake.audit.transport.errors import ERRORS
from cytolake.audit.transport.results import ClassAudit, SampleAudit, Tolerances
from cytolake.store.derived import Arrays

_MISSES = 0.05
"""How often a draw of the size that is called for may still pass a tolerance."""
_TOLERATED = {
    "mean": "mean_error",
    "spread": "spread_error",
    "quantile": "quantile_error",
    "wasserstein": "wasserstein",
}


def sample_audit(
    sample: str, found: Arrays, classes: tuple[str, ...], tolerances: Tolerances, *, blind: bool
) -> SampleAudit:
    total = int(found["events"].sum())
    groups: list[tuple[str | None, int, int, float]] = [(None, total, found["drawn"].sum(), 0.0)]
    if len(classes) > 1:
        groups += zip(
            classes, found["events"], found["drawn"], found["fraction_error"], strict=True
        )
    audits = []
    for group, (name, events, drawn, fraction_error) in enumerate(groups):
        if not (events or drawn):
            continue
        worst = {kind: np.abs(found[error][group]).max() for kind, error in _TOLERATED.items()}
        worst["fraction"] = abs(fraction_error)
        needed = _events_needed(found, group, events, tolerances)
        for_share = _budget_for_share(events, total, tolerances.fraction, blind) if group else 0
        audits.append(
            ClassAudit(
                name=name,
                events=events,
                drawn=drawn,
                fraction_error=fraction_error,
                **{error: _listed(found[error][group]) for error in ERRORS},
                # Written so that NaN, for a class that was missed, is beyond any tolerance.
                beyond_tolerance=[kind for kind, limit in tolerances if not worst[kind] <= limit],
                events_needed=needed,
                budget_needed=min(total, max(-(-needed * total // max(events, 1)), for_share)),
            )
        )
    return SampleAudit(
        sample=sample,
        markers=found["markers"].tolist(),
        score=found["largest"][0],
        correlation_error=float(found["correlation_error"]),
        unusable=int(found["unusable"]),
        classes=audits,
    )


def _listed(values: np.ndarray) -> list[float | None]:
    return [value if math.isfinite(value) else None for value in values.tolist()]


def _events_needed(found: Arrays, group: int, events: int, tolerances: Tolerances) -> int:
    """From each error's sampling variance in the full class, sharing the misses among them all."""
    chance = _MISSES / (len(_TOLERATED) * len(found["markers"]))
    z = -ndtri(chance / 2)
    unlimited = max(
        (z / tolerances.mean) ** 2,
        (z / tolerances.spread) ** 2 * (found["kurtosis"][group] - 1) / 4,
        math.log(2 / chance) / (2 * tolerances.quantile**2),  # Dvoretzky-Kiefer-Wolfowitz
        ((math.sqrt(2 / math.pi) * found["roughness"][group] + z) / tolerances.wasserstein) ** 2,
    )
    return _without_replacement(unlimited * found["inflation"][group], events)


def _budget_for_share(events: int, total: int, tolerance: float, blind: bool) -> int:
    if not blind:
        return math.ceil(1 / tolerance)
    share = events / total
    return _without_replacement(share * (1 - share) * (ndtri(_MISSES / 2) / tolerance) ** 2, total)


def _without_replacement(unlimited: float, events: int) -> int:
    return math.ceil(unlimited * events / (unlimited + events)) if events else 0
