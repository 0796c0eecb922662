"""From the bytes of DATA to (events, channels) arrays."""

import io
from collections.abc import Iterator
from itertools import groupby

import numpy as np

from cytolake.formats.fcs.faults import FormatError, truncated
from cytolake.formats.fcs.layout import Column, Layout

_BLOCK_VALUES = 1 << 15
"""Values decoded at a time, so that every pass over them stays in the processor's cache."""
_SLACK = 9
"""Spare bytes after the last event, since odd widths are loaded as whole words."""
_SEPARATORS = bytes.maketrans(b",\0\x1a", b"   ")


def read_rows(
    file: io.BufferedIOBase, layout: Layout, begin: int, rows: range
) -> tuple[np.ndarray, np.ndarray]:
    """Rows of the DATA that starts at byte `begin`, and how many values each mask changed."""
    values = np.empty((len(rows), len(layout.columns)), layout.dtype)
    masked = np.zeros(len(layout.columns), np.int64)
    skipped_bytes, skipped_bits = divmod(rows.start * layout.row_bits, 8)
    file.seek(begin + skipped_bytes)
    if not len(rows):
        return values, masked
    if _is_plain_float(layout):
        _fill(file, values.reshape(-1).view(np.uint8))
        if layout.big_endian == np.little_endian:
            _swap_bytes(values.reshape(-1))
        return values, masked
    size = -(-(skipped_bits + len(rows) * layout.row_bits) // 8)
    raw = np.empty(size + _SLACK, np.uint8)
    _fill(file, raw[:size])
    if layout.packed:
        _unpack_bits(raw, skipped_bits, layout, values, masked)
    else:
        for column, span, offset in _runs(layout):
            _decode_run(raw[offset:], layout, column, span, values, masked)
    return values, masked


def read_delimited(raw: bytes, events: int, channels: int) -> np.ndarray:
    """ASCII values between separators, which can be found only by reading them all."""
    words = raw.translate(_SEPARATORS).split()
    if len(words) != events * channels:
        raise FormatError(
            f"DATA holds {len(words):,} values, but $TOT and $PAR promise {events * channels:,}"
        )
    try:
        return np.fromiter(map(float, words), np.float64, len(words)).reshape(events, channels)
    except ValueError:
        raise _not_numbers() from None


def _not_numbers() -> FormatError:
    return FormatError("$DATATYPE is A, but DATA holds something other than numbers")


def _fill(file: io.BufferedIOBase, target: np.ndarray) -> None:
    start = file.tell()
    if (got := file.readinto(target.data)) < len(target):
        raise truncated("DATA", start + len(target), start + got)


def _is_plain_float(layout: Layout) -> bool:
    bits = 8 * np.dtype(layout.dtype).itemsize
    return not layout.swapped_halves and all(
        column.kind in "FD" and column.bits == bits for column in layout.columns
    )


def _swap_bytes(flat: np.ndarray) -> None:
    """In place. A casting copy is several times faster than `ndarray.byteswap`."""
    for start in range(0, len(flat), _BLOCK_VALUES):
        block = flat[start : start + _BLOCK_VALUES]
        block[:] = block.view(block.dtype.newbyteorder()).astype(block.dtype)


def _runs(layout: Layout) -> Iterator[tuple[Column, slice, int]]:
    """Neighbouring channels of one type and width, with their byte offset in an event."""
    first = offset = 0
    for (kind, bits), run in groupby(layout.columns, lambda column: (column.kind, column.bits)):
        count = len(list(run))
        yield Column(kind, bits), slice(first, first + count), offset
        first, offset = first + count, offset + count * bits // 8


def _decode_run(
    raw: np.ndarray,
    layout: Layout,
    column: Column,
    span: slice,
    values: np.ndarray,
    masked: np.ndarray,
) -> None:
    target = values[:, span]
    width = column.bits // 8
    strides = (layout.row_bits // 8, width)
    if column.kind == "A":
        try:
            target[:] = np.ndarray(target.shape, f"S{width}", raw, strides=strides)
        except ValueError:
            raise _not_numbers() from None
        return

    size = 1 << (width - 1).bit_length()
    order = ">" if layout.big_endian else "<"
    stored = np.ndarray(target.shape, f"{order}u{size}", raw, strides=strides)
    step = min(len(target), max(1, _BLOCK_VALUES // target.shape[1]))
    masks = _Masks(layout.columns[span], step, f"u{size}") if column.kind == "I" else None
    for start in range(0, len(target), step):
        words = stored[start : start + step].astype(f"u{size}", order="C")
        if layout.swapped_halves and width == 4:
            words = words << 16 | words >> 16
        if width < size and layout.big_endian:
            words >>= 8 * (size - width)
        elif width < size:
            words &= (1 << column.bits) - 1
        with np.errstate(invalid="ignore"):  # widening a signalling NaN is no error
            target[start : start + step] = masks.apply(words) if masks else words.view(f"f{size}")
    if masks:
        masked[span] = masks.changed()


def _unpack_bits(
    raw: np.ndarray, first_bit: int, layout: Layout, values: np.ndarray, masked: np.ndarray
) -> None:
    """One stream of bits: the most significant first if big-endian, and else the least."""
    widths = np.array([column.bits for column in layout.columns], np.uint64)
    offsets = np.cumsum(widths) - widths + first_bit
    loads = np.ndarray(len(raw) - 8, ">u8" if layout.big_endian else "<u8", raw, strides=(1,))
    step = min(len(values), max(1, _BLOCK_VALUES // len(widths)))
    masks = _Masks(layout.columns, step, "u8")
    for start in range(0, len(values), step):
        rows = np.arange(start, min(start + step, len(values)), dtype=np.uint64)
        byte, bit = np.divmod(rows[:, None] * layout.row_bits + offsets, 8)
        ninth = raw[byte + 8].astype(np.uint64)
        if layout.big_endian:
            words = (loads[byte] << bit | ninth >> (8 - bit)) >> (64 - widths)
        else:
            words = (loads[byte] >> bit | ninth << (64 - bit)) << (64 - widths) >> (64 - widths)
        values[start : start + step] = masks.apply(words)
    masked[:] = masks.changed()


class _Masks:
    """Clears the bits above each integer channel's range, and counts the values it changes."""

    def __init__(self, columns: tuple[Column, ...], rows: int, dtype: str) -> None:
        self._needed = any(column.kept < column.bits for column in columns)
        self._widest = max(column.kept for column in columns)
        # Whole blocks, because NumPy is slow to broadcast or reduce along a short axis.
        masks = np.array([(1 << column.kept) - 1 for column in columns], dtype)
        self._masks = np.tile(masks, (rows if self._needed else 0, 1))
        self._changed = np.zeros(self._masks.shape, np.uint32)

    def apply(self, words: np.ndarray) -> np.ndarray:
        if self._needed:
            masks = self._masks[: len(words)]
            if (above := words > masks).any():
                self._changed[: len(words)] += above
                words &= masks
        if self._widest > 53 and words.max() > 1 << 53:
            raise FormatError(
                "it holds 64-bit integers too large to keep exactly",
                "Export it with floating-point values.",
            )
        # Signed integers convert to floats faster.
        return words.view(np.int32) if words.itemsize == 4 and self._widest < 32 else words

    def changed(self) -> np.ndarray:
        return self._changed.sum(axis=0, dtype=np.int64)
