"""From a column of values to colours and their legend."""

from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from cytolake.errors import UsageError, some, suggest
from cytolake.formats.metadata import visit_order
from cytolake.report.figures.style import FAINT, PALETTE, Spec, number, plain
from cytolake.report.wording import cell
from cytolake.settings import Design

Table = TypeVar("Table", pd.DataFrame, pd.Series)

_LEGEND_ROWS = 20


@dataclass(frozen=True)
class Colouring:
    values: list[Any]
    """For each sample, a number or its legend's label."""
    encoding: Spec
    """Of a field `colour` that holds those values."""


def column(samples: pd.DataFrame, name: str) -> pd.Series:
    if name not in samples:
        raise UsageError(f"The samples have no column {name!r}. {suggest(name, map(str, samples))}")
    return samples[name]


def rows_for(samples: Table, ids: np.ndarray) -> Table:
    """The row of each id, empty where there is none. The id 7 is also the id "7"."""
    named, wanted = samples.set_axis(samples.index.map(str)), pd.Index(ids).map(str)
    if named.index.has_duplicates or not wanted.isin(named.index).any():
        raise UsageError(
            f"The table must have one row for each sample id ({some(ids, 3)}) in its index. "
            "Pass `cohort.samples`, or use `set_index`."
        )
    return named.reindex(wanted).set_axis(ids)


def colouring(values: pd.Series, design: Design, *, shift: int = 0) -> Colouring:
    """A gradient for measurements, and a colour a level for text and for the design's columns.

    `shift` starts further along the palette, to tell columns apart that are drawn side by side.
    """
    name, distinct = str(values.name), values.nunique()
    numeric = pd.api.types.is_any_real_numeric_dtype(values)
    codes = name in (design.subject, design.batch) or distinct <= 2
    levels = name in (design.group, design.visit) and distinct <= len(PALETTE)
    if numeric and not codes and not levels:
        numbers = values.to_numpy(dtype=np.float64, na_value=np.nan)
        scale = {"scheme": {"name": "viridis", "extent": [0, 0.95]}, "zero": False}
        title = [name, "(grey: no value)"] if values.hasnans else name
        return Colouring(plain(numbers), number("colour", scale=scale, legend={"title": title}))
    return _by_level(values, visit=name == design.visit, shift=shift)


def ranks(values: pd.Series) -> pd.Series:
    """Each visit's place in time, missing where the visit is."""
    return values.map({visit: rank for rank, visit in enumerate(visit_order(values))}).astype(float)


def _by_level(values: pd.Series, *, visit: bool, shift: int) -> Colouring:
    known = values.dropna()
    ordered = visit or pd.api.types.is_numeric_dtype(known)
    in_order = known.iloc[np.argsort(ranks(known) if ordered else known.map(cell), kind="stable")]
    sizes = in_order.map(cell).astype(str).value_counts(sort=False)
    labels = {level: f"{level} ({size:,})" for level, size in sizes.items()}
    domain = list(labels.values())
    colours = _ramp(len(domain)) if visit else _distinct(len(domain), shift)
    missing = f"no value ({len(values) - len(known):,})"
    if values.hasnans:
        domain, colours = [*domain, missing], [*colours, FAINT]
    legend: Spec = {"title": str(values.name)}
    if len(domain) > _LEGEND_ROWS:
        title = [str(values.name), f"(first {_LEGEND_ROWS} of {len(domain):,})"]
        legend = {"title": title, "values": domain[:_LEGEND_ROWS]}
    scale = {"domain": domain, "range": colours}
    return Colouring(
        [missing if pd.isna(value) else labels[cell(value)] for value in values],
        {"field": "colour", "type": "nominal", "scale": scale, "legend": legend},
    )


def _distinct(count: int, shift: int) -> list[str]:
    if count <= len(PALETTE):
        return (PALETTE[shift:] + PALETTE[:shift])[:count]
    # Steps of the golden angle keep any number of neighbours apart.
    return [f"hsl({at * 137.5 % 360:.0f},60%,{35 + 13 * (at % 3)}%)" for at in range(count)]


def _ramp(count: int) -> list[str]:
    """From light to dark, so that later visits look heavier."""
    return [
        f"hsl({45 + 215 * at:.0f},{75 - 25 * at:.0f}%,{55 - 25 * at**0.5:.0f}%)"
        for at in np.linspace(0, 1, count)
    ]
