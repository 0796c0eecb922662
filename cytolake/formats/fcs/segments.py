"""A file's chain of data sets, each a HEADER that points at TEXT, which points at the rest."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass

from cytolake.formats.fcs.faults import FormatError, shown, truncated
from cytolake.formats.fcs.text import parse_text, whole
from cytolake.formats.sources import FCS_MAGIC

HEADER_BYTES = 58
MAX_TEXT_BYTES = 32 << 20
MAX_DATA_SETS = 10_000
_VERSIONS = ("2.0", "3.0", "3.1", "3.2")
_LARGEST_IN_HEADER = 99_999_999
_NEARBY_HEADER = re.compile(rb"FCS\d\.\d {4}[ \d]{32}")
_NEARBY_BYTES = 4096
_OVERRUN_BYTES = 16


@dataclass(frozen=True)
class Segment:
    """The first and last byte, counted from the start of the file."""

    begin: int
    end: int

    @property
    def length(self) -> int:
        return max(0, self.end - self.begin + 1)

    def __str__(self) -> str:
        return f"{self.begin:,} to {self.end:,}"


@dataclass(frozen=True)
class Segments:
    """One data set's keywords, and where it says its parts are."""

    version: str
    base: int
    text: Segment
    keywords: dict[str, str]
    data_claims: dict[str, Segment]
    """Where DATA is according to `HEADER` and to `TEXT`, if they say."""
    others: tuple[int, ...]
    """Where ANALYSIS and supplemental TEXT claim to begin."""
    limit: int
    """Where the next data set begins, or the file ends."""
    file_size: int

    def room_from(self, begin: int, *, strict: bool) -> int:
        """Bytes up to TEXT or the limit; if `strict`, also up to any other claimed segment."""
        if self.text.begin <= begin <= self.text.end:
            return 0
        walls = (self.text.begin, *self.others) if strict else (self.text.begin,)
        return min([self.limit, *(wall for wall in walls if wall > begin)]) - begin


def read_at(file: io.BufferedIOBase, begin: int, size: int) -> bytes:
    file.seek(begin)
    return file.read(size)


def walk(file: io.BufferedIOBase, file_size: int) -> Iterator[tuple[Segments, list[str]]]:
    """Each data set in turn, with the repairs that finding it took."""
    base = 0
    for _ in range(MAX_DATA_SETS):
        repairs: list[str] = []
        segments = _read_segments(file, base, file_size, repairs)
        yield segments, repairs
        if (base := segments.limit) == file_size:
            return
    raise FormatError(
        f"it passes the limit of {MAX_DATA_SETS:,} data sets", "Export it as several files."
    )


def _read_segments(
    file: io.BufferedIOBase, base: int, file_size: int, repairs: list[str]
) -> Segments:
    header = read_at(file, base, HEADER_BYTES)
    version = _version(header, base, file_size)
    offsets = [whole(header[at : at + 8].decode("latin-1")) or 0 for at in range(10, 58, 8)]
    text_begin, text_end, data_begin, data_end, analysis_begin, _ = offsets
    if text_begin < HEADER_BYTES or text_end <= text_begin:
        raise FormatError("its HEADER does not say where TEXT is")
    text = Segment(base + text_begin, base + text_end)
    if text.length > MAX_TEXT_BYTES:
        raise FormatError(f"TEXT of {text.length:,} bytes passes the limit of {MAX_TEXT_BYTES:,}")
    if text.end >= file_size:
        raise truncated("TEXT", text.end + 1, file_size)
    raw = _read_text(file, text, base + data_begin if data_begin else None, repairs)
    keywords = parse_text(raw, repairs)

    claims = {}
    if data_begin not in (0, _LARGEST_IN_HEADER):
        end = 0 if data_end == _LARGEST_IN_HEADER else data_end
        claims["HEADER"] = Segment(base + data_begin, base + end)
    if claim := _claimed(keywords, "DATA", base):
        if "HEADER" in claims and not claims["HEADER"].length and data_begin + base == claim.begin:
            del claims["HEADER"]
        claims["TEXT"] = claim
    if data_begin == text_end and len(raw) == text.length:
        claims = {by: Segment(c.begin + (c.begin == text.end), c.end) for by, c in claims.items()}
    text = Segment(text.begin, text.begin + len(raw) - 1)

    limit = _next_data_set(file, keywords, base, text, claims, file_size, repairs)
    supplement = _claimed(keywords, "STEXT", base)
    if supplement and not text.begin <= supplement.begin <= text.end:
        keywords = _supplement(file, supplement, text, limit, repairs) | keywords
    others = [part.begin for part in (supplement, _claimed(keywords, "ANALYSIS", base)) if part]
    others.append(base + analysis_begin)
    return Segments(version, base, text, keywords, claims, tuple(others), limit, file_size)


