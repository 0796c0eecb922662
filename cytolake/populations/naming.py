"""Short, unique names for clusters, from their phenotypes."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from cytolake.prepare.spelling import marker_key

LONGEST = 5
"""Markers in a name."""
LINEAGE = "CD3 CD4 CD8 CD8a TCRgd CD19 CD20 CD56 NK1.1 CD14 CD16 CD15 CD66b CD33 CD34 CD11c CD123"
"""Markers that lead a name, in the order in which immunologists write them."""


def name_clusters(medians: np.ndarray, thresholds: np.ndarray, markers: Sequence[str]) -> list[str]:
    """Names such as `CD3+ CD4+ CCR7-`, from (clusters, markers) medians.

    A name takes the cluster's most telling positive markers, and grows until it fits no other
    cluster. `hi` and `lo` tell apart clusters that have all their signs in common.
    """
    ranks = {marker_key(marker): rank for rank, marker in enumerate(LINEAGE.split())}
    lineage = [ranks.get(marker_key(marker)) for marker in markers]
    positive = medians > thresholds
    clarity = np.abs(medians - thresholds)
    words = []
    for own in range(len(medians)):
        rivals = np.arange(len(medians)) != own
        # A marker says more the further it is above its threshold, and the fewer clusters have it.
        telling = positive[own] * clarity[own] * (1.01 - positive.mean(axis=0))
        chosen = [int(at) for at in np.argsort(-telling, kind="stable")[:2] if telling[at] > 0]
        differs = positive != positive[own]
        while len(chosen) < LONGEST - 1:
            left = rivals & ~differs[:, chosen].any(axis=1)
            gain = (differs[left] * np.minimum(clarity[left], clarity[own])).sum(axis=0)
            if not gain.any():
                break
            chosen.append(int(gain.argmax()))
        chosen.sort(key=lambda at: (lineage[at] is None, not positive[own, at], lineage[at], at))
        words.append({at: "+" if positive[own, at] else "-" for at in chosen or [0]})
    _grade_namesakes(words, medians)
    names = [" ".join(markers[at] + sign for at, sign in own.items()) for own in words]
    return _numbered(names)


def _grade_namesakes(words: list[dict[int, str]], medians: np.ndarray) -> None:
    """Split each set of namesakes at the widest gap in any marker's medians, at most twice."""
    for _ in range(2):
        names = [tuple(own.items()) for own in words]
        for name in (name for name, uses in Counter(names).items() if uses > 1):
            alike = [at for at, other in enumerate(names) if other == name]
            ordered = np.sort(medians[alike], axis=0)
            gaps = np.diff(ordered, axis=0)
            gaps[:, [at for at, sign in name if sign not in "+-"]] = -1
            step, marker = divmod(int(gaps.argmax()), gaps.shape[1])
            for at in alike if gaps.max() > 0 else ():
                words[at][marker] = "hi" if medians[at, marker] > ordered[step, marker] else "lo"


def _numbered(names: list[str]) -> list[str]:
    uses = Counter(names)
    return [
        f"{name} ({names[: at + 1].count(name)})" if uses[name] > 1 else name
        for at, name in enumerate(names)
    ]
