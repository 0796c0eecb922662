"""Independent tasks on the current cluster, with progress."""

import math
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from typing import Any, TypeVar

from distributed import KilledWorker, as_completed
from distributed.comm import CommClosedError

from cytolake.engine.cluster import current_client
from cytolake.engine.progress import progress
from cytolake.errors import ClusterError
from cytolake.store.bucket import Bucket

Item = TypeVar("Item")
Result = TypeVar("Result")

TASKS_PER_THREAD = 6
"""Enough that no thread waits long for the last task."""
LARGEST_BATCH = 64


class Tasks:
    """Runs work on data that live in a bucket, or, given none, in files."""

    def __init__(self, bucket: Bucket | None = None) -> None:
        self._client = current_client(in_process=bucket is not None and bucket.is_in_memory)

    @property
    def wanted(self) -> int:
        """How many tasks keep the cluster busy."""
        return TASKS_PER_THREAD * max(1, sum(self._client.nthreads().values()))

    def run(
        self,
        label: str,
        function: Callable[[Item], Result],
        items: Sequence[Item],
        *,
        weights: Sequence[float] | None = None,
    ) -> Iterator[tuple[int, Result]]:
        """One task for each item. Yields its position and result, as each one finishes."""
        weights = weights or [1.0] * len(items)
        prefix = f"cytolake-{uuid.uuid4().hex}"
        keys = [(prefix, position) for position in range(len(items))]
        calls = [_Call(function, item) for item in items]
        futures = self._client.map(_Call.run, calls, key=keys) if calls else []
        try:
            with progress(label, sum(weights)) as advance:
                for future, result in as_completed(
                    futures, loop=self._client.loop, with_results=True
                ):
                    position = future.key[1]
                    future.release()
                    advance(weights[position])
                    yield position, result
        except (KilledWorker, CancelledError, CommClosedError) as error:
            raise ClusterError(
                f"{label} stopped because the cluster failed: {error}. Finished work is stored, "
                "so run again to resume."
            ) from error
        finally:
            for future in futures:
                future.release()

    def each(
        self,
        label: str,
        function: Callable[[Sequence[Item]], list[Result]],
        items: Sequence[Item],
        *,
        sizes: Sequence[float] | None = None,
        least: float = 0,
    ) -> Iterator[tuple[int, Result]]:
        """Like `run` for items too small for a task each: `function` takes a batch of them.

        Batches are filled up to the size `least`, even if that leaves workers idle.
        """
        if not items:
            return
        sizes = sizes or [1.0] * len(items)
        batches = _batches(sizes, max(least, sum(sizes) / self.wanted))
        weights = [sum(sizes[position] for position in batch) for batch in batches]
        grouped = [[items[position] for position in batch] for batch in batches]
        for number, results in self.run(label, function, grouped, weights=weights):
            yield from zip(batches[number], results, strict=True)

    def call(self, label: str, function: Callable[[Item], Result], item: Item) -> Result:
        """One task, so that what it reads stays on a worker."""
        [(_, result)] = self.run(label, function, [item])
        return result


class _Call:
    """Hides an argument from Dask, which would otherwise search it for keys and futures."""

    def __init__(self, function: Callable[[Any], Any], item: object) -> None:
        self.function, self.item = function, item

    def run(self) -> Any:
        return self.function(self.item)


def _batches(sizes: Sequence[float], share: float) -> list[list[int]]:
    """Positions in batches of about equal size, the largest items first."""
    batches: list[list[int]] = []
    filled = math.inf
    for position in sorted(range(len(sizes)), key=lambda position: -sizes[position]):
        if filled + sizes[position] > share or len(batches[-1]) == LARGEST_BATCH:
            batches.append([])
            filled = 0
        batches[-1].append(position)
        filled += sizes[position]
    return batches
