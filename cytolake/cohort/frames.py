"""A cohort's prepared events as a Dask DataFrame."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import dask.dataframe as dd
import numpy as np
import pandas as pd

from cytolake.cohort.events import Sample
from cytolake.cohort.tubes import MergedEvents


@dataclass(frozen=True)
class _Partitions:
    ids: pd.CategoricalDtype
    columns: tuple[str, ...]

    def frame(self, sample: int, values: np.ndarray) -> pd.DataFrame:
        frame = pd.DataFrame(values, columns=list(self.columns), copy=False)
        ids = pd.Categorical.from_codes(np.full(len(values), sample), dtype=self.ids)
        frame.insert(0, "sample", ids)
        return frame

    def __call__(self, number: int, sample: Sample, chunk: int) -> pd.DataFrame:
        frame = self.frame(number, sample.block(chunk).values)
        if isinstance(sample.stored, MergedEvents):
            frame["imputed"] = ", ".join(sample.stored.imputed(chunk))
        return frame


def event_frame(members: Mapping[str, Sample], columns: Sequence[str]) -> dd.DataFrame:
    partitions = _Partitions(pd.CategoricalDtype(list(members)), tuple(columns))
    chunks = [
        (number, sample, chunk)
        for number, sample in enumerate(members.values())
        for chunk in range(len(sample.stored.chunk_sizes))
    ]
    meta = partitions.frame(0, np.empty((0, len(columns))))
    if isinstance(chunks[0][1].stored, MergedEvents):
        meta["imputed"] = ""
    return dd.from_map(partitions, *zip(*chunks, strict=True), meta=meta, label="prepared-events")
