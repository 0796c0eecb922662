"""Who had the event, from the ways that people write it."""

import re

import numpy as np
import pandas as pd

from cytolake.errors import InputError, some
from cytolake.formats.headings import plain, words
from cytolake.stats import columns

_FLAGS = dict.fromkeys(["1", "true", "yes", "y"], 1.0) | dict.fromkeys(
    ["0", "false", "no", "n"], 0.0
)
_KINDS = (
    {"dead", "died", "death", "deceased"},
    {"relapse", "relapsed", "recurred", "recurrence", "progressed", "progression"},
)
_MEANINGS = (
    _FLAGS
    | dict.fromkeys(["event", *_KINDS[0], *_KINDS[1]], 1.0)
    | dict.fromkeys(["censored", "alive", "living", "noevent", "norelapse"], 0.0)
)
_OPPOSITE = re.compile(r"cens\w*|cnsr|alive|living|survived|survivor")
"""Words of a heading under which 1 may well mean that nothing happened."""


def happened(column: pd.Series) -> pd.Series:
    """1 for an event and 0 for none, or an error where that is in doubt."""
    said = columns.labels(column)
    # As in cBioPortal's `1:DECEASED`.
    spelled = {
        label: re.sub(r"^[01]:|[ _]", "", label).casefold() for label in said.dropna().unique()
    }
    found = set(spelled.values())
    if found - set(_MEANINGS) or all(found & kind for kind in _KINDS):
        raise InputError(
            f"{column.name} holds {some(sorted(spelled))}, so it is not clear who had the event. "
            "Write 1 for an event and 0 for none."
        )
    heading = str(column.name)
    reversible = any(map(_OPPOSITE.fullmatch, words(heading))) or plain(heading).endswith(
        ("survival", "free")
    )
    if reversible and found & set(_FLAGS):
        raise InputError(
            f"Under the heading {heading!r}, 1 or yes could mean either the event or its absence. "
            "Add a column `event`, with 1 for an event and 0 for none, and name it as the `event`."
        )
    return said.map({label: _MEANINGS[word] for label, word in spelled.items()}).astype(np.float64)
