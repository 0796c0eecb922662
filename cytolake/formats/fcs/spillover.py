"""The spillover matrix, from whichever keyword holds it."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from cytolake.errors import some
from cytolake.formats.fcs.text import number, whole
from cytolake.formats.recording import Channel, Spillover

SPELLINGS = ("$SPILLOVER", "SPILLOVER", "$SPILL", "SPILL")
MAX_DETECTORS = 1_000
_DFC = re.compile(r"\$DFC(\d{1,3})TO(\d{1,3})")
_MEASURE = re.compile(r"(.+)-([AHW])")


class _UnusableError(Exception):
    """Why a keyword gives no matrix."""


def read_spillover(
    keywords: dict[str, str], channels: Sequence[Channel], repairs: list[str]
) -> Spillover | None:
    """The first usable matrix. One that is not usable is reported, and blocks nothing."""
    found: list[Spillover] = []
    for origin in SPELLINGS:
        if keywords.get(origin, "").strip("0 "):
            notes: list[str] = []
            try:
                found.append(_parse(origin, keywords, channels, notes))
            except _UnusableError as reason:
                repairs.append(f"{origin} was not used: {reason}.")
                continue
            if len(found) == 1:
                repairs.extend(notes)
            elif found[-1].values != found[0].values:
                repairs.append(f"{origin} differs from {found[0].origin}, which was used.")
    return found[0] if found else None


def note_applied_compensation(keywords: dict[str, str]) -> list[str]:
    """`$COMP` and `$DFCiTOj` record what the instrument subtracted: it must not happen twice."""
    applied = []
    size, *coefficients = keywords.get("$COMP", "0").split(",")
    if sum(bool(number(value)) for value in coefficients) > (whole(size) or 0):
        applied.append("$COMP")
    if any(subtractions(keywords).values()):
        applied.append("$DFCiTOj")
    return [
        f"{name} records compensation that the instrument applied, so it was not used as a matrix."
        for name in applied
    ]


def subtractions(keywords: dict[str, str]) -> dict[tuple[int, int], float]:
    """By `$DFCiTOj`, the fraction of fluorescence detector i's signal that appears in j."""
    found = ((_DFC.fullmatch(name), name) for name in keywords if name.startswith("$DFC"))
    return {
        (int(pair[1]), int(pair[2])): (number(keywords[name]) or 0.0) / 100
        for pair, name in found
        if pair and int(pair[1]) != int(pair[2])
    }


def _parse(
    origin: str, keywords: dict[str, str], channels: Sequence[Channel], notes: list[str]
) -> Spillover:
    written = [keywords.get(f"$P{n}N", "").strip() for n in range(1, len(channels) + 1)]
    fields = _fields(keywords[origin], written)
    labels, dye_labels, values = _split(fields, len(channels))
    detectors = _resolve(labels or [c.name for c in channels], written, channels)
    if labels and detectors != labels:
        notes.append(f"{origin} lists {some(labels, 3)}, which were read as {some(detectors, 3)}.")
    if len(set(detectors)) < len(detectors):
        raise _UnusableError("it names a channel twice")

    if (values.max(axis=1) >= 100).all() and (values == 100).any(axis=1).all():
        notes.append(f"{origin} is in percent, and was divided by 100.")
        values = values / 100
    if dye_labels:
        dyes = _resolve(dye_labels, written, channels)
    elif len(values) == len(detectors):
        dyes = detectors
        values = _separate_measures(values, detectors, origin, notes)
    elif ((values == 1).sum(axis=1) == 1).all():
        dyes = [detectors[at] for at in (values == 1).argmax(axis=1)]
        notes.append(f"{origin} has rows only for the dyes of {some(dyes)}.")
    else:
        raise _UnusableError("it is not square, and its rows have no names")
    if len(set(dyes)) < len(dyes) or np.linalg.matrix_rank(values) < len(dyes):
        raise _UnusableError("it cannot be inverted")
    return Spillover(tuple(dyes), tuple(detectors), tuple(map(tuple, values.tolist())), origin)


