"""Which of the files at the user's addresses hold events."""

import re
from collections.abc import Iterable
from os import fspath

from cytolake.errors import InputError, UsageError
from cytolake.formats.locations import Address
from cytolake.formats.sources.archive import list_members
from cytolake.formats.sources.listing import Listing, list_address, select
from cytolake.formats.sources.source import Source, public_address
from cytolake.notes import Omission

FCS_SUFFIXES = (".fcs", ".lmd")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet")
_INSIDE_ARCHIVE = re.compile(r"(.+?\.zip)/(.+)", re.IGNORECASE)


def find_sources(addresses: Iterable[Address]) -> tuple[list[Source], list[Omission]]:
    """The files of events, and every other file with why it was left out; both by address.

    An address is a file, folder, glob, zip archive, `s3://` prefix or glob, or HTTP URL.
    """
    sources: dict[str, Source] = {}
    omissions: dict[str, Omission] = {}
    for address in addresses:
        found = _Found(_list(fspath(address)))
        if not found.sources and not found.omissions:
            raise UsageError(
                f"{public_address(address)}: no files are there (lakes, studies and hidden files "
                "are passed over). Check the address."
            )
        for source in found.sources:
            if sources.setdefault(source.address, source).url != source.url:
                raise UsageError(
                    f"{source.address}: two URLs differ only in their query or credentials, so "
                    "their files cannot be told apart. Download them under different names."
                )
        omissions |= {omission.name: omission for omission in found.omissions}
    return (
        [sources[address] for address in sorted(sources)],
        [omissions[name] for name in sorted(omissions.keys() - sources.keys())],
    )


def source_at(address: Address) -> Source:
    """The one file, of any kind, at a path or URL or inside a zip archive."""
    named = _list(fspath(address)).named
    if not named:
        raise UsageError(f"{public_address(address)}: no such file. Check the address.")
    return named[0]


def _list(address: str) -> Listing:
    if not address:
        raise UsageError("An address is empty. Give a file, folder, glob or URL.")
    inside = _INSIDE_ARCHIVE.fullmatch(address)
    if (listing := list_address(address)) or not inside:
        return listing
    archives = list_address(inside[1]).named
    return select(_members(archives[0]), archives[0].address, inside[2]) if archives else listing


def _members(archive: Source) -> list[Source]:
    with archive.open() as file:
        members = list_members(file, archive.address, archive.size)
    if len({member.path for member in members}) < len(members):
        raise InputError(
            f"{archive.address}: the zip archive holds two files of one name. Unpack it first."
        )
    return [
        Source(
            f"{archive.address}/{m.path}",
            m.size,
            f"{m.size}-{m.crc:08x}",
            archive=archive,
            member=m,
        )
        for m in members
    ]


class _Found:
    """One address's files, sorted into sources and omissions."""

    def __init__(self, listing: Listing) -> None:
        self.sources: list[Source] = []
        self.omissions = list(listing.omissions)
        self._tables: list[Source] = []
        for source in listing.named:
            self._add(source, named=True)
        for source in listing.matched:
            self._add(source, named=source.suffix in TABLE_SUFFIXES)
        for source in listing.contained:
            self._add(source, named=False)
        if any(source.suffix not in TABLE_SUFFIXES for source in self.sources):
            for table in self._tables:
                self._omit(table, "A table beside FCS files; name it outright if it holds events.")
        else:
            self.sources.extend(self._tables)

    def _add(self, source: Source, *, named: bool) -> None:
        try:
            if source.suffix == ".zip":
                self._add_archive(source)
            elif named or source.suffix in FCS_SUFFIXES:
                self.sources.append(source)
            elif source.suffix in TABLE_SUFFIXES:
                self._tables.append(source)
            elif source.starts_as_fcs():
                self.sources.append(source)
            else:
                self._omit(source, "Not an FCS file or an event table.")
        except InputError as error:
            self._omit(source, str(error).removeprefix(f"{source.address}: "), problem=True)

    def _add_archive(self, archive: Source) -> None:
        if archive.member:
            raise InputError("a zip archive inside another is not opened. Unpack the outer one.")
        members = select(_members(archive), archive.address, "").contained
        if not members:
            self._omit(archive, "A zip archive with no files to read.")
        for member in members:
            self._add(member, named=False)

    def _omit(self, source: Source, reason: str, *, problem: bool = False) -> None:
        self.omissions.append(Omission("file", source.address, reason, problem=problem))
