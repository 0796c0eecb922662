"""Which files are staining controls, to be stored but not analysed as samples."""

import re

from cytolake.formats.cells import MISSING, tidy
from cytolake.formats.headings import plain, words

# Matched against a name's words, joined by single spaces.
_CONTROLS = {
    "unstained": r"un ?stain(ed)?|no ?stain|non ?stained",
    "FMO": r"fmos?|fluorescence minus one",
    "single-stain": r"single ?(stain(ed|s)?|colou?r)|comp(ensation)? (controls?|ctrl)"
    r"|stained control|reference (group|controls)|^compensation(?= (?!applied|done))",
    "beads": r"(comp|ultra ?comp ?e?)? ?beads?",
}
_BEAD_TREATED = re.compile(
    r"\b(cd \d+ beads?|(dyna|counting|with|plus|no) beads?|beads? (stim|norm|remov|sort|enrich))"
)
_CONTROL_ROLES = {
    **dict.fromkeys(["comp", "compensation", "single"], "single-stain"),
    **dict.fromkeys(["isotype", "isotypecontrol"], "isotype"),
    "blank": "blank",
}


def control_kind(name: str, role: str | None) -> str | None:
    """Which staining control a file is, if any. A sheet's `role` overrules the file's name.

    A bare "control" is a healthy or untreated sample, unless the name says which control it is.
    """
    if role is None or tidy(role) in MISSING or plain(role) in ("control", "ctrl"):
        folder, text = (" ".join(words(step)) for step in re.split(r"[/\\]", f"/{name}")[-2:])
        kind = _kind_named(text)
        if kind == "beads" and _BEAD_TREATED.search(text):
            kind = None
        return kind or _kind_of_folder(folder)
    return _CONTROL_ROLES.get(plain(role)) or _kind_named(" ".join(words(role)))


def _kind_of_folder(text: str) -> str | None:
    """Instruments keep controls in a folder of their own, under the bare names of their dyes."""
    kinds = (
        k for k in ("single-stain", "FMO") if re.fullmatch(f"({_CONTROLS[k]})( controls)?", text)
    )
    return next(kinds, None)


def _kind_named(text: str) -> str | None:
    found = (kind for kind, pattern in _CONTROLS.items() if re.search(rf"\b({pattern})\b", text))
    return next(found, None)
