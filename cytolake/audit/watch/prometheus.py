"""An audit in Prometheus's text format, as node_exporter's textfile collector reads it."""

from collections import Counter
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import get_args

from cytolake.audit.bounded.exports import atomically
from cytolake.audit.watch.records import Kind, LakeAudit

_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


def write_metrics(audit: LakeAudit, path: str | PathLike[str]) -> None:
    """Atomically, so that a scrape never sees half of the file."""
    kinds = Counter(finding.kind for finding in audit.findings)
    totals = {
        "ok": ("1 if the audit found nothing.", not audit.findings),
        "finished_timestamp_seconds": ("When it ended.", audit.finished.timestamp()),
        "duration_seconds": ("Since it began.", (audit.finished - audit.started).total_seconds()),
        "samples": ("Samples in the lake.", len(audit.samples)),
        "events": ("Events verified.", audit.verification.events),
    }
    of_bounded = {
        "honest": "1 if its design explains every difference.",
        "adequate": "1 if every class is within the tolerances.",
        "p_value": "Of its largest score.",
        "largest_fraction_error": "Over samples and classes.",
        "largest_mean_error": "Over samples and markers, in SDs.",
    }
    gauges = [_gauge(name, meaning, {"": value}) for name, (meaning, value) in totals.items()]
    gauges.append(_gauge("findings", "By kind.", {k: kinds[k] for k in get_args(Kind)}, "kind"))
    gauges += [
        _gauge(
            f"bounded_{name}", meaning, {b.name: getattr(b, name) for b in audit.bounded}, "name"
        )
        for name, meaning in of_bounded.items()
    ]
    with atomically(Path(path)) as partial:
        partial.write_bytes("".join(gauges).encode())


def _gauge(name: str, meaning: str, values: Mapping[str, float], label: str = "") -> str:
    name = f"cytolake_audit_{name}"
    lines = [f"# HELP {name} {meaning}", f"# TYPE {name} gauge"]
    for key, value in values.items():
        labels = f'{{{label}="{key.translate(_ESCAPES)}"}}' if label else ""
        lines.append(f"{name}{labels} {float(value)!r}")
    return "\n".join(lines) + "\n"
