"""The audit of a whole lake, for schedules."""

import json
import uuid
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from cytolake.audit.bounded.frozen import Bounded
from cytolake.audit.opening import bucket_of
from cytolake.audit.transport.auditing import audit_bounded
from cytolake.audit.transport.results import Auditing, TransportAudit
from cytolake.audit.watch.changes import changes
from cytolake.audit.watch.drift import compare_batches
from cytolake.audit.watch.inventory import Inventory
from cytolake.audit.watch.records import Batch, Finding, LakeAudit, history
from cytolake.audit.watch.verifying import verify_inventory
from cytolake.errors import counted, some
from cytolake.lake import Lake
from cytolake.settings import from_arguments
from cytolake.store.bounded import Manifest
from cytolake.store.bucket import Bucket, concurrently

RESUMABLE = timedelta(days=7)
"""After so long, what an unfinished audit saw says too little about the lake as it is."""
_TICKET = "derived/audit-in-progress.json"


def audit_lake(lake: Lake, *, accept_drift: bool = False, **settings: Any) -> LakeAudit:
    """Verify every byte, audit every bounded sample, and compare new batches with earlier ones.

    The outcome joins the lake's history. A run that was stopped is resumed.

    Args:
        lake: The lake, as it is now.
        accept_drift: Make all samples the baseline. Until then, a drifted batch stays a finding.
        **settings: `false_alarms`, `replays` and `tolerances`.
    """
    asked, bucket = from_arguments(Auditing, settings), bucket_of(lake)
    inventory = Inventory(bucket)
    ticket, started, resumed = _begin(bucket)
    verification = verify_inventory(inventory, ticket)
    damaged = {finding.array for finding in verification.findings if finding.array}
    bounded = [
        audit_bounded(
            Bounded(bucket, manifest), asked, ticket=ticket, damaged=_spoilt(manifest, damaged)
        )
        for manifest in inventory.manifests
    ]
    last, snapshot = inventory.last_audit, inventory.snapshot
    samples = {sample: entry.content for sample, entry in inventory.entries.items()}
    baseline = set(last.baseline if last else ()) | set(samples.values() if accept_drift else ())
    batches = []
    if snapshot and not accept_drift:
        batches = compare_batches(bucket, snapshot, last, damaged, asked.false_alarms)
    baseline |= {samples[s] for batch in batches if batch.joins_baseline for s in batch.samples}
    findings = [
        *verification.findings,
        *(finding for audit in bounded for finding in _of_bounded(audit)),
        *(
            Finding(kind="leak", name=f"The split {split.name!r}", detail=leak)
            for split in inventory.splits
            if snapshot and (leak := split.leak(snapshot.samples))
        ),
        *(_of_batch(batch) for batch in batches if batch.verdict == "drifted"),
    ]
    shelf = history(bucket)
    audit = LakeAudit(
        status=1 if findings else 0,
        number=max(len(shelf.files()), last.number if last else 0) + 1,
        started=started,
        finished=datetime.now(UTC),
        resumed=resumed,
        findings=findings,
        changes=[],
        verification=verification,
        bounded=bounded,
        batches=batches,
        samples=samples if snapshot or not last else last.samples,
        frozen=inventory.named,
        baseline=sorted(baseline),
    )
    audit = audit.model_copy(update={"changes": changes(last, audit)})
    _end(bucket)
    shelf.write(f"{shelf.folder}/{audit.number:06}-{ticket[:8]}.json", audit)
    return audit


def past_audits(lake: Lake) -> Iterator[LakeAudit]:
    """The lake's history, oldest first."""
    shelf = history(bucket_of(lake, must_exist=True))
    return filter(None, map(shelf.read, shelf.files()))


def _begin(bucket: Bucket) -> tuple[str, datetime, bool]:
    """The run's ticket, when it started, and whether that was in an earlier process."""
    now = datetime.now(UTC)
    with suppress(ValueError, KeyError, TypeError):
        earlier = json.loads(bytes(bucket.get(_TICKET) or b""))
        if now - (started := datetime.fromisoformat(earlier["started"])) < RESUMABLE:
            return str(earlier["ticket"]), started, True
    ticket = uuid.uuid4().hex
    bucket.put(_TICKET, json.dumps({"ticket": ticket, "started": now.isoformat()}).encode())
    return ticket, now, False


def _end(bucket: Bucket) -> None:
    """The ticket goes first, so that no later audit can take this one's work for its own."""
    bucket.delete(_TICKET)
    for name in bucket.names("derived/summaries"):
        if name.startswith("in-progress-"):
            folder = f"derived/summaries/{name}"
            list(concurrently(bucket.delete, [f"{folder}/{key}" for key in bucket.names(folder)]))


def _spoilt(manifest: Manifest, damaged: Collection[str]) -> dict[str, str]:
    """The samples whose audit would rest on a damaged array."""
    spoilt = {}
    for sample, part in manifest.parts.items():
        origin = part.origin
        needed = origin.entry, origin.labels, part.events, part.rows, *(a for a, _ in origin.gates)
        if any(array and array.content in damaged for array in needed):
            spoilt[sample] = "Its stored values are damaged. Mend those first."
    return spoilt


def _of_bounded(audit: TransportAudit) -> Iterator[Finding]:
    by_sample: dict[str, list[str]] = {}
    for fault in audit.faults:
        by_sample.setdefault(fault.sample, []).append(fault.detail)
    for sample, details in by_sample.items():
        more = f" It has {counted(len(details) - 3, 'more fault')}." if len(details) > 3 else ""
        detail = f"{' '.join(details[:3])}{more} Draw it again before relying on it."
        yield Finding(kind="dishonest", name=f"{sample} in {audit.name!r}", detail=detail)
    for sample, reason in audit.not_audited.items():
        yield Finding(kind="not audited", name=f"{sample} in {audit.name!r}", detail=reason)


def _of_batch(batch: Batch) -> Finding:
    shifts = some(
        f"{s.marker} ({s.size:+.2g} SD at its {s.quantile:.0%} quantile)" for s in batch.shifts
    )
    detail = (
        f"{some(batch.samples)} differ from {counted(batch.compared_with, 'earlier sample')} in "
        f"{shifts}. Check the instrument and reagents; if this is expected, use --accept-drift."
    )
    return Finding(kind="drift", name=batch.name, detail=detail)
