"""Progress and time remaining: a bar in a terminal or notebook, and log lines elsewhere."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

SECONDS_BEFORE_BAR = 1.0
SECONDS_BETWEEN_LINES = 10.0

log = logging.getLogger("cytolake.progress")


@contextmanager
def progress(label: str, total: float) -> Iterator[Callable[[float], None]]:
    """Yield a function to call with each amount of work done. Short work shows nothing."""
    console = Console(stderr=True)
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        TextColumn("left"),
        console=console,
        transient=True,
        refresh_per_second=2,
        redirect_stdout=False,
    )
    task = bar.add_task(label, total=total)
    started = logged = time.monotonic()
    done = 0.0

    def advance(amount: float) -> None:
        nonlocal done, logged
        done += amount
        bar.advance(task, amount)
        now = time.monotonic()
        if console.is_terminal or console.is_jupyter:
            if now - started > SECONDS_BEFORE_BAR:
                bar.start()
        elif now - logged > SECONDS_BETWEEN_LINES and 0 < done < total:
            left = timedelta(seconds=round((now - started) * (total - done) / done))
            log.info("%s: %.0f%% done, about %s left", label, 100 * done / total, left)
            logged = now

    try:
        yield advance
    finally:
        if bar.live.is_started:
            bar.stop()
