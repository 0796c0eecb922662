"""Options that several commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from cyclopts import Parameter


@Parameter(name="*")
@dataclass
class Running:
    scheduler: str | None = None
    """The address of a Dask scheduler. By default, work runs inside this process."""
    workers: int | None = None
    """The threads to use or, with --scheduler, the workers to wait for."""
    json: bool = False
    """Print the outcome as JSON, and nothing else on standard output."""

    @contextmanager
    def started(self) -> Iterator[None]:
        from cytolake.cli.display import narration
        from cytolake.engine.cluster import cluster

        with narration(quiet_stdout=self.json), cluster(self.scheduler, workers=self.workers):
            yield


@Parameter(name="*")
@dataclass
class Ingesting:
    samples: str | None = None
    """The sample sheet (CSV, TSV or XLSX), with one row for each file."""
    pattern: str | None = None
    """Metadata to take from file names, such as '{subject}_day{visit}'."""
    keyword: list[str] = field(default_factory=list)
    """Metadata to take from an FCS keyword, such as 'date=$DATE'. May be repeated."""
    populations: str | None = None
    """Join files of one population each into labelled samples: '{sample}_{population}'."""
    replace: bool = False
    """Let a changed file take the place of the sample that has its id."""

    def arguments(self) -> dict[str, Any]:
        """As `Lake.ingest` takes them. A bare keyword names its own column."""
        pairs = [text.partition("=") for text in self.keyword]
        keywords = {column.lstrip("$"): keyword or column for column, _, keyword in pairs}
        shared = ("samples", "pattern", "populations", "replace")
        return {"keywords": keywords} | {name: getattr(self, name) for name in shared}
