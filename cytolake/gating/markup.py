"""XML as plain elements, without namespaces, DTDs or entities, and within stated limits."""

import math
from collections.abc import Mapping
from typing import TypeVar
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from cytolake.errors import InputError, suggest
from cytolake.formats.sources.source import Source

MAX_BYTES = 500_000_000
MAX_ELEMENTS = 3_000_000
MAX_DEPTH = 200
_UNREAD = {"Graph", "LayoutEditor", "TableEditor", "Cytometers", "Exports", "Experiment"}
"""Most of a workspace is about its windows."""
_REMEDY = "Give a Gating-ML 2.0 file or a FlowJo 10 workspace (.wsp)."

Value = TypeVar("Value")


def read_xml(source: Source) -> Element:
    if source.size > MAX_BYTES:
        raise InputError(f"It is larger than {MAX_BYTES // 10**6} MB. Save fewer samples in it.")
    tree, parser = _Tree(), expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = tree.start, tree.end
    parser.CharacterDataHandler = tree.text
    parser.StartDoctypeDeclHandler = _refuse_doctype
    with source.open() as file:
        piece = file.read(1 << 20).lstrip()
        if piece.startswith(b"PK"):
            raise InputError("It is an archive, such as FlowJo's .acs. Give the .wsp inside it.")
        try:
            while piece:
                parser.Parse(piece)
                piece = file.read(1 << 20)
            parser.Parse(b"", True)
        except InputError:
            raise
        except (expat.ExpatError, LookupError, ValueError) as error:
            raise InputError(f"It is not whole, well-formed XML ({error}). {_REMEDY}") from None
    return tree.builder.close()


def _refuse_doctype(*_: object) -> None:
    raise InputError("It has a DOCTYPE, which no gating file needs. Remove that declaration.")


class _Tree:
    def __init__(self) -> None:
        self.builder = TreeBuilder()
        self.depth = self.elements = self.unread = 0

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise InputError(f"Its elements are nested over {MAX_DEPTH} deep. {_REMEDY}")
        if self.unread or tag in _UNREAD:
            self.unread += 1
            return
        self.elements += 1
        if self.elements > MAX_ELEMENTS:
            raise InputError(f"It has over {MAX_ELEMENTS:,} elements. Save fewer samples in it.")
        local = {key.rpartition(":")[2]: value for key, value in attributes.items()}
        self.builder.start(tag.rpartition(":")[2], local)

    def end(self, tag: str) -> None:
        self.depth -= 1
        if self.unread:
            self.unread -= 1
        else:
            self.builder.end(tag.rpartition(":")[2])

    def text(self, text: str) -> None:
        if not self.unread and not text.isspace():
            self.builder.data(text)


def child(element: Element, path: str) -> Element:
    if (found := element.find(path)) is None:
        raise InputError(f"<{element.tag}> lacks <{path}>. Export the gates again.")
    return found


def attribute(element: Element, name: str) -> str:
    if (found := element.get(name)) is None:
        raise InputError(f"<{element.tag}> lacks `{name}`. Export the gates again.")
    return found


def number(element: Element, name: str | None = "value", default: float | None = None) -> float:
    """An attribute or, for the name None, the text. One with a default may be absent."""
    if name and default is not None and name not in element.attrib:
        return default
    text = attribute(element, name) if name else element.text or ""
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not (math.isfinite(value) or value == default):
        raise InputError(
            f"<{element.tag}> has {text[:30]!r} for `{name or 'its text'}`. Write a finite number, "
            "with a decimal point."
        )
    return value


def numbers(element: Element, tag: str = "coordinate") -> tuple[float, ...]:
    return tuple(number(inner) for inner in element.iterfind(tag))


def flag(element: Element, name: str, *, default: bool = False) -> bool:
    return element.get(name, str(default)).strip().lower() in ("true", "1")


def referred(name: str, known: Mapping[str, Value], kind: str) -> Value:
    if name not in known:
        remedy = suggest(name, known) if known else "Export the gates again."
        raise InputError(f"It refers to the {kind} {name!r}, which is not defined. {remedy}")
    return known[name]


def unsupported(kind: str, name: str, supported: str) -> InputError:
    return InputError(f"The {kind} {name!r} is not supported. Use {supported} instead.")
