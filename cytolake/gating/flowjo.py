"""A FlowJo 10 workspace: its groups, its samples, and which of them a file is."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import cached_property
from urllib.parse import unquote
from xml.etree.ElementTree import Element

from cytolake.errors import InputError, counted, some, suggest
from cytolake.formats.recording import Header
from cytolake.gating.flowjo_gates import Display, Path, populations_under, read_gate, short_names
from cytolake.gating.hierarchy import Hierarchy, arrange, check_count
from cytolake.gating.markup import attribute, child

_ACQUISITION = ("$DATE", "$BTIM", "$WELLID")
"""Keywords in which two acquisitions with one file name differ."""


class Listed:
    """A sample as the workspace lists it."""

    def __init__(self, element: Element) -> None:
        self.element, self.node = element, child(element, "SampleNode")
        self.id = self.node.get("sampleID")
        self.location = _parts(unquote(child(element, "DataSet").get("uri", "")))
        self.keywords = {
            keyword.get("name", "").upper(): keyword.get("value", "").strip()
            for keyword in element.iterfind("Keywords/Keyword")
        }
        self.populations = _populations(self.node)

    def agreement(self, keywords: Mapping[str, str]) -> list[bool]:
        """For each keyword on the acquisition that both have, whether it is equal."""
        pairs = [(self.keywords.get(key), keywords.get(key, "").strip()) for key in _ACQUISITION]
        return [ours.casefold() == theirs.casefold() for ours, theirs in pairs if ours and theirs]


class Workspace:
    """The gates of one group or, without one, of all samples but the compensation controls."""

    def __init__(self, root: Element, group: str | None) -> None:
        self.group = group
        self.groups = {attribute(node, "name"): node for node in root.iterfind("Groups/GroupNode")}
        if group is not None and group not in self.groups:
            raise InputError(f"It has no group {group!r}. {suggest(group, self.groups)}")
        self.samples = [Listed(sample) for sample in root.iterfind("SampleList/Sample")]
        if group is None:
            controls = self._ids("Compensation")
            tests = [s for s in self.samples if s.id not in controls and s.populations]
            self.members = tests or self.samples
        else:
            inside = self._ids(group)
            self.members = [sample for sample in self.samples if sample.id in inside]
        self.template = {} if group is None else _populations(self.groups[group])

        trees = [sample.populations for sample in self.members if sample.populations]
        uses = Counter(frozenset(tree) for tree in trees)
        usual = max(trees, key=lambda t: (uses[frozenset(t)], len(t)), default=self.template)
        check_count(len(usual))
        self.names = short_names(list(usual))
        """Of the gates in the commonest tree, which are the populations."""
        self.unusual = sorted({"/".join(p) for tree in trees for p in tree if p not in usual})
        self._by_name = defaultdict(list)
        for sample in self.samples:
            for name in {sample.location[-1], _parts(sample.keywords.get("$FIL", ""))[-1]} - {""}:
                self._by_name[name].append(sample)

    def find(self, address: str, header: Header) -> list[Listed]:
        """The entries that fit a file best: by its name, or else by its `$FIL`."""
        location, written = _parts(address), _parts(header.keywords.get("$FIL", ""))[-1]

        def fit(sample: Listed) -> tuple[int, ...] | None:
            agreement = sample.agreement(header.keywords)
            shared = _shared_ending(location, sample.location)
            as_long = sample.node.get("count") == str(header.events)
            # Some instruments write one $FIL into all files, so alone it proves little.
            if not all(agreement) or not (shared or as_long or len(agreement) > 1):
                return None
            return shared > 0, as_long, shared, sample.id in self._member_ids

        named = [*self._by_name.get(location[-1], ()), *self._by_name.get(written, ())]
        fits = {sample: found for sample in named if (found := fit(sample))}
        best = max(fits.values(), default=None)
        return [sample for sample in fits if fits[sample] == best]

    def gates_for(self, address: str, header: Header) -> Hierarchy:
        found = self.find(address, header)
        if not found:
            return self._for_unlisted(address)
        if self.group is not None and found[0].id not in self._member_ids:
            raise InputError(f"It is not in the group {self.group!r}. Add it, or give its group.")
        options = {self._read(sample.populations, Display.of(sample.element)) for sample in found}
        if len(options) > 1:
            raise InputError(
                f"It fits {counted(len(found), 'sample')} of the workspace, whose gates differ. "
                "Remove the others from the workspace, or give a `group` that holds only one."
            )
        return options.pop()

    def _for_unlisted(self, address: str) -> Hierarchy:
        if self.template and self.members:
            if isinstance(self._group_gates, str):
                raise InputError(self._group_gates)
            return self._group_gates
        name = _parts(address)[-1]
        cause = "The workspace has no sample with its file name or $FIL."
        if name in self._by_name:
            cause = "The workspace's sample of that name is another acquisition."
        gated = [name for name, node in self.groups.items() if _populations(node)]
        remedy = f", or give it a group's gates with `group`: {some(gated)}" if gated else ""
        raise InputError(f"{cause} Add it in FlowJo{remedy}.")

    @cached_property
    def _group_gates(self) -> Hierarchy | str:
        """On the scales that most of the group's samples have; or why there are none."""
        try:
            options = Counter(
                self._read(self.template, Display.of(sample.element, for_other_files=True))
                for sample in self.members
            )
        except InputError as error:
            return str(error)
        if len({tuple(a.matrix for gate in gates for a in gate.axes) for gates in options}) > 1:
            return (
                f"The workspace lacks it, and the samples of {self.group!r} have different "
                "matrices. Add it in FlowJo, with its matrix."
            )
        return options.most_common(1)[0][0]

    @cached_property
    def _member_ids(self) -> set[str | None]:
        return {sample.id for sample in self.members}

    def _ids(self, group: str) -> set[str | None]:
        references = self.groups[group].iter("SampleRef") if group in self.groups else ()
        return {reference.get("sampleID") for reference in references}

    def _read(self, populations: Mapping[Path, Element], display: Display) -> Hierarchy:
        if lacking := [repr(name) for path, name in self.names.items() if path not in populations]:
            raise InputError(
                f"The workspace does not give it {some(lacking)}, which most samples have. "
                "Copy the gates to it in FlowJo, or give the `group` of its own panel."
            )
        return arrange(read_gate(p, populations[p], display, self.names) for p in self.names)


def _populations(node: Element) -> dict[Path, Element]:
    found = list(populations_under(node))
    if twice := [path for path, uses in Counter(path for path, _ in found).items() if uses > 1]:
        raise InputError(f"Two gates are both {'/'.join(twice[0])!r}. Rename one in FlowJo.")
    return dict(found)


def _parts(address: str) -> list[str]:
    """Folders and name, as Windows and macOS compare them, without the `.fcs`."""
    plain = unicodedata.normalize("NFC", address).strip().casefold()
    return re.split(r"[/\\]", plain.removesuffix(".fcs"))


def _shared_ending(ours: list[str], theirs: list[str]) -> int:
    pairs = list(zip(reversed(ours), reversed(theirs), strict=False))
    return next((n for n, (a, b) in enumerate(pairs) if a != b), len(pairs))
