"""Which of a lake's samples a user's request leaves, judged by the catalogue alone."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import pandas as pd

from cytolake.cohort.filters import matching
from cytolake.errors import InputError, UsageError, counted, suggest
from cytolake.formats.locations import Address
from cytolake.formats.metadata import control_kind, find_column
from cytolake.formats.recording import Header
from cytolake.notes import Omission
from cytolake.prepare import Preparation
from cytolake.settings import Design
from cytolake.store.catalogue import Snapshot


@dataclass(frozen=True)
class Request:
    """What a user asks of `Lake.cohort`."""

    preparation: Preparation
    panel: Address | None = None
    tubes: str | None = None
    where: str | None = None
    exclude: Sequence[str] = ()
    design: Design | None = None
    seed: int = 0
    with_controls: bool = False
    """Whether files stay in that their role or name marks as staining controls."""


def sheet_column(samples: pd.DataFrame, name: str) -> dict[str, str]:
    """The filled cells of a column that cytolake gives a meaning to."""
    column = find_column(samples.columns, name)
    return samples[column].dropna().astype(str).to_dict() if column else {}


class Selection:
    """The ids still in, and a reason for each that is out."""

    def __init__(self, snapshot: Snapshot, request: Request) -> None:
        self.entries, self.table, self.request = snapshot.entries, snapshot.samples, request
        self.snapshot = snapshot
        self.omissions: list[Omission] = []
        if self.table.empty:
            raise InputError("The lake holds no samples. Ingest some first.")
        asked = matching(self.table, request.where) if request.where else self.table.index
        if asked.empty:
            raise UsageError(f"No sample passes the filter {request.where!r}. Widen it.")
        for name in request.exclude:
            if name not in self.entries:
                raise UsageError(
                    f"Cannot exclude {name!r}: no sample has that id. {suggest(name, self.entries)}"
                )
        self._unfit = self._unfit_samples()
        same = self.table.groupby("content").groups if request.exclude else {}
        self._copies = {name: same[self.entries[name].content] for name in request.exclude}
        self._first_with: dict[str, str] = {}
        self.names = self.keep(asked, self._reason_to_omit)

    @property
    def headers(self) -> dict[str, Header]:
        return {name: self.entries[name].header for name in self.names}

    @property
    def fit_for_analysis(self) -> list[str]:
        """Samples anywhere in the lake that only the filter or their panel could leave out."""
        return [name for name in self.entries if name not in self._unfit]

    def keep(self, names: Iterable[str], judge: Callable[[str], Omission | None]) -> list[str]:
        """The names against which `judge` finds nothing, which must not be none."""
        verdicts = {name: judge(name) for name in names}
        omitted = [omission for omission in verdicts.values() if omission]
        if len(omitted) == len(verdicts):
            others = f" ({counted(len(omitted) - 1, 'other')} left out too.)" * (len(omitted) > 1)
            raise InputError(
                f"No sample is left to analyse. {omitted[0].name}: {omitted[0].reason}{others}"
            )
        self.omissions += omitted
        return [name for name, omission in verdicts.items() if not omission]

    def _unfit_samples(self) -> dict[str, str]:
        roles = sheet_column(self.table, "role")
        reasons = {}
        for name, entry in self.entries.items():
            role = roles.get(name)
            if not self.request.with_controls and (kind := control_kind(entry.source, role)):
                reasons[name] = (
                    f"Its role in the sheet is {role!r}."
                    if role
                    else f"Its name marks it as a control ({kind}). To analyse it, give it the "
                    "role `sample` in the sheet."
                )
            elif not entry.events:
                reasons[name] = "It holds no events."
        return reasons | dict.fromkeys(self.request.exclude, "It is listed under `exclude`.")

    def _reason_to_omit(self, name: str) -> Omission | None:
        if name in self._unfit:
            copies = [other for other in self._copies.get(name, ()) if other not in self._unfit]
            but = f" Its copy {copies[0]} is still analysed; exclude that too." if copies else ""
            return Omission("sample", name, self._unfit[name] + but)
        first = self._first_with.setdefault(self.entries[name].content, name)
        if first != name:
            return Omission("sample", name, f"It has the same events as {first}, analysed once.")
        return None
