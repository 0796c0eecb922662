"""The files at one address, before anything is known of what they hold."""

import glob
import os
import re
import stat
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from cytolake.errors import UsageError
from cytolake.formats.locations import absolute, is_remote
from cytolake.formats.sources.source import Source, public_address, unreadable
from cytolake.notes import Omission

_WILDCARD = re.compile(r"[*?\[]")
_LAKE_MARK = "cytolake.json"
_STUDY_MARK = "pipeline.yaml"


@dataclass
class Listing:
    named: list[Source] = field(default_factory=list)
    """Files that the address names outright."""
    matched: list[Source] = field(default_factory=list)
    """Files whose own names match its pattern."""
    contained: list[Source] = field(default_factory=list)
    """Files in its folders."""
    omissions: list[Omission] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.named or self.matched or self.contained or self.omissions)


def list_address(address: str) -> Listing:
    if not is_remote(address):
        try:
            return _list_local(address)
        except OSError as error:
            raise UsageError(f"{address}: {unreadable(error)}") from None
    from cytolake.formats.sources import remote

    public = public_address(address)
    if public.startswith(("http://", "https://")):
        return Listing(named=[remote.http_source(address)])
    if not public.startswith("s3://"):
        raise UsageError(f"{public}: unknown kind of address. Use a path, s3://, or http(s)://.")
    if source := remote.s3_object(public):
        return Listing(named=[source])
    root = public.rstrip("/")
    if listing := select(remote.s3_objects(root), root, ""):
        return listing
    if wildcard := _WILDCARD.search(root, root.find("/", len("s3://"))):
        root, pattern = root[: root.rfind("/", 0, wildcard.start())], root
        return select(remote.s3_objects(root), root, pattern[len(root) + 1 :])
    return listing


def select(sources: Iterable[Source], root: str, pattern: str) -> Listing:
    """From a flat list of everything below `root`, what a path or pattern under it takes."""
    files = {tuple(source.address[len(root) + 1 :].split("/")): source for source in sources}
    lakes = {path[:-1] for path in files if path[-1] == _LAKE_MARK}
    with_lake = {path[:at] for path in files for at in range(len(path) - 1) if path[at] == "lake"}
    studies = {path[:-1] for path in files if path[-1] == _STUDY_MARK} & with_lake
    closed = lakes | (studies - {()}) | ({("results",)} if () in studies else set())
    wanted = tuple(part for part in pattern.split("/") if part)
    if wanted in files:
        return Listing(named=[files[wanted]])
    if any(path[: len(wanted)] == wanted for path in files):
        wanted = tuple(map(glob.escape, wanted))
    listing = Listing()
    for path, source in files.items():
        if any(map(_is_hidden, path)) or any(path[:at] in closed for at in range(len(path))):
            continue
        if depths := _matching_depths(path, wanted):
            (listing.matched if len(path) in depths else listing.contained).append(source)
    return listing


def _matching_depths(path: tuple[str, ...], pattern: tuple[str, ...]) -> set[int]:
    """The lengths of the path's beginnings that a pattern matches; `**` spans any folders."""
    depths = {0}
    for part in pattern:
        if part == "**" and depths:
            depths = set(range(min(depths), len(path)))
        else:
            depths = {at + 1 for at in depths if at < len(path) and fnmatchcase(path[at], part)}
    return depths


def _is_hidden(name: str) -> bool:
    return (name.startswith(".") and name != "..") or name == "__MACOSX"


def _list_local(address: str) -> Listing:
    listing = Listing()
    path = Path(address).expanduser()
    if path.is_dir():
        listing.contained.extend(_walk(absolute(path), listing.omissions, set(), named=True))
    elif os.path.lexists(path):
        listing.named.extend(_file(_placed(path), listing.omissions))
    elif _WILDCARD.search(address):
        _add_matches(path, listing)
    return listing


def _add_matches(pattern: Path, listing: Listing) -> None:
    # The real folders that a pattern starts with are taken literally, brackets and all.
    root = next(folder for folder in pattern.parents if folder.is_dir())
    parts = [p if p == "**" else re.sub(r"\*+", "*", p) for p in pattern.relative_to(root).parts]
    is_closed = cache(lambda folder: _is_lake(folder) or _is_study(folder))
    visited: set[str] = set()
    for match in sorted(root.glob("/".join(parts))):
        below = match.relative_to(root)
        if any(map(_is_hidden, below.parts)):
            continue
        if any(is_closed(root / folder) for folder in below.parents[:-1]):
            continue
        if match.is_dir():
            listing.contained.extend(_walk(absolute(match), listing.omissions, visited))
        else:
            listing.matched.extend(_file(_placed(match), listing.omissions))


def _placed(path: Path) -> str:
    """A file's absolute address. A link keeps its own name, which is the sample's."""
    return str(Path(absolute(path.parent), path.name))


def _is_lake(folder: Path) -> bool:
    return os.path.lexists(folder / _LAKE_MARK)


def _is_study(folder: Path) -> bool:
    return os.path.lexists(folder / _STUDY_MARK) and (folder / "lake").is_dir()


def _walk(
    top: str, omissions: list[Omission], visited: set[str], *, named: bool = False
) -> Iterator[Source]:
    def note(error: OSError) -> None:
        omissions.append(Omission("file", error.filename, unreadable(error), problem=True))

    for folder, folders, files in os.walk(top, onerror=note, followlinks=True):
        real, study = os.path.realpath(folder), _is_study(Path(folder))
        if real in visited or _is_lake(Path(folder)) or (study and not (named and folder == top)):
            folders.clear()
            continue
        visited.add(real)
        # A study that was written into the very folder it reads still has its files read.
        folders[:] = sorted(
            f for f in folders if not _is_hidden(f) and not (study and f == "results")
        )
        for name in files:
            if not _is_hidden(name):
                yield from _file(folder.rstrip(os.sep) + os.sep + name, omissions)


def _file(address: str, omissions: list[Omission]) -> Iterator[Source]:
    try:
        found = Path(address).stat()
    except OSError as error:
        omissions.append(Omission("file", address, unreadable(error), problem=True))
        return
    if stat.S_ISREG(found.st_mode):
        yield Source(address, found.st_size, f"{found.st_size}-{found.st_mtime_ns}")
    else:
        omissions.append(Omission("file", address, "Not a regular file."))
