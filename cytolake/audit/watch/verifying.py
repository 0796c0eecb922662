"""Every stored byte against its digest. Derived results check themselves when they are read."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from cytolake.audit.opening import bucket_of
from cytolake.audit.watch.inventory import Expected, Inventory
from cytolake.audit.watch.records import Finding, Verification
from cytolake.engine.tasks import Tasks
from cytolake.errors import some
from cytolake.lake import Lake
from cytolake.store.bounded import BOUNDED_FOLDER
from cytolake.store.bucket import Bucket, concurrently
from cytolake.store.checks import Damage, check_array, described
from cytolake.store.keys import digest

PROGRESS_FOLDER = "derived/summaries/in-progress-checks"
_REMEDIES = {
    "events": "Restore a backup, or ingest its file again with --replace.",
    BOUNDED_FOLDER: "Restore a backup, or call `rebuild()` on the bounded sample.",
}
_OTHER_REMEDY = "Restore a backup, or delete the lake's `derived` folder and make it again."


def verify(lake: Lake) -> Verification:
    """Read every event and every frozen object, and check it against its SHA-256.

    Nothing is written. Example::

        for finding in cl.audit.verify(lake).findings:
            print(finding)
    """
    return verify_inventory(Inventory(bucket_of(lake)))


def verify_inventory(inventory: Inventory, ticket: str = "") -> Verification:
    """With a `ticket`, sound arrays are noted in the lake, so that a killed run can resume."""
    expected = list(inventory.arrays.values())
    sizes = [one.array.rows * one.array.columns + 10_000 for one in expected]
    check = partial(_check_batch, ticket)
    done = Tasks(inventory.bucket).each("Verifying", check, expected, sizes=sizes)
    found = [_finding(expected[at], damage, inventory) for at, damage in done if damage]
    known = inventory.last_audit.verification.digests if inventory.last_audit else {}
    digests, changed = _catalogue_files(inventory.bucket, known)
    return Verification(
        version=inventory.snapshot and inventory.snapshot.version,
        arrays=len(expected),
        files=len(inventory.files),
        events=sum({entry.content: entry.events for entry in inventory.entries.values()}.values()),
        findings=[
            *inventory.findings,
            *sorted(found, key=str),
            *changed,
            *_against_published(inventory),
        ],
        unrecorded=len(digests) - len(known),
        digests=digests,
    )


def _check_batch(ticket: str, batch: Sequence[Expected]) -> list[Damage | None]:
    return [_check(ticket, expected) for expected in batch]


def _check(ticket: str, expected: Expected) -> Damage | None:
    array = expected.array
    note = f"{PROGRESS_FOLDER}/{digest(ticket, array.folder, array.content)}"
    if ticket and array.bucket.get(note) is not None:
        return None
    if expected.names is not None:
        damage = check_array(array, expected.names)
    elif array.bucket.get(array.keys[0]) is None:
        # That file is written last, so with no owner a writer is at work or was stopped.
        return Damage("missing", array.keys[0]) if expected.owners else None
    else:
        own = described(array)
        damage = check_array(*own) if own else Damage("damaged", some(array.keys))
    if ticket and damage is None:
        array.bucket.put(note, b"")
    return damage


def _finding(expected: Expected, damage: Damage, inventory: Inventory) -> Finding:
    array, kind = expected.array, damage.kind
    if other := inventory.arrays.get((array.folder, damage.holds)):
        what = f"{damage.key} holds the values of {other.owner} in place of its own."
    elif kind == "swapped":
        what = f"The values in {damage.key} are well formed, but not those that were stored."
    else:
        what = f"{damage.key} is {kind}."
    remedy = _REMEDIES.get(array.folder, _OTHER_REMEDY)
    return Finding(kind=kind, name=expected.owner, detail=f"{what} {remedy}", array=array.content)


def _catalogue_files(bucket: Bucket, known: dict[str, str]) -> tuple[dict[str, str], list[Finding]]:
    """Delta's files never change, so each is held to the digest that an audit first saw."""
    keys = [
        f"{folder}/{name}"
        for folder in ("catalogue", "catalogue/_delta_log")
        for name in bucket.names(folder)
        if name.endswith((".parquet", ".json"))
    ]
    hashes = concurrently(lambda key: hashlib.sha256(bucket.get(key) or b"").hexdigest(), keys)
    now = dict(zip(keys, hashes, strict=True))
    findings = [
        Finding(
            kind="damaged" if key in now else "missing",
            name="The catalogue",
            detail=f"{key} is not as an earlier audit saw it. Restore it from a backup.",
        )
        for key, first in known.items()
        if now.get(key) != first
    ]
    return now | known, findings


def _against_published(inventory: Inventory) -> Iterator[Finding]:
    """`samples.parquet` is a second record of which events belong to which sample."""
    if (stored := inventory.bucket.get("samples.parquet")) is None:
        return
    remedy = "Restore whichever is wrong; deleting samples.parquet has the next ingest write it."
    try:
        table = pq.ParquetFile(pa.BufferReader(stored)).read(["sample", "content"]).to_pydict()
        published = dict(zip(table["sample"], table["content"], strict=True))
    except (pa.ArrowException, OSError, KeyError, ValueError):
        detail = "It cannot be read. Delete it, and the next ingest writes it again."
        yield Finding(kind="damaged", name="samples.parquet", detail=detail)
        return
    for sample, entry in inventory.entries.items():
        if published.get(sample, entry.content) != entry.content:
            detail = f"The catalogue and samples.parquet give it different events. {remedy}"
            yield Finding(kind="swapped", name=sample, detail=detail)
