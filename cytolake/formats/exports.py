"""Tables for people to open in a spreadsheet."""

import codecs
import re
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

# A spreadsheet would run text that starts like this as a formula.
_FORMULA = r"^([\t\r]|\s*[=+\-@])"


def write_csv(table: pa.Table, path: Path) -> None:
    """UTF-8 that Excel recognises, with an apostrophe before text that looks like a formula."""
    columns = [
        pc.replace_substring_regex(column, _FORMULA, r"'\1") if _is_text(column.type) else column
        for column in table.columns
    ]
    names = [re.sub(_FORMULA, r"'\1", name) for name in table.column_names]
    with path.open("wb") as file:
        file.write(codecs.BOM_UTF8)
        csv.write_csv(pa.Table.from_arrays(columns, names), file)


def _is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))
