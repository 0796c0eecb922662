"""Which samples a name in a sheet stands for."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from cytolake.formats.cells import tidy

SUFFIX = re.compile(r"\.(?:fcs|lmd|csv|tsv|txt|parquet|pq)(?=#|$)", re.IGNORECASE)

Trail = tuple[str, ...]
"""A file's stem and then its folders, innermost first, in lower case."""


class FileIndex:
    """Finds samples by the ends of their addresses, or by their ids."""

    def __init__(self, names: Mapping[str, Sequence[str]]) -> None:
        self.addresses = {key: called[0] for key, called in names.items()}
        self._by_id: dict[str, list[str]] = defaultdict(list)
        # The beginning of a trail -> the next folder outward, if any -> samples.
        self._by_trail: dict[Trail, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        self._folders: set[tuple[int, str]] = set()
        for key, (address, *ids) in names.items():
            for sample_id in ids:
                self._by_id[_folded(sample_id)].append(key)
            stem, *folders = _trail(address)
            self._folders.update(enumerate(folders, 1))
            for alias in dict.fromkeys([stem, _trail(self.file_of(key))[0], _unpadded(stem)]):
                for depth, folder in enumerate([*folders, ""]):
                    self._by_trail[(alias, *folders[:depth])][folder].append(key)

    def file_of(self, key: str) -> str:
        """A sample's address without the `#part` of a data set."""
        return re.sub(rf"({SUFFIX.pattern})#[^/\\]*$", r"\1", self.addresses[key], flags=re.I)

    def find(self, cells: Iterable[str], *, files_first: bool) -> dict[str, list[str]]:
        """The samples that each distinct cell of a column fits.

        With `files_first`, a cell is taken for an id only if it fits no file.
        """
        trails = {cell: _trail(cell) for cell in cells if cell}
        listed = {pair for trail in trails.values() for pair in enumerate(trail[1:], 1)}
        found = {}
        for cell, trail in trails.items():
            keys = self._closest(cell, self._fitting(trail, listed))
            if not (keys and files_first):
                keys = list(dict.fromkeys(keys + self._by_id.get(_folded(cell), [])))
            found[cell] = keys
        return found

    def _fitting(self, trail: Trail, listed: set[tuple[int, str]]) -> list[str]:
        """The files that share most of a trail, unless they are known to lie elsewhere.

        Sheets outlive moves, so `D:/raw/a.fcs` fits `/data/a.fcs`. But `paris/a.fcs` does not
        fit `lyon/a.fcs` if there are files in `paris`, or if the sheet lists `lyon` too.
        """
        for depth in range(len(trail), 0, -1):
            if outward := self._by_trail.get(trail[:depth]):
                if depth == len(trail):
                    return [key for keys in outward.values() for key in keys]
                if (depth, trail[depth]) in self._folders:
                    return []
                moved = (keys for folder, keys in outward.items() if (depth, folder) not in listed)
                return [key for keys in moved for key in keys]
        return []

    def _closest(self, cell: str, keys: list[str]) -> list[str]:
        """Suffix, leading zeros and letter case count only where they tell files apart."""
        if len(keys) < 2:
            return keys
        typed = _last_part(cell)
        for spelling in (_stem, _folded, lambda name: SUFFIX.sub("", name)):
            wanted = spelling(typed)
            alike = [key for key in keys if spelling(_last_part(self.addresses[key])) == wanted]
            keys = alike or keys
        return keys


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", tidy(name)).casefold()


def _last_part(path: str) -> str:
    return tidy(re.split(r"[/\\]", path)[-1])


def _stem(name: str) -> str:
    """Without its suffix, and with the well `#A01` as `#a1`."""
    return re.sub(r"(#[a-z])0(?=\d$)", r"\1", SUFFIX.sub("", _folded(name)).strip())


def _unpadded(stem: str) -> str:
    """A spreadsheet turns 007 into 7."""
    return stem.lstrip("0") if stem.isdecimal() and stem.strip("0") else stem


def _trail(path: str) -> Trail:
    *folders, name = re.split(r"[/\\]", _folded(path))
    return (_stem(name), *(folder for folder in reversed(folders) if folder.strip(".")))
