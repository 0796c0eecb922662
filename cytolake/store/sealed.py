"""Named JSON documents under `frozen/`, each sealed with its own key and a SHA-256."""

import hashlib
import json
from dataclasses import dataclass
from typing import Generic, TypeVar

from pydantic import ValidationError

from cytolake.errors import StorageError, UsageError, suggest
from cytolake.settings import Settings
from cytolake.store.bucket import Bucket
from cytolake.store.keys import digest

Document = TypeVar("Document", bound=Settings)

_OPENING = b'{"sha256":"%s",'
_OPENING_BYTES = len(_OPENING % (64 * b"0"))


_KEY, _DOCUMENT = b'"key":', b',"document":'


def sealed(key: str, text: bytes) -> bytes:
    """The key is sealed too, so that one sound document cannot pass for another."""
    rest = _KEY + json.dumps(key).encode() + _DOCUMENT + text + b"}"
    return _opening(rest) + rest


def unsealed(stored: bytes) -> tuple[str, bytes] | None:
    """The key that it was written under and the document's text; None if any byte has changed."""
    rest = stored[_OPENING_BYTES:]
    if not (stored.startswith(_opening(rest)) and rest.startswith(_KEY)):
        return None
    key, _, text = rest.removeprefix(_KEY).partition(_DOCUMENT)
    return json.loads(key), text[:-1]


def _opening(rest: bytes) -> bytes:
    return _OPENING % hashlib.sha256(rest).hexdigest().encode()


@dataclass(frozen=True)
class Shelf(Generic[Document]):
    bucket: Bucket
    folder: str
    model: type[Document]
    noun: str
    remedy: str = "Restore it from a backup, or delete it."

    def key(self, name: str) -> str:
        """A digest, because a user's name may be no safe name for a file."""
        return f"{self.folder}/{digest(name)}.json"

    def files(self) -> list[str]:
        names = self.bucket.names(self.folder)
        return [f"{self.folder}/{name}" for name in names if name.endswith(".json")]

    def read(self, key: str) -> Document | None:
        if (stored := self.bucket.get(key)) is None:
            return None
        own, text = unsealed(bytes(stored)) or (key, b"")
        try:
            return self.model.model_validate_json(text if own == key else b"")
        except ValidationError as error:
            raise StorageError(
                f"{self.bucket.address}/{key}, which holds a {self.noun}, is damaged. {self.remedy}"
            ) from error

    def write(self, key: str, document: Document) -> None:
        self.bucket.put(key, sealed(key, document.model_dump_json().encode()))
        self.bucket.flush([key])

    def find(self, name: str) -> Document | None:
        return self.read(self.key(name))

    def get(self, name: str) -> Document:
        if found := self.find(name):
            return found
        known = [dict(document)["name"] for key in self.files() if (document := self.read(key))]
        remedy = suggest(str(name), known) if known else "Make one first."
        raise UsageError(f"The lake has no {self.noun} {name!r}. {remedy}")

    def freeze(self, name: str, document: Document, *, replace: bool) -> None:
        """Keep a document, unless the name is taken by a different one."""
        earlier = None if replace else self.find(name)
        if earlier is None:
            self.write(self.key(name), document)
        elif earlier != document:
            raise UsageError(
                f"The {self.noun} {name!r} is frozen, and its settings or samples differ from "
                "these. Choose another name, or use --replace (replace=True)."
            )
