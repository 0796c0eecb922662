"""Writing `pipeline.yaml`: anew with comments, or in place with the user's kept."""

import io
import json
import os
import shutil
import textwrap
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import CommentMark
from ruamel.yaml.tokens import CommentToken

from cytolake.pipeline.spec import Pipeline

_WIDTH = 100
_HEADING = (
    "# Run this file with `cytolake run pipeline.yaml`. Edit it freely: when `prepare` changes,\n"
    "# the values that were fitted for it and that you have not edited are fitted again.\n"
)
_FIRST = ("title", "lake", "sources")
_SHOWN_EVEN_IF_EMPTY = ("exclude",)


def write_pipeline(pipeline: Pipeline, path: Path) -> None:
    data = _without_empty(pipeline.as_data())
    ordered = {key: data[key] for key in (*_FIRST, *data) if key in data}
    _save(path, _HEADING + _commented(pipeline, ordered, depth=0))


def update_pipeline(before: Pipeline, after: Pipeline, path: Path) -> None:
    """Change in the file just what differs between the two."""
    # As text, since ruamel would keep Windows line ends inside comments.
    document = _yaml().load(path.read_text(json.detect_encoding(path.read_bytes())))
    _update(document, _without_empty(before.as_data()), _without_empty(after.as_data()))
    _save(path, _dump(document))


def _commented(model: BaseModel, data: dict[str, Any], depth: int) -> str:
    text = ""
    for key, value in data.items():
        meaning = type(model).model_fields[key].description or ""
        lines = textwrap.wrap(meaning, _WIDTH - 2 - 2 * depth)
        text += "\n" * (depth == 0) + "".join(f"# {line}\n" for line in lines)
        inner = getattr(model, key)
        if isinstance(inner, BaseModel) and value and key not in ("chosen", "transform"):
            text += f"{key}:\n" + textwrap.indent(_commented(inner, value, depth + 1), "  ")
        else:
            text += _dump({key: _styled(value, key)})
    return text


def _update(document: CommentedMap, before: dict[str, Any], after: dict[str, Any]) -> None:
    for key in [key for key in document if key in before and key not in after]:
        below, place = _cut_comments(document, key), list(document).index(key)
        del document[key]
        if place:
            _paste_comments(document, list(document)[place - 1], below)
    for key, value in after.items():
        if value == before.get(key):
            continue
        if key not in document and "chosen" in list(document)[1:]:  # which stays at the end
            place = list(document).index("chosen")
            below = _cut_comments(document, list(document)[place - 1])
            document.insert(place, key, None)
        else:
            below = _cut_comments(document, key)
        written = document.get(key)
        if isinstance(value, dict) and isinstance(written, CommentedMap):
            _update(written, before.get(key, {}), value)
        elif isinstance(value, list) and isinstance(written, list):
            kept = len(before.get(key, []))
            if kept == len(written) and value[:kept] == before.get(key):
                written.extend(value[kept:])  # with the comments among them
            else:
                written[:] = value
        else:
            document[key] = _styled(value, key)
        _paste_comments(document, key, below)


def _comment_slot(holder: Any, key: Any) -> tuple[list[Any], int]:
    """Where ruamel keeps the comments below an entry: with the last value inside it."""
    while isinstance(inner := holder[key], CommentedMap | CommentedSeq):
        if not inner or inner.fa.flow_style():
            break
        holder, key = inner, list(inner)[-1] if isinstance(inner, dict) else len(inner) - 1
    return holder.ca.items.setdefault(key, [None] * 4), 2 if isinstance(holder, dict) else 0


def _cut_comments(document: dict[str, Any], key: str) -> str:
    """The lines below an entry, which belong to the next one. Its own line keeps its comment."""
    if key not in document:
        return ""
    slots, slot = _comment_slot(document, key)
    if slots[slot] is None:
        return ""
    own, _, below = slots[slot].value.partition("\n")
    slots[slot] = CommentToken(f"{own}\n", slots[slot].start_mark) if own else None
    return str(below)


def _paste_comments(document: dict[str, Any], key: str, below: str) -> None:
    if below:
        slots, slot = _comment_slot(document, key)
        own = slots[slot] or CommentToken("\n", CommentMark(0))
        slots[slot] = CommentToken(own.value + below, own.start_mark)


def _without_empty(data: dict[str, Any]) -> dict[str, Any]:
    """A metric with no parameters is still asked for, so only whole blocks are thinned."""
    kept = {k: v for k, v in data.items() if v not in ({}, []) or k in _SHOWN_EVEN_IF_EMPTY}
    if "prepare" in kept:
        kept["prepare"] = _without_empty(kept["prepare"])
    return kept


def _styled(value: Any, key: str) -> Any:
    """Lists go on one line, apart from lists of paths."""
    if isinstance(value, dict):
        return CommentedMap((name, _styled(inner, name)) for name, inner in value.items())
    if isinstance(value, list):
        value = CommentedSeq(value)
        if key not in ("sources", "samples"):
            value.fa.set_flow_style()
    return value


def _yaml() -> YAML:
    yaml = YAML()
    yaml.preserve_quotes = True
    yaml.width = _WIDTH
    yaml.indent(mapping=2, sequence=4, offset=2)
    return yaml


def _dump(document: Any) -> str:
    text = io.StringIO()
    _yaml().dump(document, text)
    return text.getvalue()


def _save(path: Path, text: str) -> None:
    """Whole or not at all, since the file may hold a user's edits."""
    path = path.resolve()
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    partial.write_text(text, encoding="utf-8")
    if path.exists():
        shutil.copymode(path, partial)
    partial.replace(path)
