"""Masking a cohort's events, and counting what each mask removes."""

import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from cytolake.cohort import Cohort
from cytolake.cohort.assembly import Origin
from cytolake.cohort.events import Gate, Sample
from cytolake.engine.samples import map_samples
from cytolake.errors import CytolakeWarning, UsageError, counted, some, suggest
from cytolake.notes import Choice, Omission, warn_of
from cytolake.prepare import describe_channels
from cytolake.quality import peacoqc
from cytolake.quality.cautions import Caution, find_cautions
from cytolake.quality.gate import count_kept, gate_masks
from cytolake.quality.layout import layout_of
from cytolake.quality.scanning import SCANNED, Job, Scan
from cytolake.quality.settings import Mask, QualitySettings
from cytolake.quality.traces import Trace, trace_of
from cytolake.settings import from_arguments
from cytolake.store.derived import Arrays
from cytolake.store.events import StoredEvents
from cytolake.store.labels import MEMBERSHIP_FOLDER

REASONS: dict[Mask, str] = {
    "unstable": "They were acquired while the signal was unstable, as in a clog or a burst.",
    "margins": "They are at a detector's upper limit, so their true value is unknown.",
    "doublets": "Their forward scatter is that of two cells together.",
    "gate": "They are outside the clean-up gate.",
}
_NO_CHANNELS = "Arrays and merged tubes keep no stored channels."


@dataclass(frozen=True)
class Masking:
    """The step that hides masked events from a cohort."""

    gates: Mapping[str, tuple[Gate, ...]]
    scope: dict[str, Any]
    adjusts = False

    def apply(self, cohort: Cohort) -> Cohort:
        members = {
            name: replace(member, gates=(*member.gates, *self.gates.get(name, ())))
            for name, member in cohort.members.items()
        }
        return replace(cohort, members=members)


@dataclass(frozen=True, repr=False, eq=False)
class Cleaning:
    """What `clean` did."""

    cohort: Cohort
    """With the masks applied."""
    settings: QualitySettings
    attrition: pd.DataFrame
    """By sample: `events` in the file, those that each mask removes in turn, and those `kept`.

    A mask that was skipped or switched off has no value.
    """
    skipped: pd.DataFrame
    """`sample`, `mask` and `reason`."""
    traces: dict[str, Trace]
    """Signal against time, for the samples whose stability was judged."""
    cautions: list[Caution]
    """Signs that a mask has removed real cells."""
    choices: list[Choice]
    omissions: list[Omission]

    def __repr__(self) -> str:
        events, kept = self.attrition[["events", "kept"]].sum()
        return f"<Cleaning of {counted(len(self.attrition), 'sample')}: {kept / events:.1%} kept>"


def clean(cohort: Cohort, **settings: Any) -> Cleaning:
    """Mask unstable stretches, margin events and doublets. The lake keeps the masks.

    Args:
        cohort: The samples. Masks are judged on whole files, even if it is narrowed.
        **settings: The fields of `QualitySettings`, such as `doublets=False`, `gate="Live"` or
            `unmasked={"P01_day0": ["unstable"]}`.

    Example::

        cleaned = cl.quality.clean(lake.cohort())
        cleaned.attrition
        d = cl.distances(cleaned.cohort)
    """
    done = apply_masks(cohort, from_arguments(QualitySettings, settings))
    warn_of(omission for omission in done.omissions if omission.problem)
    for caution in done.cautions:
        warnings.warn(" ".join(caution), CytolakeWarning, stacklevel=2)
    return done


def apply_masks(
    cohort: Cohort, settings: QualitySettings, *, made_later: Collection[str] = ()
) -> Cleaning:
    """`clean`, for callers that hold the settings and report the omissions themselves.

    `made_later` names the label sets that the caller will make, which cannot serve as the gate.
    """
    _check(cohort, settings)
    scans = _scan(cohort, settings) if set(settings.masks) & set(SCANNED) else {}
    gated, definition = (
        gate_masks(cohort, settings.gate, made_later) if settings.gate else ({}, None)
    )
    ledger = _Ledger(cohort, settings)
    for name in cohort.members:
        ledger.enter(name, scans.get(name), gated.get(name))
    attrition = ledger.attrition()
    masked = cohort
    if settings.masks:
        described = settings.model_dump(mode="json", exclude={"unmasked", "checks"})
        masked = cohort.then(Masking(ledger.gates, {"masks": described, "gate": definition}))
    removed = attrition[settings.masks].fillna(0)
    omissions = ledger.problems + [
        Omission("events", str(name), REASONS[mask], int(count))
        for mask in settings.masks
        for name, count in removed[mask].items()
        if count
    ]
    skipped = pd.DataFrame(ledger.skipped, columns=["sample", "mask", "reason"])
    traces = {
        name: trace_of(cohort, name, scan, masked="unstable" in ledger.counts[name])
        for name, scan in scans.items()
        if "spans" in scan
    }
    choices = _choices(cohort, settings, attrition, skipped)
    fullest = {name: str(scan["fullest"]) for name, scan in scans.items() if "fullest" in scan}
    cautions = list(find_cautions(cohort, attrition, fullest))
    return Cleaning(masked, settings, attrition, skipped, traces, cautions, choices, omissions)


