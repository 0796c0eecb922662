"""How laboratories write the names of channels and markers, and which spellings are equal."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from cytolake.prepare.tags import find_metal, without_metal

_GREEK = {"alpha": "a", "beta": "b", "gamma": "g", "delta": "d", "epsilon": "e", "zeta": "z"}
_GREEK |= {"kappa": "k", "lambda": "l"}
_LETTERS = {unicodedata.lookup(f"greek small letter {n}".replace("mbd", "md")): n for n in _GREEK}

_COMPENSATED = re.compile(r"(?:(?:FJ)?Comp[-_. ]+|\*)(.+)|<(.+)>", re.IGNORECASE)
_PULSES = {"a": "area", "area": "area", "int": "area", "h": "height", "height": "height"}
_PULSES |= {"peak": "height", "w": "width", "width": "width", "tof": "width"}
_PULSE = "|".join(_PULSES)
_SUFFIX = re.compile(
    rf"(.+?)(?:[-_. ]+(?=\w)(?:(?P<before>lin|log)[-_. ]*)?(?P<pulse>{_PULSE})?"
    r"(?:[-_. ]*(?P<after>lin|log))?"
    r"|(?:(?<=\d{3}[-/]\d\d)|(?<=[FS]SC)|(?<=FL\d))(?P<joined>(?-i:[AHW])))",
    re.IGNORECASE,
)
_SCATTER_SYNONYMS = {"fs": "fsc", "forwardscatter": "fsc", "ss": "ssc", "sidescatter": "ssc"}


class ChannelName(NamedTuple):
    """A channel's name, taken apart: `Comp-FL1 INT LOG` is a log copy of FL1's area."""

    plain: str
    """Without the mark of compensation."""
    compensated: bool
    stem: str
    pulse: str
    """`area`, `height`, `width` or empty."""
    logarithmic: bool


@lru_cache(maxsize=8192)
def parse_channel(name: str) -> ChannelName:
    plain = " ".join(name.partition("::")[0].split())
    if marked := _COMPENSATED.fullmatch(plain):
        plain = marked[1] or marked[2]
    if not (parts := _SUFFIX.fullmatch(plain)):
        return ChannelName(plain, bool(marked), plain, "", False)
    pulse = _PULSES.get((parts["pulse"] or parts["joined"] or "").lower(), "")
    amplifier = (parts["before"] or parts["after"] or "").lower()
    return ChannelName(plain, bool(marked), parts[1], pulse, amplifier == "log")


@lru_cache(maxsize=8192)
def plain_key(text: str) -> str:
    """What remains without case, punctuation, Greek letters and R's leading X.

    A break between digits and a sign are kept: CD1-1 is not CD11, nor CD3+ CD3-.
    """
    text = unicodedata.normalize("NFKC", text).strip().replace("\N{MINUS SIGN}", "-")
    text = re.sub(r"^X(?=\d)", "", text).casefold()
    for letter, name in _LETTERS.items():
        text = text.replace(letter, name).replace(name, _GREEK[name])
    pieces = re.findall(r"\d+|[^\W\d_]|\+|(?<=[^\W_])-(?=\s|$)(?!\s+-)", text)
    key = ""
    for piece in pieces:
        key += f".{piece}" if piece.isdigit() and key[-1:].isdigit() else piece
    return key or text


@lru_cache(maxsize=8192)
def channel_key(name: str) -> str:
    """Equal for plain spellings of one channel, compensated or not."""
    plain = parse_channel(name).plain
    metal = find_metal(plain)
    if metal and not without_metal(plain, metal):
        return f"{metal.mass}{metal.element}".lower()
    return plain_key(plain)


@lru_cache(maxsize=8192)
def marker_key(label: str) -> str:
    """Equal for plain spellings of one label. `FS INT` and `FSC-A` are one scatter signal."""
    name = parse_channel(label)
    stem = plain_key(name.stem)
    if (stem := _SCATTER_SYNONYMS.get(stem, stem)) in ("fsc", "ssc"):
        return stem + name.pulse[:1] + "log" * name.logarithmic
    return channel_key(label)


def natural_order(label: str) -> tuple[list[str], str]:
    """A sorting key that puts CD4 before CD10."""
    return [piece.zfill(9) for piece in re.findall(r"\d+|\D", marker_key(label))], label
