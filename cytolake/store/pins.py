"""Defaults fitted to the data, kept so that new samples do not move old results."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

from cytolake.errors import StorageError
from cytolake.notes import Choice
from cytolake.store.bucket import Bucket
from cytolake.store.keys import digest

Fitted = tuple[Any, list[Choice]]
"""A value that JSON can hold, and the reasons for it."""


@dataclass(frozen=True)
class Pins:
    bucket: Bucket
    refit: bool = False
    context: str = ""
    """A digest of whatever else all of the answers depend on."""
    _refitted: set[str] = field(default_factory=set, compare=False, repr=False)

    def get(self, question: object, fit: Callable[[], Fitted]) -> Fitted:
        """What was fitted when this question was first asked, or last refitted."""
        key = f"frozen/defaults/{digest(question, self.context)}.json"
        stored = None if self.refit and key not in self._refitted else self.bucket.get(key)
        if stored is None:
            value, choices = fit()
            record = {"question": question, "value": value, "choices": list(map(asdict, choices))}
            stored = memoryview(json.dumps(record, indent=1).encode())
            self.bucket.put(key, stored)
            self.bucket.flush([key])
            self._refitted.add(key)
        try:
            record = json.loads(bytes(stored))
            return record["value"], [Choice(**choice) for choice in record["choices"]]
        except (ValueError, KeyError, TypeError) as error:
            raise StorageError(
                f"{self.bucket.address}/{key} is damaged. Restore it, or refit the defaults."
            ) from error
