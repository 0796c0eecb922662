"""Metadata from file names, by patterns such as `{subject}_day{visit}.fcs`."""

import functools
import re

from cytolake.errors import InputError, UsageError
from cytolake.formats.cells import tidy
from cytolake.formats.controls import control_kind
from cytolake.formats.file_names import SUFFIX


def from_pattern(pattern: str, file_name: str) -> dict[str, str] | None:
    """A name's fields; None if it does not fit. Letter case and the suffix do not count.

    A pattern with slashes takes in that many folders. Where a name has more separators than
    the pattern, they go to the field written `{subject*}`, or else to a bare `*`, which skips
    text. With neither, the name is ambiguous and raises `InputError`.
    """
    literals, fields = _parse(pattern)
    depth = "".join(literals).count("/") + 1
    name = SUFFIX.sub("", "/".join(re.split(r"[/\\]", tidy(file_name))[-depth:]))
    early = _cut_early(name, literals)
    late = _mirrored(_cut_early(name[::-1], _mirrored(literals)))
    if not early:
        return None
    if early != late:
        starred = [at for at, field in enumerate(fields) if field.endswith("*")]
        if not starred and control_kind(name, None):
            return None
        if not starred:
            field, short, long = next(
                cuts for cuts in zip(fields, early, late, strict=True) if cuts[1] != cuts[2]
            )
            raise InputError(
                f"{file_name}: under the pattern {pattern!r}, {field} could be {short!r} or "
                f"{long!r}. Put a star on the field that contains the separator: {{{field}*}}."
            )
        wide = max(starred, key=lambda at: (fields[at] != "*", at))
        start = sum(map(len, early[:wide] + literals[: wide + 1]))
        stop = len(name) - sum(map(len, late[wide + 1 :] + literals[wide + 1 :]))
        early = [*early[:wide], name[start:stop], *late[wide + 1 :]]
    return {f.rstrip("*"): value for f, value in zip(fields, early, strict=True) if f != "*"}


@functools.lru_cache(maxsize=16)
def _parse(pattern: str) -> tuple[list[str], list[str]]:
    """The literal texts, and the fields between them."""
    pieces = re.split(r"\{([^{}*]+\*?)\}|\*", SUFFIX.sub("", tidy(pattern).replace("\\", "/")))
    literals, fields = pieces[::2], [field or "*" for field in pieces[1::2]]
    names = [field.rstrip("*") for field in fields if field != "*"]
    if not names or len(set(names)) < len(names) or re.search("[{}]", "".join(literals)):
        raise UsageError(
            f"The pattern {pattern!r} must name each field once, in braces: "
            "'{subject}_day{visit}.fcs'."
        )
    if not all(literals[1:-1]):
        raise UsageError(
            f"The pattern {pattern!r} has two fields with nothing between them, so a name could "
            "be cut anywhere. Put the text that separates them in the pattern."
        )
    return literals, fields


def _cut_early(name: str, literals: list[str]) -> list[str]:
    """The texts between the literals, each as short as it can be; none if they do not fit."""
    first, *middle, last = map(re.escape, literals)
    # Atomic groups keep a name that does not fit from taking exponential time.
    fields = "".join(f"(?>([^/]+?){literal})" for literal in middle)
    found = re.fullmatch(f"{first}{fields}([^/]+){last}", name, re.IGNORECASE)
    return list(found.groups()) if found else []


def _mirrored(texts: list[str]) -> list[str]:
    return [text[::-1] for text in reversed(texts)]
