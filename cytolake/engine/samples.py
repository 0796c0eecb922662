"""The first graph shape: a map over samples, whose results are stored by content."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar, Protocol, TypeVar

from cytolake.engine.tasks import Tasks
from cytolake.settings import Settings
from cytolake.store.bucket import Bucket
from cytolake.store.derived import Arrays, SummaryStore
from cytolake.store.keys import digest

Result = TypeVar("Result")

_EVENTS_WORTH_A_TASK = 10_000


class Sample(Protocol):
    """What the engine knows of a sample. It is small, because it travels in the graph."""

    @property
    def key(self) -> str:
        """A digest of all that determines the sample's prepared events and its draws."""

    @property
    def bucket(self) -> Bucket: ...

    @property
    def size(self) -> int:
        """Its events, as a measure of work."""

    def open(self) -> Any:
        """What a summary reads the events from."""


class Summary(Settings):
    """A way to reduce one sample to a few arrays. Its fields are its parameters."""

    name: ClassVar[str]
    version: ClassVar[int]
    """Raise it whenever the result changes, so that stored results are not reused."""

    @property
    def key(self) -> str:
        return f"{self.name}-{digest(self.version, self.model_dump_json())}"

    def summarise(self, events: Any) -> Arrays:
        raise NotImplementedError


def summary_of(sample: Sample, summary: Summary, events: Any) -> Arrays:
    """Within a task: a summary from the store, or else from the sample's opened events."""
    store = SummaryStore(sample.bucket, summary.key)
    arrays = store.load(sample.key)
    if arrays is None:
        arrays = summary.summarise(events)
        store.save(sample.key, arrays)
    return arrays


def map_samples(label: str, samples: Sequence[Sample], summary: Summary) -> list[Arrays]:
    """Each sample's summary, in the order of the samples."""
    return _map(label, partial(_load_batch, summary), samples)


def store_summaries(label: str, samples: Sequence[Sample], summary: Summary) -> None:
    """Compute the summaries that are not stored yet, and bring none back."""
    stored = SummaryStore(samples[0].bucket, summary.key).samples()
    missing = {sample.key: sample for sample in samples if sample.key not in stored}
    _map(label, partial(_store_batch, summary), list(missing.values()))


def pool_samples(
    label: str,
    samples: Sequence[Sample],
    summary: Summary,
    *,
    fit: Callable[[list[Arrays]], Result],
) -> Result:
    """A function of all the samples' summaries. It runs on a worker, so they never leave it."""
    store_summaries(label, samples, summary)
    return Tasks(samples[0].bucket).call(label, partial(_fit, summary, fit), samples)


def _map(
    label: str, batch: Callable[[Sequence[Sample]], list[Result]], samples: Sequence[Sample]
) -> list[Result]:
    if not samples:
        return []
    sizes = [sample.size + 1_000 for sample in samples]  # even a tiny sample costs a read
    tasks = Tasks(samples[0].bucket)
    results = dict(tasks.each(label, batch, samples, sizes=sizes, least=_EVENTS_WORTH_A_TASK))
    return [results[position] for position in range(len(samples))]


def _load_batch(summary: Summary, samples: Sequence[Sample]) -> list[Arrays]:
    return [summary_of(sample, summary, sample.open()) for sample in samples]


def _store_batch(summary: Summary, samples: Sequence[Sample]) -> list[None]:
    for sample in samples:
        summary_of(sample, summary, sample.open())
    return [None] * len(samples)


def _fit(
    summary: Summary, fit: Callable[[list[Arrays]], Result], samples: Sequence[Sample]
) -> Result:
    return fit(_load_batch(summary, samples))
