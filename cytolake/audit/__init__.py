"""Bounded samples, audits of them against the full corpus, and checks of the lake itself."""

from cytolake.audit.allocation import allocate
from cytolake.audit.bounded.acquiring import acquire
from cytolake.audit.bounded.drawing import adopt, draw
from cytolake.audit.bounded.frozen import Bounded, load
from cytolake.audit.splits import Split, load_split, split
from cytolake.audit.study import Audited, Audits, audit_study
from cytolake.audit.transport.auditing import diagnostics, transport_audit
from cytolake.audit.transport.draws import audit_draws
from cytolake.audit.transport.results import TransportAudit
from cytolake.audit.watch.prometheus import write_metrics
from cytolake.audit.watch.records import LakeAudit
from cytolake.audit.watch.running import audit_lake, past_audits
from cytolake.audit.watch.verifying import verify

__all__ = [
    "Audited",
    "Audits",
    "Bounded",
    "LakeAudit",
    "Split",
    "TransportAudit",
    "acquire",
    "adopt",
    "allocate",
    "audit_draws",
    "audit_lake",
    "audit_study",
    "diagnostics",
    "draw",
    "load",
    "load_split",
    "past_audits",
    "split",
    "transport_audit",
    "verify",
    "write_metrics",
]
