"""What a study found, in sentences that claim no more than the data show."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from cytolake.batches.confounding import confounding
from cytolake.errors import counted, some
from cytolake.ordination.association import MIN_SUBJECTS
from cytolake.ordination.explanatory import SIGNIFICANT
from cytolake.ordination.outlying import MIN_COHORT
from cytolake.report.study import Study
from cytolake.report.wording import cell, figures, listed, metric_name, percent, quantity_phrase

_CLEAR_OF_NOISE = 2
_FLOOR_OF_COPIES = 0.08
_LINKS_TOLD = 5
_MOSTLY = 0.8


@dataclass(frozen=True)
class Finding:
    headline: str
    detail: str
    caution: bool = False
    tested: bool = False
    """Whether it quotes a p- or q-value."""


def summarise(study: Study) -> list[Finding]:
    if not study.maps:
        return [_no_map(study), *_unconverged(study)]
    metric = next(iter(study.maps))
    return [
        _noise(study.distances[metric], metric),
        *_associations(study),
        *_markers(study, metric),
        *_outliers(study),
        *_unconverged(study),
    ]


def subject_count(study: Study) -> int | None:
    """How many subjects there are, if the sheet says. A sample without one counts as one."""
    if study.design.subject is None:
        return None
    subjects = study.samples[study.design.subject]
    return subjects.nunique() + int(subjects.isna().sum())


def typical_distance(d: xr.Dataset) -> float:
    matrix = d["distance"].values
    return float(np.median(matrix[np.triu_indices_from(matrix, 1)])) if len(matrix) > 1 else np.nan


def noise_floor(d: xr.Dataset) -> float:
    return d["noise_floor"].to_series().median() if "noise_floor" in d else np.nan


def unconverged_pairs(d: xr.Dataset) -> int:
    return int(np.triu(~d["converged"].values, 1).sum()) if "converged" in d else 0


def _no_map(study: Study) -> Finding:
    detail = "A map needs at least two samples that differ."
    return Finding(f"{counted(len(study.samples), 'sample')} gave no map.", detail, caution=True)


def _noise(d: xr.Dataset, metric: str) -> Finding:
    typical, floor = typical_distance(d), noise_floor(d)
    detail = f"Two samples are typically {figures(typical)} apart by {metric_name(metric)}"
    if np.isnan(floor):
        detail += ", but they have too few events to tell how much of that is chance."
        return Finding("Sampling noise is unknown.", detail, caution=True)
    detail += f", and two random halves of one sample {figures(floor)}."
    if metric == "densitymorph" and floor > _FLOOR_OF_COPIES and d.attrs["events"] >= 5_000:
        detail += " A floor that high suggests events with copied values, as from merged tubes."
    if typical < _CLEAR_OF_NOISE * floor:
        return Finding("The samples differ little beyond sampling noise.", detail, caution=True)
    return Finding("The samples differ well beyond sampling noise.", detail)


def _associations(study: Study) -> Iterator[Finding]:
    """What the sheet's columns have to do with the maps, the strongest first."""
    if len(study.samples.columns) == 1:
        detail = "Give a sheet with --samples to see whether sites, groups or visits differ."
        yield Finding("There is no sample sheet.", detail)
        return
    if (subject_count(study) or len(study.samples)) < MIN_SUBJECTS:
        detail = f"That takes at least {MIN_SUBJECTS} subjects."
        yield Finding("The sample sheet's columns were not tested.", detail)
        return
    if not study.components:
        return
    tests = pd.concat(study.components, names=["metric", "row"]).reset_index()
    tests = tests[(tests["kind"] == "covariate") & tests["q"].notna()]
    tests = tests[~tests["quantity"].isin(_tested_elsewhere(study))]
    linked = tests[tests["q"] <= SIGNIFICANT].sort_values("r2", ascending=False, kind="stable")
    for name in linked["quantity"].unique()[:_LINKS_TOLD]:
        yield _association(study, tests[tests["quantity"] == name])
    if unlinked := [
        name for name in tests["quantity"].unique() if name not in set(linked["quantity"])
    ]:
        names = listed(unlinked, "or") if len(unlinked) <= 5 else some(unlinked)
        yield Finding(
            f"No link was found with {names}.",
            "That does not rule out a difference that is small, or confined to rare cells.",
        )


def _tested_elsewhere(study: Study) -> set[str]:
    """Columns that have sections of their own, with tests that allow for each other."""
    names = {factor.name for factor in study.batches.factors} if study.batches else set()
    if study.comparisons:
        names |= {*study.comparisons.comparisons["column"], *study.comparisons.permanova["term"]}
    return names


