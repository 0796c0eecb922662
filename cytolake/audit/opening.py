"""From the lake that a user gives to its bucket."""

from cytolake.errors import UsageError
from cytolake.lake import Lake
from cytolake.store.bucket import Bucket


def bucket_of(lake: object, *, must_exist: bool = False) -> Bucket:
    if not isinstance(lake, Lake):
        raise UsageError(f"Give a lake, as in `cl.Lake('trial.lake')`, not {lake!r}.")
    if must_exist:
        lake.snapshot()  # says so if there is no lake
    return Bucket(lake.address)
