"""The file that marks a folder as a lake and gives its format."""

import json

from cytolake.errors import StorageError, UsageError
from cytolake.store.bucket import Bucket

FORMAT = 1
_KEY = "cytolake.json"


def is_lake(bucket: Bucket) -> bool:
    """Whether a lake is there. One that this version cannot read is refused."""
    stamp = bucket.get(_KEY)
    if stamp is None:
        return False
    try:
        found = int(json.loads(bytes(stamp))["format"])
    except (ValueError, KeyError, TypeError) as error:
        raise StorageError(
            f"{bucket.address}/{_KEY} is damaged. Restore it from a backup."
        ) from error
    if found > FORMAT:
        raise StorageError(
            f"The lake at {bucket.address} has format {found}, and this cytolake reads formats "
            f"up to {FORMAT}. Upgrade cytolake."
        )
    return True


def make_lake(bucket: Bucket) -> None:
    """Stamp an empty folder as a lake, unless it is one."""
    bucket.create()
    # Listed first: whoever else is making this lake writes the stamp before anything else.
    others = [name for name in bucket.names() if not name.startswith(".") and name != "lost+found"]
    if is_lake(bucket):
        return
    if others:
        raise UsageError(
            f"{bucket.address} is not a lake, and it holds other files. Name a new or empty folder."
        )
    bucket.put(_KEY, json.dumps({"format": FORMAT}).encode())
    bucket.flush([_KEY])
