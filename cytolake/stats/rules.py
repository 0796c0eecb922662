"""Classifiers. Each learns from one fold's training rows alone; a positive score means a case."""

import numpy as np
import pandas as pd

Cut = tuple[float, float]
CUTS: dict[str, Cut] = {"cases": (1, 0), "controls": (0, 1), "midpoint": (0.5, 0.5)}
"""The weights of the cases' 10th percentile and the controls' 90th in a threshold."""

_TREES = 100


def filled(train: np.ndarray, test: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With gaps set to the training rows' medians."""
    medians = pd.DataFrame(train).median().fillna(0).to_numpy()
    return np.where(np.isnan(train), medians, train), np.where(np.isnan(test), medians, test)


def threshold_rule(x: np.ndarray, case: np.ndarray, cut: Cut) -> tuple[int, float, float]:
    """The column that ranks cases best, whether they lie above (1) or below (-1), and where."""
    lead = pd.DataFrame(x).rank().to_numpy()[case].mean(axis=0) - (len(x) + 1) / 2
    best = int(np.abs(lead).argmax())
    side = 1.0 if lead[best] >= 0 else -1.0
    edges = np.percentile(side * x[case, best], 10), np.percentile(side * x[~case, best], 90)
    return best, side, side * float(np.dot(cut, edges))


def threshold(x: np.ndarray, case: np.ndarray, test: np.ndarray, cut: Cut) -> np.ndarray:
    best, side, level = threshold_rule(x, case, cut)
    return side * (test[:, best] - level) / (x[:, best].std() or 1)


def forest(x: np.ndarray, case: np.ndarray, test: np.ndarray, seed: int) -> np.ndarray:
    """The rarer class is oversampled to the size of the other."""
    from sklearn.ensemble import RandomForestClassifier

    rare, common = sorted([np.flatnonzero(case), np.flatnonzero(~case)], key=len)
    rows = np.concatenate([common, np.resize(rare, len(common))])
    # Leaves smaller than a subject's copies would only memorise them.
    leaf = round(len(common) / len(rare))
    model = RandomForestClassifier(_TREES, min_samples_leaf=leaf, random_state=seed % 2**32)
    return model.fit(x[rows], case[rows]).predict_proba(test)[:, 1] - 0.5


def batch_alone(batches: np.ndarray, case: np.ndarray, test: np.ndarray) -> np.ndarray:
    """How much more common cases are in a row's batch than overall, beyond chance.

    Where batches are balanced, holding out a case leaves its batch short of cases. Learning such
    differences would score far below chance, so they are shrunk by what chance explains.
    """
    sizes, excess = batches.sum(axis=0), case - case.mean()
    leads = batches.T @ excess / np.maximum(sizes, 1e-9)
    by_chance = (np.count_nonzero(sizes) - 1) * excess.var(ddof=1)
    return test @ leads * max(1 - by_chance / max(sizes @ leads**2, 1e-12), 0)
