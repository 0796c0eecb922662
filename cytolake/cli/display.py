"""What commands print. Users' text is never read as markup or as terminal codes."""

import json
import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from cytolake.errors import some
from cytolake.notes import Choice, Omission

if TYPE_CHECKING:
    from cytolake.lake import Ingested
    from cytolake.lake.inspection import Inspection
    from cytolake.report import Study

_CONTROL_CODES = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def say(text: str, *, style: str = "", indent: int = 0, stderr: bool = False) -> None:
    """A terminal gets wrapped text; a log gets one whole line for each statement."""
    console = Console(stderr=stderr)
    line = Text(_CONTROL_CODES.sub("?", text), style)
    if console.is_terminal and indent:
        console.print(Padding.indent(line, indent))
    else:
        console.print(Text(" " * indent) + line, soft_wrap=True)


class _Narrator(logging.Handler):
    def __init__(self, quiet_stdout: bool) -> None:
        super().__init__()
        self.quiet_stdout = quiet_stdout

    def emit(self, record: logging.LogRecord) -> None:
        stderr = self.quiet_stdout or record.name == "cytolake.progress"
        choice: Choice | None = getattr(record, "choice", None)
        if choice:
            say(f"{choice.setting}: {choice.value}", indent=2, stderr=stderr)
            say(choice.reason, style="dim", indent=6, stderr=stderr)
        else:
            say(record.getMessage(), stderr=stderr)


@contextmanager
def narration(*, quiet_stdout: bool) -> Iterator[None]:
    """Print what the library logs while it works."""
    log, narrator = logging.getLogger("cytolake"), _Narrator(quiet_stdout)
    log.setLevel(logging.INFO)
    log.addHandler(narrator)
    try:
        yield
    finally:
        log.removeHandler(narrator)


def show_ingest(ingested: "Ingested", *, as_json: bool) -> int:
    status = status_for(ingested.omissions)
    if as_json:
        show_json(status, asdict(ingested) | {"refused": ingested.refused})
    else:
        for line in ingested.lines():
            say(line)
    return status


def show_inspection(found: "Inspection", *, as_json: bool) -> int:
    status = status_for(found.omissions)
    if as_json:
        samples = json.loads(found.samples.reset_index().to_json(orient="records"))
        show_json(status, asdict(found) | {"samples": samples})
        return status
    for number, line in enumerate(found.lines()):
        if line.startswith(" "):
            say(line.strip(), indent=2)
        else:
            say("\n" * bool(number) + line, style="bold")
    return status


def show_studies(studies: Sequence["Study"], *, as_json: bool) -> int:
    from cytolake.report import findings

    status = status_for(omission for study in studies for omission in study.omissions)
    if as_json:
        main, *others = (_as_data(study, findings(study)) for study in studies)
        show_json(status, main | {"other_panels": others})
        return status
    for study in studies:
        say(f"\nFound in {study.title}", style="bold")
        for finding in findings(study):
            say(finding, indent=2)
        _show_omissions(study.omissions)
        say(f"\nReport: {study.provenance['report']}", style="bold")
    return status


def show_json(status: int, outcome: dict[str, Any]) -> None:
    print(json.dumps({"status": status} | outcome, indent=1))


def status_for(omissions: Iterable[Omission]) -> int:
    return int(any(omission.problem for omission in omissions))


def _as_data(study: "Study", findings: list[str]) -> dict[str, Any]:
    return {
        "report": study.provenance["report"],
        "samples": len(study.samples),
        "markers": study.markers,
        "findings": findings,
        "metrics": study.provenance["metrics"],
        "outliers": study.outliers.to_dict("records"),
        "choices": [asdict(choice) for choice in study.choices],
        "left_out": [asdict(omission) for omission in study.omissions],
    }


def _show_omissions(omissions: Sequence[Omission]) -> None:
    """Every problem by itself, and the rest by cause. The ingest has listed the sheet's rows."""
    if problems := [omission for omission in omissions if omission.problem]:
        say("\nProblems", style="bold red")
        for problem in problems:
            say(f"{problem.name}: {problem.reason}", indent=2)
    by_cause = defaultdict(list)
    for omission in omissions:
        if not omission.problem and omission.kind not in ("file", "sheet row"):
            by_cause[omission.kind, omission.reason].append(omission)
    if by_cause:
        say("\nLeft out or altered", style="bold")
    for (kind, reason), group in by_cause.items():
        names = some((omission.name for omission in group), 8)
        what = f"{sum(o.count for o in group):,} events of {names}" if kind == "events" else names
        say(f"{what}: {reason}", indent=2)