def _fields(text: str, names: list[str]) -> list[str]:
    """Split at commas, except those inside a channel's name."""
    for name in sorted({name for name in names if "," in name}, key=len, reverse=True):
        text = text.replace(f",{name},", f",{name.replace(',', chr(0))},")
    return [field.strip().replace("\0", ",") for field in text.rstrip(", \r\n").split(",")]


def _split(fields: list[str], channels: int) -> tuple[list[str], list[str], np.ndarray]:
    """Detector names, dye names where given, and (dyes, detectors) coefficients."""
    size, rest = whole(fields[0]), fields[1:]
    if not size or size > MAX_DETECTORS:
        raise _UnusableError(f"it does not begin with a size of 1 to {MAX_DETECTORS:,}")
    if len(rest) == size * size and size == channels > 1 and number(rest[0]) == 1:
        return [], [], _coefficients(rest, size)
    if len(rest) <= size:
        raise _UnusableError("it has names but no coefficients")
    labels, values = rest[:size], rest[size:]
    if len(values) == size * size:
        return labels, [], _coefficients(values, size)
    if len(values) == 2 * size * size and not any("." in value for value in values):
        pairs = zip(values[::2], values[1::2], strict=True)
        return labels, [], _coefficients([f"{units}.{rest}" for units, rest in pairs], size)
    columns = whole(rest[0]) or 0
    if 0 < columns <= MAX_DETECTORS and len(rest) == 1 + size + columns + size * columns:
        names, values = rest[1 : 1 + size + columns], rest[1 + size + columns :]
        return names[size:], names[:size], _coefficients(values, columns)
    if len(values) % size == 0 and len(values) < size * size:
        return labels, [], _coefficients(values, size)
    raise _UnusableError(f"{len(values):,} coefficients do not fit {size:,} channels")


def _coefficients(fields: list[str], columns: int) -> np.ndarray:
    try:
        values = np.array(list(map(float, fields))).reshape(-1, columns)
    except ValueError:
        raise _UnusableError("a coefficient is not a number") from None
    if not (np.abs(values) < 1e12).all():
        raise _UnusableError("a coefficient is not a finite number")
    return values


def _resolve(labels: list[str], written: list[str], channels: Sequence[Channel]) -> list[str]:
    """The channels that labels stand for. A label that matches none stays as it is."""
    names = [channel.name for channel in channels]
    if set(labels) <= set(names) and len(set(labels)) == len(labels):
        return labels
    exact, loose, by_marker = defaultdict(list), defaultdict(list), defaultdict(list)
    for label, channel in zip(written, channels, strict=True):
        exact[label].append(channel.name)
        loose[_loosely(label)].append(channel.name)
        by_marker[channel.marker].append(channel.name)
    if not any(label in exact for label in labels):
        numbers = [whole(label) or 0 for label in labels]
        if all(numbers):
            if max(numbers) > len(names):
                raise _UnusableError(f"it lists channel {max(numbers):,} of {len(names):,}")
            return [names[n - 1] for n in numbers]
        if all(len(by_marker[label]) == 1 for label in labels):
            return [by_marker[label][0] for label in labels]
    resolved = []
    seen: Counter[str] = Counter()
    for label in labels:
        if seen[label] < len(exact[label]):
            resolved.append(exact[label][seen[label]])
        else:
            alike = loose[_loosely(label)]
            resolved.append(alike[0] if len(alike) == 1 and alike[0] not in labels else label)
        seen[label] += 1
    return resolved


def _loosely(name: str) -> str:
    """Exporters change case, and replace a slash or a space in only one of a name's places."""
    return re.sub(r"[\s/_]+", "_", name.casefold())


def _separate_measures(
    values: np.ndarray, names: list[str], origin: str, notes: list[str]
) -> np.ndarray:
    """Some writers give a detector's area and height equal rows, which cannot be inverted."""
    measures = np.array([found[2] if (found := _MEASURE.fullmatch(n)) else "" for n in names])
    if len(set(measures)) == 1 or len({row.tobytes() for row in values}) == len(values):
        return values
    notes.append(
        f"{origin} links areas with heights or widths; each is compensated by its own kind."
    )
    return np.where(measures[:, None] == measures, values, 0.0)
