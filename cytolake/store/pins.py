"""Defaults fitted to the data, kept so that new samples do not move old results."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from pydantic import ConfigDict

from cytolake.notes import Choice
from cytolake.settings import Settings
from cytolake.store.bucket import Bucket
from cytolake.store.keys import digest
from cytolake.store.sealed import Shelf

Fitted = tuple[Any, list[Choice]]
"""A value that JSON can hold, and the reasons for it."""


class _Pin(Settings):
    model_config = ConfigDict(allow_inf_nan=True, ser_json_inf_nan="constants")

    question: Any
    value: Any
    choices: list[Choice]


@dataclass(frozen=True)
class Pins:
    bucket: Bucket
    refit: bool = False
    context: str = ""
    """A digest of whatever else all of the answers depend on."""
    _refitted: set[str] = field(default_factory=set, compare=False, repr=False)

    def get(self, question: object, fit: Callable[[], Fitted]) -> Fitted:
        """What was fitted when this question was first asked, or last refitted."""
        remedy = "Restore it, or refit the defaults."
        shelf = Shelf(self.bucket, "frozen/defaults", _Pin, "fitted default", remedy)
        key = f"{shelf.folder}/{digest(question, self.context)}.json"
        pin = None if self.refit and key not in self._refitted else shelf.read(key)
        if pin is None:
            value, choices = fit()
            # Through JSON, so that the first answer has the types that later ones will have.
            question, value = json.loads(json.dumps([question, value]))
            pin = _Pin(question=question, value=value, choices=choices)
            shelf.write(key, pin)
            self._refitted.add(key)
        return pin.value, pin.choices
