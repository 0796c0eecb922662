"""What every benchmark shares. A benchmark is a module whose `run()` yields rows."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Row:
    """One piece of work, timed for the fastest peer and for cytolake."""

    work: str
    peer: str
    peer_seconds: float
    our_seconds: float
    target: float | None = None
    """The ratio of the two times that we aim for."""
    note: str = ""
    """Accuracy, memory or whatever else the ratio depends on."""


def best_of(work: Callable[[], object], repeats: int = 3) -> float:
    """The shortest of a few runs, in seconds."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def real_data() -> Path:
    if "CYTOLAKE_TEST_DATA" not in os.environ:
        raise SystemExit("Benchmarks need real data: set CYTOLAKE_TEST_DATA to its folder.")
    return Path(os.environ["CYTOLAKE_TEST_DATA"]).resolve()
