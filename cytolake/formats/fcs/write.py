"""Writing FCS 3.1 files."""

from array import array
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from cytolake.errors import UsageError
from cytolake.formats.recording import Channel, Spillover


def write_fcs(
    path: str | PathLike[str],
    events: ArrayLike,
    channels: Sequence[Channel],
    *,
    spillover: Spillover | None = None,
    keywords: Mapping[str, str] | None = None,
) -> None:
    """Write (events, channels) values as 32-bit floats. Equal input gives equal bytes.

    A channel without a range gets 262,144. Empty keywords, which FCS forbids, are left out.
    """
    import flowio

    values = np.asarray(events, dtype=np.float32)
    if not channels or values.shape[1:] != (len(channels),):
        raise UsageError(
            f"{path}: events of shape {values.shape} do not fit {len(channels)} channels. "
            "Pass one row an event and one column a channel."
        )
    text = {name: value for name, value in (keywords or {}).items() if value}
    for number, channel in enumerate(channels, 1):
        if channel.decades > 0:
            raise UsageError(
                f"{path}: FCS floats cannot be on a log scale, as {channel.name} is. "
                "Pass its linear values."
            )
        text[f"$P{number}G"] = _spelled(channel.gain)
        if channel.range is not None:
            text[f"$P{number}R"] = _spelled(channel.range)
    if spillover is not None:
        text["$SPILLOVER"] = _spillover_text(spillover, path)
    with Path(path).open("wb") as file:
        flowio.create_fcs(
            file,
            array("f", values.tobytes()),
            [channel.name for channel in channels],
            [channel.marker for channel in channels],
            text,
        )


def _spelled(number: float) -> str:
    return repr(float(number)).removesuffix(".0")


def _spillover_text(spillover: Spillover, path: str | PathLike[str]) -> str:
    if len(spillover.dyes) != len(spillover.detectors):
        raise UsageError(
            f"{path}: FCS 3.1 holds only square spillover matrices. Keep this one in a CSV file."
        )
    coefficients = [_spelled(value) for row in spillover.values for value in row]
    return ",".join([str(len(spillover.detectors)), *spillover.detectors, *coefficients])
