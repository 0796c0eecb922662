"""Filters on the samples table, such as `arm == 'treated' and age > 40`.

A filter is parsed and interpreted, never run as code.
"""

import ast
import operator
import re
from collections.abc import Callable
from functools import reduce
from typing import Any

import pandas as pd

from cytolake.errors import UsageError, suggest

LONGEST_FILTER = 1_000_000
"""Characters: enough to list every id of a large lake."""

_COMPARISONS: dict[type[ast.cmpop], Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_TOKENS = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`|[&|]""")
_GRAMMAR = (
    "Compare columns with ==, !=, <, <=, >, >=, `in [...]` or `is None`; join with and, or, not; "
    "put text in quotes, and column names with spaces in `backticks`."
)


def matching(table: pd.DataFrame, where: str) -> pd.Index:
    """The ids of the rows that pass. A comparison with a missing value does not pass."""
    if len(where) > LONGEST_FILTER:
        raise UsageError(f"A filter may have at most {LONGEST_FILTER:,} characters. Shorten it.")
    try:
        passed = _Filter(table.reset_index()).truth_of(where)
    except (SyntaxError, RecursionError, MemoryError) as error:
        raise UsageError(f"Cannot read the filter {where[:200]!r}. {_GRAMMAR}") from error
    return table.index[passed.fillna(False).to_numpy(bool)]


class _Filter:
    def __init__(self, table: pd.DataFrame) -> None:
        self.table = table
        self.quoted: dict[str, str] = {}

    def truth_of(self, text: str) -> pd.Series:
        return self.truth(ast.parse(_TOKENS.sub(self.as_python, text).strip(), mode="eval").body)

    def as_python(self, token: re.Match[str]) -> str:
        if token[0].startswith("`"):
            name = f"_quoted_{len(self.quoted)}"
            self.quoted[name] = token[0].strip("`")
            return name
        return {"&": " and ", "|": " or "}.get(token[0], token[0])

    def truth(self, node: ast.expr) -> pd.Series:
        match node:
            case ast.BoolOp(op=join, values=parts):
                combine = operator.and_ if isinstance(join, ast.And) else operator.or_
                return reduce(combine, map(self.truth, parts))
            case ast.UnaryOp(op=ast.Not() | ast.Invert(), operand=part):
                return ~self.truth(part)
            case ast.Compare(left=first, ops=signs, comparators=rest):
                terms = [self.term(term) for term in (first, *rest)]
                return reduce(operator.and_, map(_compare, terms, signs, terms[1:]))
            case ast.Name():
                return _compare(self.term(node), ast.Eq(), True)
        raise SyntaxError

    def term(self, node: ast.expr) -> Any:
        if not isinstance(node, ast.Name):
            try:
                return ast.literal_eval(node)
            except (ValueError, TypeError) as error:
                raise SyntaxError from error
        name = self.quoted.get(node.id, node.id)
        if name not in self.table:
            raise UsageError(
                f"The filter names {name!r}, which is not a column of the samples table. "
                f"{suggest(name, self.table.columns)} Text goes in quotes."
            )
        return self.table[name]


def _compare(left: Any, sign: ast.cmpop, right: Any) -> pd.Series:
    column, other = (left, right) if isinstance(left, pd.Series) else (right, left)
    if not isinstance(column, pd.Series):
        raise SyntaxError
    if isinstance(sign, ast.Is | ast.IsNot) and other is None:
        return (column.isna() == isinstance(sign, ast.Is)).astype("boolean")
    if isinstance(sign, ast.In | ast.NotIn) and isinstance(right, list | tuple | set):
        for value in right:
            _check_kinds(column, value)
        result = column.isin(right) == isinstance(sign, ast.In)
    elif type(sign) in _COMPARISONS:
        _check_kinds(column, other)
        result = _COMPARISONS[type(sign)](left, right)
    else:
        raise SyntaxError
    unknown = column.isna() | (other.isna() if isinstance(other, pd.Series) else False)
    return result.astype("boolean").mask(unknown)


def _check_kinds(column: pd.Series, other: Any) -> None:
    """Text never equals a number, and saying so beats returning no samples."""
    holds_numbers = pd.api.types.is_numeric_dtype(column)
    if isinstance(other, pd.Series):
        is_number = pd.api.types.is_numeric_dtype(other)
    elif isinstance(other, str | int | float):
        is_number = not isinstance(other, str)
    else:
        raise SyntaxError
    if holds_numbers != is_number:
        remedy = "a number, without quotes" if holds_numbers else "text in quotes"
        raise UsageError(
            f"The column {column.name!r} holds {'numbers' if holds_numbers else 'text'}. "
            f"Compare it with {remedy}."
        )
