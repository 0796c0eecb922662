"""Reading `pipeline.yaml`, with a line number for each mistake."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from cytolake.errors import UsageError
from cytolake.pipeline.spec import Pipeline
from cytolake.settings import mistakes

LARGEST_FILE = 10_000_000
"""Bytes."""
MOST_VALUES = 500_000
"""Counting each use of a YAML alias."""
DEEPEST_NESTING = 20


def read_pipeline(path: Path) -> Pipeline:
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise UsageError(f"{path} is over {LARGEST_FILE:,} bytes. Is it a pipeline?")
        root = YAML(typ="safe", pure=True).compose(path.read_bytes())
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Name a pipeline.yaml.") from error
    except (YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}" if mark else path
        cause = getattr(error, "problem", None) or str(error).partition("\n")[0]
        raise UsageError(
            f"{place}: this is not valid YAML ({cause}). Indent with spaces, put text that holds "
            "`:` or starts with `{` or `*` in quotes, and save it as UTF-8."
        ) from error
    if not isinstance(root, MappingNode):
        raise UsageError(f"{path} must hold settings, one `key: value` a line, such as `sources:`.")
    data = _without_blanks(_Reader(path).plain(root, depth=0), Pipeline)
    try:
        return Pipeline.model_validate(data)
    except ValidationError as error:
        found = sorted((_line(root, keys), text) for keys, text in mistakes(Pipeline, data, error))
        raise UsageError("\n".join(f"{path}, line {n}: {text}" for n, text in found)) from None


def _without_blanks(data: dict[str, Any], model: type[BaseModel]) -> dict[str, Any]:
    """A setting whose value was deleted takes its default, unless a bare key means something."""
    kept = dict(data)
    for key in data.keys() & model.model_fields.keys():
        kind = model.model_fields[key].annotation
        if data[key] is None and type(None) not in get_args(kind):
            del kept[key]
        elif isinstance(data[key], dict) and isinstance(kind, type) and issubclass(kind, BaseModel):
            kept[key] = _without_blanks(data[key], kind)
    return kept


class _Reader:
    """Keeps scalars as typed, so that the ids `007` and `1.10` survive. Pydantic converts them."""

    def __init__(self, path: Path) -> None:
        self.path, self.values = path, 0

    def plain(self, node: Node, depth: int) -> Any:
        self.values += 1
        if self.values > MOST_VALUES or depth > DEEPEST_NESTING:
            raise self.mistake(
                node, f"over {MOST_VALUES:,} values or {DEEPEST_NESTING} levels. Simplify it."
            )
        start = node.start_mark
        if isinstance(node, ScalarNode) and start.buffer[start.pointer] == "!":
            # YAML would take it for a tag, and `where: ! treated` would lose its negation.
            raise self.mistake(node, "write `not` in a filter. Other text with `!` goes in quotes.")
        if isinstance(node, SequenceNode):
            return [self.plain(item, depth + 1) for item in node.value]
        if not isinstance(node, MappingNode):
            if str(node.tag).endswith(":int") and re.fullmatch(r"0|[1-9]\d{0,18}", node.value):
                return int(node.value)
            return None if str(node.tag).endswith(":null") else node.value
        mapping: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, ScalarNode):
                raise self.mistake(key, "put text that starts with `{` or `[` in quotes.")
            if key.value in mapping:
                raise self.mistake(key, f"`{key.value}` is given twice. Keep one.")
            mapping[key.value] = self.plain(value, depth + 1)
        return mapping

    def mistake(self, node: Node, text: str) -> UsageError:
        return UsageError(f"{self.path}, line {node.start_mark.line + 1}: {text}")


def _line(node: Node, keys: Sequence[str | int]) -> int:
    marked = node
    for key in keys:
        if isinstance(node, MappingNode):
            marked, node = next(pair for pair in node.value if pair[0].value == key)
        else:
            marked = node = node.value[key]
    return int(marked.start_mark.line) + 1
