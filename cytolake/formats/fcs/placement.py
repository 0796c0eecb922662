"""Where the events are. HEADER and TEXT both say, and either may be wrong."""

import io
from dataclasses import dataclass

import numpy as np

from cytolake.errors import counted
from cytolake.formats.fcs.decode import read_rows
from cytolake.formats.fcs.faults import FormatError, shown, truncated
from cytolake.formats.fcs.layout import Layout, possible_layouts
from cytolake.formats.fcs.segments import HEADER_BYTES, Segment, Segments, read_at
from cytolake.formats.fcs.text import whole

MAX_DELIMITED_BYTES = 32 << 20
_PROBE_ROWS = 256
_PROBE_BYTES = 1 << 16
_CHECKSUM_BYTES = 8


@dataclass(frozen=True)
class Placement:
    """`events` rows of `layout`, in the `size` bytes from the file's byte `begin`."""

    layout: Layout
    begin: int
    size: int
    events: int
    misfit: int = 0
    """How far the declared length is from `size`."""
    repairs: tuple[str, ...] = ()


def place_events(file: io.BufferedIOBase, segments: Segments, repairs: list[str]) -> Placement:
    """The placement that fits the file, or else why none does."""
    layouts = possible_layouts(segments.keywords, repairs)
    total = _total(segments.keywords)
    claims = segments.data_claims
    if not total and all(claim.length < 2 for claim in claims.values()):
        return _empty(layouts[0], segments, total)
    if not claims:
        raise FormatError("neither HEADER nor TEXT says where DATA begins")

    fits: dict[str, Placement] = {}
    faults = []
    for origin, claim in claims.items():
        try:
            fits[origin] = _fit(file, segments, claim, _layout_for(claim, layouts, total), total)
        except FormatError as fault:
            faults.append(fault)
    if not fits:
        raise faults[0]
    contested = len({fit.begin for fit in fits.values()}) > 1
    # A tie goes to HEADER, which comes first and has been right whenever real files disagreed.
    origin = min(fits, key=lambda by: (contested and _oddities(file, fits[by]), fits[by].misfit))
    if len(set(claims.values())) > 1:
        if contested or len(fits) < len(claims):
            _refuse_if_cut(segments, fits[origin], claims)
        both = " and ".join(f"{by} at bytes {claim}" for by, claim in claims.items())
        repairs.append(f"DATA is placed by {both}; {origin} was followed.")
    elif origin == "HEADER" and "TEXT" not in claims and segments.version >= "3":
        repairs.append("TEXT has no DATA offsets, so those in HEADER were used.")
    repairs.extend(fits[origin].repairs)
    return fits[origin]


def _total(keywords: dict[str, str]) -> int | None:
    written = keywords.get("$TOT", "").strip()
    if written and whole(written) is None:
        raise FormatError(f"$TOT is {shown(written)}, which is not a number of events")
    return whole(written)


