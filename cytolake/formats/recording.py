"""One sample as any reader presents it: a header, and stored values in chunks."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np


@dataclass(frozen=True)
class Channel:
    """One column of a sample.

    A stored value x is `offset * 10 ** (decades * x / range)` on the linear scale when
    `decades` is positive, and `x / gain` otherwise. Readers repair these fields, so that
    the rule holds as it stands.
    """

    name: str
    """Unique within the sample: `$PnN`, or a table's column name."""
    marker: str | None = None
    """`$PnS` without padding; None when absent or blank."""
    range: float | None = None
    decades: float = 0.0
    offset: float = 1.0
    gain: float = 1.0
    levels: tuple[str, ...] = ()
    """For a column of text labels: stored value i stands for `levels[i]`, and NaN for none."""


@dataclass(frozen=True)
class Spillover:
    """`values[i][j]` is the signal that dye i gives in detector j."""

    dyes: tuple[str, ...]
    detectors: tuple[str, ...]
    """Channel names. Some may be absent from the sample."""
    values: tuple[tuple[float, ...], ...]
    origin: str
    """The keyword or file that the matrix came from."""


@dataclass(frozen=True)
class Header:
    """Everything known about a sample except its events."""

    channels: tuple[Channel, ...]
    events: int | None
    """None for a text table whose rows have not been read yet."""
    spillover: Spillover | None = None
    keywords: dict[str, str] = field(default_factory=dict)
    """FCS keywords, with names trimmed and in upper case."""
    repairs: tuple[str, ...] = ()
    """Each departure from the format that the reader resolved, as a sentence."""


class Recording(Protocol):
    """A sample in a file. Opening one reads its header and none of its events."""

    @property
    def part(self) -> str:
        """What tells it from the file's other samples (a well or a number); else empty."""

    @property
    def header(self) -> Header:
        """Final, with every count, level and repair, once `chunks` has been read to its end."""

    def chunks(self, rows: int) -> Iterator[np.ndarray]:
        """Stored values as C-ordered (rows, channels) arrays; only the last may be shorter.

        All have one native dtype, which holds every value exactly: float32 where the
        format guarantees that it can, and float64 otherwise.
        """
