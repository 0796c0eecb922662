"""How laboratories write the names of channels and markers, and which spellings are equal."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

_GREEK = {"alpha": "a", "beta": "b", "gamma": "g", "delta": "d", "epsilon": "e", "zeta": "z"}
_GREEK |= {"kappa": "k", "lambda": "l"}
_LETTERS = {unicodedata.lookup(f"greek small letter {n}".replace("mbd", "md")): n for n in _GREEK}

_COMPENSATED = re.compile(r"(?:(?:FJ)?Comp[-_. ]+|\*)(.+)|<(.+)>", re.IGNORECASE)
_PULSES = {"a": "area", "area": "area", "int": "area", "h": "height", "height": "height"}
_PULSES |= {"peak": "height", "w": "width", "width": "width", "tof": "width"}
_PULSE = "|".join(_PULSES)
_SUFFIX = re.compile(
    rf"(.+?)(?:[-_. ]+(?=\w)(?:(?P<before>lin|log)[-_. ]*)?(?P<pulse>{_PULSE})?"
    r"(?:[-_. ]*(?P<after>lin|log))?|(?:(?<=\d\d)|(?<=[FS]SC))(?P<joined>(?-i:[AHW])))",
    re.IGNORECASE,
)
_SCATTER_SYNONYMS = {"fs": "fsc", "forwardscatter": "fsc", "ss": "ssc", "sidescatter": "ssc"}

_GAP = r"[-_./ ]?"
_DYES = (
    r"FITC|R?PE|RD1|APC|PerCP|ECD|PC ?[57](?:[.-]?5)?|Cy ?[357](?:[.-]?5)?|Tri.?Colou?r"
    rf"|(?:Pac(?:ific)?|Cascade|Krome){_GAP}(?:Blue|Orange|Green|Yellow)|Pac[BO]|AmCyan"
    rf"|(?:Texas|Tx){_GAP}Red|(?-i:PB|PO|KO|KrO)(?:\d{{3}})?|Vio{_GAP}(?:Blue|Green)"
    rf"|(?:Alexa(?:{_GAP}Fluor)?|AF|Ax|BUV|BV|BB|BYG|R[BYRV]|CF|DyLight|Q{_GAP}dot|QD|eF(?:luor)?"
    rf"|eVolve|SB[BVY]?|(?:Super|Vio|Star){_GAP}Bright|Vio|Brilliant{_GAP}(?:Ultra)?{_GAP}Violet"
    rf"|(?:Spark|cFluor|Nova(?:Fluor)?){_GAP}[a-z]*|(?:violet|red)Fluor|[AVR]){_GAP}[3-8]\d\d"
)
_TANDEMS = rf"{_DYES}|H7|TR|Dazzle(?:{_GAP}594)?|(?:Fire|AA)?{_GAP}[4-8]\d\d"
_DYE = rf"(?:{_DYES})(?:{_GAP}(?:{_TANDEMS}))*"
_NUMBERED = r"FL[-_. ]?\d+(?:[-_. ](?:INT|PEAK|LIN|LOG|[AHW]))*"
_BREAK = r"(?:\s+[-:]+\s+|[\s_.:]+|[-/])"
_TAGGED = re.compile(
    rf"(?:(?:{_NUMBERED}|{_DYE}){_BREAK})?(?:anti[-_ ])?(?P<marker>.+?)"
    rf"(?:{_BREAK}{_DYE}(?:[-_.][AH])?|\s*[(\[]{_DYE}[)\]])?",
    re.IGNORECASE,
)
_DETECTOR = re.compile(
    rf"{_DYE}|{_NUMBERED}(?:[-_. ]?(?:red|green|blue))?|(?:[BRVYU]L|PMT)[-_. ]?\d+"
    r"|(?:FL[-_. ]?)?(?:violet|blue|green|yellow|orange|red|GRN|YEL|NIR|BLU|ORG)"
    r"(?:[-_. ]?(?:\d+|[BRVG]|fluorescence))?|AF|[\d\W_]+"
    r"|(?:.*[\W_])?[A-Z]{0,2}[3-8]\d\d(?:[-/_.]\d\d|.?[LB]P)\)?",
    re.IGNORECASE,
)
_LASER_AND_NUMBER = re.compile(r"(?:UV|YG|CH|[BRVYGUL])[-_. ]?(?:\d\d?|[3-8]\d\d)", re.IGNORECASE)

_ELEMENTS = (
    "Y|Nb|Mo|Ru|Rh|Pd|Ag|Cd|In|Sn|Sb|Te|I|Xe|Cs|Ba|La|Ce|Pr|Nd|Pm|Sm|Eu|Gd|Tb|Dy|Ho|Er|Tm|Yb|Lu"
    "|Hf|Ta|Re|Os|Ir|Pt|Au|Tl|Pb|Bi|BCKG"
)
_MASS = r"89|9\d|1\d\d|20\d"
# Case matters: Cd112 is cadmium, and CD112 an antigen.
_METAL = re.compile(
    rf"(?<![A-Za-z\d])(?:(?P<element>{_ELEMENTS})-?(?P<mass>{_MASS})|X?(?P<mass2>{_MASS})"
    rf"(?P<element2>{_ELEMENTS})|(?P<summed>{_MASS})[:.](?:{_MASS})(?=[).]D[id]))"
    r"(?:[).]?D[id])?(?![A-Za-z\d])"
)


class ChannelName(NamedTuple):
    """A channel's name, taken apart: `Comp-FL1 INT LOG` is a log copy of FL1's area."""

    plain: str
    """Without the mark of compensation."""
    compensated: bool
    stem: str
    pulse: str
    """`area`, `height`, `width` or empty."""
    logarithmic: bool


class Metal(NamedTuple):
    element: str
    mass: int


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


def channel_key(name: str) -> str:
    """Equal for plain spellings of one channel, compensated or not."""
    plain = parse_channel(name).plain
    metal = find_metal(plain)
    if metal and not without_metal(plain, metal) and not re.fullmatch(r"Cd\d+", plain):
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


def find_metal(text: str) -> Metal | None:
    """The isotope that a name mentions. Cadmium comes last, as `Cd45` may be an antigen."""
    metals = [_metal(match) for match in _METAL.finditer(text)]
    metals = [m for m in metals if m.element != "Cd" or 106 <= m.mass <= 116]
    return min(metals, key=lambda metal: metal.element == "Cd", default=None)


def _metal(match: re.Match[str]) -> Metal:
    mass = match["mass"] or match["mass2"] or match["summed"]
    return Metal(match["element"] or match["element2"] or "", int(mass))


def without_metal(text: str, metal: Metal) -> str:
    """`CD45` from `89Y_CD45`, and nothing from a text that only names the isotope."""
    if text.strip() == str(metal.mass):
        return ""
    for match in _METAL.finditer(text):
        if _metal(match).mass == metal.mass:
            before = re.sub(r"[-_. (\[]+$", "", text[: match.start()])
            after = re.sub(r"^[-_. )\]]+", "", text[match.end() :])
            return f"{before} {after}".strip()
    return text


@lru_cache(maxsize=8192)
def without_dye(text: str) -> str:
    """`CD14` from `FL1 INT_CD14-FITC`, and nothing from a text that only names a dye."""
    if re.fullmatch(rf"(?:{_NUMBERED}{_BREAK})?(?:{_DYE})(?:[-_.][AH])?", text, re.IGNORECASE):
        return ""
    parts = _TAGGED.fullmatch(text)
    return parts["marker"] if parts else text


def is_detector(text: str, *, numbered: bool = False) -> bool:
    """Whether a text names a dye, a filter or a detector.

    `B7` is a detector among channel names, which are `numbered`, and elsewhere an antigen.
    """
    return bool(_DETECTOR.fullmatch(text) or (numbered and _LASER_AND_NUMBER.fullmatch(text)))


def natural_order(label: str) -> tuple[list[str], str]:
    """A sorting key that puts CD4 before CD10."""
    return [piece.zfill(9) for piece in re.findall(r"\d+|\D", marker_key(label))], label
