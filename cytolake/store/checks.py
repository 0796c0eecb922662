"""Checking every byte of a stored array against the digest that names it."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from cytolake.errors import StorageError, some
from cytolake.store.events import StoredEvents, _array_metadata, _metadata

_METADATA = "zarr.json", "values/zarr.json"
_UNREADABLE = (ValueError, KeyError, TypeError, RuntimeError, MemoryError)


@dataclass(frozen=True)
class Damage:
    kind: Literal["missing", "damaged", "swapped"]
    key: str
    """The file or files at fault."""
    holds: str = ""
    """For a swap, the digest of what is there instead."""


def check_array(array: StoredEvents, names: Sequence[str]) -> Damage | None:
    """None if the metadata, every chunk's checksum and the SHA-256 of all values are right."""
    group, values = map(array.key, _METADATA)
    wanted = {
        group: _metadata("group", attributes={"channels": list(names)}),
        values: _array_metadata(array),
    }
    for key, text in wanted.items():
        if (stored := array.bucket.get(key)) is None:
            return Damage("missing", key)
        if stored != text:
            other = described(array)
            found = other and _check_values(*other)
            if other and found is None and other != (array, list(names)):
                return Damage("damaged", f"The lake's record of {array.key('')}")
            return found if found and found.kind == "swapped" else Damage("damaged", key)
    return _check_values(array, names)


def described(array: StoredEvents) -> tuple[StoredEvents, list[str]] | None:
    """The array and its column names as its own metadata give them, if they can be read."""
    group, values = (array.bucket.get(key) or b"" for key in map(array.key, _METADATA))
    try:
        names, facts = json.loads(bytes(group))["attributes"]["channels"], json.loads(bytes(values))
        rows, columns = map(int, facts["shape"])
        dtype = np.dtype(facts["data_type"]).name
        return replace(array, rows=rows, columns=columns, dtype=dtype), list(names)
    except _UNREADABLE:
        return None


def _check_values(array: StoredEvents, names: Sequence[str]) -> Damage | None:
    hashed, faulty = hashlib.sha256(), []
    for number, key in enumerate(array.keys[2:]):
        try:
            hashed.update(array.chunk(number).data)
        except (StorageError, *_UNREADABLE):
            faulty.append(key)
    if faulty:
        # An unreachable lake raises here, and so is not mistaken for a damaged one.
        absent = [key for key in faulty if array.bucket.get(key) is None]
        return Damage("missing", some(absent)) if absent else Damage("damaged", some(faulty))
    hashed.update(json.dumps([array.dtype, list(names)]).encode())
    if hashed.hexdigest() == array.content:
        return None
    return Damage("swapped", array.key("").rstrip("/"), hashed.hexdigest())