def _read_text(
    file: io.BufferedIOBase, text: Segment, data_begin: int | None, repairs: list[str]
) -> bytes:
    """TEXT's bytes, where HEADER has it end a little late or early."""
    raw = read_at(file, text.begin, text.length)
    delimiter = raw[:1]
    if data_begin == text.end:
        closes = raw.endswith(delimiter) and not raw[:-1].endswith(delimiter)
        repairs.append(f"TEXT and DATA share a byte, which is {'TEXT' if closes else 'DATA'}'s.")
        return raw if closes else raw[:-1]
    if data_begin is not None and not raw.endswith(delimiter):
        unclaimed = data_begin - text.end - 1 if data_begin > text.end else _OVERRUN_BYTES
        rest, closed, _ = file.read(min(unclaimed, _OVERRUN_BYTES)).partition(delimiter)
        if closed and re.fullmatch(rb"[!-~]+", rest):
            repairs.append("TEXT runs past its declared end, and was read to its next delimiter.")
            return raw + rest + delimiter
    return raw


def _version(header: bytes, base: int, file_size: int) -> str:
    if not FCS_MAGIC.match(header):
        what = f"begins with {shown(header[:16].decode('latin-1'))}" if header else "is empty"
        raise FormatError(f"not an FCS file: it {what}", "Remove it, or copy the real file again.")
    if len(header) < HEADER_BYTES:
        raise truncated("HEADER", base + HEADER_BYTES, file_size)
    version = header[3:6].decode()
    if version not in _VERSIONS:
        raise FormatError(f"FCS {version} is not supported", "Export it as FCS 2.0 to 3.2.")
    return version


def _claimed(keywords: dict[str, str], part: str, base: int) -> Segment | None:
    begin, end = (whole(keywords.get(f"${edge}{part}")) or 0 for edge in ("BEGIN", "END"))
    return Segment(base + begin, base + end) if begin else None


def _next_data_set(
    file: io.BufferedIOBase,
    keywords: dict[str, str],
    base: int,
    text: Segment,
    claims: dict[str, Segment],
    file_size: int,
    repairs: list[str],
) -> int:
    """Where the next data set begins, which is always past this TEXT; else the file's size."""
    written = keywords.get("$NEXTDATA", "").strip()
    pointer = whole(written or "0")
    if pointer is None:
        raise FormatError(f"$NEXTDATA is {shown(written)}, which is not an offset")
    # The standard counts from this data set; some writers count from the start of the file.
    starts = (at for at in (base + pointer, pointer) if text.end < at < file_size)
    begin = next((at for at in starts if FCS_MAGIC.match(read_at(file, at, 6))), None)
    end = max([text.end, *(claim.end for claim in claims.values())])
    is_last = file_size - end < HEADER_BYTES
    if begin is None and not is_last:
        found = _NEARBY_HEADER.search(read_at(file, end, _NEARBY_BYTES))
        begin = end + found.start() if found else None
    if begin is not None:
        if begin != base + pointer:
            repairs.append(f"$NEXTDATA is {pointer:,}, but a data set follows at byte {begin:,}.")
        return begin
    if not pointer:
        return file_size
    if is_last and base + pointer < end:
        repairs.append(f"$NEXTDATA is {pointer:,}, but the file ends with this data set.")
        return file_size
    if base + pointer + HEADER_BYTES > file_size:
        raise truncated("the data set at $NEXTDATA", base + pointer + HEADER_BYTES, file_size)
    raise FormatError(f"$NEXTDATA points at byte {base + pointer:,}, where no data set begins")


def _supplement(
    file: io.BufferedIOBase, segment: Segment, text: Segment, limit: int, repairs: list[str]
) -> dict[str, str]:
    """The keywords of supplemental TEXT. Whatever is there never blocks the events."""
    if segment.length < 2:
        return {}
    if segment.begin < limit >= segment.end and segment.length <= MAX_TEXT_BYTES:
        delimiter = read_at(file, text.begin, 1)
        raw = read_at(file, segment.begin, min(segment.length, limit - segment.begin))
        undelimited = raw.endswith(delimiter) and raw[:1].decode("latin-1").isprintable()
        if raw.startswith(delimiter) or (undelimited and b"\0" not in raw):
            try:
                return parse_text(delimiter + raw.removeprefix(delimiter), [])
            except FormatError:
                pass
    repairs.append(f"Supplemental TEXT at bytes {segment} holds no readable keywords.")
    return {}
