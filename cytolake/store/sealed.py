"""Named JSON documents under `frozen/`, each beside the SHA-256 of its own text."""

import hashlib
from dataclasses import dataclass
from typing import Generic, TypeVar

from pydantic import ValidationError

from cytolake.errors import StorageError, UsageError, suggest
from cytolake.settings import Settings
from cytolake.store.bucket import Bucket
from cytolake.store.keys import digest

Document = TypeVar("Document", bound=Settings)

_OPENING = b'{"sha256":"%s","document":'
_OPENING_BYTES = len(_OPENING % (64 * b"0"))


def _sealed(text: bytes) -> bytes:
    return _OPENING % hashlib.sha256(text).hexdigest().encode() + text + b"}"


def unsealed(stored: bytes) -> bytes | None:
    """The document's text, or None if any byte has changed."""
    text = stored[_OPENING_BYTES:-1]
    return text if _sealed(text) == stored else None


@dataclass(frozen=True)
class Shelf(Generic[Document]):
    bucket: Bucket
    folder: str
    model: type[Document]
    noun: str

    def key(self, name: str) -> str:
        """A digest, because a user's name may be no safe name for a file."""
        return f"{self.folder}/{digest(name)}.json"

    def files(self) -> list[str]:
        names = self.bucket.names(self.folder)
        return [f"{self.folder}/{name}" for name in names if name.endswith(".json")]

    def read(self, key: str) -> Document | None:
        if (stored := self.bucket.get(key)) is None:
            return None
        try:
            return self.model.model_validate_json(unsealed(bytes(stored)) or b"")
        except ValidationError as error:
            raise StorageError(
                f"{self.bucket.address}/{key}, which holds a {self.noun}, is damaged. "
                "Restore it from a backup, or delete it."
            ) from error

    def write(self, key: str, document: Document) -> None:
        self.bucket.put(key, _sealed(document.model_dump_json().encode()))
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
