"""One verdict for a whole corpus.

Correcting each sample's p-value for thousands of samples would need millions of replays. Instead,
replay r of every sample makes up replay r of the corpus, whose largest score is compared with the
real one's (Westfall and Young's max-T). That is exact for any number of samples and checks.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from cytolake.audit.transport.adequacy import sample_audit
from cytolake.audit.transport.diagnosis import Diagnosis
from cytolake.audit.transport.results import Auditing, TransportAudit
from cytolake.store.derived import Arrays

_NOTHING_FINITE = (
    "None of its events is finite in every channel, so nothing could be compared. Leave the sample "
    "out, or ingest it without the empty channel."
)


def threshold_and_p(largest: np.ndarray, tests: int, false_alarms: float) -> tuple[float, float]:
    """From the corpus's largest score and then each replay's; without replays, by a union bound."""
    own, replayed = largest[0], np.sort(largest[1:])[::-1]
    if not len(replayed):
        bound = 2 * tests * math.exp(-(own**2) / 2)
        return math.sqrt(2 * math.log(2 * tests / false_alarms)), min(1.0, bound)
    allowed = math.floor(false_alarms * len(largest) + 1e-9)
    # Where samples are taken whole, every score is rounding error, which must not fail.
    threshold = max(1.0, replayed[allowed - 1])
    return threshold, (1 + (replayed.clip(1) >= own).sum()) / len(largest)


def judge(
    measured: Mapping[str, Arrays],
    classes: tuple[str, ...],
    settings: Auditing,
    *,
    blind: bool,
    not_audited: Mapping[str, str] | None = None,
    **identity: Any,
) -> TransportAudit:
    """`identity` is the audit's `name`, `sha256` and `sampling`."""
    void = [name for name, found in measured.items() if found["unusable"] == found["events"].sum()]
    unjudged = {**(not_audited or {}), **dict.fromkeys(void, _NOTHING_FINITE)}
    measured = {name: found for name, found in measured.items() if name not in unjudged}
    largest = np.max([found["largest"] for found in measured.values()] or [np.zeros(1)], axis=0)
    tests = max(1, sum(int(found["tests"]) for found in measured.values()))
    threshold, p_value = threshold_and_p(largest, tests, settings.false_alarms)
    faults = [
        fault
        for sample, found in measured.items()
        for fault in Diagnosis(sample, found, classes, threshold, blind).faults()
    ]
    samples = [
        sample_audit(sample, found, classes, settings.tolerances, blind=blind)
        for sample, found in measured.items()
    ]
    groups = [group for sample in samples for group in sample.classes]
    totals = [sample.classes[0] for sample in samples]
    return TransportAudit(
        settings=settings,
        replays=len(largest) - 1,
        honest=not (faults or unjudged),
        adequate=not (unjudged or any(group.beyond_tolerance for group in groups)),
        threshold=threshold,
        p_value=p_value,
        events=sum(total.events for total in totals),
        drawn=sum(total.drawn for total in totals),
        largest_fraction_error=max((abs(group.fraction_error) for group in groups), default=0),
        largest_mean_error=max((total.worst("mean_error") or 0 for total in totals), default=0),
        faults=faults,
        samples=samples,
        not_audited=unjudged,
        **identity,
    )