def _association(study: Study, tests: pd.DataFrame) -> Finding:
    """One column's finding. It is sure only if the first metric shows it, not just any of them."""
    seen = tests[tests["q"] <= SIGNIFICANT]
    test, sure = seen.iloc[0], tests["q"].iloc[0] <= SIGNIFICANT
    name, batch = test["quantity"], study.design.batch
    if batch and pd.isna(test["LSC1"]) and _is_confounded(study, name, batch):
        detail = f"They go together, so a technical effect of {batch} could pass for biology."
        return Finding(f"Differences by {name} cannot be told from {batch}.", detail, caution=True)
    strength = (
        f"It accounts for {percent(test['r2'])} of the spread on the leading axes of the {{}} map"
        if pd.isna(test["LSC1"])
        else f"The {{}} map accounts for {percent(test['r2'])} of its variation"
    ).format(metric_name(test["metric"]))
    detail = (
        f"{strength} ({percent(test['r2_permuted'])} by chance; q = {figures(test['q'])}; "
        f"{_evidence(study, test)})."
    )
    if len(seen) < len(tests):
        detail += f" The link shows only with {listed([*seen['metric'].map(metric_name)])}."
    detail += _where_it_shows(study, name, categorical=pd.isna(test["LSC1"]))
    detail += " This is an association"
    detail += (
        f", not adjusted for {batch}." if batch not in (None, name) else ", not a proven cause."
    )
    return Finding(f"Samples {'differ' if sure else 'may differ'} by {name}.", detail, tested=True)


def _is_confounded(study: Study, name: str, batch: str) -> bool:
    sheet, subject = study.samples, study.design.subject
    ids = sheet.index.to_series()
    subjects = sheet[subject].astype(object).fillna(ids).astype(str) if subject else ids
    found = name != batch and confounding(subjects, sheet[name], sheet[batch])
    return bool(found and found["verdict"] == "confounded")


def _where_it_shows(study: Study, name: str, *, categorical: bool) -> str:
    """The two marker quantities that follow a column most closely, and which way."""
    table = study.quantities.loc[:, study.quantities.columns.isin(["U1", "U2"], level=0)]
    # A quantity that many samples lack would fit well by luck.
    table = table.loc[:, (table.notna().mean() >= _MOSTLY) & (table.std() > 0)]
    values = study.samples[name].reindex(table.index)
    if categorical:
        levels = table.groupby(values)
        strength = levels.transform("mean").var() / table[values.notna()].var()
        side = {key: f"highest in {cell(mean.idxmax())}" for key, mean in levels.mean().items()}
    else:
        correlation = table.corrwith(values.rank())
        strength = correlation**2
        side = {
            key: f"{'rising' if r > 0 else 'falling'} with it" for key, r in correlation.items()
        }
    phrases = [f"{quantity_phrase(*key)} ({side[key]})" for key in strength.nlargest(2).index]
    return f" It shows most in {listed(phrases)}." if phrases else ""


def _evidence(study: Study, test: "pd.Series[Any]") -> str:
    samples = counted(test["samples"], "sample")
    if study.design.subject is None:
        return f"{samples}, taken as independent"
    return f"{samples} from {counted(test['subjects'], 'subject')}"


def _markers(study: Study, metric: str) -> Iterator[Finding]:
    if metric not in study.components:
        return
    table = study.components[metric]
    table = table[(table["kind"] != "covariate") & table["plotted"] & (table["q"] <= SIGNIFICANT)]
    along = table[table["LSC1"].abs() > np.sqrt(0.5)].nlargest(3, "r2")
    if not along.empty:
        first, *others = map(quantity_phrase, along["kind"], along["quantity"])
        also = f"It also follows {listed(others)}. " if others else ""
        yield Finding(
            f"The main axis of the map follows {first}.",
            f"{also}The map is made from the same cells, so this describes it and proves nothing.",
        )


def _outliers(study: Study) -> Iterator[Finding]:
    worst = study.outliers.sort_values("score", ascending=False).drop_duplicates("sample")
    if not worst.empty:
        verb = "is" if len(worst) == 1 else "are"
        yield Finding(
            f"{counted(len(worst), 'sample')} {verb} unlike the rest: {some(worst['sample'])}.",
            "The cause may be technical or biological. Nothing was removed for it.",
            caution=True,
        )
    elif len(study.samples) >= MIN_COHORT:
        yield Finding("No sample is an outlier.", "Each has others about as close as is usual.")


def _unconverged(study: Study) -> Iterator[Finding]:
    for metric, d in study.distances.items():
        if count := unconverged_pairs(d):
            yield Finding(
                f"The {metric_name(metric)} solver did not converge for {counted(count, 'pair')}.",
                "Those distances are approximate. They are crossed in the heat map, and the map "
                "uses them as they are.",
                caution=True,
            )
