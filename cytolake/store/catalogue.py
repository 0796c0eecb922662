"""The catalogue: a Delta table with one row for each sample, and one version for each commit."""

import io
import random
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import CommitProperties, DeltaTable, PostCommitHookProperties
from deltalake.exceptions import CommitFailedError, DeltaError, TableNotFoundError

from cytolake.errors import StorageError, UsageError
from cytolake.formats.locations import is_remote
from cytolake.store.bucket import Bucket, concurrently
from cytolake.store.entries import Entry, samples_table
from cytolake.store.stamp import is_lake, make_lake

COMMIT_ATTEMPTS = 100
_PUBLISHED = "samples.parquet"
_SCHEMA = pa.schema(
    (field.name, pa.int64() if field.type is int else pa.string()) for field in fields(Entry)
)

Changes = Mapping[str, Entry | None]
"""The new entry for each sample id; None removes the id."""


@dataclass(frozen=True)
class Snapshot:
    """The catalogue at one version."""

    version: int
    entries: Mapping[str, Entry]

    @cached_property
    def samples(self) -> pd.DataFrame:
        return samples_table(self.entries.values())


class Catalogue:
    def __init__(self, bucket: Bucket) -> None:
        self.bucket = bucket
        root = bucket.address if is_remote(bucket.address) else Path(bucket.address).as_uri()
        self._uri = f"{root.rstrip('/')}/catalogue"
        # Data files never change, so a version costs only the files that are new in it.
        self._files: dict[str, list[Entry]] = {}

    @property
    def exists(self) -> bool:
        return is_lake(self.bucket)

    @property
    def is_published(self) -> bool:
        return _PUBLISHED in self.bucket.names()

    def create(self) -> None:
        """Make the lake and its empty catalogue, unless they exist."""
        make_lake(self.bucket)
        with self.bucket.failures("create the catalogue", DeltaError):
            try:
                DeltaTable.create(self._uri, _SCHEMA, mode="ignore")
            except DeltaError:
                DeltaTable(self._uri)  # fails too, unless another writer won the race

    def read(self, version: int | None = None) -> Snapshot:
        if not self.exists:
            raise UsageError(
                f"There is no lake at {self.bucket.address}. Check the address, or ingest files "
                "to create one."
            )
        with self.bucket.failures("read the catalogue", DeltaError, pa.ArrowException):
            try:
                table = DeltaTable(self._uri)
            except TableNotFoundError:
                if self.is_published:
                    raise
                return Snapshot(0, {})  # the first ingest was stopped before its catalogue
            if version is not None:
                if version not in range(table.version() + 1):
                    raise UsageError(
                        f"The lake at {self.bucket.address} has no version {version!r}. "
                        f"Choose one from 0 to {table.version()}."
                    )
                table.load_as_version(int(version))
            return self._snapshot(table)

    def commit(self, decide: Callable[[Snapshot], Changes]) -> Snapshot:
        """Apply changes atomically. If another writer commits first, `decide` is asked again."""
        with self.bucket.failures("commit to the catalogue", DeltaError, pa.ArrowException):
            for attempt in range(COMMIT_ATTEMPTS):
                table = DeltaTable(self._uri)
                before = self._snapshot(table)
                changes = decide(before)
                if not changes:
                    return before
                known = set(self._files)
                try:
                    _merge(table, changes)
                except CommitFailedError:
                    time.sleep(random.uniform(0, min(1.0, 0.02 * 2**attempt)))
                    continue
                after = self._snapshot(table)
                written = [*(set(self._files) - known), f"_delta_log/{after.version:020}.json"]
                self.bucket.flush(f"catalogue/{name}" for name in written)
                return after
        raise StorageError(
            f"Other writers kept the catalogue at {self.bucket.address} busy. Ingest again."
        )

    def publish(self) -> None:
        """Write the newest version as `samples.parquet`, for readers that do not know Delta."""
        published, newest = None, self.read()
        # A slower writer must not leave an older version behind.
        while published != newest.version:
            file = io.BytesIO()
            newest.samples.reset_index().to_parquet(file, index=False)
            self.bucket.put(_PUBLISHED, file.getbuffer())
            published, newest = newest.version, self.read()

    def _snapshot(self, table: DeltaTable) -> Snapshot:
        names = [uri.rpartition("/")[2] for uri in table.file_uris()]
        self._files = dict(zip(names, concurrently(self._entries_in, names), strict=True))
        entries = {entry.sample: entry for file in self._files.values() for entry in file}
        return Snapshot(table.version(), dict(sorted(entries.items())))

    def _entries_in(self, name: str) -> list[Entry]:
        if name in self._files:
            return self._files[name]
        stored = self.bucket.get(f"catalogue/{name}")
        if stored is None:
            raise StorageError(
                f"{self.bucket.address}/catalogue/{name} is missing. Restore it from a backup."
            )
        rows = pq.ParquetFile(pa.BufferReader(stored)).read(_SCHEMA.names).to_pylist()
        return [Entry(**row) for row in rows]


def _merge(table: DeltaTable, changes: Changes) -> None:
    rows = [
        {**(vars(entry) if entry else {}), "sample": sample, "removed": entry is None}
        for sample, entry in changes.items()
    ]
    source = pa.Table.from_pylist(rows, _SCHEMA.append(pa.field("removed", pa.bool_())))
    columns = {name: f"new.{name}" for name in _SCHEMA.names}
    (
        table.merge(
            source,
            "old.sample = new.sample",
            source_alias="new",
            target_alias="old",
            # Delta's own retry would commit a decision that was made on an older version.
            commit_properties=CommitProperties(max_commit_retries=0),
            post_commithook_properties=PostCommitHookProperties(cleanup_expired_logs=False),
        )
        .when_matched_delete("new.removed")
        .when_matched_update(columns)
        .when_not_matched_insert(columns, "not new.removed")
        .execute()
    )