class _Ledger:
    """Each sample's masks, and what they remove."""

    def __init__(self, cohort: Cohort, settings: QualitySettings) -> None:
        self.cohort, self.settings = cohort, settings
        self.gates: dict[str, tuple[Gate, ...]] = {}
        self.counts: dict[str, dict[str, int]] = {}
        self.skipped: list[tuple[str, str, str]] = []
        self.problems: list[Omission] = []
        self._gated: dict[str, Sample] = {}

    def enter(self, name: str, scan: Arrays | None, gate: Gate | str | None) -> None:
        member = self.cohort.members[name]
        gates, counts, earlier = [], {}, 0
        for mask in self.settings.masks:
            if mask in self.settings.unmasked.get(name, ()):
                self.skipped.append((name, mask, "It is switched off in `unmasked`."))
            elif isinstance(gate, Gate) and mask == "gate":
                gates.append(gate)
                self._gated[name] = Sample(member.stored, None, member.seed, tuple(gates))
            elif mask == "gate":
                self.skipped.append((name, mask, str(gate)))
                reason = f"The clean-up gate was not applied, so all its events stay in. {gate}"
                self.problems.append(Omission("sample", name, reason, problem=True))
            elif scan is None or scan["skipped"][SCANNED.index(mask)]:
                why = str(scan["skipped"][SCANNED.index(mask)]) if scan else _NO_CHANNELS
                self.skipped.append((name, mask, why))
            else:
                column, patterns = SCANNED.index(mask), np.arange(len(scan["patterns"]))
                first = (patterns & (earlier | 1 << column)) == 1 << column
                counts[mask], earlier = int(scan["patterns"][first].sum()), earlier | 1 << column
                if counts[mask]:  # Otherwise the sample keeps its key, and its stored results.
                    gates.append(Gate(_mask_array(member, scan), column, mask=True))
        self.gates[name], self.counts[name] = tuple(gates), counts  # type: ignore[assignment]

    def attrition(self) -> pd.DataFrame:
        for name, kept in count_kept(self._gated).items():
            own = self.counts[name]
            own["gate"] = self.cohort.members[name].size - sum(own.values()) - kept
        table = pd.DataFrame(
            [[own.get(mask) for mask in self.settings.masks] for own in self.counts.values()],
            index=pd.Index(list(self.counts), name="sample"),
            columns=self.settings.masks,
            dtype="Int64",
        )
        events = np.array([member.size for member in self.cohort.members.values()])
        table.insert(0, "events", events)
        return table.assign(kept=events - [sum(own.values()) for own in self.counts.values()])


def _check(cohort: Cohort, settings: QualitySettings) -> None:
    if not isinstance(cohort, Cohort):
        raise UsageError("Give a cohort, as in `cl.quality.clean(lake.cohort())`.")
    if any(isinstance(step, Masking) for step in cohort.steps):
        raise UsageError("The cohort is masked already. Clean the cohort that it was made from.")
    known = {*cohort.members, *(omission.name for omission in cohort.omissions)}
    if isinstance(cohort.remake, Origin):
        known.update(cohort.remake.snapshot.entries)
    elif cohort.where is not None:  # Merged samples outside the filter have no known names.
        return
    for name in settings.unmasked:
        if name not in known:
            remedy = suggest(name, map(str, cohort.members))
            raise UsageError(f"`unmasked` names {name!r}, which is not a sample. {remedy}")


def _scan(cohort: Cohort, settings: QualitySettings) -> dict[str, Arrays]:
    scan = Scan(
        all_margins=settings.margins == "all",
        plain_doublets=settings.doublets == "plain",
        peacoqc=peacoqc.installed_version() if settings.unstable == "peacoqc" else None,
    )
    jobs = {
        name: Job(Sample(member.stored, member.recipe if scan.peacoqc else None, 0), layout)
        for name, member in cohort.unprojected.members.items()
        if (layout := layout_of(cohort, name))
    }
    return dict(zip(jobs, map_samples("Cleaning", list(jobs.values()), scan), strict=True))


def _mask_array(member: Sample, scan: Arrays) -> StoredEvents:
    content = str(scan["content"])
    return StoredEvents(
        member.bucket, content, member.size, len(SCANNED), "bool", MEMBERSHIP_FOLDER
    )


def _choices(
    cohort: Cohort, settings: QualitySettings, attrition: pd.DataFrame, skipped: pd.DataFrame
) -> list[Choice]:
    choices = []
    for mask in settings.masks:
        reasons = skipped.loc[skipped["mask"] == mask, "reason"].value_counts().sort_index()
        notes = [f"Skipped in {counted(n, 'sample')}: {why}" for why, n in reasons.items()]
        value = "skipped"
        if attrition[mask].notna().any():
            value = f"{attrition[mask].sum() / attrition['events'].sum():.1%} of events masked"
            notes.insert(0, REASONS[mask])
        choices.append(Choice(f"quality.{mask}", value, " ".join(notes)))
    panels = {header.channels: header for header in cohort.headers.values()}.values()
    infos = (info for h in panels for info in describe_channels(h, cohort.preparation.aliases))
    stains = sorted({info.label for info in infos if info.role == "viability"})
    if stains and settings.masks and not (settings.gate or cohort.narrowed):
        reason = f"Dead cells stay in. To mask them, give a gate on {some(stains)}."
        choices.append(Choice("quality.gate", "none", reason))
    return choices
