"""The outcome of `cytolake audit`, as it is printed and as the lake's history keeps it."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from cytolake.audit.transport.results import TransportAudit
from cytolake.settings import Settings
from cytolake.store.bucket import Bucket
from cytolake.store.sealed import Shelf

Kind = Literal["missing", "damaged", "swapped", "dishonest", "not audited", "leak", "drift"]


class Finding(Settings):
    kind: Kind
    name: str
    """The sample, object or batch at fault."""
    detail: str
    """The cause and the remedy."""
    array: str | None = None
    """The digest of the array at fault, if one is."""

    def __str__(self) -> str:
        return f"{self.name}: {self.detail}"


class Verification(Settings):
    """Every stored byte against its digest."""

    version: int | None
    """Of the lake. None if its catalogue cannot be read."""
    arrays: int
    files: int
    """The other files under `frozen/`."""
    events: int
    """Of the catalogue's samples, counting duplicates once."""
    findings: list[Finding]
    unrecorded: int
    """The catalogue's files that no audit has seen yet, which could only be parsed."""
    digests: dict[str, str] = Field(repr=False)
    """Of the catalogue's files, which carry none of their own, as an audit first saw them."""


class Shift(Settings):
    marker: str
    quantile: float
    size: float
    """The batch less the earlier samples, in typical within-sample SDs on an arcsinh scale."""


class Batch(Settings):
    """New samples of one panel and, if the sheet has such a column, of one batch."""

    name: str
    samples: list[str]
    compared_with: int
    verdict: Literal["steady", "drifted", "too few", "first"]
    """With `too few`, its samples wait for a later audit. The `first` set the baseline."""
    p_value: float | None = None
    shifts: list[Shift] = Field(default_factory=list)

    @property
    def joins_baseline(self) -> bool:
        return self.verdict in ("steady", "first")


class LakeAudit(Settings):
    """One run of `cytolake audit`."""

    status: Literal[0, 1]
    """1 if there is a finding."""
    number: int
    started: datetime
    finished: datetime
    resumed: bool
    findings: list[Finding]
    changes: list[str]
    """Since the audit before."""
    verification: Verification
    bounded: list[TransportAudit] = Field(repr=False)
    batches: list[Batch]
    samples: dict[str, str] = Field(repr=False)
    """The digest of each."""
    frozen: dict[str, dict[str, str]] = Field(repr=False)
    """The digest of each named object, by its kind."""
    baseline: list[str] = Field(repr=False)
    """The digests of the samples that later batches are compared with."""


def history(bucket: Bucket) -> Shelf[LakeAudit]:
    return Shelf(bucket, "frozen/audits", LakeAudit, "record of an audit")
