"""Binned events as an image, which is far smaller than a mark for each bin."""

import base64
import struct
import zlib

import numpy as np

_RAMP = np.array([(52, 84, 178), (38, 160, 208), (70, 190, 120), (238, 214, 52), (214, 52, 36)])
_BARS = (150, 190, 220)


def picture(counts: np.ndarray) -> str:
    """The data address of a PNG of (y, x) counts, or of the histogram of (1, x) counts."""
    return png_url(_colours(counts))


def _colours(counts: np.ndarray) -> np.ndarray:
    """(rows, columns, 3) bytes from the bottom up: a bin's density, or a histogram's bars."""
    if len(counts) == 1:
        heights = np.linspace(0, 1.25 * max(counts.max(), 1), counts.shape[1])[:, None]
        return np.where((heights < counts)[..., None], _BARS, 255).astype(np.uint8)
    levels = np.log(np.maximum(counts, 1)) / np.log(max(counts.max(), 8))
    stops = np.linspace(0, 1, len(_RAMP))
    colours = np.stack([np.interp(levels, stops, channel) for channel in _RAMP.T], axis=-1)
    return np.where(counts[..., None] > 0, colours, 255).astype(np.uint8)


def png_url(colours: np.ndarray) -> str:
    """Bins are enlarged, because PDF viewers blur a small image."""
    pixels = colours[::-1].repeat(3, axis=0).repeat(3, axis=1)
    height, width, _ = pixels.shape
    lines = np.pad(pixels.reshape(height, -1), ((0, 0), (1, 0)))
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0),
        b"IDAT" + zlib.compress(lines.tobytes()),
        b"IEND",
    ]
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    return (
        "data:image/png;base64,"
        + base64.b64encode(b"\x89PNG\r\n\x1a\n" + b"".join(framed)).decode()
    )
