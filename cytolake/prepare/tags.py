"""The dyes, metals and detectors that are written beside a marker, or in its place."""

import re
from functools import lru_cache
from typing import NamedTuple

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
_DYE = rf"(?:{_DYES})(?:{_GAP}(?:{_TANDEMS})){{0,2}}"
_NUMBERED = r"FL[-_. ]?\d+(?:[-_. ](?:INT|PEAK|LIN|LOG|[AHW])){0,2}"
_PULSE = r"(?:[-_.][AH](?:-Compensated)?| - (?:Area|Height))"
_BREAK = r"(?:\s+[-:]+\s+|[\s_.:]+|[-/])"
_TAGGED = re.compile(
    rf"(?:(?:{_NUMBERED}|{_DYE}(?:[-_.][AH])?){_BREAK})?(?:anti[-_ ])?(?P<marker>.+?)"
    rf"(?:{_BREAK}{_DYE}{_PULSE}?|\s*[(\[]{_DYE}(?:[-_.][AH])?[)\]])?",
    re.IGNORECASE,
)
_DYE_ALONE = re.compile(rf"(?:{_NUMBERED}{_BREAK})?{_DYE}{_PULSE}?", re.IGNORECASE)
_DETECTOR = re.compile(
    rf"{_DYE}|{_NUMBERED}(?:[-_. ]?(?:red|green|blue))?|(?:[BRVYU]L|PMT)[-_. ]?\d+"
    r"|(?:FL[-_. ]?)?(?:violet|blue|green|yellow|orange|red|GRN|YEL|NIR|BLU|ORG)"
    r"(?:[-_. ]?(?:\d+|[BRVG]|fluorescence))?|AF|[\d\W_]+"
    r"|(?:.*[\W_])?[A-Z]{0,2}[3-8]\d\d(?:[-/_.]\d\d|.?[LB]P)\)?",
    re.IGNORECASE,
)
_LASER_AND_NUMBER = re.compile(
    r"(?:UV|YG|CH|ImgB|[BRVYGUL])[-_. ]?(?:\d\d?(?: \([3-8]\d\d\))?|[3-8]\d\d)", re.IGNORECASE
)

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


class Metal(NamedTuple):
    element: str
    mass: int


@lru_cache(maxsize=8192)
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
    parts = None if _DYE_ALONE.fullmatch(text) else _TAGGED.fullmatch(text)
    return parts["marker"] if parts else ""


def is_detector(text: str, *, numbered: bool = False) -> bool:
    """Whether a text names a dye, a filter or a detector.

    `B7` is a detector among channel names, which are `numbered`, and elsewhere an antigen.
    """
    return bool(_DETECTOR.fullmatch(text) or (numbered and _LASER_AND_NUMBER.fullmatch(text)))
