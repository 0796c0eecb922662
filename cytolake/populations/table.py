"""The size and the markers of every population in every sample, from all events."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from cytolake.cohort import Cohort
from cytolake.cohort.arrays import as_cohort
from cytolake.cohort.events import Events
from cytolake.engine.samples import Summary, map_samples
from cytolake.formats.cells import number_readings
from cytolake.formats.recording import Header
from cytolake.populations.defaults import labelled
from cytolake.populations.enrichment import log_units, mem_scores
from cytolake.store.derived import Arrays

FEWEST_EVENTS = 10
"""For a mean, a median, an enrichment, or a percentage of a parent."""
_POPULATIONS_A_PASS = 128
_PROBE_EVENTS = 500


def population_table(cohort: Cohort | Mapping[Any, Any], labels: str | None = None) -> pd.DataFrame:
    """A row for each sample and population.

    Args:
        cohort: If it is narrowed, `percent` is of the population that it is narrowed to.
        labels: The name of a label set. By default, the lake's only set, or else one made now.

    Returns:
        Indexed by `sample` and `population`: `parent`, `count`, `per_microlitre` (where a file
        has `$VOL`), `percent`, `percent_of_parent`, and for each marker `mean CD3`, `median CD3`
        and `MEM CD3`. Intensities are on the prepared scale, and missing for fewer than ten
        events. A median is within 0.2% of the marker's range in that sample.

    Example::

        population_table(lake.cohort()).xs("B", level="population")["median pS6"]
    """
    cohort = labelled(as_cohort(cohort), labels).unprojected
    assert cohort.labels is not None
    names, samples, found = cohort.labels.names, list(cohort.usable), _statistics(cohort)
    counts, totals = found["sizes"], found["events"][:, None]
    parents = [population.parent for population in cohort.labels.populations]
    wholes = np.hstack([counts, totals])[:, [-1 if p is None else names.index(p) for p in parents]]
    weighted = any(own.dtype != "bool" for own in cohort.labels.samples.values())
    volumes = np.array([_microlitres(cohort.headers.get(sample)) for sample in samples])
    columns = {
        "parent": pd.array(parents * len(samples), dtype="str"),
        "count": (counts if weighted else counts.astype(np.int64)).ravel(),
        "per_microlitre": (counts / volumes[:, None]).ravel(),
        "percent": (100 * counts / totals).ravel(),
        "percent_of_parent": (100 * counts / _if_enough(wholes)).ravel(),
    }
    if np.isnan(volumes).all():
        del columns["per_microlitre"]

    sizes = np.stack([counts, totals - counts], axis=1)
    quartiles = np.where((sizes >= FEWEST_EVENTS)[..., None, None], found["quartiles"], np.nan)
    inside, outside = quartiles.swapaxes(0, 1)
    units = log_units(cohort)[:, None]
    by_marker = {
        "mean": found["sums"] / _if_enough(counts)[..., None],
        "median": inside[..., 1],
        "MEM": mem_scores(inside * units, outside * units),
    }
    for statistic, values in by_marker.items():
        for at, marker in enumerate(cohort.markers):
            columns[f"{statistic} {marker}"] = values[..., at].ravel()
    levels = [pd.Index(samples, tupleize_cols=False), names]
    return pd.DataFrame(columns, pd.MultiIndex.from_product(levels, names=["sample", "population"]))


def frequencies(cohort: Cohort) -> pd.DataFrame:
    """By sample, the fraction of events in each population of the labels that a cohort carries."""
    assert cohort.labels is not None
    found = _statistics(cohort.unprojected)
    shares = found["sizes"] / found["events"][:, None]
    return pd.DataFrame(shares, pd.Index(list(cohort.usable), name="sample"), cohort.labels.names)


def _statistics(cohort: Cohort) -> Arrays:
    found = map_samples("Describing populations", list(cohort.usable.values()), _Statistics())
    return {name: np.stack([own[name] for own in found]) for name in found[0]}


def _if_enough(counts: np.ndarray) -> np.ndarray:
    return np.where(counts >= FEWEST_EVENTS, counts, np.nan)


def _microlitres(header: Header | None) -> float:
    """FCS gives `$VOL` in nanolitres."""
    readings = number_readings(header.keywords.get("$VOL", "").strip()) if header else {}
    nanolitres = readings.get(".", readings.get(",", 0.0))
    return nanolitres / 1_000 if 0 < nanolitres < math.inf else math.nan


class _Statistics(Summary):
    name, version = "populations", 1

    def summarise(self, events: Events) -> Arrays:
        assert events.sample.labels is not None
        starts = range(0, events.sample.labels.columns, _POPULATIONS_A_PASS)
        parts = [_describe(events, slice(at, at + _POPULATIONS_A_PASS)) for at in starts]
        return {
            "events": parts[0]["sizes"][-1:].reshape(()),
            "sizes": np.concatenate([part["sizes"][:-1] for part in parts]),
            "sums": np.concatenate([part["sums"] for part in parts]),
            "quartiles": np.concatenate([part["quartiles"] for part in parts], axis=1),
        }


def _describe(events: Events, populations: slice, limits: np.ndarray | None = None) -> Arrays:
    """One pass, with limits guessed from the first events; a second if they prove too narrow."""
    from cytolake.kernels.quartiles import Histograms

    histograms = None
    for block in events.blocks():
        if len(block.values):
            weights = np.ascontiguousarray(block.members[:, populations])
            if histograms is None:
                low, high = _guess_limits(block.values) if limits is None else limits
                histograms = Histograms(weights.shape[1], low, high)
            histograms.add(block.values, weights)
    assert histograms is not None, "a usable sample has events"
    quartiles, beyond = histograms.quartiles()
    if beyond and limits is None:
        return _describe(events, populations, histograms.needed_limits())
    return {"sizes": histograms.sizes, "sums": histograms.sums, "quartiles": quartiles}


def _guess_limits(values: np.ndarray) -> np.ndarray:
    probe = np.sort(values[:: -(-len(values) // _PROBE_EVENTS)], axis=0)
    wild = len(probe) // 200
    low, high = probe[wild], probe[-1 - wild]
    return np.array([low - (high - low) / 2, high + (high - low) / 2])
