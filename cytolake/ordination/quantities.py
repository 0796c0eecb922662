"""The quantities U1, U2 and U3 that explain a map, from all events of each sample."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from cytolake.cohort import Cohort
from cytolake.cohort.arrays import as_cohort
from cytolake.cohort.events import Events
from cytolake.engine.samples import Summary, map_samples
from cytolake.kernels.tallies import positive_tallies
from cytolake.populations.table import frequencies
from cytolake.populations.thresholds import fit_thresholds
from cytolake.store.derived import Arrays
from cytolake.store.entries import OWN_COLUMNS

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


def quantities(
    cohort: Cohort | Mapping[Any, Any], *, thresholds: Mapping[str, float] | None = None
) -> pd.DataFrame:
    """A row for each sample, with columns (kind, quantity).

    U1 is the fraction of events above a marker's threshold, and U2 their mean (NaN for fewer
    than ten). U3 is the log10 odds ratio of being positive for both of two markers. If the cohort
    carries labels, `population` is each one's fraction of the events. The sheet's columns follow,
    as the kind `covariate`.
    """
    cohort = as_cohort(cohort).unprojected
    limits, _ = fit_thresholds(cohort, thresholds or {})
    members = cohort.usable
    summary = Positives(thresholds=tuple(limits.values()))
    tallies = map_samples(
        "Counting positive events", [replace(m, labels=None) for m in members.values()], summary
    )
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
    }
    if cohort.labels:
        kinds["population"] = frequencies(cohort).set_axis(index)
    kinds["covariate"] = cohort.samples.drop(columns=list(OWN_COLUMNS), errors="ignore").loc[index]
    return pd.concat(kinds, axis=1, names=["kind", "quantity"])