def _empty(layout: Layout, segments: Segments, total: int | None) -> Placement:
    """No events, unless the file has the room of an acquisition that was never closed."""
    begin = max((claim.begin for claim in segments.data_claims.values()), default=0)
    begin = max(begin, segments.text.end + 1)
    room = segments.room_from(begin, strict=True)
    if total is None or room > max(_PROBE_BYTES // 16, layout.bytes_for(1)):
        raise FormatError(
            f"neither $TOT nor the DATA offsets count any events, though {room:,} bytes follow TEXT"
        )
    return Placement(layout, segments.text.end + 1, 0, 0)


def _layout_for(claim: Segment, layouts: list[Layout], total: int | None) -> Layout:
    if len(layouts) == 1:
        return layouts[0]
    for spare in (0, 1):
        for layout in layouts:
            if total and claim.length - layout.bytes_for(total) == spare:
                return layout
    raise FormatError(
        f"$PnB gives no standard width, and $TOT with DATA's {claim.length:,} bytes does not "
        "show how the values are stored"
    )


def _fit(
    file: io.BufferedIOBase, segments: Segments, claim: Segment, layout: Layout, total: int | None
) -> Placement:
    repairs = [layout.repair] if layout.repair else []
    if layout.delimited:
        size = _delimited_size(claim, segments, len(layout.columns), total)
        events = total or 0
    else:
        events = total or _count_events(claim, layout, repairs)
        size = layout.bytes_for(events)

    begin, spare = claim.begin, claim.length - size
    if begin + size > segments.file_size:
        raise truncated(f"DATA of {counted(events, 'event')}", begin + size, segments.file_size)
    room = segments.room_from(begin, strict=spare < -1)
    if begin < segments.base + HEADER_BYTES or size > room:
        raise FormatError(
            f"DATA at bytes {begin:,} to {begin + size - 1:,} overlaps other segments"
        )

    if abs(spare) == 1:
        repairs.append("DATA's end is off by one byte; its length was taken from $TOT.")
    elif spare < 0:
        # An end that says nothing, or a file that ends just where $TOT says, outweighs the offsets.
        if claim.length > 1 and room - size not in (0, _CHECKSUM_BYTES):
            raise _disagreement(claim, events, size)
        repairs.append(f"DATA's end comes too early; all {events:,} events of $TOT were read.")
    elif spare > 0:
        repairs.append(_explain_spare(file, claim, events, size, room))
    return Placement(layout, begin, size, events, abs(spare), tuple(repairs))


def _delimited_size(claim: Segment, segments: Segments, channels: int, total: int | None) -> int:
    if claim.length > MAX_DELIMITED_BYTES:
        raise FormatError(
            f"its ASCII DATA of {claim.length:,} bytes passes the limit of {MAX_DELIMITED_BYTES:,}",
            "Export it with binary values.",
        )
    if not total or 2 * total * channels - 1 > claim.length:
        raise FormatError(f"$TOT does not count the events in {claim.length:,} bytes of ASCII DATA")
    return claim.length - (claim.end == segments.file_size)


def _count_events(claim: Segment, layout: Layout, repairs: list[str]) -> int:
    events = claim.length * 8 // layout.row_bits
    if claim.length - layout.bytes_for(events) > 1:
        raise FormatError(
            f"$TOT is missing or 0, and DATA's {claim.length:,} bytes are not whole events"
        )
    repairs.append(f"$TOT is missing or 0; DATA's length gives {counted(events, 'event')}.")
    return events


def _explain_spare(
    file: io.BufferedIOBase, claim: Segment, events: int, size: int, room: int
) -> str:
    """A sentence on the bytes after the last event, unless they cast doubt on the layout."""
    spare = claim.length - size
    present = min(spare, room - size)
    blank = not read_at(file, claim.begin + size, min(present, _PROBE_BYTES)).strip(b"0 \0")
    if blank and (
        present < spare or not _fits_wider_rows(claim, events) or present < size // events
    ):
        return f"DATA is declared {spare:,} bytes longer than its events; the rest is padding."
    if _fits_wider_rows(claim, events):
        raise _disagreement(claim, events, size)
    return (
        f"DATA is {spare:,} bytes longer than the {events:,} events of $TOT, which is room for "
        f"{spare * events // size:,} more; those bytes were not read."
    )


def _fits_wider_rows(claim: Segment, events: int) -> bool:
    return claim.length % events <= 1


def _disagreement(claim: Segment, events: int, size: int) -> FormatError:
    return FormatError(
        f"DATA is declared as {claim.length:,} bytes, but $TOT, $PAR and $PnB describe "
        f"{counted(events, 'event')} in {size:,} bytes"
    )


def _refuse_if_cut(segments: Segments, chosen: Placement, claims: dict[str, Segment]) -> None:
    """A cut file can leave only the wrong one of two claims inside it."""
    for claim in claims.values():
        end = claim.begin + chosen.size
        if claim.length - chosen.size in (0, 1) and end > segments.file_size:
            ending = segments.file_size - chosen.begin - chosen.size
            if chosen.begin > segments.text.end + 1 and ending not in (0, _CHECKSUM_BYTES):
                raise truncated("DATA", end, segments.file_size)


def _oddities(file: io.BufferedIOBase, fit: Placement) -> int:
    """How many of the first values no instrument writes, as happens when bytes are out of step."""
    if fit.layout.delimited:
        return 0
    rows = range(min(fit.events, _PROBE_ROWS))
    try:
        values, masked = read_rows(file, fit.layout, fit.begin, rows)
    except FormatError:
        return len(rows) * len(fit.layout.columns)
    size = np.abs(values)
    with np.errstate(invalid="ignore"):
        ordinary = (size == 0) | ((size > 1e-12) & (size < 1e12))
    return int(masked.sum() + np.count_nonzero(~ordinary))
