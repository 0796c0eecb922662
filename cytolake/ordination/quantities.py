"""The quantities U1, U2 and U3 that explain a map, from all events of each sample."""

from collections.abc import Mapping
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd

from cytolake.cohort import Cohort
from cytolake.cohort.events import Events
from cytolake.cohort.pooled import fit_to_pooled, tidy
from cytolake.engine.samples import Summary, map_samples
from cytolake.kernels.tallies import positive_tallies
from cytolake.notes import Choice
from cytolake.ordination.thresholds import positivity_threshold
from cytolake.store.derived import Arrays
from cytolake.store.entries import OWN_COLUMNS
from cytolake.store.pins import Fitted

FEWEST_POSITIVES_FOR_A_MEAN = 10


class Positives(Summary):
    name, version = "positives", 1
    thresholds: tuple[float, ...]

    def summarise(self, events: Events) -> Arrays:
        thresholds = np.array(self.thresholds)

        def chunk(values: np.ndarray) -> Arrays:
            both, sums = positive_tallies(values, thresholds)
            return {"events": np.array(len(values)), "both": both, "sums": sums}

        return events.total(chunk)


def fit_thresholds(
    cohort: Cohort, given: Mapping[str, float]
) -> tuple[dict[str, float], list[Choice]]:
    """A positivity threshold for each marker: as given, or else from pooled events."""
    cohort = cohort.unprojected
    choices: list[Choice] = []

    def fitted() -> dict[str, float]:
        fit = partial(fit_to_pooled, cohort.usable.values(), partial(_thresholds, cohort.markers))
        thresholds, reasons = cohort.pinned("thresholds", fit)
        choices.extend(reasons)
        return thresholds

    return cohort.by_column("thresholds", given, fitted), choices


def quantities(cohort: Cohort, *, thresholds: Mapping[str, float] | None = None) -> pd.DataFrame:
    """A row for each sample, with columns (kind, quantity).

    U1 is the fraction of events above a marker's threshold, and U2 their mean (NaN for fewer
    than ten). U3 is the log10 odds ratio of being positive for both of two markers. The sheet's
    columns follow, as the kind `covariate`.
    """
    cohort = cohort.unprojected
    limits, _ = fit_thresholds(cohort, thresholds or {})
    members = cohort.usable
    summary = Positives(thresholds=tuple(limits.values()))
    tallies = map_samples("Counting positive events", list(members.values()), summary)
    events, both, sums = (
        np.stack([t[name] for t in tallies]) for name in ("events", "both", "sums")
    )

    events = events[:, None]
    positive = np.diagonal(both, axis1=1, axis2=2)
    means = sums / np.where(positive >= FEWEST_POSITIVES_FOR_A_MEAN, positive, np.nan)
    first, second = np.triu_indices(len(limits), 1)
    together = both[:, first, second]
    only_first, only_second = positive[:, first] - together, positive[:, second] - together
    neither = events - together - only_first - only_second
    odds = (together + 0.5) * (neither + 0.5) / ((only_first + 0.5) * (only_second + 0.5))

    index = pd.Index(list(members), name="sample")
    kinds = {
        "U1": pd.DataFrame(positive / events, index, cohort.markers),
        "U2": pd.DataFrame(means, index, cohort.markers),
        "U3": pd.DataFrame(np.log10(odds), index, map(" & ".join, combinations(limits, 2))),
        "covariate": cohort.samples.drop(columns=list(OWN_COLUMNS), errors="ignore").loc[index],
    }
    return pd.concat(kinds, axis=1, names=["kind", "quantity"])


def _thresholds(markers: tuple[str, ...], pool: np.ndarray) -> Fitted:
    thresholds: dict[str, float] = {}
    by_method: dict[str, list[str]] = {}
    for marker, values in zip(markers, pool.T, strict=True):
        threshold, method = positivity_threshold(values)
        spread = values.std()
        thresholds[marker] = tidy(threshold, spread) if spread else threshold
        by_method.setdefault(method, []).append(marker)
    how = "; ".join(f"{method} for {', '.join(names)}" for method, names in by_method.items())
    reason = f"From pooled events: {how}."
    return thresholds, [Choice("thresholds", "a positivity threshold for each marker", reason)]
