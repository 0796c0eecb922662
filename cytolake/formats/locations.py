"""From an address that a user typed to the obstore store behind it."""

from collections.abc import Iterable
from os import PathLike, fspath
from pathlib import Path

from cytolake.errors import UsageError

Address = str | PathLike[str]


def as_addresses(given: Address | Iterable[Address] | None) -> list[Address]:
    if given is None or isinstance(given, str | PathLike):
        return [given] if given else []
    # A table or a mapping would pass for the list of its columns.
    if isinstance(given, Iterable) and not hasattr(given, "keys"):
        addresses = list(given)
        if all(isinstance(address, str | PathLike) for address in addresses):
            return addresses
    raise UsageError(
        f"Give a path or a list of paths, not a {type(given).__name__}. Save a table as CSV first."
    )


def is_remote(address: Address) -> bool:
    return "://" in fspath(address)


def absolute(address: Address, base: Path = Path()) -> str:
    """An address that means the same from any working directory, and so on any worker."""
    if is_remote(address):
        return fspath(address)
    return str((base / Path(address).expanduser()).resolve())
