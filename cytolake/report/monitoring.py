"""The report's section on an atlas: its maps, each group's course, and novel cells."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pandas as pd

from cytolake.atlas import Monitoring
from cytolake.atlas.monitoring import EVERYTHING, FEWEST_NOVEL, TIMES_EXPECTED
from cytolake.errors import UsageError, counted, some, suggest
from cytolake.report.figures import atlas as maps
from cytolake.report.figures.intervals import PANELS, interval_panels, interval_plot
from cytolake.report.figures.style import PALETTE, Spec, as_chart
from cytolake.report.study import Study
from cytolake.report.summary import Finding
from cytolake.report.wording import cell, figures, listed

if TYPE_CHECKING:
    import altair

LEVELS, LISTED, DESCRIBED = 4, 20, 12
"""The levels that are drawn, samples that are listed, and populations whose markers are drawn."""
_MEASURES = {"percent_of_parent": "percent of parent", "percent_novel": "percent novel"}

label_maps = as_chart(maps.label_maps)
marker_maps = as_chart(maps.marker_maps)
subject_maps = as_chart(maps.subject_maps)
trial_maps = as_chart(maps.trial_maps)


def course_plot(results: Monitoring, population: str | None = None) -> "altair.ConcatChart":
    """Each group over the visits against the reference: composition, or a population's markers."""
    if population is not None and population not in results.atlas.names:
        hint = suggest(population, results.atlas.names)
        raise UsageError(f"The atlas has no population {population!r}. {hint}")
    rows = _course(results, population)
    return interval_plot(rows, band=_band(results, rows), legend=results.design.group)


def context(study: Study, results: Monitoring) -> dict[str, Any]:
    atlas, samples = results.atlas, results.samples
    numbers = range(1, min(len(atlas.levels), LEVELS) + 1)
    unusual = samples.dropna(subset="unusual").sort_values("percent_novel", ascending=False)
    columns = list(filter(None, (results.design.visit, results.design.group)))
    rows = [
        row
        | {"sample": name, "sheet": [_cell(study, name, column) for column in columns]}
        | {"of_population": results.table["percent_novel"][name, row["unusual"]]}
        for name, row in unusual.head(LISTED).to_dict("index").items()
    ]
    described = {name: _panels(results, name) for name in atlas.names[:DESCRIBED]}
    return {
        "results": results,
        "reference": atlas.manifest.reference,
        "donors": len(set(atlas.manifest.reference.donors)),
        "labels": maps.label_maps(atlas),
        "markers": [maps.marker_maps(atlas, number) for number in numbers],
        "composition": _panels(results, None),
        "intensities": {name: figure for name, figure in described.items() if figure},
        "subjects": {
            name: [maps.subject_maps(found, number) for number in numbers]
            for name, found in results.subjects.items()
        },
        "columns": columns,
        "rows": rows,
        "unlisted": len(unusual) - len(rows),
        "fewest": FEWEST_NOVEL,
        "times": TIMES_EXPECTED,
    }


def findings(study: Study, results: Monitoring) -> Iterator[Finding]:
    atlas, samples = results.atlas, results.samples
    others = samples[~samples["reference"]]
    unusual = others.dropna(subset="unusual")
    donors = counted(len(set(atlas.manifest.reference.donors)), "reference donor")
    if len(unusual):
        who = results.design.subject
        subjects = study.samples[who].reindex(unusual.index).nunique() if who else 0
        low, high = (figures(value) for value in unusual["percent_novel"].agg(["min", "max"]))
        yield Finding(
            f"{len(unusual):,} of {counted(len(others), 'sample')} "
            f"{'holds' if len(unusual) == 1 else 'hold'} many cells unlike those of the {donors}.",
            (f"They come from {counted(subjects, 'subject')}. " if subjects else "")
            + f"Such cells make up {low if low == high else f'{low} to {high}'}% of them, and are "
            f"mostly counted as {listed(list(unusual['unusual'].value_counts().index[:3]), 'or')}, "
            "so read those percentages with care. Abnormal cells do this, and so does a change in "
            "staining or instrument.",
            caution=True,
        )
    elif len(others):
        yield Finding(
            f"No sample holds many cells unlike those of the {donors}.",
            f"At most {figures(others['percent_novel'].max())}% of a sample's cells are novel. "
            "That cannot rule out rare abnormal cells, nor those that look normal on "
            f"{some(atlas.markers, 12)}.",
        )
    if results.cautions:
        yield Finding("The atlas needs checking.", " ".join(results.cautions), caution=True)


def _course(results: Monitoring, population: str | None) -> pd.DataFrame:
    rows = results.courses
    sizes = rows["measure"].isin(_MEASURES)
    rows = rows[sizes if population is None else ~sizes & (rows["population"] == population)]
    tops = [p.name for p in results.atlas.populations if p.parent is None]
    parents = {p.name: f"percent of {p.parent}" for p in results.atlas.populations if p.parent}
    wholes = parents | dict.fromkeys(tops, "percent of all") | {EVERYTHING: "percent novel"}
    if population is None:
        rows = rows.assign(measure=rows["population"].map(wholes))
    first = rows.groupby(["population", "measure"], sort=False).ngroup() < PANELS
    return rows[first]


def _band(results: Monitoring, rows: pd.DataFrame) -> str | None:
    return results.band if (rows["group"] != results.band).any() else None


def _panels(results: Monitoring, population: str | None) -> Spec | None:
    """None if there are more groups than colours."""
    rows = _course(results, population)
    if rows["group"].nunique() > len(PALETTE):
        return None
    return interval_panels(rows, band=_band(results, rows), legend=results.design.group)


def _cell(study: Study, sample: object, column: str) -> str:
    value = study.samples[column].get(sample)
    return "" if pd.isna(value) else cell(value)
