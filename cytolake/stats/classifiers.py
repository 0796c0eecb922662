"""How well an outcome is predicted for subjects that a classifier has never seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Unpack

import numpy as np
import pandas as pd
from pydantic import Field

from cytolake.errors import InputError, UsageError, some
from cytolake.settings import Settings, from_arguments
from cytolake.stats import columns, rules
from cytolake.stats.contrasts import by_subject, require_subjects
from cytolake.stats.observations import Data, Observations, Roles, Values, covariates_of, observe
from cytolake.stats.regression import Untestable, separate

Model = Literal["threshold", "forest"]
BASELINES = ("majority", "batch alone")
_FEWEST = 5
_Z = 1.959964


class Training(Settings):
    models: tuple[Model, ...] = Field(("threshold", "forest"), min_length=1)
    case: str | None = None
    at: str | None = None
    cut: Literal["cases", "controls", "midpoint"] = "midpoint"
    folds: int = Field(5, ge=2, le=20)
    seed: int = Field(0, ge=0)


@dataclass(frozen=True, eq=False)
class Classification:
    outcome: str
    case: str
    control: str
    visit: str | None
    cases: int
    controls: int
    scores: pd.DataFrame
    """By `model`, baselines last: `balanced_accuracy` and `auc`, each with `_low` and `_high`."""
    predictions: pd.DataFrame
    """Held out: `model`, `sample` (a subject's first), `fold`, `case`, and a `score` above 0 for
    a predicted case."""
    rule: str
    """The threshold rule as fitted to all subjects, in words. It is not what was scored."""

    def roc(self) -> pd.DataFrame:
        """Each model's `sensitivity` by `false_alarms`, averaged over the folds."""
        grid, curves = np.linspace(0, 1, 101), {}
        for model, own in self.predictions.groupby("model", sort=False):
            folds = []
            for _, fold in own.groupby("fold"):
                counts = pd.crosstab(-fold["score"], fold["case"]).cumsum()
                false, true = (np.r_[0, counts[k] / counts[k].iloc[-1]] for k in counts)
                folds.append(np.interp(grid, false, true))
            found = {
                "false_alarms": np.r_[0, grid],
                "sensitivity": np.r_[0, np.mean(folds, axis=0)],
            }
            curves[model] = pd.DataFrame(found)
        return pd.concat(curves, names=["model"]).reset_index("model").reset_index(drop=True)


def classify(
    data: Data,
    values: Values = None,
    *,
    models: Model | Sequence[Model] = ("threshold", "forest"),
    case: object = None,
    at: object = None,
    cut: Literal["cases", "controls", "midpoint"] = "midpoint",
    folds: int = 5,
    seed: int = 0,
    **roles: Unpack[Roles],
) -> Classification:
    """Predict the `group`, which must have two values, in stratified folds of whole subjects.

    Args:
        case: The group to detect. By default, the one that is not named like a control.
        at: The visit whose samples predict it, if there is a `visit`. By default, the first.
        cut: The threshold: the cases' 10th percentile, the controls' 90th, or their midpoint.

    Example::

        cl.stats.classify(cohort, group="relapse").scores
    """
    if covariates_of(roles):
        raise UsageError("A classifier takes no covariates. Add them to `values` instead.")
    asked = {"models": [models] if isinstance(models, str) else models, "cut": cut, "folds": folds}
    levels = {"case": columns.text(case), "at": columns.text(at)}
    training = from_arguments(Training, {**asked, **levels, "seed": seed})
    seen = observe(data, values, roles)
    seen.warn()
    return cross_validate(seen, training)


def cross_validate(seen: Observations, asked: Training) -> Classification:
    visit = None
    if asked.at is not None or seen.design.visit:
        visit = seen.baseline(asked.at)
        seen = seen.where(seen.role("visit") == visit)
    seen = seen.where(seen.values.notna().any(axis=1))
    if not len(seen.subject):
        raise InputError("No sample has a value to predict from. Name other `values`.")
    outcome = seen.role("group").cat.remove_unused_categories()
    name, levels = str(outcome.name), list(outcome.cat.categories)
    if len(levels) != 2:
        raise InputError(
            f"A classifier tells two outcomes apart, but the samples with values have {len(levels)}"
            f" of {name} ({some(levels)}). Choose samples that have two."
        )
    positive = columns.level_named(outcome, asked.case or levels[1])
    negative = levels[1 - levels.index(positive)]

    # A unit is one subject with one outcome, so frequent visitors count no more than others.
    unit = 2 * seen.subject + (outcome == positive).to_numpy()
    units, first = np.unique(unit, return_index=True)
    case, x = units % 2 == 1, by_subject(unit, seen.values.to_numpy())
    batches = {b: by_subject(unit, columns.coded(seen.sheet[b])) for b in seen.adjusted_for}
    try:
        require_subjects(name, {positive: case.sum(), negative: (~case).sum()}, _FEWEST)
        separate(name, case[:, None] * 1.0, np.ones((len(x), 1)), batches)
    except Untestable as reason:
        raise InputError(f"No classifier was trained. {reason}") from None

    fold = _folds(units // 2, case, asked)
    scores = {m: np.zeros(len(x)) for m in [*asked.models, *BASELINES[: 1 + len(batches)]]}
    for held in (fold == number for number in np.unique(fold)):
        known, (train, test) = case[~held], rules.filled(x[~held], x[held])
        scores["majority"][held] = 1 if case.mean() > 0.5 else -1
        if "threshold" in scores:
            scores["threshold"][held] = rules.threshold(train, known, test, rules.CUTS[asked.cut])
        if "forest" in scores:
            scores["forest"][held] = rules.forest(train, known, test, asked.seed)
        for shares in batches.values():
            scores["batch alone"][held] = rules.batch_alone(shares[~held], known, shares[held])

    rows = pd.DataFrame({"sample": seen.sheet.index[first], "fold": fold, "case": case})
    best, side, level = rules.threshold_rule(rules.filled(x, x)[0], case, rules.CUTS[asked.cut])
    quantity = " in ".join(filter(None, seen.values.columns[best][::-1]))
    return Classification(
        name,
        positive,
        negative,
        visit,
        int(case.sum()),
        int((~case).sum()),
        pd.DataFrame([{"model": m, **_judged(s, case, fold, m)} for m, s in scores.items()]),
        pd.concat([rows.assign(model=m, score=s) for m, s in scores.items()], ignore_index=True),
        f"{quantity} {'above' if side > 0 else 'below'} {level:.3g}",
    )


def _folds(subject: np.ndarray, case: np.ndarray, asked: Training) -> np.ndarray:
    """Deal shuffled subjects out in turn: cases, then those who are both, then controls."""
    index = np.unique(subject, return_inverse=True)[1]
    kind = np.bincount(index, ~case) / np.bincount(index)
    order = np.lexsort([np.random.default_rng(asked.seed).permutation(len(kind)), kind])
    return (np.argsort(order) % min(asked.folds, case.sum(), (~case).sum()))[index]


def _judged(score: np.ndarray, case: np.ndarray, fold: np.ndarray, model: str) -> dict[str, float]:
    right = (score > 0) == case
    sensitivity, specificity = right[case].mean(), right[~case].mean()
    balanced = (sensitivity + specificity) / 2
    # Scores of different folds come from different models, so only those of one fold are ranked.
    ranks = pd.Series(score).groupby(fold).rank().to_numpy()
    cases, sizes = np.bincount(fold, case), np.bincount(fold)
    pairs = cases * (sizes - cases)
    auc = (ranks[case].sum() - (cases * (cases + 1) / 2).sum()) / pairs.sum()
    by_chance = {
        "balanced_accuracy": (balanced, (1 / case.sum() + 1 / (~case).sum()) / 16),
        "auc": (auc, (pairs * (sizes + 1) / 12).sum() / pairs.sum() ** 2),
    }
    found = {"accuracy": right.mean(), "sensitivity": sensitivity, "specificity": specificity}
    for name, (value, variance) in by_chance.items():
        low, high = (value, value) if model == "majority" else _interval(value, variance)
        found |= {name: value, f"{name}_low": low, f"{name}_high": high}
    return found


def _interval(value: float, variance_by_chance: float) -> tuple[float, float]:
    """Wilson's interval at twice the variance, because folds train on each other's subjects."""
    k = _Z**2 * 8 * variance_by_chance
    centre, half = value + k / 2, np.sqrt(k * value * (1 - value) + k**2 / 4)
    return max((centre - half) / (1 + k), 0), min((centre + half) / (1 + k), 1)
