"""What the audit commands print."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import pyarrow as pa

from cytolake.audit import Audited, Bounded, LakeAudit
from cytolake.audit.bounded.exports import atomically
from cytolake.audit.watch.records import Finding, Verification
from cytolake.cli.display import say, show_json, status_for
from cytolake.errors import counted, some
from cytolake.formats.exports import write_csv
from cytolake.report.audit import adequacy, verdict

_BATCHES = {
    "steady": "no drift from {}",
    "drifted": "drifted from {}",
    "too few": "too few to compare with {}, so they wait for a later audit",
    "first": "now the baseline for their panel",
}


def show_verification(verification: Verification, *, as_json: bool) -> int:
    status = int(bool(verification.findings))
    if as_json:
        show_json(status, verification.model_dump(mode="json"))
    else:
        say(_verified(verification))
        _show_findings(verification.findings)
    return status


def show_audit(audit: LakeAudit, *, as_json: bool) -> int:
    if as_json:
        show_json(audit.status, audit.model_dump(mode="json"))
        return audit.status
    say(f"Audit {audit.number}{', resumed' * audit.resumed}", style="bold")
    say(_verified(audit.verification), indent=2)
    for batch in audit.batches:
        said = _BATCHES[batch.verdict].format(counted(batch.compared_with, "earlier sample"))
        say(f"{batch.name} ({len(batch.samples):,}): {said}.", indent=2)
    for bounded in (bounded for bounded in audit.bounded if bounded.samples):
        say(f"\nBounded sample {bounded.name!r}: {bounded.extent}", style="bold")
        say(verdict(bounded), indent=2)
        say(adequacy(bounded), indent=2)
        table = bounded.by_class().reset_index().rename(columns=lambda c: c.replace("_", " "))
        for line in table.to_string(index=False, float_format="{:.3f}".format).splitlines():
            say(line, indent=2)
    say("\nChanges", style="bold")
    for change in audit.changes:
        say(change, indent=2)
    _show_findings(audit.findings)
    return audit.status


def write_table(audit: LakeAudit, path: Path) -> None:
    table = Audited([], audit.bounded, [], [], []).tables().get("subsamples")
    empty = pa.table({"audit": pa.array([], pa.string())})
    with atomically(path) as partial:
        write_csv(empty if table is None else pa.Table.from_pandas(table), partial)


def show_bounded(bounded: Bounded, *, as_json: bool, file: Path | None = None) -> int:
    status = status_for(bounded.omissions)
    if as_json:
        outcome = {
            "name": bounded.name,
            "sha256": bounded.sha256,
            "sampling": bounded.manifest.sampling.model_dump(mode="json"),
            "counts": bounded.counts.reset_index().to_dict("records"),
            "left_out": [asdict(omission) for omission in bounded.omissions],
        }
        show_json(status, outcome | ({"file": str(file)} if file else {}))
        return status
    say(f"Bounded sample {bounded.name!r}: {bounded.extent}.", style="bold")
    say(f"SHA-256 {bounded.sha256}", indent=2)
    if missed := [f"{k} in {s}" for s, k in bounded.counts.query("drawn == 0").index]:
        say(f"No event of class {some(missed)}. --minimum keeps rare classes.", indent=2)
    by_reason: dict[str, list[str]] = {}
    for omission in bounded.omissions:
        by_reason.setdefault(omission.reason, []).append(omission.name)
    for reason, names in by_reason.items():
        say(f"{some(names)}: {reason}", indent=2)
    if file:
        say(f"Written to {file}.")
    return status


def _verified(verification: Verification) -> str:
    arrays, events = counted(verification.arrays, "array"), counted(verification.events, "event")
    outcome = "" if verification.findings else " Every byte matches its digest."
    if outcome and verification.unrecorded:
        files = counted(verification.unrecorded, "file")
        outcome = (
            f" Every byte matches its digest, but {files} of the catalogue had none yet. An audit "
            "records those."
        )
    return (
        f"Read {arrays}, with {events}, and {counted(verification.files, 'frozen file')}.{outcome}"
    )


def _show_findings(findings: Sequence[Finding]) -> None:
    if findings:
        say(f"\n{counted(len(findings), 'finding')}", style="bold red")
    for finding in findings:
        say(str(finding), indent=2)
