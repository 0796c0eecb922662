"""One pass over a full sample, which measures its subsample and replays its design."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cytolake.audit.allocation import Plan
from cytolake.audit.bounded.corpus import Corpus, Drawn, Walk, corpus_of
from cytolake.audit.bounded.parts import read_part
from cytolake.audit.transport.errors import errors
from cytolake.audit.transport.scores import score
from cytolake.audit.transport.tallies import Draws, Ruler, Tally
from cytolake.engine.samples import Summary
from cytolake.formats.recording import Header
from cytolake.prepare import describe_channels
from cytolake.prepare.scale import linear
from cytolake.store.bounded import Part, Sampling
from cytolake.store.bucket import Bucket
from cytolake.store.derived import Arrays, SummaryStore
from cytolake.store.keys import digest

_PILOT = Sampling(budget=16_384)
_NOT_MEASURED = ("time", "counter", "label")


class Measured:
    """The channels that are audited, on the linear scale: all but time, counters and labels."""

    def __init__(self, header: Header) -> None:
        infos = describe_channels(header)
        places = [at for at, info in enumerate(infos) if info.role not in _NOT_MEASURED]
        self.columns = np.array(places or range(len(infos)))
        labels = [infos[at].label for at in self.columns]
        self.names = [
            label if labels.count(label) == 1 else infos[at].channel
            for at, label in zip(self.columns, labels, strict=True)
        ]
        self._channels = header.channels
        self._as_stored = all(c.decades <= 0 and c.gain == 1 for c in header.channels)

    def linear(self, stored: np.ndarray) -> np.ndarray:
        """Every channel still; `columns` picks from it."""
        return stored if self._as_stored else linear(stored, self._channels)


def ruler_of(bucket: Bucket, corpus: Corpus, totals: tuple[int, ...]) -> Ruler:
    """Bins from a pilot draw of its own: bins from the subsample would favour it over replays."""
    store, origin = SummaryStore(bucket, "audit-bins-1"), corpus.origin
    key = digest(origin.entry.measurements, origin.model_dump(exclude={"entry"}), corpus.classes)
    if stored := store.load(key):
        return Ruler(**stored)
    least = min(1_024, _PILOT.budget // (2 * len(totals)))
    plan = Plan(_PILOT, totals, origin.entry.content)
    plan = plan.changed(minimum=least, strata=16 if origin.files else None)
    pilot, measured = corpus.gather(plan, "pilot"), Measured(origin.entry.header)
    ruler = Ruler.of(
        measured.linear(pilot.stored)[:, measured.columns], pilot.classes, plan.weights
    )
    store.save(key, ruler._asdict())
    return ruler


def measure(
    chunks: Iterable[tuple[np.ndarray, np.ndarray]],
    subsample: Drawn,
    columns: np.ndarray,
    ruler: Ruler,
    plan: Plan,
    replays: int,
) -> Arrays:
    """Errors and scores, from the full sample's values and classes in any chunks."""
    full, drawn = Tally(ruler, np.ones(len(plan.totals))), Tally(ruler, plan.weights)
    drawn.add(subsample.stored, columns, subsample.classes)
    draws, walk = Draws.of(drawn, replays), Walk(plan)
    picks = [plan.picks(f"replay {number}") for number in range(replays)]
    for values, classes in chunks:
        draws.replay(drawn, walk, picks, classes, full.add(values, columns, classes))
    return outcome(full, drawn, draws, plan.allotment, blind=plan.sampling.blind)


def outcome(
    full: Tally, drawn: Tally, draws: Draws, allotment: Sequence[int], *, blind: bool
) -> Arrays:
    scores = score(full, draws, drawn.weights.max())
    if not blind:  # The design fixes each class's count, so that is checked exactly.
        scores.classes[:] = 0
    return errors(full, drawn) | {
        "allotment": np.array(allotment),
        "class_scores": scores.classes[0],
        "marker_scores": scores.markers[0].copy(),
        "pair_scores": scores.pairs[0].copy(),
        "largest": scores.largest,
        "tests": np.array(scores.tests),
        "inflation": scores.inflation,
    }


@dataclass(frozen=True)
class Job:
    """One part of a bounded sample, as the engine takes a sample."""

    bucket: Bucket
    part: Part
    sampling: Sampling
    classes: tuple[str, ...]
    ticket: str = ""
    """Tells one scheduled audit's work from another's."""

    @cached_property
    def key(self) -> str:
        described = self.part.model_dump(exclude={"origin": {"entry"}}), self.sampling.model_dump()
        return digest(self.part.origin.entry.measurements, described, self.classes, self.ticket)

    @property
    def size(self) -> int:
        return self.part.origin.entry.events

    def open(self) -> "Job":
        return self

    @property
    def corpus(self) -> Corpus:
        return corpus_of(self.part.origin, self.classes, self.bucket)

    @property
    def plan(self) -> Plan:
        return Plan(self.sampling, self.part.totals, self.part.origin.entry.content)


class Transport(Summary):
    name, version = "transport-audit", 2
    replays: int

    def summarise(self, job: Job) -> Arrays:
        corpus, measured = job.corpus, Measured(job.part.origin.entry.header)
        ruler = ruler_of(job.bucket, corpus, job.part.totals)
        drawn, _ = read_part(job.bucket, job.part)
        drawn = drawn._replace(stored=measured.linear(drawn.stored))
        chunks = ((measured.linear(stored), classes) for stored, classes in corpus.chunks())
        found = measure(chunks, drawn, measured.columns, ruler, job.plan, self.replays)
        return found | {"markers": np.array(measured.names)}
