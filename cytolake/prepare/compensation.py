"""Markers as weighted sums of channels: compensation, and unmixing by least squares."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from cytolake.errors import InputError, some
from cytolake.formats.recording import Header, Spillover
from cytolake.prepare.channels import ChannelInfo, detector_of, dye_places, find_channel
from cytolake.prepare.spelling import parse_channel

Matrix = Spillover | Literal["file", "none"]
Matrices = Matrix | Callable[[str], Matrix | None] | None
"""The user's matrix for all samples, or a function that gives each sample's by its id."""

MAX_CONDITION = 1e8
"""Beyond this, the rounding of float32 measurements outweighs what is unmixed from them."""
REMEDY = "Give a matrix with `compensation`, or set it to `none` if the values need none."


class Mixing(NamedTuple):
    weights: np.ndarray
    """(markers, channels), for values on the linear scale."""
    how: str
    compensates: bool = False


def matrix_for(header: Header, matrix: Spillover | str | None) -> Spillover | None:
    """The matrix that a setting selects for a sample, as far as it is at hand."""
    if isinstance(matrix, Spillover):
        return matrix
    return header.spillover if matrix in ("file", "if-present", None) else None


def matrix_of(sample: str, matrices: Matrices) -> Matrix | None:
    return matrices(sample) if callable(matrices) else matrices


def mixing(
    header: Header, infos: Sequence[ChannelInfo], places: Sequence[int], matrix: Matrix
) -> Mixing:
    """How to get the entries of `infos` at `places` from the sample's channels."""
    channels = len(header.channels)
    as_stored = np.equal.outer(places, np.arange(channels)).astype(np.float64)
    exported = any(parse_channel(channel.name).compensated for channel in header.channels)
    spillover = matrix_for(header, matrix)
    if spillover is None:
        if matrix == "file" and not exported:
            raise InputError(f"It has no usable spillover matrix. {REMEDY}")
        ignored = ", though it carries a matrix" if header.spillover else ""
        return Mixing(as_stored, "compensated already" if exported else f"not compensated{ignored}")

    targets = _targets(spillover.dyes, spillover.detectors, tuple(infos), channels)
    if exported and set(places).isdisjoint(targets.dyes):
        return Mixing(as_stored, "compensated already")
    only_dyes = all(place is None for place in targets.detectors) and set(places) <= {*targets.dyes}
    if only_dyes and matrix == "file" and max(places) < channels:
        return Mixing(as_stored, "unmixed already")
    values = _values(spillover)
    idle = _idle_detectors(spillover, values)
    if idle.all():
        return Mixing(as_stored, f"no spillover in {spillover.origin}")
    _check_coverage(spillover, targets, idle, infos, places)

    # A mass channel that only receives spill has a signal of its own, which goes nowhere else.
    recorded = {place: j for j, place in enumerate(targets.detectors) if place is not None}
    receivers = [p for p in recorded if p not in targets.dyes and infos[p].role != "detector"]
    own_signals = np.eye(values.shape[1])[[recorded[place] for place in receivers]]
    inverse = _invert(np.vstack([values, own_signals]), spillover.origin)[[*recorded.values()]]
    signals, sources, weights = [*targets.dyes, *receivers], np.array([*recorded]), as_stored
    for row, place in enumerate(places):
        if place in signals:
            weights[row] = 0.0
            weights[row, sources] = inverse[:, signals.index(place)]
    verb = "compensated" if len(signals) == values.shape[1] else "unmixed"
    return Mixing(weights, f"{verb} with {spillover.origin}", compensates=True)


class _Targets(NamedTuple):
    """Where a matrix's names are in a sample's list of `ChannelInfo`."""

    dyes: list[int | None]
    detectors: list[int | None]
    """None for one that the sample does not hold in its raw form."""


@lru_cache(maxsize=256)
def _targets(
    dyes: tuple[str, ...], detectors: tuple[str, ...], infos: tuple[ChannelInfo, ...], channels: int
) -> _Targets:
    stored = infos[:channels]
    unmixed_dyes = {info.channel: place for place, info in enumerate(infos) if place >= channels}
    dye_at = dye_places(dyes, detectors, stored)
    dye_at = [unmixed_dyes.get(dye, place) for dye, place in zip(dyes, dye_at, strict=True)]
    detector_at = [find_channel(detector, stored) for detector in detectors]
    for names, places in ((dyes, dye_at), (detectors, detector_at)):
        if twice := [
            n for n, p in zip(names, places, strict=True) if p is not None and places.count(p) > 1
        ]:
            raise InputError(f"The matrix names one channel twice: {some(twice)}. {REMEDY}")

    def if_raw(place: int | None) -> int | None:
        return None if place is None or parse_channel(infos[place].channel).compensated else place

    return _Targets([if_raw(place) for place in dye_at], [if_raw(place) for place in detector_at])


def _check_coverage(
    spillover: Spillover,
    targets: _Targets,
    idle: np.ndarray,
    infos: Sequence[ChannelInfo],
    places: Sequence[int],
) -> None:
    # Instruments list detectors that were not recorded, which is harmless where nothing spills.
    active = [
        (name, place)
        for name, place, is_idle in zip(spillover.detectors, targets.detectors, idle, strict=True)
        if not is_idle
    ]
    if lacking := [name for name, place in active if place is None]:
        raise InputError(
            f"The matrix in {spillover.origin} needs raw channels that the file lacks: "
            f"{some(lacking, 12)}. {REMEDY}"
        )
    twins = {
        detector_of(n): n
        for n, place in active
        if place is not None and infos[place].role == "twin"
    }
    for info in (infos[place] for place in places if place not in targets.dyes):
        twin = twins.get(detector_of(info.channel))
        if twin and info.role != "twin" and not parse_channel(info.channel).compensated:
            raise InputError(
                f"The matrix in {spillover.origin} compensates {twin}, but {info.channel} is "
                "analysed. Give a matrix for that channel, or name the other in `markers`."
            )


def _values(spillover: Spillover) -> np.ndarray:
    shape = len(spillover.dyes), len(spillover.detectors)
    ragged = any(len(row) != shape[1] for row in spillover.values)
    values = np.array(() if ragged else spillover.values, dtype=np.float64)
    if values.shape != shape or not np.isfinite(values).all():
        raise InputError(f"The matrix in {spillover.origin} has gaps or non-numbers. {REMEDY}")
    return values


def _idle_detectors(spillover: Spillover, values: np.ndarray) -> np.ndarray:
    """Which detectors neither give nor receive spill."""
    if spillover.dyes != spillover.detectors:
        return np.zeros(values.shape[1], dtype=bool)
    spill = values != np.eye(len(values))
    return ~(spill.any(axis=0) | spill.any(axis=1))


def _invert(values: np.ndarray, origin: str) -> np.ndarray:
    """The (detectors, dyes) least-squares inverse, which for a square matrix is the inverse."""
    left, singular, right = np.linalg.svd(values, full_matrices=False)
    if len(values) > values.shape[1] or singular[-1] * MAX_CONDITION <= singular[0]:
        raise InputError(
            f"The matrix in {origin} is singular: its dyes cannot be told apart. "
            f"Look for a repeated or empty row, or for more dyes than detectors. {REMEDY}"
        )
    inverse = (right.T / singular) @ left.T
    # Rounding must not tie a marker to a channel that it does not depend on.
    noise = 1e-14 * singular[0] / singular[-1] ** 2
    return np.where(np.abs(inverse) > noise, inverse, 0.0)
