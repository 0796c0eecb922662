"""What a run tells its user: the defaults it chose, and whatever it left out."""

from dataclasses import dataclass
from typing import Literal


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
