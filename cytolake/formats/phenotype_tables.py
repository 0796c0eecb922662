"""A table of phenotypes as people type it: a row a population, and a sign for each marker."""

import re
import unicodedata
from collections.abc import Mapping

from cytolake.errors import InputError
from cytolake.formats.cells import tidy
from cytolake.formats.headings import plain
from cytolake.formats.locations import Address
from cytolake.formats.tables import Table, read_tables

LEVELS = ("-", "low", "+", "++")
ANY, PARENT = "DC", "parent"
Phenotype = dict[str, str]
"""A sign for each marker that matters, and perhaps a `PARENT`."""

_SPELLINGS = {
    spelling: sign
    for sign, spellings in {
        "-": "- neg negative",
        "low": "low lo dim",
        "+": "+ pos positive",
        "++": "++ hi high bright",
        ANY: "dc any * na n/a nan none null #n/a",
    }.items()
    for spelling in spellings.split()
}
_DASHES = str.maketrans(dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-"))
_SIGN = r"(?:\+\+|\+|-|low|lo|dim|high|hi|bright|neg|pos)"
_WORD = re.compile(rf"\s*(.+?)\s?({_SIGN}(?:/{_SIGN})*)(?:[\s,;]+|$)")
_RUN_ON = re.compile(r"(?<=\+)(?=[^\W_])|(?<=-)(?=CD\d|CCR|CXCR|HLA|Ig[ADEGM]|TCR|Fox[Pp]3)")
"""Where the next marker starts in `CD3+CD4-CD8+`. Any other hyphen is part of a name."""
_NAMES = ("population", "populations", "phenotype", "celltype", "subset", "name", "gate", "label")
_PARENTS = ("parent", "parents", "parentpopulation", "parentgate")
_MARKERS = ("marker", "markers", "antigen")
_REMARKS = re.compile(r"notes?|comments?|remarks?|description|colou?r|reference|source")


def read_sign(typed: object) -> str:
    """`-`, `low`, `+`, `++`, `DC`, or neighbours such as `-/low`. Raises `ValueError`."""
    text = _plain("" if typed is None else str(typed)).casefold()
    # Spreadsheets take + and - for the start of a formula, unless they are quoted.
    text = re.sub(r"^'|^=?\"|\"$|\s", "", text)
    if not text or text in _SPELLINGS:
        return _SPELLINGS.get(text, ANY)
    signs = [_SPELLINGS.get(part) for part in text.split("/")]
    ranks = sorted(LEVELS.index(sign) for sign in signs if sign in LEVELS)
    if len(ranks) != len(signs) or ranks != list(range(ranks[0], ranks[-1] + 1)):
        raise ValueError(
            f"{typed!r} is no sign. Write -, low, + or ++, neighbours such as -/low or +/++, or "
            "DC where the marker does not matter"
        )
    return "/".join(LEVELS[rank] for rank in ranks)


def read_phenotype(typed: object) -> Phenotype:
    """From `CD3+ CD4low`, or from a mapping of markers to signs. Raises `ValueError`."""
    if isinstance(typed, Mapping):
        pairs = list(typed.items())
    elif isinstance(typed, str | None):
        pairs = _words(_RUN_ON.sub(" ", _plain(typed or "")))
    else:
        raise ValueError("write a phenotype as `CD3+ CD4-`, or as a sign for each marker")
    phenotype: Phenotype = {}
    for marker, sign in pairs:
        if plain(str(marker)) in _PARENTS:
            phenotype |= {PARENT: str(sign)} if sign else {}
        elif marker in phenotype:
            raise ValueError(f"{marker} has two signs. Keep one")
        elif (known := read_sign(sign)) != ANY:
            phenotype[str(marker)] = known
    return phenotype


def read_phenotype_table(address: Address) -> dict[str, Phenotype]:
    """Each population's phenotype, in the order of the rows."""
    tables = read_tables(address, (*_NAMES, *_MARKERS))
    tables = [table for table in tables if _has_signs(table)] or tables[:1]
    if len(tables) > 1:
        raise InputError(f"{tables[0].name} and {tables[1].name} both hold phenotypes. Keep one.")
    table = tables[0]
    headings = [plain(heading) for heading in table.columns]
    columns = table.named_columns()
    if len(columns) < 2:
        raise InputError(
            f"{table.name} has no markers. Give it a column of names, and one for each marker."
        )
    if repeated := [
        c for c, h in zip(table.columns, headings, strict=True) if h and headings.count(h) > 1
    ]:
        raise InputError(f"{table.name} has two columns for {repeated[0]}. Keep one.")
    first = next((name for name in columns if plain(name) in _NAMES), next(iter(columns)))
    names = columns.pop(first)
    columns = {
        name: cells for name, cells in columns.items() if not _REMARKS.fullmatch(plain(name))
    }
    lines = [f"{table.name}, line {row.line}" for row in table.rows]
    if plain(first) in _MARKERS:
        rows = [(table.name, n, dict(zip(names, own, strict=True))) for n, own in columns.items()]
    else:
        cells = ({name: own[at] for name, own in columns.items()} for at in range(len(names)))
        rows = list(zip(lines, names, cells, strict=True))

    found: dict[str, Phenotype] = {}
    for place, name, signs in rows:
        if not name or name in found:
            fault = f"{name!r} is listed twice" if name else "the population has no name"
            raise InputError(f"{place}: {fault}. Give each population a name of its own.")
        if not any(signs.values()):
            raise InputError(
                f"{place}: {name!r} has no sign. Delete it if it is a remark, or write DC under "
                "any marker if it is to take all remaining events."
            )
        found[name] = {}
        for marker, sign in signs.items():
            try:
                found[name] |= read_phenotype({marker: sign})
            except ValueError as error:
                raise InputError(f"{place}, {marker} of {name!r}: {error}.") from None
    return found


def _plain(text: str) -> str:
    return tidy(unicodedata.normalize("NFKC", text)).translate(_DASHES)


def _words(text: str) -> list[tuple[str, str]]:
    pairs, start = [], 0
    while start < len(text):
        word = _WORD.match(text, start)
        if not word or "+" in word[1]:
            raise ValueError(
                f"cannot read {text[start:]!r}. Write each marker with its sign, and a space "
                "between markers, as in `CD3+ CD4- CD38low`"
            )
        pairs.append((word[1], word[2]))
        start = word.end()
    return pairs


def _has_signs(table: Table) -> bool:
    signs = (_SPELLINGS.get(_plain(cell).casefold()) for row in table.rows for cell in row.cells)
    return any(sign in LEVELS for sign in signs)
