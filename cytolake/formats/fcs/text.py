"""The TEXT segment: keywords and values between delimiters, and the numbers in them."""

import math
import re

from cytolake.errors import some
from cytolake.formats.fcs.faults import FormatError, shown

MAX_DELIMITERS = 1_000_000

_PADDING = " \t\r\n\0"
# Byte by byte, so that one stray byte in a program's name does not garble a label in UTF-8.
_STRAY_BYTES = {0xDC00 + byte: byte for byte in range(0x80, 0x100)}
_STANDARD = re.compile(
    r"\$(P\d+(DATATYPE|[BDEFGLNORSTV])|(BEGIN|END)(ANALYSIS|DATA|STEXT)|BYTEORD|DATATYPE|MODE"
    r"|NEXTDATA|PAR|TOT|ABRT|[BE]TIM|CELLS|COM|CYT|CYTSN|DATE|EXP|FIL|INST|LOST|OP|PROJ|SMNO"
    r"|SPILLOVER|SRC|SYS|TIMESTEP|TR|VOL|WELLID)"
)
# No other keyword can tell which of two values of these is the right one.
_DECISIVE = re.compile(r"\$(BYTEORD|(P\d+)?DATATYPE)")


def parse_text(raw: bytes, repairs: list[str]) -> dict[str, str]:
    """Keywords, trimmed and in upper case, with their values. The first byte is the delimiter."""
    if raw.count(raw[:1]) > MAX_DELIMITERS:
        raise FormatError(f"TEXT passes the limit of {MAX_DELIMITERS // 2:,} keywords")
    escaped = raw.decode("utf-8", "surrogateescape")
    if (text := escaped.translate(_STRAY_BYTES)) != escaped:
        repairs.append("Bytes of TEXT that are not UTF-8 were read as Latin-1.")
    delimiter, body = text[0], text[1:].rstrip(_PADDING.replace(text[0], ""))
    keywords: dict[str, str] = {}
    repeated: dict[str, bool] = {}
    for name, value in _pairs(body, delimiter, repairs):
        if name in keywords:
            differs = keywords[name].strip() != value.strip()
            if differs and _DECISIVE.fullmatch(name):
                raise FormatError(f"{name} is both {shown(keywords[name])} and {shown(value)}")
            repeated[name] = differs or repeated.get(name, False)
        keywords[name] = value
    if conflicts := [name for name, differs in repeated.items() if differs]:
        repairs.append(f"Keywords with two different values took the last: {some(conflicts)}.")
    if copies := [name for name, differs in repeated.items() if not differs]:
        repairs.append(f"Repeated keywords were read once: {some(copies)}.")
    return keywords


def _pairs(body: str, delimiter: str, repairs: list[str]) -> list[tuple[str, str]]:
    """Pair keywords with values, falling back into step at each standard keyword.

    A doubled delimiter is an empty value straight after a keyword, and an escape inside a value.
    """
    # Splitting leaves an empty piece inside every doubled delimiter.
    pieces = body.split(delimiter)
    closed = not pieces[-1]
    if closed:
        pieces.pop()
    pairs: list[tuple[str, str]] = []
    seen: set[str] = set()
    unescaped, padded, at, end = [], [], 0, len(pieces)
    while at < end:
        written = pieces[at]
        name = written.strip(_PADDING).upper()
        at += 1
        if not name and (at == end or not written or _is_standard(pieces[at])):
            continue
        if at == end and not closed:
            repairs.append("Stray bytes at the end of TEXT were ignored.")
            closed = True
        elif (valueless := _starts_pair(pieces, at, seen)) and pairs and name[:1] != "$":
            unescaped.append(pairs[-1][0])
            pairs[-1] = (pairs[-1][0], pairs[-1][1] + delimiter + written)
        else:
            value, at = ("", at) if valueless else _value(pieces, at, delimiter)
            pairs.append((name, value))
            seen.add(name)
            if len(written) != len(name) and name.startswith("$"):
                padded.append(name)
    if not closed:
        repairs.append("TEXT has no closing delimiter; its last value runs to the end.")
    if unescaped:
        repairs.append(f"A delimiter that was not doubled was kept in {some(unescaped)}.")
    if padded:
        repairs.append(f"Padding was trimmed from the keyword names {some(padded)}.")
    if empty := [name for name, value in pairs if not value]:
        repairs.append(f"Empty values, which FCS forbids, were accepted for {some(empty)}.")
    return pairs


def _value(pieces: list[str], at: int, delimiter: str) -> tuple[str, int]:
    """The value that begins at a piece, and the piece after it."""
    end = len(pieces)
    if at == end:
        return "", at
    parts = [pieces[at]]
    at += 1
    while at < end and not pieces[at]:
        if at + 1 == end or _is_standard(pieces[at + 1]):
            return delimiter.join(parts), at + 1
        parts.append(pieces[at + 1])
        at += 2
    return delimiter.join(parts), at


def _is_standard(piece: str) -> bool:
    return "$" in piece and _STANDARD.fullmatch(piece.strip(_PADDING).upper()) is not None


def _starts_pair(pieces: list[str], at: int, seen: set[str]) -> bool:
    """Whether a piece is a standard keyword, and not merely a value that names one."""
    return (
        at + 1 < len(pieces)
        and _is_standard(pieces[at])
        and not _is_standard(pieces[at + 1])
        and pieces[at].strip(_PADDING).upper() not in seen
    )


def number(value: str | None) -> float | None:
    """A finite number, written with a decimal point or comma; None for anything else."""
    try:
        parsed = float((value or "").strip(_PADDING).replace(",", "."))
    except ValueError:
        return None
    return parsed if math.isfinite(parsed) else None


def whole(value: str | None) -> int | None:
    """A count or an offset, even if written as `1e+05` or `32.0`; None for anything else."""
    parsed = number(value)
    return (
        int(parsed) if parsed is not None and 0 <= parsed < 2**53 and parsed.is_integer() else None
    )
