"""The order of visits, from what people call them."""

import math
import re
from collections.abc import Iterable
from datetime import date
from typing import TypeVar

from cytolake.formats.cells import MISSING

Visit = TypeVar("Visit")

_DAYS = {
    "min|mins|minutes?": 1 / 1440,
    "h|hrs?|hours?|hpi": 1 / 24,
    "d|days?|dpi|tag|jour|j|dia": 1,
    "w|wks?|weeks?": 7,
    "m|mos?|months?": 30.4375,
    "y|yrs?|years?": 365.25,
}
# Timed visits are stage 0.
_STAGES = {
    r"screen\w*|scr|enrol\w*": -3,
    r"pre\w*|before|diagnosis|dx": -2,
    r"base ?line|bl|base": -1,
    r"post\w*|after": 2,
    r"eot|eoi|end of (?!study)\w+": 3,
    r"follow ?up|fu|relapse|progression": 4,
    r"eos|end of study|final|last": 5,
}
_AMOUNT = re.compile(r"(?:(?<![\d.])(?<!\d[a-z])-)?\d+(?:[.,]\d+)?|[^\W\d_]+")


def visit_order(values: Iterable[Visit]) -> list[Visit]:
    """The distinct visits, earliest first, without missing ones."""
    present = {value for value in values if str(value) not in MISSING | {"None"}}
    # In `Day-1, Day-7` the dash is punctuation; in `day -7, day 0` it is a minus.
    dashed = all(re.search(r"[^\W\d]-\d", str(v)) for v in present if re.search(r"\d", str(v)))
    return sorted(present, key=lambda value: (_when(value, dashed), str(value)))


def _when(value: object, dashed: bool) -> tuple[float, ...]:
    """A visit's stage and then its times, in days where it gives units."""
    if isinstance(value, int | float):
        return 0, value, 0
    text = str(value).casefold()
    if isinstance(value, date) or re.match(r"\d{4}-\d\d-\d\d", text):
        return 0, math.inf, 0  # ISO text sorts itself.
    tokens = _AMOUNT.findall(text.replace("-", " ") if dashed else text)
    spoken = " ".join(tokens)
    stage = next((at for word, at in _STAGES.items() if re.search(rf"\b({word})\b", spoken)), None)
    times: list[float] = []
    timed = False
    unit_first = bool(tokens) and tokens[0].isalpha()
    for index, token in enumerate(tokens):
        if not token[-1].isdecimal():
            continue
        before, after = tokens[index - 1 : index], tokens[index + 1 : index + 2]
        # In `C2D1` the D belongs to the 1.
        taken = unit_first and "".join(tokens[index + 2 : index + 3]).isdecimal()
        near = before if taken else before + after if unit_first else after + before
        unit = next((d for word in near for u, d in _DAYS.items() if re.fullmatch(u, word)), None)
        amount = float(token.replace(",", ".")) * (unit or 1)
        if unit and timed:
            times[-1] += amount  # Week 2, day 3.
        else:
            times.append(amount)
        timed = unit is not None
    if not times:
        return (1 if stage is None else stage,)
    # `C2D1 pre-dose` and `day 7 post` are placed by their time, `follow-up 2` by its stage.
    if stage is None or (timed and (stage > 0 or not re.match("pre|before", tokens[0]))):
        return 0, *times, stage or 0
    return stage, *times
