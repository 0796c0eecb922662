"""Every file under `frozen/`, whoever wrote it. Each must carry or be named by its digest."""

import hashlib
import re
from collections.abc import Iterator

from cytolake.audit.watch.records import Finding
from cytolake.store.bucket import Bucket
from cytolake.store.sealed import unsealed

_REMEDY = "Restore it from a backup, or delete it and make it again."


def frozen_keys(bucket: Bucket, folder: str = "frozen") -> Iterator[str]:
    """Of the files and the `.zarr` arrays at any depth. No folder has a dot in its name."""
    for name in bucket.names(folder):
        key = f"{folder}/{name}"
        if "." not in name and bucket.get(key) is None:
            yield from frozen_keys(bucket, key)
        elif not name.startswith("."):
            yield key


def check_file(bucket: Bucket, key: str) -> Finding | None:
    if (found := bucket.get(key)) is None:
        return None  # It has gone since it was listed.
    if key.endswith(".json"):
        own, _ = unsealed(bytes(found)) or (None, b"")
        if own == key:
            return None
        if own:
            return Finding(kind="swapped", name=key, detail=f"It holds {own} instead. {_REMEDY}")
    elif named := re.search(r"/([0-9a-f]{32,64})\.\w+$", key):
        if hashlib.sha256(found).hexdigest().startswith(named[1]):
            return None
    else:
        detail = "It has no digest, as cytolake's own files do. Move it out of the lake."
        return Finding(kind="damaged", name=key, detail=detail)
    return Finding(kind="damaged", name=key, detail=f"It does not match its SHA-256. {_REMEDY}")
