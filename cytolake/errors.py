"""What cytolake raises and warns about. Every message gives the cause and the remedy."""

import difflib
from collections.abc import Iterable


class CytolakeError(Exception):
    """The root of all errors that cytolake raises on purpose."""


class UsageError(CytolakeError, ValueError):
    """A wrong argument or setting."""


class InputError(CytolakeError, ValueError):
    """A file or array that cannot be read or analysed as it is."""


class StorageError(CytolakeError):
    """The lake is unreachable, damaged or of an unknown format."""


class ClusterError(CytolakeError):
    """The Dask cluster is unreachable or failed."""


class CytolakeWarning(UserWarning):
    """The work went on, but something was left out of it or marked in it."""


def suggest(wrong: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known spelling or, failing that, the choices."""
    spellings = {name.casefold(): name for name in known}
    if close := difflib.get_close_matches(wrong.casefold(), spellings, n=1):
        return f"Did you mean {spellings[close[0]]!r}?"
    return f"Choose from: {some(spellings.values(), 30)}."


def some(names: Iterable[object], limit: int = 5) -> str:
    """The first few names, and how many more there are."""
    listed = [str(name) for name in names]
    more = f" and {len(listed) - limit:,} more" if len(listed) > limit else ""
    return ", ".join(listed[:limit]) + more


def counted(number: int, noun: str) -> str:
    """`1 sample`, `2,000 samples`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
