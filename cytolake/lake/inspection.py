"""What a set of files holds and what is wrong with it, without ingesting it."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from cytolake.engine.tasks import Tasks
from cytolake.errors import InputError, counted, some
from cytolake.formats.locations import Address, as_addresses
from cytolake.formats.metadata import control_kind
from cytolake.formats.panel_sheets import read_panel_sheet
from cytolake.formats.recording import Header
from cytolake.lake.arrivals import Arrival, Input, find_inputs
from cytolake.lake.labelling import ids_from_names
from cytolake.notes import Omission
from cytolake.prepare import Panel, describe_channels, group_panels, plan_analyses
from cytolake.prepare.aliases import misnamed
from cytolake.prepare.channels import default_markers
from cytolake.prepare.compensation import mixing
from cytolake.prepare.panels import lacking

FEW_EVENTS = 1_000
_ROWS_COMPARED = 32
"""Headers alone cannot tell a copy from a sample exported in the same way; its first rows can."""
_NO_MATRIX, _UNUSABLE = "no matrix", "unusable matrix"


@dataclass(frozen=True, repr=False)
class Inspection:
    samples: pd.DataFrame
    """By id: `events`, `panel`, `compensation`, `control`, `duplicate_of`, `instrument`,
    `repairs` and `source`."""
    panels: list[Panel]
    """Largest first, and numbered from 1 in `samples`. `reason` says how each differs."""
    analyses: list[Panel]
    """How `analyze` would group the panels."""
    warnings: list[str]
    omissions: list[Omission]
    """Files that would be refused or passed over."""

    def __repr__(self) -> str:
        return "\n".join(self.lines())

    def lines(self) -> list[str]:
        """Everything, for people. Details are indented under their heading."""
        table = self.samples
        lines = [f"{counted(len(table), 'sample')} in {counted(len(self.panels), 'panel')}"]
        for number, panel in enumerate(self.panels, 1):
            size = counted(len(panel.samples), "sample")
            lines += [f"Panel {number}: {size} ({some(panel.samples, 3)})"]
            lines += [f"  {some(panel.markers, 100) or 'No markers'}", f"  {panel.reason}"]

        def grouped(column: str) -> list[str]:
            groups = table[table[column] != ""].groupby(column).groups.items()
            return [f"{value} ({len(names):,}): {some(names, 3)}" for value, names in groups]

        copies = table["duplicate_of"].dropna().items()
        sections = {
            "Analyses": list(map(self._analysis, self.analyses)) if self.panels[1:] else [],
            "Compensation": grouped("compensation"),
            "Likely controls, which are stored but not analysed": grouped("control"),
            "Likely duplicates": [f"{name} of {first}" for name, first in copies],
            "Repairs": grouped("repairs"),
            "Warnings": self.warnings,
            "Passed over": [f"{o.name}: {o.reason}" for o in self.omissions if not o.problem],
            "Unreadable": [f"{o.name}: {o.reason}" for o in self.omissions if o.problem],
        }
        for heading, items in sections.items():
            shown = items if heading == "Unreadable" else items[:20]
            more = [f"and {len(items) - len(shown):,} more"] * (len(items) > len(shown))
            lines += [heading, *(f"  {item}" for item in (*shown, *more))] if items else []
        return [line for line in lines if line.strip()]

    def _analysis(self, plan: Panel) -> str:
        numbers = sorted(set(self.samples.loc[list(plan.samples), "panel"]))
        if len(numbers) > 1:
            return f"Panels {some(numbers, 20)}: {plan.reason}"
        return f"Panel {numbers[0]}: by itself, since it shares too few markers with the others."


@dataclass(frozen=True)
class _Seen:
    arrival: Arrival
    header: Header
    likeness: str


def inspect(
    sources: Address | Iterable[Address],
    *,
    panel: Address | None = None,
    populations: str | None = None,
) -> Inspection:
    """The panels, duplicates, compensation, controls and faults of files, from their headers.

    The arguments are those of `Lake.ingest` and `Lake.cohort`. Nothing is written.
    """
    aliases = read_panel_sheet(panel).aliases if panel else {}
    inputs, omissions = find_inputs(as_addresses(sources), populations, sheets=[panel])
    seen: list[_Seen] = []
    for _, found in sorted(Tasks().each("Reading headers", _look, inputs), key=lambda at: at[0]):
        if isinstance(found, Omission):
            omissions.append(found)
        else:
            seen += found
    ids = ids_from_names([one.arrival for one in seen])
    by_id = dict(sorted((ids[one.arrival.source], one) for one in seen))

    first_like: dict[str, str] = {}
    rows = {
        name: {
            "events": one.header.events,
            "compensation": _compensation(one.header, aliases),
            "control": control_kind(one.arrival.source, None),
            "duplicate_of": first_like.setdefault(one.likeness, name),
            "instrument": one.header.keywords.get("$CYT"),
            "repairs": " ".join(one.header.repairs),
            "source": one.arrival.source,
        }
        for name, one in by_id.items()
    }
    headers = {name: one.header for name, one in by_id.items() if not rows[name]["control"]}
    panels = group_panels(headers, aliases)
    table = _table(rows, panels)
    return Inspection(
        samples=table,
        panels=[replace(one, reason=_difference(one, panels[0])) for one in panels],
        analyses=plan_analyses(panels),
        warnings=_warnings(table.loc[list(headers)], headers, aliases),
        omissions=omissions,
    )


def _look(inputs: Sequence[Input]) -> list[list[_Seen] | Omission]:
    found: list[list[_Seen] | Omission] = []
    for input in inputs:
        try:
            seen = []
            for recording in input.open():
                header = recording.header
                describe_channels(header)  # refuses names that no analysis could use
                start = next(recording.chunks(_ROWS_COMPARED), None)
                shape = header.events or input.size, [channel.name for channel in header.channels]
                likeness = hashlib.sha256(repr(shape).encode())
                likeness.update(input.address.encode() if start is None else start.tobytes())
                seen.append(_Seen(Arrival(input, recording.part), header, likeness.hexdigest()))
            found.append(seen)
        except InputError as error:
            found.append(input.refusal(error))
    return found


def _table(rows: Mapping[str, Mapping[str, object]], panels: Sequence[Panel]) -> pd.DataFrame:
    columns = ["events", "compensation", "control", "duplicate_of", "instrument", "repairs"]
    table = pd.DataFrame.from_dict(rows, orient="index", columns=[*columns, "source"])
    numbers = {name: n for n, panel in enumerate(panels, 1) for name in panel.samples}
    table.insert(1, "panel", table.index.map(numbers))
    table["duplicate_of"] = table["duplicate_of"].where(table["duplicate_of"] != table.index)
    return table.astype({"events": "Int64", "panel": "Int64"}).rename_axis("sample")


def _compensation(header: Header, aliases: Mapping[str, str]) -> str:
    infos = describe_channels(header, aliases, header.spillover)
    places = [infos.index(info) for info in default_markers(infos)]
    if not places:
        return "no markers"
    try:
        mixed = mixing(header, infos, places, "file")
    except InputError as error:
        return f"{_UNUSABLE}: {error}" if header.spillover else _NO_MATRIX
    return f"to be {mixed.how}" if mixed.compensates else mixed.how


def _difference(panel: Panel, largest: Panel) -> str:
    lacks, adds = lacking(largest.markers, panel.markers), lacking(panel.markers, largest.markers)
    if len(lacks) == len(largest.markers):
        return "It shares no marker with panel 1." if lacks or adds else ""
    changes = [f"{verb} {some(m, 20)}" for verb, m in (("lacks", lacks), ("adds", adds)) if m]
    return f"Against panel 1, it {' and '.join(changes)}." if changes else ""


def _warnings(
    table: pd.DataFrame, headers: Mapping[str, Header], aliases: Mapping[str, str]
) -> list[str]:
    unnamed = []
    markers_on: dict[str, Counter[str]] = defaultdict(Counter)
    for name, header in headers.items():
        infos = default_markers(describe_channels(header, aliases))
        if not any(info.role == "marker" for info in infos):
            unnamed.append(name)
        for info in infos:
            markers_on[info.channel][info.key] += 1
    lacks_matrix = table["compensation"] == _NO_MATRIX
    has_matrix = table["compensation"].astype(str).str.contains("compensated|unmixed")
    odd_ones = lacks_matrix & has_matrix.groupby(table["panel"]).transform("any").eq(True)
    checks = {
        f"Fewer than {FEW_EVENTS:,} events": table.index[
            table["events"].lt(FEW_EVENTS).fillna(False)
        ],
        "No marker names; a panel sheet (--panel) can give them": unnamed,
        "No spillover matrix, unlike others of their panel": table.index[odd_ones],
        "The panel sheet would merge two markers, so they would be left out": [
            f"{name} ({infos[0].written} as {infos[0].label})"
            for name, infos in misnamed(headers, aliases).items()
        ],
        "File names that recur, so their ids hold folders": [n for n in table.index if "/" in n],
        "Channels whose marker differs between files": [
            channel for channel, markers in markers_on.items() if len(markers) > 1
        ],
    }
    return [
        f"{what} ({len(names):,}): {some(names)}" for what, names in checks.items() if len(names)
    ]
