"""How one event is laid out in DATA, as the keywords describe it."""

import math
from dataclasses import dataclass
from functools import cached_property

from cytolake.formats.fcs.faults import FormatError, shown
from cytolake.formats.fcs.text import number, whole

MAX_CHANNELS = 10_000
FLOAT_BITS = {"F": 32, "D": 64}
_MAX_DIGITS = 32


@dataclass(frozen=True)
class Column:
    kind: str
    """`I` for unsigned integers, `F` or `D` for floats, `A` for numbers written in ASCII."""
    bits: int
    """The room that a value takes; 0 for ASCII values between separators."""
    range_bits: int = 0
    """How many bits an integer's range needs."""

    @property
    def kept(self) -> int:
        """How many of an integer's low bits hold its value."""
        return min(self.bits, self.range_bits)


@dataclass(frozen=True)
class Layout:
    columns: tuple[Column, ...]
    big_endian: bool = False
    swapped_halves: bool = False
    """Whether the 16-bit halves of a 32-bit word come in the other order, as in `3,4,1,2`."""
    repair: str = ""
    """How this layout departs from `$PnB`, if it does."""

    @cached_property
    def row_bits(self) -> int:
        return sum(column.bits for column in self.columns)

    @property
    def delimited(self) -> bool:
        return self.row_bits == 0

    @property
    def packed(self) -> bool:
        return any(column.bits % 8 for column in self.columns)

    @property
    def dtype(self) -> str:
        """The narrowest float that holds every value exactly."""
        narrow = all(
            column.kept <= 24 if column.kind == "I" else column.kind == "F" and column.bits == 32
            for column in self.columns
        )
        return "float32" if narrow else "float64"

    def bytes_for(self, events: int) -> int:
        return -(-events * self.row_bits // 8)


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


def possible_layouts(keywords: dict[str, str], repairs: list[str]) -> list[Layout]:
    """One layout, unless `$PnB` can be read in several ways: then DATA's length must decide."""
    declared = [_column(keywords, n) for n in range(1, _channel_count(keywords) + 1)]
    if any(column.kind == "A" for column in declared):
        if {(column.kind, column.bits > 0) for column in declared} != {("A", declared[0].bits > 0)}:
            raise FormatError("ASCII channels are mixed with channels of another encoding")
        return [Layout(tuple(declared))]
    big_endian, swapped = _byte_order(keywords, declared, repairs)
    readings = [tuple(declared)]
    if not all(map(_is_regular, declared)):
        readings = [
            tuple(_widened(column, widths) for column in declared)
            for widths in ((8, 16, 32, 64), tuple(range(8, 65, 8)), tuple(range(1, 65)))
        ]
        if all(column.bits in (32, 64) or column.kind == "I" for column in declared):
            readings.append(tuple(declared))
    layouts = [
        Layout(columns, big_endian, swapped, _departure(declared, columns))
        for columns in dict.fromkeys(readings)
    ]
    return [
        layout
        for layout in layouts
        if not layout.packed or all(column.kind == "I" for column in layout.columns)
    ]


def _channel_count(keywords: dict[str, str]) -> int:
    count = whole(keywords.get("$PAR"))
    if not count:
        raise _unusable(keywords, "$PAR", "a number of channels")
    if count > MAX_CHANNELS:
        raise FormatError(
            f"$PAR is {shown(keywords['$PAR'])}, past the limit of {MAX_CHANNELS:,} channels",
            "Export fewer channels.",
        )
    return count


def _column(keywords: dict[str, str], n: int) -> Column:
    source = f"$P{n}DATATYPE" if keywords.get(f"$P{n}DATATYPE", "").strip() else "$DATATYPE"
    kind = keywords.get(source, "").strip().upper()
    if kind not in ("I", "F", "D", "A"):
        raise _unusable(keywords, source, "one of I, F, D and A")
    width = keywords.get(f"$P{n}B", "").strip()
    if kind == "A" and width == "*":
        return Column(kind, 0)
    bits = whole(width)
    if not bits or bits > (_MAX_DIGITS if kind == "A" else 64):
        raise _unusable(keywords, f"$P{n}B", "a width of 1 to 64 bits")
    if kind != "I":
        return Column(kind, bits * 8 if kind == "A" else bits)
    # A range of 0 or 1 would mask every value to zero, so it says nothing about the bits.
    span = number(keywords.get(f"$P{n}R")) or 0
    return Column(kind, bits, (math.ceil(span) - 1).bit_length() if span > 1 else bits)


def _is_regular(column: Column) -> bool:
    return column.bits % 8 == 0 if column.kind == "I" else column.bits == FLOAT_BITS[column.kind]


def _widened(column: Column, widths: tuple[int, ...]) -> Column:
    if column.kind != "I":
        return Column(column.kind, FLOAT_BITS[column.kind])
    if _is_regular(column):
        return column
    return Column("I", next(bits for bits in widths if bits >= column.bits), column.range_bits)


def _departure(declared: list[Column], columns: tuple[Column, ...]) -> str:
    for said, found in zip(declared, columns, strict=True):
        if said.bits != found.bits:
            return f"$PnB says {said.bits} bits, but DATA's length shows {found.bits}-bit words."
        if found.kind != "I" and not _is_regular(found):
            return f"$DATATYPE is {found.kind}, but DATA's length shows {found.bits}-bit floats."
    return ""


def _byte_order(
    keywords: dict[str, str], columns: list[Column], repairs: list[str]
) -> tuple[bool, bool]:
    """Whether words are big-endian, and whether their halves are swapped."""
    order = "".join(keywords.get("$BYTEORD", "").replace(",", " ").split())
    widths = {column.bits for column in columns}
    if len(order) > 1 and "12345678".startswith(order):
        return False, False
    if len(order) > 1 and "87654321".endswith(order):
        return True, False
    if order in ("3412", "2143") and widths <= {8, 16, 32}:
        return order == "2143", True
    if widths == {8}:
        if order != "1":
            repairs.append("$BYTEORD is unusable, which does not matter for 8-bit values.")
        return False, False
    raise _unusable(keywords, "$BYTEORD", "a byte order for these channels, such as 1,2,3,4")


def _unusable(keywords: dict[str, str], name: str, wanted: str) -> FormatError:
    if name not in keywords:
        return FormatError(f"the required keyword {name} is missing")
    return FormatError(f"{name} is {shown(keywords[name])}, which is not {wanted}")
