"""Which samples stand for a batch, and how much each counts.

Every batch's aggregate has the same mix of groups and visits, so that no difference between
those can pass for a difference between batches.
"""

from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from cytolake.cohort import Cohort
from cytolake.cohort.pooled import POOLED_SAMPLES
from cytolake.errors import InputError, counted, some
from cytolake.formats import headings
from cytolake.stats import columns
from cytolake.stats.observations import FEWEST_SUBJECTS
from cytolake.store.entries import OWN_COLUMNS

ANY_SAMPLE = "any sample"

_USE_CONTROLS = "name `controls` that were run with every batch"


def roster(cohort: Cohort, batch: str, protected: Sequence[str]) -> pd.DataFrame:
    """The `batch`, `kind`, `subject` and `content` of usable samples, in order of content.

    A sample that lacks a protected value has no kind, and so does not stand for its batch.
    """
    sheet = cohort.samples.loc[list(cohort.usable)]
    table = pd.DataFrame({"batch": columns.labels(sheet[batch]), "kind": ANY_SAMPLE})
    for place, name in enumerate(protected):
        kind = f"{name} " + columns.labels(sheet[name])
        table["kind"] = table["kind"] + ", " + kind if place else kind
    table["content"] = [cohort.members[name].stored.content for name in table.index]
    subject = cohort.design.subject
    known = columns.labels(sheet[subject]) if subject else table["content"]
    table["subject"] = known.fillna(table["content"])
    return table.dropna(subset="batch").sort_values("content")


def nested_columns(cohort: Cohort, batch: str) -> list[str]:
    """The sheet's columns, other than technical ones, whose values are shared by whole batches."""
    sheet = cohort.samples.loc[list(cohort.usable)]
    technical = {batch, *OWN_COLUMNS, *headings.headed(sheet.columns, headings.BATCH)}
    rest = sheet[[name for name in sheet.columns if name not in technical]]
    nested = (rest.groupby(columns.labels(sheet[batch])).nunique() <= 1).all()
    return list(rest.columns[nested & (rest.nunique() > 1)])


def common_mix(table: pd.DataFrame, batch: str, protected: Sequence[str]) -> dict[str, float]:
    """The weight of each kind of sample that every batch has.

    The harmonic mean of its subjects keeps a kind light if any batch has few of it.
    """
    subjects = table.groupby(["batch", "kind"])["subject"].nunique().unstack()
    subjects = subjects.reindex(table["batch"].unique())
    shared = subjects.dropna(axis=1)
    if shared.empty:
        kinds = subjects.sort_index().apply(lambda row: _quoted(row.dropna().index, 2), axis=1)
        held = some((f"{name} has only {own or 'blanks'}" for name, own in kinds.items()), 3)
        raise InputError(
            f"Normalising by {batch} would erase differences in {' and '.join(protected)}, because "
            f"no kind of sample is in every batch ({held}). Leave out the batches that lack one, "
            f"{_USE_CONTROLS}, or name fewer columns under `protect`."
        )
    weights = 1 / (1 / shared).mean()
    return (weights / weights.sum()).round(9).to_dict()


def weighted(rows: pd.DataFrame, mix: Mapping[str, float], fewest: int) -> pd.DataFrame:
    """One batch's samples of the kinds in the mix, each with a `weight`. Subjects count alike."""
    batch = rows["batch"].iloc[0]
    if lacking := [kind for kind in mix if kind not in set(rows["kind"])]:
        raise InputError(
            f"The new batch {batch} has no sample of {_quoted(lacking, 3)}, as the model's batches "
            "had, so normalising it would erase that difference. Leave the batch out until it "
            f"has one, {_USE_CONTROLS}, or refit."
        )
    rows = rows[rows["kind"].isin(list(mix))]
    if (subjects := rows["subject"].nunique()) < fewest:
        raise InputError(
            f"The batch {batch} has only {counted(subjects, 'subject')} of the kinds that every "
            f"batch has ({_quoted(mix, 3)}), so normalising would erase what is their own. "
            f"It takes {FEWEST_SUBJECTS}. Leave the batch out, join it to another, or "
            f"{_USE_CONTROLS}."
        )
    rows = rows.groupby("kind").head(max(POOLED_SAMPLES // len(mix), 1))
    peers = rows.groupby("kind")["subject"].transform("nunique")
    repeats = rows.groupby(["kind", "subject"])["content"].transform("size")
    return rows.assign(weight=rows["kind"].map(mix) / peers / repeats)


def _quoted(kinds: Iterable[str], most: int) -> str:
    """Kinds hold commas."""
    return some(map(repr, kinds), most)
