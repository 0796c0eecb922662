"""The report's section on whether subsamples can be trusted."""

from collections.abc import Iterator
from typing import Any

from cytolake.audit import Audited, TransportAudit
from cytolake.audit.transport.results import ALL_CLASSES
from cytolake.errors import counted, some
from cytolake.report.figures.audit import errors_by_size, scores_by_sample
from cytolake.report.study import Study
from cytolake.report.summary import Finding
from cytolake.report.wording import figures, listed

_FAULTS_SHOWN = 200


def context(study: Study, results: Audited) -> dict[str, Any] | None:
    audits = [(title, audit) for title, audit in _titled(results) if audit.samples]
    if not (results.bounded or results.draws or results.splits):
        return None
    return {
        "whole": listed([audit.name for audit in results.draws if not audit.samples]),
        "splits": results.splits,
        "unjudged": [
            (title, verdict(a)) for title, a in _titled(results) if not (a.samples or a.honest)
        ],
        "audits": [
            {
                "title": title,
                "audit": audit,
                "verdict": verdict(audit),
                "adequacy": adequacy(audit),
                "faults": audit.faults[:_FAULTS_SHOWN],
                "classes": audit.by_class().reset_index().to_dict("records"),
                "scores": scores_by_sample(audit),
                "errors": errors_by_size(audit),
            }
            for title, audit in audits
        ],
    }


def findings(study: Study, results: Audited) -> Iterator[Finding]:
    sound = [audit for audit in results.draws if audit.samples and audit.honest and audit.adequate]
    if sound:
        yield Finding(
            "The cells drawn for the analysis represent their samples.",
            f"Those drawn for {listed([audit.name for audit in sound])} were compared with all "
            "cells, and differ from them by no more than chance.",
        )
    for title, audit in _titled(results):
        if audit.faults:
            first = audit.faults[0]
            detail = f"{verdict(audit)} In {first.sample}: {first.detail}"
            yield Finding(f"{title} cannot be trusted.", detail, caution=True)
        elif audit.not_audited:
            yield Finding(f"{title} could not be checked in full.", verdict(audit), caution=True)
        elif not audit.adequate:
            yield Finding(f"{title} is fair, but small.", adequacy(audit), caution=True)
        elif audit.sha256:
            yield Finding(f"{title} represents its samples.", f"{verdict(audit)} {adequacy(audit)}")


def verdict(audit: TransportAudit) -> str:
    if audit.honest:
        return "It is honest: it differs from the full data by no more than chance explains."
    failed = list(dict.fromkeys(fault.sample for fault in audit.faults))
    said = {
        "It differs from the full data by more than chance explains in": failed,
        "It could not be compared with the full data in": list(audit.not_audited),
    }
    return " ".join(
        f"{what} {counted(len(ids), 'sample')}: {some(ids)}." for what, ids in said.items() if ids
    )


def adequacy(audit: TransportAudit) -> str:
    if audit.adequate:
        error = figures(audit.largest_mean_error)
        return f"It is large enough: no marker's mean is off by more than {error} SD."
    classes = audit.by_class()
    overall, short = classes.loc[ALL_CLASSES], classes[classes["too_small"] > 0]
    said = []
    if overall["too_small"]:
        said.append(
            f"It is too small for the tolerances in {overall['too_small']:,.0f} of "
            f"{counted(len(audit.samples), 'sample')}; {overall['budget_needed']:,.0f} events a "
            "sample would be enough."
        )
    else:
        audited = "audited " * bool(audit.not_audited)
        said.append(f"It is large enough for each {audited}sample as a whole.")
    if len(short := short.drop(ALL_CLASSES, errors="ignore")):
        said.append(
            f"Taken by class, it is too small for {some(map(repr, short.index), 8)}: that needs "
            f"up to {short['events_needed'].max():,} events of a class."
        )
    return " ".join(said)


def _titled(results: Audited) -> list[tuple[str, TransportAudit]]:
    drawn = [(f"The subsample for {audit.name}", audit) for audit in results.draws]
    return drawn + [(f"The bounded sample {audit.name}", audit) for audit in results.bounded]
