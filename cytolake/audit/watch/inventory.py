"""All that a lake should hold, according to its catalogue and its frozen objects."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import numpy as np

from cytolake.audit.bounded.parts import RESTORED
from cytolake.audit.splits import splits
from cytolake.audit.watch.frozen import check_file, frozen_keys
from cytolake.audit.watch.records import Finding, history
from cytolake.errors import StorageError, UsageError, some
from cytolake.store.atlases import AtlasStore
from cytolake.store.bounded import ORIGIN_COLUMNS, Manifest, manifests
from cytolake.store.bucket import Bucket, concurrently
from cytolake.store.catalogue import Catalogue, Snapshot
from cytolake.store.events import StoredEvents
from cytolake.store.keys import digest
from cytolake.store.labels import LabelStore
from cytolake.store.sealed import Document, Shelf
from cytolake.store.stamp import is_lake

Read = TypeVar("Read")


@dataclass
class Expected:
    array: StoredEvents
    names: Sequence[str] | None
    """Of its columns. None if the lake has no record of them, so that it must describe itself."""
    owners: list[str] = field(default_factory=list)

    @property
    def owner(self) -> str:
        return some(self.owners, 3) or f"The array {self.array.content[:12]}"


class Inventory:
    """A document that cannot be read is a finding, and stops nothing else."""

    def __init__(self, bucket: Bucket) -> None:
        self.bucket = bucket
        self.findings: list[Finding] = []
        self.arrays: dict[tuple[str, str], Expected] = {}
        is_lake(bucket)  # An unreachable lake or a newer format is an error, and no finding.
        self.snapshot: Snapshot | None = self._read("The catalogue", self._catalogue)
        self.entries = self.snapshot.entries if self.snapshot else {}
        keys = list(frozen_keys(bucket))
        self.files = [key for key in keys if not key.endswith(".zarr")]
        self._unsound = {
            finding.name: finding
            for finding in concurrently(partial(check_file, bucket), self.files)
            if finding
        }
        self.findings += self._unsound.values()
        self.manifests: list[Manifest] = sorted(
            self._documents(manifests(bucket)), key=lambda found: found.name
        )
        self.splits = list(self._documents(splits(bucket)))
        self.labels = list(self._documents(LabelStore(bucket).shelf))
        self.atlases = list(self._documents(AtlasStore(bucket).names))
        self.last_audit = next(self._documents(history(bucket)), None)
        self._expect_atlases()
        for sample, entry in self.entries.items():
            self._expect(entry.stored_in(bucket), [c.name for c in entry.header.channels], sample)
        self._expect_labels()
        for manifest in self.manifests:
            self._expect_bounded(manifest)
        for manifest in self.manifests:
            self._expect_sources(manifest)
        for key in (*(f"events/{name}" for name in bucket.names("events")), *keys):
            folder, _, name = key.rpartition("/")
            if (content := name.removesuffix(".zarr")) != name:
                unknown = StoredEvents(bucket, content, 0, 0, "bool", folder)
                self.arrays.setdefault((folder, content), Expected(unknown, None))

    @property
    def named(self) -> dict[str, dict[str, str]]:
        """A digest of each frozen object that users name, by its kind and name."""
        return {
            "bounded sample": {one.name: one.sha256 for one in self.manifests},
            "split": {one.name: digest(one.model_dump(mode="json")) for one in self.splits},
            "label set": {one.name: one.definition for one in self.labels},
            "named atlas file": {one.name: one.content for one in self.atlases},
        }

    def _read(self, name: str, read: Callable[[], Read]) -> Read | None:
        try:
            return read()
        except StorageError as error:
            self.findings.append(Finding(kind="damaged", name=name, detail=str(error)))
            return None

    def _catalogue(self) -> Snapshot:
        """With every field parsed, since a flipped bit can leave a Parquet file readable."""
        catalogue = Catalogue(self.bucket)
        try:
            snapshot = catalogue.read()
            for entry in snapshot.entries.values():
                _ = entry.header, entry.values, np.dtype(entry.dtype), int(entry.content, 16)
        except UsageError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise StorageError(
                f"{self.bucket.address}/catalogue is damaged. Restore it from a backup."
            ) from error
        return snapshot

    def _documents(self, shelf: Shelf[Document]) -> Iterator[Document]:
        """The last by key comes first."""
        for key in reversed(shelf.files()):
            if key not in self._unsound and (found := self._read(key, partial(shelf.read, key))):
                yield found

    def _expect_atlases(self) -> None:
        held = {key.rpartition("/")[2].partition(".")[0] for key in self.files}
        for atlas in self.atlases:
            if atlas.content not in held:
                detail = f"Its file {atlas.content} is missing. Restore it from a backup."
                name = f"The atlas {atlas.name!r}"
                self.findings.append(Finding(kind="missing", name=name, detail=detail))

    def _expect(self, array: StoredEvents, names: Sequence[str], owner: str) -> None:
        key = array.folder, array.content
        self.arrays.setdefault(key, Expected(array, names)).owners.append(owner)

    def _expect_labels(self) -> None:
        for labels in self.labels:
            for sample, entry in self.entries.items():
                if array := labels.membership(self.bucket, entry.content, entry.events):
                    self._expect(array, labels.names, f"Labels {labels.name!r} of {sample}")

    def _expect_bounded(self, manifest: Manifest) -> None:
        for sample, part in manifest.parts.items():
            channels = [channel.name for channel in part.origin.entry.header.channels]
            arrays = part.events, part.rows, part.members, part.chances
            columns = channels, ORIGIN_COLUMNS, manifest.classes, [RESTORED]
            owner = f"Bounded sample {manifest.name!r} of {sample}"
            for array, names in zip(arrays, columns, strict=True):
                if array:
                    self._expect(array.at(self.bucket), names, owner)

    def _expect_sources(self, manifest: Manifest) -> None:
        """What it is audited against, though the sample or its labels have since been replaced."""
        for sample, part in manifest.parts.items():
            origin, owner = part.origin, f"The source of {sample} in {manifest.name!r}"
            beside = filter(None, [origin.labels, *(array for array, _ in origin.gates)])
            events = [] if origin.files else [origin.entry.stored_in(self.bucket)]
            for array in (*events, *(array.at(self.bucket) for array in beside)):
                self.arrays.setdefault(
                    (array.folder, array.content), Expected(array, None, [owner])
                )
