"""Labels from a hierarchy of gates."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
from pydantic import model_validator

from cytolake.cohort import Cohort
from cytolake.cohort.events import Block
from cytolake.errors import InputError, counted, some
from cytolake.formats.locations import absolute
from cytolake.gating.coordinates import Coordinates, on_stored
from cytolake.gating.files import GateFile, read_gates
from cytolake.gating.flowjo import Workspace
from cytolake.gating.hierarchy import MOST_GATES, Hierarchy, concerning
from cytolake.gating.plan import Plan
from cytolake.gating.typed import TypedGate, build
from cytolake.notes import Choice
from cytolake.populations.gated_markers import GatedMarkers
from cytolake.populations.labeller import FilePath, Labelled, Labeller, Scheme
from cytolake.prepare.rawness import state_of
from cytolake.prepare.transforms import optional
from cytolake.store.labels import Population


class Gates(Labeller):
    """Gates from a Gating-ML 2.0 file or a FlowJo 10 workspace, or typed. Examples::

    Gates(file="trial.wsp", group="T-cell panel")
    Gates(gates=[{"name": "T cells", "rectangle": {"CD3": (0.45, None)}}])
    """

    kind, version = "gates", 1
    tallies: ClassVar[dict[str, str]] = {
        "missing": "They lack a finite value on a gated channel, and are in no gate.",
        "undefined": "A gate's logarithm or ratio is undefined for them, so they are neither in "
        "that gate nor in its complement.",
    }

    file: FilePath | None = optional()
    """Gating-ML 2.0 or a FlowJo 10 workspace, with its own compensation and transforms."""
    group: str | None = optional()
    """The workspace's group. Samples that the workspace lacks take this group's gates."""
    gates: tuple[TypedGate, ...] | None = optional(min_length=1, max_length=MOST_GATES)
    """Typed gates, on the cohort's prepared markers or scatter."""

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if (self.file is None) == (self.gates is None):
            raise ValueError("give either `file` or `gates`")
        if self.group is not None and self.file is None:
            raise ValueError("`group` needs a FlowJo workspace as `file`")
        return self

    def located(self, folder: str) -> Self:
        return self.model_copy(update={"file": self.file and absolute(self.file, Path(folder))})

    def fitted(self, cohort: Cohort) -> tuple[Self, list[Choice]]:
        content = self.file and read_gates(self.file, self.group).content
        choices = _workspace_choices(content, cohort) if isinstance(content, Workspace) else []
        return self.located("."), choices  # Later samples may be labelled from another folder.

    def scheme(self, cohort: Cohort) -> Scheme:
        plans = self.plans(cohort)
        gates = next(plan.gates for plan in plans.values() if isinstance(plan, Plan))
        return Scheme(
            tuple(Population(name=gate.name, parent=gate.parent) for gate in gates),
            {name: _Rule(plan) if isinstance(plan, Plan) else plan for name, plan in plans.items()},
            read_gates(self.file, self.group).digest if self.file else "",
            reads=() if self.file else None,
        )

    def plans(self, cohort: Cohort, samples: Iterable[str] = ()) -> dict[str, Plan | str]:
        """Each sample's plan, or why it has none."""
        if self.file:
            plan_of = partial(_file_plan, read_gates(self.file, self.group), cohort)
        else:
            markers = GatedMarkers(cohort, (m for gate in self.gates or () for m in gate.markers))
            plan_of = partial(_typed_plan, build(self.gates or (), markers.transform_of), markers)
        return plan_each(plan_of, samples or cohort.usable)


def plan_each(plan_of: Callable[[str], Plan], samples: Iterable[str]) -> dict[str, Plan | str]:
    plans: dict[str, Plan | str] = {}
    for sample in samples:
        try:
            plans[sample] = plan_of(sample)
        except InputError as error:
            plans[sample] = str(error)
    orders = {name: tuple(plan.positions) for name, plan in plans.items() if isinstance(plan, Plan)}
    if not orders:
        examples = {reason: sample for sample, reason in reversed(plans.items())}
        causes = sorted(f"{sample}: {reason}" for reason, sample in examples.items())
        raise InputError(f"No sample can be gated. {' '.join(causes[:3])}")
    usual = max((uses, order) for order, uses in Counter(orders.values()).items())[1]
    odd = [name for name, order in orders.items() if order != usual]
    return plans | dict.fromkeys(odd, "Its Boolean gates differ from most samples'. Copy theirs.")


def _typed_plan(gates: Hierarchy, markers: GatedMarkers, sample: str) -> Plan:
    return Plan(gates, markers.coordinates([axis for gate in gates for axis in gate.axes], sample))


@dataclass(frozen=True)
class _Rule:
    plan: Plan

    @property
    def key(self) -> str:
        return self.plan.key

    def __call__(self, block: Block) -> Labelled:
        members, missing, undefined = self.plan.apply(block.stored, block.values)
        return Labelled(members, {"missing": missing, "undefined": undefined})


def _file_plan(file: GateFile, cohort: Cohort, sample: str) -> Plan:
    if (header := cohort.headers.get(sample)) is None:
        raise InputError("Arrays and merged tubes have no channels for it. Type the gates instead.")
    with concerning(file.name):
        gates = file.gates_for(str(cohort.samples.at[sample, "source"]), header)
    coordinates = on_stored(gates, header, cohort.preparation.aliases)
    _refuse_second_preparation(gates, coordinates, cohort, sample)
    return Plan(gates, coordinates)


def _refuse_second_preparation(
    gates: Hierarchy, coordinates: Coordinates, cohort: Cohort, sample: str
) -> None:
    member, own = cohort.members[sample], cohort.headers[sample].spillover
    compresses = any(axis.transform.compresses for gate in gates for axis in gate.axes)
    if member.recipe is None or not (compresses or coordinates.compensates):
        return
    state = cohort.preparation.stored_values or member.recipe.expects
    state = state or state_of(member.stored.chunk(0), member.recipe.telling, plainly=True)
    if state == "transformed":
        raise InputError(
            "Its values are transformed already, and the gates would compensate or transform them "
            "again. Ingest the raw file, type gates on the values as they are or, if they are in "
            "fact raw, set `stored_values: unchecked`."
        )
    spills = own is not None and np.count_nonzero(own.values) > len(own.dyes)
    if (
        coordinates.compensates
        and spills
        and member.recipe.compensated.startswith("not compensated")
    ):
        raise InputError(
            "Its `compensation` is `none`, as for values that are compensated already, but the "
            "gates would compensate them. If they are raw, label with `compensation: file`."
        )


def _workspace_choices(workspace: Workspace, cohort: Cohort) -> list[Choice]:
    choices = []
    unlisted = [
        sample
        for sample, header in cohort.headers.items()
        if sample in cohort.members
        and workspace.template
        and not workspace.find(str(cohort.samples.at[sample, "source"]), header)
    ]
    if unlisted:
        reason = f"The workspace lacks {some(unlisted, 50)}, so they take the group's own gates."
        choices.append(Choice("group", str(workspace.group), reason))
    if workspace.unusual:
        reason = f"Left out, as only some samples have them: {some(workspace.unusual, 20)}."
        choices.append(Choice("file", counted(len(workspace.names), "gate"), reason))
    return choices
