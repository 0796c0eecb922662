"""What a channel is for, as far as its names tell."""

import re
from functools import lru_cache
from typing import Literal

from cytolake.prepare.spelling import plain_key

Role = Literal[
    "marker",
    "unnamed",
    "scatter",
    "time",
    "counter",
    "label",
    "length",
    "instrument",
    "image",
    "twin",
    "detector",
    "viability",
    "barcode",
    "bead",
    "dna",
    "empty",
]

REASONS: dict[Role, str] = {
    "marker": "It is a named marker.",
    "unnamed": "It has no marker name. A panel sheet (--panel) can give it one.",
    "scatter": "It is scatter, which joins the analysis when named in `markers`.",
    "time": "It is the time of acquisition.",
    "counter": "It numbers the events.",
    "label": "It holds labels or an earlier analysis's results, not a measurement.",
    "length": "It is the length of the pulse.",
    "instrument": "It records the instrument's own state.",
    "image": "It is a feature of the cell's image, which joins when named in `markers`.",
    "twin": "It is another reading of the same detector as {}.",
    "detector": "It is a detector that is unmixed into dyes.",
    "viability": "It is a viability stain.",
    "barcode": "It is a sample barcode.",
    "bead": "It detects beads.",
    "dna": "It is a DNA stain.",
    "empty": "It is marked as unused.",
}

# These are matched against a whole `plain_key`.
_INSTRUMENT: dict[Role, str] = {
    "time": r"(computed|acquisition)?time(stamp|[lm]sw|[\d.]*(s|sec|ms)?)|hdrt|t[lm]sw",
    "counter": r"(orig(inal)?)?(events?|cells?|rows?)(count(er)?|num(ber)?|no|id|index)?#?"
    r"|index|id|unnamed\d+",
    "label": r"(cell|class|true|manual|gate)?(labels?|class|type)(id)?|pop(ulation)?s?(id)?"
    r"|(flowsom|phenograph|leiden|louvain|(meta)?cluster(s|ing)?)+(id|k|res)?[\d.]*"
    r"|(sample|file|patient|donor|subject|batch|group|condition|gate)(id|name|num(ber)?|no)?"
    r"|(umap|tsne|optsne|visne|bhsne|pca)[xy]?[\d.]*|pc[1-4]",
    "length": r"(cell|event)length|(trigger)?(pulse)?width",
    "instrument": r"center|offset|residual|amplitude|beaddist|bcseparationdist|mahalanobisdist"
    r"|hdr[a-z]+|dropphase|doublet|.*bits[\d.]*|sort(result|enable|ed)?|tray[xy]|well(id)?"
    r"|saturated|platelocation[xy]|dropid|waveformpresent|spectraleventwidth",
    "image": r"(size|(max|total)intensity|diffusivity|eccentricity|correlation|centerofmass"
    r"|deltacom|(radial|(long|short)axis)moment).+",
}
_SCATTER = re.compile(
    r"(?<![a-z])(?:(?:[vbry]?[fs]|b)sc(?:[ahw]|par|perp?)?(?![a-z])|(?:forward|side)\W?scatter)"
    r"|^(?:[fs]s|ev|lightloss)(?![a-z])",
    re.IGNORECASE,
)
# These are searched for as words, so that `Live/Dead NIR` counts and `Livin` does not.
_STAINS: dict[Role, str] = {
    "viability": r"live|dead|livedead\w*|viab\w*|zombie\w*|ghost|vivid|cisplatin|cispt|fv[sd]"
    r"|^l\W?d$|^l/d|^ld(?= )|7\W?aad|^pi$|propidium|sytox|draq7|^aqua",
    "dna": r"^dna\W?\d?$|^dna(?=\W(?!pk))|intercalator|iridium|hoe[cs]+h\w*|dapi|draq5|dyecycle",
    "barcode": r"^bc\W?\d+|barcod\w*|^mcb",
    "bead": r"(eq)?beads?|^eq\d?$",
    "empty": r"empty|blank|unused|background|bckg|^n/?a$|^none$|^nan$|^-+$"
    r"|^unstained$|^fmo$|^environ(ment)?$|^80arar(di)?$",
}
_WELL_KNOWN = re.compile(
    r"cd\d|hla|mhc|ig[adegm]|c[cx]+\d?[rl]\d|il\d|tcr|ifn|tnf|foxp3|ki67|pdl?1|ly6|gr1|b220|nk1"
)


@lru_cache(maxsize=8192)
def instrument_role(name: str) -> Role | None:
    """The role of a channel that measures no stain: scatter, time and the like."""
    if _SCATTER.search(name):
        return "scatter"
    key = plain_key(name)
    return next((role for role, words in _INSTRUMENT.items() if re.fullmatch(words, key)), None)


@lru_cache(maxsize=8192)
def stain_role(label: str) -> Role:
    """Whether a stain is a marker, or only serves to clean and sort the data."""
    text = label.replace("_", " ").casefold()
    for role, words in _STAINS.items():
        if re.search(rf"(?<![a-z])(?:{words})(?![a-z])", text):
            return role
    return "marker"


def is_well_known(text: str) -> bool:
    """Whether a channel's own name is beyond doubt a marker's, and not a rare dye's."""
    return bool(_WELL_KNOWN.match(plain_key(text))) or bool(
        re.search(r"live|dead|viab|zombie|unused|empty", text, re.IGNORECASE)
    )
