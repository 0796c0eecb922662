"""The second graph shape: tiles of sample pairs, of which only the missing ones are computed."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
import pyarrow as pa

from cytolake.engine.samples import Sample, Summary, store_summaries
from cytolake.engine.tasks import Tasks
from cytolake.errors import StorageError
from cytolake.store.bucket import Bucket
from cytolake.store.derived import Arrays, PairStore, SummaryStore

TILE_SECONDS = 4.0
"""Long enough to hide the scheduler and the loading, short enough that a kill loses little."""
LONGEST_SIDE = 256
_ATTEMPTS = 3
_FINEST_CUT = 12
"""Of a tile's side, to keep all workers busy. A smaller tile costs more to schedule than to do."""


class PairSummary(Summary):
    """A summary that can be compared with another of its kind."""

    columns: ClassVar[dict[str, float | bool]] = {"value": 0.0}
    """What `compare` returns, with the value of each for a sample against itself."""

    def compare(self, summaries: Sequence[Arrays], pairs: np.ndarray) -> Arrays:
        """Each column for (m, 2) positions in `summaries`. No pair may affect another."""
        raise NotImplementedError


@dataclass(frozen=True)
class Matrices:
    columns: Arrays
    """Symmetric matrices, in the order of the samples."""
    computed: int
    reused: int


@dataclass(frozen=True)
class _Tile:
    bucket: Bucket
    method: PairSummary
    rows: list[str]
    columns: list[str]
    wanted: np.ndarray
    """Which of the rows x columns pairs to compute."""


def compare_samples(
    label: str, samples: Sequence[Sample], method: PairSummary, *, side: int
) -> Matrices:
    """All pairs of the samples, in tiles of at most `side` samples each way."""
    bucket = samples[0].bucket
    by_key = {sample.key: sample for sample in samples}
    known = _Known(sorted(by_key), method)
    for stored in PairStore(bucket, method.key).tiles():
        known.add(stored)
    needed = known.missing_pairs

    for _ in range(_ATTEMPTS):  # again only if a summary was damaged, or deleted meanwhile
        if not known.missing_pairs:
            break
        store_summaries(f"{label}: samples", list(by_key.values()), method)
        tasks = Tasks(bucket)
        enough_tiles = math.isqrt(known.missing_pairs // tasks.wanted)
        chosen = max(1, side // _FINEST_CUT, min(side, enough_tiles))
        tiles = list(_plan(known, bucket, method, side=chosen))
        weights = [float(tile.wanted.sum()) for tile in tiles]
        for _, table in tasks.run(f"{label}: pairs", _compare_tile, tiles, weights=weights):
            if table is not None:
                known.add(table)
    if known.missing_pairs:
        raise StorageError(
            f"Summaries under {bucket.address}/derived keep vanishing. Check that every worker "
            "sees the same lake, and that nothing is deleting them."
        )
    order = known.keys.get_indexer([sample.key for sample in samples])
    return Matrices(
        {name: matrix[np.ix_(order, order)] for name, matrix in known.matrices.items()},
        computed=needed,
        reused=math.comb(len(by_key), 2) - needed,
    )


def tile_side(pair_seconds: float) -> int:
    return max(1, min(LONGEST_SIDE, round(math.sqrt(TILE_SECONDS / pair_seconds))))


class _Known:
    """The matrices as far as they are known, with samples in the order of their keys."""

    def __init__(self, keys: list[str], method: PairSummary) -> None:
        self.keys = pd.Index(keys, dtype=object)
        self.missing = ~np.eye(len(keys), dtype=bool)
        shape = self.missing.shape
        self.matrices = {name: np.full(shape, same) for name, same in method.columns.items()}

    @property
    def missing_pairs(self) -> int:
        return int(np.count_nonzero(self.missing)) // 2

    def add(self, tile: pa.Table) -> None:
        a, b = self._positions(tile["hash_a"]), self._positions(tile["hash_b"])
        ours = (a >= 0) & (b >= 0)
        a, b = a[ours], b[ours]
        self.missing[a, b] = self.missing[b, a] = False
        for name, matrix in self.matrices.items():
            matrix[a, b] = matrix[b, a] = tile[name].to_numpy()[ours]

    def _positions(self, column: pa.ChunkedArray) -> np.ndarray:
        keys = column.combine_chunks()
        return self.keys.get_indexer(keys.dictionary.to_pylist())[keys.indices.to_numpy()]


def _plan(known: _Known, bucket: Bucket, method: PairSummary, *, side: int) -> Iterator[_Tile]:
    # Samples that lack the most go together, so that a few new ones make a few full tiles.
    order = np.argsort(-known.missing.sum(axis=1), kind="stable")
    blocks = [order[start : start + side] for start in range(0, len(order), side)]
    keys = [known.keys[block].tolist() for block in blocks]
    for i, rows in enumerate(blocks):
        strip = known.missing[rows]
        for j in range(i, len(blocks)):
            wanted = strip[:, blocks[j]]
            if i == j:
                wanted = np.triu(wanted)
            if wanted.any():
                yield _Tile(bucket, method, keys[i], keys[j], wanted)


def _compare_tile(tile: _Tile) -> pa.Table | None:
    """Compute and store a tile; None if one of its summaries is gone."""
    rows, columns = np.nonzero(tile.wanted)
    keys, positions = np.unique(tile.rows + tile.columns, return_inverse=True)
    pairs = np.stack([positions[rows], positions[len(tile.rows) + columns]], axis=1)
    pairs.sort(axis=1)  # the lower key comes first, whichever tile a pair falls in

    store = SummaryStore(tile.bucket, tile.method.key)
    summaries = [summary for key in keys if (summary := store.load(key)) is not None]
    if len(summaries) < len(keys):
        return None
    names = pa.array(keys.tolist())
    table = pa.table(
        {
            "hash_a": pa.DictionaryArray.from_arrays(pairs[:, 0].astype(np.int32), names),
            "hash_b": pa.DictionaryArray.from_arrays(pairs[:, 1].astype(np.int32), names),
            **tile.method.compare(summaries, pairs),
        }
    )
    PairStore(tile.bucket, tile.method.key).save(table)
    return table
