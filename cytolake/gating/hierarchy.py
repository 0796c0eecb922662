"""Gates and their axes, as every reader presents them."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Literal, NamedTuple

from pydantic import ValidationError

from cytolake.errors import InputError, counted, some, suggest
from cytolake.gating.regions import Region
from cytolake.prepare.compensation import Matrix
from cytolake.prepare.transforms import BaseTransform, NoTransform

MOST_GATES = 1_000
UNBOUNDED = (-math.inf, math.inf)


class Ratio(NamedTuple):
    """a (x - b) / (y - c), for an axis' channel x and the denominator y."""

    denominator: str
    a: float
    b: float
    c: float


@dataclass(frozen=True)
class Axis:
    """A channel that is scaled, compensated, divided, transformed and clamped, in that order."""

    channel: str
    matrix: Matrix = "none"
    """`file` is the sample's own matrix if it has one."""
    transform: BaseTransform = NoTransform()  # noqa: RUF009
    ratio: Ratio | None = None
    clamp: tuple[float, float] = UNBOUNDED
    gain: float = 1.0
    """A factor on linear values, such as the seconds in a tick."""
    view: tuple[float, float] | None = None
    """The part of it that was on the screen when the gate was drawn."""


class Operand(NamedTuple):
    gate: str
    negated: bool = False


@dataclass(frozen=True)
class Boolean:
    operator: Literal["and", "or"]
    operands: tuple[Operand, ...]

    def __post_init__(self) -> None:
        if not self.operands:
            raise InputError("A Boolean gate needs gates to combine. Name them.")


@dataclass(frozen=True)
class Gate:
    name: str
    parent: str | None
    shape: Region | Boolean
    axes: tuple[Axis, ...] = ()
    outside: bool = False
    """Whether it holds the events that are not in its shape."""

    def __post_init__(self) -> None:
        if not isinstance(self.shape, Boolean) and not 0 < len(self.axes) == self.shape.dimensions:
            raise InputError(f"Its shape does not fit its {counted(len(self.axes), 'dimension')}.")

    @property
    def needs(self) -> list[str]:
        """The gates whose verdicts it depends on."""
        operands = self.shape.operands if isinstance(self.shape, Boolean) else ()
        return [*([] if self.parent is None else [self.parent]), *(o.gate for o in operands)]


Hierarchy = tuple[Gate, ...]
"""Each gate after those that it needs."""


def arrange(gates: Iterable[Gate]) -> Hierarchy:
    """Check the gates' references, and keep their order as far as those allow."""
    listed = list(gates)
    check_count(len(listed))
    if repeated := [name for name, uses in Counter(g.name for g in listed).items() if uses > 1]:
        raise InputError(f"Several gates are called {some(map(repr, repeated))}. Rename them.")
    waiting = {gate.name: gate for gate in listed}
    for gate in listed:
        for name in gate.needs:
            if name not in waiting:
                role = "has the parent" if name == gate.parent else "refers to"
                raise InputError(
                    f"The gate {gate.name!r} {role} {name!r}, which is no gate. "
                    + suggest(name, waiting)
                )
    needs = {gate.name: set(gate.needs) for gate in listed}
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        circle = " > ".join(error.args[1])
        raise InputError(f"Gates depend on each other in a circle: {circle}. Break it.") from None
    arranged = []
    while waiting:
        ready = next(name for name in waiting if waiting.keys().isdisjoint(needs[name]))
        arranged.append(waiting.pop(ready))
    return tuple(arranged)


def check_count(gates: int) -> None:
    if not gates:
        raise InputError("It holds no gate. Draw some, and save it again.")
    if gates > MOST_GATES:
        raise InputError(f"It holds over {MOST_GATES:,} gates. Split them into several sets.")


@contextmanager
def concerning(place: str) -> Iterator[None]:
    """Say which file or gate an error is about."""
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        cause = " ".join([*map(str, first["loc"]), first["msg"].removeprefix("Value error, ")])
        raise InputError(f"{place}: Its transform is invalid ({cause}). Correct it.") from None
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
