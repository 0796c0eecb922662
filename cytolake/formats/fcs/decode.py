"""From the bytes of DATA to (events, channels) arrays."""

import io
from functools import cached_property
from itertools import groupby
from typing import Literal, NamedTuple

import numpy as np

from cytolake.formats.fcs.faults import FormatError, truncated
from cytolake.formats.fcs.layout import Layout, Placement

_BLOCK_VALUES = 1 << 17
"""Values decoded at a time, so that every pass over them stays in the processor's cache."""
_SLACK = 9
"""Spare bytes after the last event, since odd widths are loaded as whole words."""
_SEPARATORS = bytes.maketrans(b",\0\x1a", b"   ")


class _Run(NamedTuple):
    """Neighbouring channels of one type and width."""

    kind: str
    width: int
    offset: int
    """Bytes from the start of an event."""
    channels: slice


class Decoder:
    """Reads ranges of one data set's rows, reusing its working memory from one to the next."""

    def __init__(self, file: io.BufferedIOBase, placement: Placement) -> None:
        self._file, self._placement, self._layout = file, placement, placement.layout
        self._order: Literal["<", ">"] = ">" if self._layout.big_endian else "<"
        self._runs = _runs(self._layout)
        self._block_rows = max(1, min(placement.events, _BLOCK_VALUES // len(self._layout.columns)))
        has_integers = any(run.kind == "I" for run in self._runs)
        self._integers = _Integers(self._layout, self._block_rows) if has_integers else None
        self._raw = np.empty(0, np.uint8)

    def masked(self) -> np.ndarray:
        """For each channel, how many of the values read so far had bits above its range."""
        return self._integers.changed() if self._integers else np.zeros(0, np.int64)

    def read(self, rows: range) -> np.ndarray:
        layout = self._layout
        if layout.delimited:
            return self._delimited[rows.start : rows.stop]
        values = np.empty((len(rows), len(layout.columns)), layout.dtype)
        first_byte, first_bit = divmod(rows.start * layout.row_bits, 8)
        self._file.seek(self._placement.begin + first_byte)
        (kind, width, _, _), *others = self._runs
        if kind in "FD" and width == values.itemsize and not others and not layout.swapped_halves:
            flat = values.reshape(-1)
            self._fill(flat.view(np.uint8))
            if not (stored := flat.dtype.newbyteorder(self._order)).isnative:
                np.copyto(flat, flat.view(stored))  # several times faster than `byteswap`
            return values

        size = -(-(first_bit + len(rows) * layout.row_bits) // 8)
        if len(self._raw) < size + _SLACK:
            self._raw = np.empty(size + _SLACK, np.uint8)
        self._fill(self._raw[:size])
        for start in range(0, len(rows), self._block_rows):
            block = values[start : start + self._block_rows]
            self._decode(first_bit + start * layout.row_bits, block)
        return values

    def _fill(self, target: np.ndarray) -> None:
        if (got := self._file.readinto(target.data)) < len(target):
            end = self._file.tell()
            raise truncated("DATA", end - got + len(target), end)

    def _decode(self, bit: int, block: np.ndarray) -> None:
        """Fill a block with the events that begin at a bit of the raw bytes."""
        if self._integers:
            words = self._integers.words[: len(block)]
            if self._layout.packed:
                words[:] = _unpack_bits(self._raw, bit, self._layout, len(block))
            else:
                self._load_integers(bit, words)
            block[:] = self._integers.mask(words)
        for run in self._runs:
            if run.kind == "I":
                continue
            dtype = f"S{run.width}" if run.kind == "A" else f"{self._order}f{run.width}"
            try:
                with np.errstate(invalid="ignore"):  # widening a signalling NaN is no error
                    block[:, run.channels] = self._view(run, bit, len(block), dtype)
            except ValueError:
                raise _not_numbers() from None

    def _load_integers(self, bit: int, words: np.ndarray) -> None:
        for run in self._runs:
            if run.kind == "I":
                size, target = _word_bytes(run.width), words[:, run.channels]
                target[:] = self._view(run, bit, len(words), f"{self._order}u{size}")
                if run.width < size and self._layout.big_endian:
                    target >>= 8 * (size - run.width)
                elif run.width < size:
                    target &= (1 << 8 * run.width) - 1

    def _view(self, run: _Run, bit: int, rows: int, dtype: str) -> np.ndarray:
        shape = (rows, run.channels.stop - run.channels.start)
        strides = (self._layout.row_bits // 8, run.width)
        stored = np.ndarray(shape, dtype, self._raw, bit // 8 + run.offset, strides)
        if self._layout.swapped_halves and run.width == 4:
            words = stored.view(np.uint32)
            return (words << 16 | words >> 16).view(dtype)
        return stored

    @cached_property
    def _delimited(self) -> np.ndarray:
        """ASCII values between separators, which can be found only by reading them all."""
        self._file.seek(self._placement.begin)
        words = self._file.read(self._placement.size).translate(_SEPARATORS).split()
        promised = self._placement.events * len(self._layout.columns)
        if len(words) != promised:
            raise FormatError(f"DATA holds {len(words):,} values; $TOT and $PAR say {promised:,}")
        try:
            values = np.fromiter(map(float, words), np.float64, promised)
        except ValueError:
            raise _not_numbers() from None
        return values.reshape(-1, len(self._layout.columns))


class _Integers:
    """A block of words, whose bits above each channel's range are cleared and counted."""

    def __init__(self, layout: Layout, rows: int) -> None:
        integers = [column for column in layout.columns if column.kind == "I"]
        dtype = f"u{max(_word_bytes(-(-column.bits // 8)) for column in integers)}"
        self.words = np.zeros((rows, len(layout.columns)), dtype)
        self._widest = max(column.kept for column in integers)
        self._needs_masks = any(column.kept < column.bits for column in integers)
        # Whole blocks, because NumPy is slow to broadcast or reduce along a short axis.
        masks = np.array([(1 << column.kept) - 1 for column in layout.columns], dtype)
        self._masks = np.tile(masks, (rows if self._needs_masks else 0, 1))
        self._tally = np.zeros(self._masks.shape, np.uint8)
        self._tallied_blocks = 0
        self._changed = np.zeros(len(layout.columns), np.int64)

    def mask(self, words: np.ndarray) -> np.ndarray:
        masks = self._masks[: len(words)]
        if self._needs_masks and (above := words > masks).any():
            words &= masks
            self._tally[: len(words)] += above.view(np.uint8)
            self._tallied_blocks += 1
            if self._tallied_blocks == 255:
                self.changed()
        if self._widest > 53 and words.max() > 1 << 53:
            raise FormatError(
                "it holds 64-bit integers too large to keep exactly",
                "Export it with floating-point values.",
            )
        # Signed integers convert to floats faster.
        return words.view(np.int32) if words.itemsize == 4 and self._widest < 32 else words

    def changed(self) -> np.ndarray:
        """The count for each channel. Taking it empties the tally, which is only a byte deep."""
        if self._tallied_blocks:
            self._changed += self._tally.sum(axis=0, dtype=np.int64)
            self._tally[:] = self._tallied_blocks = 0
        return self._changed


def _runs(layout: Layout) -> list[_Run]:
    runs, first, offset = [], 0, 0
    for (kind, bits), run in groupby(layout.columns, lambda column: (column.kind, column.bits)):
        count = len(list(run))
        runs.append(_Run(kind, bits // 8, offset, slice(first, first + count)))
        first, offset = first + count, offset + count * bits // 8
    return runs


def _word_bytes(width: int) -> int:
    """The smallest machine word that holds so many bytes."""
    return 1 << (width - 1).bit_length()


def _unpack_bits(raw: np.ndarray, first_bit: int, layout: Layout, rows: int) -> np.ndarray:
    """One stream of bits: the most significant first if big-endian, and else the least."""
    widths = np.array([column.bits for column in layout.columns], np.uint64)
    starts = np.arange(rows, dtype=np.uint64)[:, None] * layout.row_bits + first_bit
    byte, bit = np.divmod(starts + np.cumsum(widths) - widths, 8)
    loads = np.ndarray(len(raw) - 8, ">u8" if layout.big_endian else "<u8", raw, strides=(1,))
    ninth = raw[byte + 8].astype(np.uint64)
    if layout.big_endian:
        return (loads[byte] << bit | ninth >> (8 - bit)) >> (64 - widths)
    return (loads[byte] >> bit | ninth << (64 - bit)) << (64 - widths) >> (64 - widths)


def _not_numbers() -> FormatError:
    return FormatError("$DATATYPE is A, but DATA holds something other than numbers")
