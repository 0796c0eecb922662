"""The `audit:` block of a pipeline, and its results."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import pandas as pd
from pydantic import Field

from cytolake.audit.bounded.drawing import draw_bounded
from cytolake.audit.bounded.frozen import Bounded
from cytolake.audit.splits import Split, Splitting, split, splits
from cytolake.audit.transport.auditing import audit_bounded
from cytolake.audit.transport.draws import audit_draws
from cytolake.audit.transport.results import Auditing, Fault, TransportAudit
from cytolake.cohort import Cohort
from cytolake.errors import UsageError, counted, some
from cytolake.notes import Choice, Omission
from cytolake.store.bounded import Sampling, manifests
from cytolake.store.keys import digest


class Audits(Auditing):
    """Bounded samples and splits to freeze in the lake, and how subsamples are audited."""

    bounded: dict[str, Sampling] = Field(default_factory=dict)
    """By name. Each is drawn once, and audited against all events."""
    splits: dict[str, Splitting] = Field(default_factory=dict)
    """By name. Each is made once, by subject."""


@dataclass(frozen=True)
class Audited:
    draws: list[TransportAudit]
    """Of each method's own subsamples. One that took every sample whole lists none."""
    bounded: list[TransportAudit]
    splits: list[Split]
    choices: list[Choice]
    omissions: list[Omission]
    """A failed audit is a problem."""

    def tables(self) -> dict[str, pd.DataFrame]:
        audits = [audit for audit in (*self.draws, *self.bounded) if audit.samples]
        faults = [{"audit": a.name, **fault.model_dump()} for a in audits for fault in a.faults]
        tables = {}
        if audits:
            tables["subsamples"] = _stacked("audit", [(a.name, a.table()) for a in audits])
            tables["faults"] = pd.DataFrame(faults, columns=["audit", *Fault.model_fields])
        if self.splits:
            named = [(made.name, made.table().reset_index()) for made in self.splits]
            tables["splits"] = _stacked("split", named)
        return tables


def audit_study(cohort: Cohort, settings: Audits, draws: Mapping[str, int]) -> Audited:
    """`draws` gives the events that each method draws from a sample, by the method's title."""
    strictness = Auditing(**{name: getattr(settings, name) for name in Auditing.model_fields})
    samples = [_bounded(cohort, name, sampling) for name, sampling in settings.bounded.items()]
    made = [_split(cohort, name, splitting) for name, splitting in settings.splits.items()]
    of_draws = audit_draws(cohort, draws, strictness)
    of_bounded = [audit_bounded(bounded, strictness) for bounded in samples]
    omissions = [omission for bounded in samples for omission in bounded.omissions]
    for audit in (*of_draws, *of_bounded):
        reasons = {fault.sample: fault.detail for fault in reversed(audit.faults)}
        for what, whys in {
            "failed its audit": reasons,
            "was not audited": audit.not_audited,
        }.items():
            omissions += [
                Omission("sample", s, f"Its {audit.name} subsample {what}. {why}", problem=True)
                for s, why in sorted(whys.items())
            ]
    covered = {f"bounded.{b.name}": b.manifest.parts.keys() for b in samples}
    choices = [
        Choice(
            f"audit.{setting}",
            f"kept as frozen, without {some(later)}",
            f"It lacks {counted(len(later), 'sample')} of the cohort. A new name would hold all.",
        )
        for setting, ids in (
            covered | {f"splits.{s.name}": s.subjects.keys() for s in made}
        ).items()
        if (later := sorted(cohort.members.keys() - ids))
    ]
    choices += [choice for bounded in samples for choice in _outdated(bounded, cohort)]
    return Audited(of_draws, of_bounded, made, choices, omissions)


def _bounded(cohort: Cohort, name: str, sampling: Sampling) -> Bounded:
    if (manifest := manifests(cohort.bucket).find(name)) is None:
        return draw_bounded(cohort, name, sampling, replace=False)
    resolved = sampling.model_copy(update={"labels": sampling.labels or manifest.sampling.labels})
    _refuse_change("bounded", name, resolved == manifest.sampling)
    return Bounded(cohort.bucket, manifest)


def _outdated(bounded: Bounded, cohort: Cohort) -> Iterator[Choice]:
    """It is audited against the events that it was drawn from, which may not be the cohort's."""
    setting, manifest = f"audit.bounded.{bounded.name}", bounded.manifest
    remedy = "It is audited against the events of that time. A new name would draw from today's."
    if digest(manifest.steps) != digest(cohort.scope):
        yield Choice(setting, "kept as frozen, under other masks, gates or normalisation", remedy)
    contents = {sample: member.stored.content for sample, member in cohort.members.items()}
    if gone := [s for s, p in manifest.parts.items() if contents.get(s) != p.origin.entry.content]:
        yield Choice(
            setting, f"kept as frozen, with {some(gone)}, since changed or left out", remedy
        )


def _split(cohort: Cohort, name: str, splitting: Splitting) -> Split:
    made = splits(cohort.bucket).find(name) or split(cohort, name, **dict(splitting))
    _refuse_change("splits", name, made.splitting == splitting)
    return made.checked(cohort.samples)


def _refuse_change(block: str, name: str, unchanged: bool) -> None:
    if not unchanged:
        raise UsageError(
            f"`audit.{block}.{name}` is frozen in the lake with other settings. Restore those, or "
            "give the new ones another name."
        )


def _stacked(column: str, tables: list[tuple[str, pd.DataFrame]]) -> pd.DataFrame:
    named = [table.assign(**{column: name})[[column, *table]] for name, table in tables]
    return pd.concat(named, ignore_index=True)
