"""What a run tells its user: the defaults it chose, and whatever it left out."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from cytolake.errors import CytolakeWarning, counted, some


@dataclass(frozen=True)
class Choice:
    """A default that was resolved from the data."""

    setting: str
    """Its dotted place in `pipeline.yaml`, such as `prepare.transform`."""
    value: str
    """The value, in a few words."""
    reason: str
    """Why, as a sentence."""


@dataclass(frozen=True)
class Omission:
    """Something that was left out, and why."""

    kind: Literal["file", "sheet row", "sample", "channel", "events", "pairs"]
    name: str
    """The file, row, sample or channel; for events, their sample; for pairs, their metric."""
    reason: str
    """The cause and, for a problem, the remedy. It does not repeat the name."""
    count: int = 1
    problem: bool = False
    """Whether the user must act. A command that meets a problem exits with status 1."""


def warn_of(omissions: Iterable[Omission]) -> None:
    """Tell the caller of a public function, in one warning for each kind of omission."""
    by_kind: dict[str, list[Omission]] = {}
    for omission in omissions:
        # Events are left out for a few fixed reasons; a sample's reason holds its own figures.
        cause = omission.reason if omission.kind == "events" else omission.kind
        by_kind.setdefault(cause, []).append(omission)
    for found in by_kind.values():
        total = counted(sum(o.count for o in found), found[0].kind.removesuffix("s"))
        message = f"{total} ({some(o.name for o in found)}). {found[0].reason}"
        warnings.warn(message, CytolakeWarning, stacklevel=3)
