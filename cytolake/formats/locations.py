"""From an address that a user typed to the obstore store behind it."""

from collections.abc import Iterable
from os import PathLike, fspath
from pathlib import Path

Address = str | PathLike[str]


def as_addresses(given: Address | Iterable[Address]) -> list[Address]:
    return [given] if isinstance(given, str | PathLike) else list(given)


def is_remote(address: Address) -> bool:
    return "://" in fspath(address)


def absolute(address: Address, base: Path = Path()) -> str:
    """An address that means the same from any working directory, and so on any worker."""
    if is_remote(address):
        return fspath(address)
    return str((base / Path(address).expanduser()).resolve())
