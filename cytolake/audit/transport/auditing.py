"""Auditing a bounded sample against every event of its corpus."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cytolake.audit.bounded.corpus import class_counts
from cytolake.audit.bounded.frozen import Bounded
from cytolake.audit.bounded.parts import read_part
from cytolake.audit.transport.errors import fraction_errors
from cytolake.audit.transport.measuring import Job, Measured, Transport
from cytolake.audit.transport.moments import Moments
from cytolake.audit.transport.results import Auditing, TransportAudit
from cytolake.audit.transport.verdict import judge
from cytolake.engine.samples import summary_of
from cytolake.engine.tasks import Tasks
from cytolake.errors import CytolakeError, InputError, UsageError
from cytolake.settings import from_arguments
from cytolake.store.derived import Arrays


class _Scheduled(Transport):
    """The same, in a folder that is emptied when the scheduled audit ends."""

    name = "in-progress-transport"


def transport_audit(bounded: Bounded, **settings: Any) -> TransportAudit:
    """Whether a bounded sample is honest and adequate, from one pass over its whole corpus.

    Args:
        bounded: From `draw`, `acquire`, `adopt` or `load`.
        **settings: `false_alarms`, `replays` and `tolerances`.

    Example::

        audit = cl.audit.transport_audit(bounded, tolerances={"mean": 0.05})
        audit.honest, audit.faults, audit.table()
    """
    audit = audit_bounded(bounded, from_arguments(Auditing, settings))
    for sample, reason in audit.not_audited.items():
        raise InputError(f"{sample} cannot be audited. {reason}")
    return audit


def audit_bounded(
    bounded: Bounded,
    settings: Auditing,
    *,
    ticket: str = "",
    damaged: Mapping[str, str] | None = None,
) -> TransportAudit:
    """Samples that cannot be read, or are known as `damaged`, are listed in `not_audited`.

    With a `ticket`, samples in the lake are measured afresh. Files are read only once.
    """
    not_audited, manifest = dict(damaged or {}), bounded.manifest
    jobs = {s: job for s, job in _jobs(bounded, ticket).items() if s not in not_audited}
    batch, sizes = partial(_measure_batch, settings.replay_count), [j.size for j in jobs.values()]
    done = dict(Tasks(bounded.bucket).each("Auditing", batch, list(jobs.values()), sizes=sizes))
    outcomes = {sample: done[position] for position, sample in enumerate(jobs)}
    return judge(
        {sample: found for sample, found in outcomes.items() if not isinstance(found, str)},
        manifest.classes,
        settings,
        blind=manifest.sampling.blind,
        name=manifest.name,
        sha256=manifest.sha256,
        sampling=manifest.sampling,
        not_audited=not_audited | {s: why for s, why in outcomes.items() if isinstance(why, str)},
    )


@dataclass(frozen=True)
class Diagnostics:
    """The two diagnostics of the FlowCyt study, with a row for each sample."""

    fraction_errors: pd.DataFrame
    """For each class, its share of the subsample less its share of the full sample."""
    mean_errors: pd.DataFrame
    """For each marker, (subsample mean - full mean) / full SD, on the linear scale."""


def diagnostics(bounded: Bounded) -> Diagnostics:
    """Class fractions and marker means alone: quick, but with no verdict. Nothing is cached."""
    jobs = _jobs(bounded, "")
    sizes = [job.size for job in jobs.values()]
    done = Tasks(bounded.bucket).each("Auditing", _diagnose_batch, list(jobs.values()), sizes=sizes)
    fractions, means = zip(*(found for _, found in sorted(done, key=lambda d: d[0])), strict=True)
    index = pd.Index(list(jobs), name="sample")
    return Diagnostics(
        pd.DataFrame(fractions, index, list(bounded.manifest.classes)), pd.DataFrame(means, index)
    )


def _jobs(bounded: Bounded, ticket: str) -> dict[str, Job]:
    if not isinstance(bounded, Bounded):
        raise UsageError("Give a bounded sample, such as `cl.audit.load(lake, 'its name')`.")
    manifest = bounded.manifest
    design = manifest.sampling, manifest.classes
    return {
        sample: Job(bounded.bucket, part, *design, "" if part.origin.files else ticket)
        for sample, part in manifest.parts.items()
    }


def _measure_batch(replays: int, jobs: Sequence[Job]) -> list[Arrays | str]:
    found: list[Arrays | str] = []
    for job in jobs:
        summary = (_Scheduled if job.ticket else Transport)(replays=replays)
        try:
            found.append(summary_of(job, summary, job))
        except CytolakeError as error:
            found.append(str(error))
    return found


def _diagnose_batch(jobs: Sequence[Job]) -> list[tuple[np.ndarray, dict[str, float]]]:
    return [_diagnose(job) for job in jobs]


def _diagnose(job: Job) -> tuple[np.ndarray, dict[str, float]]:
    measured, count = Measured(job.part.origin.entry.header), len(job.classes)
    full = empty = Moments.empty(count, len(measured.columns))
    totals, weights = np.zeros(count, np.int64), job.plan.weights
    for stored, classes in job.corpus.chunks():
        full, _ = full.plus(measured.linear(stored), measured.columns, classes)
        totals += class_counts(classes, count)
    drawn, _ = read_part(job.bucket, job.part)
    part, _ = empty.plus(measured.linear(drawn.stored), measured.columns, drawn.classes)
    means = full.with_total(np.ones(count)).mean_errors(part.with_total(weights))[0]
    fractions = fraction_errors(totals, class_counts(drawn.classes, count), weights)
    return fractions, dict(zip(measured.names, means.tolist(), strict=True))
