"""One set of subjects against another, paired if they are the same people."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from cytolake.errors import counted
from cytolake.stats.observations import FEWEST_SUBJECTS
from cytolake.stats.ranks import rank_sums, signed_ranks
from cytolake.stats.regression import Untestable, estimate

Test = Literal["regression", "welch", "mann-whitney", "wilcoxon"]
_NUMBERS = ("mean", "mean_reference", "estimate", "low", "high", "effect_size", "p")
_CONSTANT = "The values do not vary apart from the design."


@dataclass(frozen=True)
class Side:
    """A row for each subject."""

    label: str
    subjects: np.ndarray
    raw: np.ndarray
    scaled: np.ndarray
    nuisance: dict[str, np.ndarray]

    def __len__(self) -> int:
        return len(self.subjects)

    def rows(self, kept: np.ndarray) -> "Side":
        nuisance = {name: x[kept] for name, x in self.nuisance.items()}
        return Side(self.label, self.subjects[kept], self.raw[kept], self.scaled[kept], nuisance)

    def shared_with(self, other: "Side") -> np.ndarray:
        return np.isin(self.subjects, other.subjects)

    def since(self, before: "Side") -> "Side":
        """Each subject's change, to be adjusted for where covariates began and how they moved."""
        now, then = self.rows(self.shared_with(before)), before.rows(before.shared_with(self))
        nuisance = {name: np.hstack([x, then.nuisance[name]]) for name, x in now.nuisance.items()}
        return replace(
            now, raw=now.raw - then.raw, scaled=now.scaled - then.scaled, nuisance=nuisance
        )


def by_subject(subject: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each subject's mean of what is not missing, in the order of their numbers."""
    if len(set(subject)) == len(subject):
        return values[np.argsort(subject)]
    return pd.DataFrame(values).groupby(subject).mean().to_numpy()


def contrast(name: str, side: Side, reference: Side, test: Test) -> dict[str, np.ndarray]:
    """Columns of results, with a row for each quantity."""
    side, reference, paired, remark = _arranged(side, reference)
    size = side.raw.shape[1]
    found: dict[str, np.ndarray] = {key: np.zeros(size, int) for key in ("n", "n_reference")}
    found |= {key: np.full(size, np.nan) for key in _NUMBERS}
    found |= {key: np.full(size, "", object) for key in ("test", "note")}
    known = [~np.isnan(side.raw), ~np.isnan(reference.raw)]
    if paired:
        known = [known[0] & known[1]] * 2
    for rows, quantities in patterns(np.vstack(known)):
        a, b = (
            replace(own, raw=own.raw[:, quantities], scaled=own.scaled[:, quantities]).rows(kept)
            for own, kept in zip((side, reference), np.split(rows, [len(side)]), strict=True)
        )
        result: dict[str, Any] = {"n": len(a), "n_reference": len(b), "note": remark}
        if len(a) and len(b):
            result |= {"mean": a.raw.mean(axis=0), "mean_reference": b.raw.mean(axis=0)}
        try:
            require_subjects(name, {side.label: len(side), reference.label: len(reference)})
            if min(len(a), len(b)) < FEWEST_SUBJECTS:
                raise Untestable(f"Fewer than {FEWEST_SUBJECTS} subjects of a group have a value.")
            result |= _tested(name, a, b, paired, test)
            result["note"] = np.where(np.isnan(result["p"]), _CONSTANT, remark)
        except Untestable as reason:
            result["note"] = str(reason)
        for key, values in result.items():
            found[key][quantities] = values
    return found


def require_subjects(name: str, sizes: dict[str, int], fewest: int = FEWEST_SUBJECTS) -> None:
    if len(sizes) < 2:
        raise Untestable(f"All samples have the same {name}, so there is nothing to compare.")
    label = min(sizes, key=sizes.__getitem__)
    if sizes[label] < fewest:
        raise Untestable(
            f"{name} {label!r} has {counted(sizes[label], 'subject')} to compare, and it takes at "
            f"least {fewest}. Add subjects, or merge it with another."
        )


def patterns(known: np.ndarray) -> Iterator[tuple[np.ndarray, list[int]]]:
    """Each mask of rows that occurs as a column of `known`, with the columns that have it."""
    found: dict[bytes, list[int]] = {}
    for at, rows in enumerate(known.T):
        found.setdefault(rows.tobytes(), []).append(at)
    return ((known[:, alike[0]], alike) for alike in found.values())


def _arranged(a: Side, b: Side) -> tuple[Side, Side, bool, str]:
    """Pairs, or two groups with nobody in both: whichever leaves the smaller side larger."""
    in_b, in_a = a.shared_with(b), b.shared_with(a)
    pairs = int(in_b.sum())
    if not pairs:
        return a, b, False, ""
    if pairs >= min(len(a), len(b)) - pairs:
        alone = len(a) + len(b) - 2 * pairs
        remark = f"Left out for lack of a pair: {counted(alone, 'subject')}." if alone else ""
        return a.rows(in_b), b.rows(in_a), True, remark
    # Dropping them from both keeps the result the same whichever is the reference.
    remark = f"Left out for being in both groups: {counted(pairs, 'subject')}."
    return a.rows(~in_b), b.rows(~in_a), False, remark


def _tested(name: str, a: Side, b: Side, paired: bool, test: Test) -> dict[str, Any]:
    if paired:
        y, term = a.scaled - b.scaled, np.ones(len(a))
        nuisance = {key: x - b.nuisance[key] for key, x in a.nuisance.items()}
    else:
        y, term = np.vstack([a.scaled, b.scaled]), np.repeat([1.0, 0.0], [len(a), len(b)])
        nuisance = {key: np.vstack([x, b.nuisance[key]]) for key, x in a.nuisance.items()}
    fit = estimate(name, y, term, nuisance, pooled=test == "regression")
    titles = ("regression", "paired regression") if test == "regression" else ("Welch", "paired t")
    found = {
        "estimate": fit.value,
        "low": fit.value - fit.margin,
        "high": fit.value + fit.margin,
        "effect_size": fit.effect_size,
        "p": fit.p,
        "test": titles[paired],
    }
    if test in ("mann-whitney", "wilcoxon"):
        strata = np.hstack([np.zeros((len(y), 1)), *nuisance.values()])
        if not paired:
            found |= rank_sums(y, term == 1, np.unique(strata, axis=0, return_inverse=True)[1])
        elif np.abs(strata).max() > 1e-9:
            raise Untestable(
                f"Some pairs differ in {' or '.join(nuisance)}, which Wilcoxon's test cannot allow "
                "for. Use the regression."
            )
        else:
            found |= signed_ranks(y)
    return found
