"""Fitting clusters to pooled events: k-means centres, merged into metaclusters."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cytolake.cohort.events import Sample
from cytolake.errors import counted
from cytolake.notes import Choice
from cytolake.populations.naming import name_clusters
from cytolake.store.keys import digest
from cytolake.store.pins import Fitted

CENTRES = 150
MOST_EVENTS = 100_000
FEWEST, MOST = 12, 30
"""Clusters by default; a panel of under twelve markers may have as few as it has markers."""
APART = 1.8
"""The separation (see `kernels.merging.Merge`) from which two clusters are two populations."""
SMALLEST_SHARE = 0.002
ATYPICAL = "Atypical"
"""The one population for all clusters that are peculiar to single samples."""
PECULIAR_SHARE, FEWEST_SAMPLES = 0.9, 6


def fit_model(
    count: int | None,
    thresholds: Mapping[str, float],
    seed: int,
    members: Sequence[Sample],
    draws: list[np.ndarray],
) -> Fitted:
    """From a draw of each member's stored values."""
    from cytolake.kernels.kmeans import assign, fit_centres
    from cytolake.kernels.merging import groups_after, merge_order

    rng = np.random.default_rng(int(digest(seed, "clusters"), 16))
    pool, origins = _pool(members, draws, rng)
    centres = fit_centres(pool, max(count or 1, min(CENTRES, len(pool) // 30)), rng)
    used, nearest = np.unique(assign(pool, centres), return_inverse=True)
    merges = merge_order(pool, nearest, max(20, round(SMALLEST_SHARE * len(pool))))
    apart = next((len(used) - at for at, m in enumerate(merges) if m.separation >= APART), 1)
    events = np.zeros((len(used), origins.max() + 1))
    np.add.at(events, (nearest, origins), 1)

    # Every place to stop merging, from the one nearest to where the gaps appear.
    stops = sorted(range(1, len(used) + 1), key=lambda stop: abs(stop - apart))
    options = [_gathered(groups_after(merges, stop), events) for stop in stops]
    fewest, natural = min(FEWEST, pool.shape[1]), int(options[0][0].max()) + 1
    wanted = count or min(max(natural, fewest), MOST)
    groups, peculiar = next(
        (option for option in options if option[0].max() + 1 == wanted),
        (groups_after(merges, wanted), 0),
    )
    sizes = np.bincount(groups[nearest])
    sizes[-1] *= not peculiar
    groups = np.argsort(np.argsort(-sizes, kind="stable"))[groups]
    of_event, typical = groups[nearest], len(sizes) - bool(peculiar)
    model = {
        "centres": centres[used].tolist(),
        "groups": groups.tolist(),
        "medians": [np.median(pool[of_event == at], axis=0).tolist() for at in range(typical)],
    }
    reason = (
        f"Merging {counted(len(used), 'small cluster')} of {counted(len(pool), 'pooled event')} "
        f"leaves {apart} with a gap between every two"
    )
    if natural != len(sizes):
        reason += f", and the default stays between {fewest} and {MOST}"
    if peculiar:
        reason += f". {peculiar} that each come from one sample count together as {ATYPICAL}"
    choice = Choice("count", counted(len(sizes), "cluster"), f"{reason}.")
    return model | {"populations": describe(model, thresholds)}, [choice]


def describe(model: Mapping[str, Any], thresholds: Mapping[str, float]) -> list[dict[str, Any]]:
    """Each cluster's name and phenotype, under these thresholds for all the markers."""
    medians, limits = np.array(model["medians"]), np.array(list(thresholds.values()))
    signs = np.where(medians > limits, "+", "-").tolist()
    typical = [
        {"name": name, "phenotype": dict(zip(thresholds, own, strict=True))}
        for name, own in zip(name_clusters(medians, limits, list(thresholds)), signs, strict=True)
    ]
    return typical + [{"name": ATYPICAL, "phenotype": {}}] * (len(typical) <= max(model["groups"]))


def _pool(
    members: Sequence[Sample], draws: list[np.ndarray], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Usable prepared events, and the number of the sample that each came from."""
    pool = np.concatenate([m.prepare(draw) for m, draw in zip(members, draws, strict=True)])
    rows = np.flatnonzero(np.isfinite(pool).all(axis=1))
    if len(rows) > MOST_EVENTS:
        rows = rows[np.sort(rng.choice(len(rows), MOST_EVENTS, replace=False))]
    pool, origins = pool[rows], np.repeat(range(len(draws)), list(map(len, draws)))[rows]
    # Wild events would each claim a centre.
    wild = min(1 + len(pool) // 2_000, (len(pool) - 1) // 2)
    low, high = np.partition(pool, [wild, -1 - wild], axis=0)[[wild, -1 - wild]]
    return pool.clip(low, high), np.unique(origins, return_inverse=True)[1]


def _gathered(groups: np.ndarray, events: np.ndarray) -> tuple[np.ndarray, int]:
    """The groups with those peculiar to one sample joined as the last, and how many those were.

    A failed stain would otherwise add a copy of every population that it touches. Joining them to
    their neighbours instead would pass one patient's abnormal cells off as normal ones.
    """
    counts = np.eye(groups.max() + 1)[groups].T @ events
    # By events and by frequency, so that neither a large nor a tiny sample seems to own a group.
    both = np.stack([counts, counts / events.sum(axis=0)])
    peculiar = (both >= PECULIAR_SHARE * both.sum(axis=2, keepdims=True)).all(axis=0).any(axis=1)
    if events.shape[1] < FEWEST_SAMPLES or peculiar.sum() < 2 or peculiar.mean() > 0.5:
        return groups, 0
    joined = np.where(peculiar[groups], len(peculiar), groups)
    return np.unique(joined, return_inverse=True)[1], int(peculiar.sum())
