"""What is wrong with a file, said before its address is known."""

from collections.abc import Iterator
from contextlib import contextmanager

from cytolake.errors import InputError

EXPORT_AGAIN = "Export it again from the acquisition software."


class FormatError(Exception):
    """A cause, and its remedy. It leaves this package as an `InputError`."""

    def __init__(self, cause: str, remedy: str = EXPORT_AGAIN) -> None:
        super().__init__(f"{cause}. {remedy}")


def truncated(what: str, needed: int, size: int) -> FormatError:
    return FormatError(
        f"the file is truncated: {what} needs {needed:,} bytes and it has {size:,}",
        "Copy or export it again.",
    )


@contextmanager
def blamed_on(address: str) -> Iterator[None]:
    try:
        yield
    except FormatError as error:
        raise InputError(f"{address}: {error}") from None


def shown(value: str) -> str:
    """A file's text, made short and printable for a message."""
    return repr(value if len(value) <= 40 else value[:40] + "...")
