"""Where the events are. HEADER and TEXT both say, and either may be wrong."""

import io

import numpy as np

from cytolake.errors import counted
from cytolake.formats.fcs.decode import Decoder
from cytolake.formats.fcs.faults import FormatError, shown, truncated
from cytolake.formats.fcs.layout import Layout, Placement, possible_layouts
from cytolake.formats.fcs.segments import HEADER_BYTES, Segment, Segments, read_at
from cytolake.formats.fcs.text import whole

MAX_DELIMITED_BYTES = 32 << 20
_PROBE_ROWS = 256
_PROBE_BYTES = 1 << 16
_CHECKSUM_BYTES = 8


def place_events(file: io.BufferedIOBase, segments: Segments, repairs: list[str]) -> Placement:
    """The placement that fits the file, or else why none does."""
    layouts = possible_layouts(segments.keywords, repairs)
    total = _total(segments.keywords)
    claims = segments.data_claims
    if not total and all(claim.length < 2 for claim in claims.values()):
        return _empty(file, segments, layouts[0], total)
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
    doubts = {
        origin: (contested and _out_of_step(file, fit), fit.misfit, -fit.size)
        for origin, fit in fits.items()
    }
    # A tie goes to HEADER, which comes first and has been right whenever real files disagreed.
    origin = min(doubts, key=doubts.__getitem__)
    if len(set(claims.values())) > 1:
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


def _empty(
    file: io.BufferedIOBase, segments: Segments, layout: Layout, total: int | None
) -> Placement:
    """No events, unless bytes follow that an unfinished acquisition never counted."""
    begin = segments.text.end + 1
    room = segments.room_from(begin, strict=True)
    if total is None or (room > _CHECKSUM_BYTES and not _is_blank(file, begin, room)):
        raise FormatError(
            f"neither $TOT nor the DATA offsets count any events, and {room:,} bytes follow TEXT"
        )
    return Placement(layout, begin, 0, 0)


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
    elif spare < 0 and (claim.length < 2 or _only_total_fills(room, size, claim)):
        repairs.append(f"DATA's end comes too early; all {events:,} events of $TOT were read.")
    elif spare > 0 and _is_padding(file, segments, claim, events, size):
        repairs.append(f"DATA is declared {spare:,} bytes longer than the events that it holds.")
    elif spare:
        raise FormatError(
            f"DATA is declared as {claim.length:,} bytes, but $TOT, $PAR and $PnB describe "
            f"{counted(events, 'event')} in {size:,} bytes"
        )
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
    if not events or claim.length - layout.bytes_for(events) > 1:
        raise FormatError(
            f"$TOT is missing or 0, and DATA's {claim.length:,} bytes are not whole events"
        )
    repairs.append(f"$TOT is missing or 0; DATA's length gives {counted(events, 'event')}.")
    return events


def _only_total_fills(room: int, size: int, claim: Segment) -> bool:
    """Whether the file ends just where `$TOT` says, and not where the offsets do."""
    return room - size in (0, _CHECKSUM_BYTES) and room - claim.length != _CHECKSUM_BYTES


def _is_padding(
    file: io.BufferedIOBase, segments: Segments, claim: Segment, events: int, size: int
) -> bool:
    """Whether the bytes after `$TOT` events cannot be more events, or the rest of wider ones."""
    spare = min(claim.length, segments.room_from(claim.begin, strict=True)) - size
    if spare >= 0 and _is_blank(file, claim.begin + size, spare):
        return True
    begins = [other.begin for other in segments.data_claims.values()]
    begin_is_sure = begins.count(claim.begin) > 1 or claim.begin == segments.text.end + 1
    return begin_is_sure and 0 < spare < min(events, size // events)


def _is_blank(file: io.BufferedIOBase, begin: int, size: int) -> bool:
    return not read_at(file, begin, min(size, _PROBE_BYTES)).strip(b"0 \0")


def _out_of_step(file: io.BufferedIOBase, fit: Placement) -> bool:
    """Whether many of the first values are ones that no instrument writes."""
    if fit.layout.delimited:
        return False
    decoder = Decoder(file, fit)
    try:
        values = decoder.read(range(min(fit.events, _PROBE_ROWS)))
    except FormatError:
        return True
    size = np.abs(values)
    with np.errstate(invalid="ignore"):
        ordinary = (size == 0) | ((size > 1e-12) & (size < 1e12))
    return bool(decoder.masked().sum() + np.count_nonzero(~ordinary) > values.size / 4)
