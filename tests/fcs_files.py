"""Small FCS files, built byte by byte, with any quirk. Nothing here uses cytolake's code."""

import struct

import numpy as np

HEADER_BYTES = 58
LAST = "0" * 12


def fcs_bytes(
    events,
    names=None,
    *,
    markers=None,
    version="3.1",
    datatype="F",
    bits=None,
    ranges=None,
    byteord="1,2,3,4",
    keywords=None,
    delimiter="/",
    encoding="utf-8",
    edit_text=lambda text: text,
    data=None,
    header_offsets=lambda begin, end: (begin, end),
    text_offsets=lambda begin, end: (begin, end),
    gap=0,
    data_first=False,
    supplement=b"",
    tail=b"",
):
    """One data set of (events, channels) values.

    `datatype`, `bits` and `ranges` are one value or one a channel. `keywords` add to or replace
    the usual ones, and None removes one. `edit_text` changes TEXT's bytes, and `data` replaces
    DATA's. The two offset functions turn DATA's true first and last byte into what is claimed.
    `gap` spaces follow TEXT; `supplement` follows DATA, and `tail` ends the data set.
    """
    count = np.shape(events)[1]
    kinds = each(datatype, count)
    widths = each(bits, count) if bits else [{"D": 64, "A": 8}.get(kind, 32) for kind in kinds]
    spans = each(ranges, count) if ranges is not None else list(map(usual_range, kinds, widths))
    if data is None:
        data = encode(events, kinds, widths, byteord)
    described = {"$BYTEORD": byteord, "$DATATYPE": kinds[0], "$MODE": "L", "$NEXTDATA": LAST}
    described |= {"$PAR": count, "$TOT": len(events)}
    for at, name in enumerate(names or [f"FL{n}-A" for n in range(1, count + 1)]):
        own = {"N": name, "B": widths[at], "E": "0,0", "R": spans[at]}
        own |= {
            "S": markers and markers[at],
            "DATATYPE": None if kinds[at] == kinds[0] else kinds[at],
        }
        described |= {f"$P{at + 1}{key}": value for key, value in own.items()}

    def text_for(data_begin, supplement_begin):
        offsets = {}
        if version != "2.0":
            begin, end = text_offsets(data_begin, data_begin + len(data) - 1)
            offsets = {"$BEGINDATA": begin, "$ENDDATA": end, "$BEGINSTEXT": 0, "$ENDSTEXT": 0}
        if supplement:
            offsets["$BEGINSTEXT"] = supplement_begin
            offsets["$ENDSTEXT"] = supplement_begin + len(supplement) - 1
        pairs = {name: f"{at:012}" for name, at in offsets.items()} | described | (keywords or {})
        return edit_text(text_segment(pairs, delimiter).encode(encoding))

    text_size = len(text_for(HEADER_BYTES, 0))
    text_begin = HEADER_BYTES + (len(data) if data_first else 0)
    data_begin = HEADER_BYTES + (0 if data_first else text_size + gap)
    text = text_for(data_begin, HEADER_BYTES + text_size + gap + len(data)) + b" " * gap
    claimed = header_offsets(data_begin, data_begin + len(data) - 1)
    fields = (text_begin, text_begin + text_size - 1, *claimed, 0, 0)
    header = f"FCS{version}    " + "".join(f"{field:>8}" for field in fields)
    return header.encode() + (data + text if data_first else text + data) + supplement + tail


def fcs_file(path, events, names=None, **quirks):
    """Write `fcs_bytes` to a path, making its folders, and return the path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(fcs_bytes(events, names, **quirks))
    return path


def chain(*data_sets, pointer=lambda base, size: size):
    """Data sets joined by `$NEXTDATA`, as in a plate or an LMD file."""
    joined = b""
    for one in data_sets[:-1]:
        at = one.index(LAST.encode(), one.index(b"$NEXTDATA"))
        joined += one[:at] + b"%012d" % pointer(len(joined), len(one)) + one[at + len(LAST) :]
    return joined + data_sets[-1]


def text_segment(keywords, delimiter="/"):
    words = (word for pair in keywords.items() if pair[1] is not None for word in pair)
    escaped = (str(word).replace(delimiter, 2 * delimiter) for word in words)
    return delimiter + delimiter.join(escaped) + delimiter


def encode(events, kinds, widths, byteord="1,2,3,4"):
    """DATA, one value at a time. ASCII widths are in characters, and `*` means separated."""
    rows = events.tolist() if isinstance(events, np.ndarray) else events
    values = [cell for row in rows for cell in zip(row, kinds, widths, strict=True)]
    if kinds[0] == "A":
        return "".join(f"{v} " if w == "*" else f"{v:>{w}}" for v, _, w in values).encode()
    order = [int(place) for place in byteord.split(",")]
    big = order[0] > order[1]
    if any(width % 8 for width in widths):
        words = [format(int(value), f"0{width}b") for value, _, width in values]
        stream = "".join(word if big else word[::-1] for word in words)
        octets = [stream[at : at + 8].ljust(8, "0") for at in range(0, len(stream), 8)]
        return bytes(int(octet if big else octet[::-1], 2) for octet in octets)
    encoded = []
    for value, kind, width in values:
        if kind == "I":
            little = int(value).to_bytes(width // 8, "little")
        else:
            little = struct.pack("<f" if width == 32 else "<d", value)
        if len(little) == len(order):
            encoded.append(bytes(little[place - 1] for place in order))
        else:
            encoded.append(little[::-1] if big else little)
    return b"".join(encoded)


def each(setting, count):
    return list(setting) if isinstance(setting, list | tuple) else [setting] * count


def usual_range(kind, width):
    return 2**width if kind == "I" else 262144
