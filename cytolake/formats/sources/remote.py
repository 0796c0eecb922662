"""Files on S3 and HTTP servers, read by byte range."""

import base64
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import lru_cache
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

import obstore
from obstore import exceptions
from obstore.store import HTTPStore, S3Store

from cytolake.errors import InputError, UsageError
from cytolake.formats.sources.seekable import SeekableFile
from cytolake.formats.sources.source import Source, public_address

if TYPE_CHECKING:
    from obstore import ObjectMeta
    from obstore.store import ClientConfig, RetryConfig

_REQUEST_BYTES = 8 << 20
_RETRIES: "RetryConfig" = {"max_retries": 4, "retry_timeout": timedelta(seconds=60)}
_BREAKS = 5
"""How often to ask again for a reply that broke off, which obstore does only given an ETag."""
_CLIENT: "ClientConfig" = {"read_timeout": timedelta(seconds=30), "timeout": timedelta(hours=6)}
"""For HTTP, where a whole file may come in one reply: it may be slow, but not silent."""
_FAILURES = (exceptions.BaseError, OSError, ValueError)


def http_source(url: str) -> Source:
    """Asks with a GET, which unlike a HEAD works on signed URLs and shows if ranges do."""
    address = public_address(url)
    with _translated(address, missing=UsageError):
        store = _http_store(url, os.getpid())
        try:
            meta, ranges = obstore.get(store, "", options={"range": (0, 1)}).meta, True
        except (exceptions.NotSupportedError, exceptions.GenericError):
            meta, ranges = obstore.get(store, "").meta, False
    return Source(address, meta["size"], _stamp(meta), url=url, ranges=ranges)


def s3_object(address: str) -> Source | None:
    with _translated(address):
        store, key = _s3_store(address)
        if not key or key.endswith("/"):
            return None
        try:
            meta = obstore.head(store, key)
        except FileNotFoundError:
            return None
    return Source(address, meta["size"], _stamp(meta))


def s3_objects(folder: str) -> list[Source]:
    """Every object below an `s3://bucket/prefix`."""
    with _translated(folder, missing=UsageError):
        store, prefix = _s3_store(folder)
        listed = obstore.list(store, prefix or None, chunk_size=1000).collect()
    bucket = folder.removesuffix(prefix).rstrip("/")
    # A console's "new folder" is an empty object with the folder's name.
    folders = {prefix} | {meta["path"].rpartition("/")[0] for meta in listed}
    return [
        Source(f"{bucket}/{meta['path']}", meta["size"], _stamp(meta))
        for meta in listed
        if meta["size"] or meta["path"] not in folders
    ]


class RemoteFile(SeekableFile):
    """Reads ranges or, from a server that has none, streams on from the start of the file."""

    def __init__(self, source: Source) -> None:
        super().__init__(source.size)
        self._source = source
        self._stream: Iterator[bytes] = iter(())
        self._piece, self._piece_begin = memoryview(b""), source.size

    def fetch(self, begin: int, size: int) -> memoryview:
        with _translated(self._source.address):
            for attempt in range(_BREAKS):
                try:
                    return self._piece_at(begin, size)[:size]
                except _BrokenOffError:
                    self._piece_begin = self._source.size  # a stream starts again
                    time.sleep(0.05 * 2**attempt)
            return self._piece_at(begin, size)[:size]

    def _piece_at(self, begin: int, size: int) -> memoryview:
        if not self._source.ranges:
            return self._stream_to(begin)
        reply = self._get((begin, begin + min(size, _REQUEST_BYTES)))
        with _receiving():
            return memoryview(reply.bytes())

    def _stream_to(self, begin: int) -> memoryview:
        if begin < self._piece_begin:
            self._stream = iter(self._get(None).stream(min_chunk_size=1 << 16))
            self._piece, self._piece_begin = memoryview(b""), 0
        while begin >= self._piece_begin + len(self._piece):
            self._piece_begin += len(self._piece)
            with _receiving():
                self._piece = memoryview(next(self._stream, b""))
            if not self._piece:
                raise self._source.changed()
        return self._piece[begin - self._piece_begin :]

    def _get(self, span: tuple[int, int] | None) -> "obstore.GetResult":
        source = self._source
        store, key = (
            (_http_store(source.url, os.getpid()), "") if source.url else _s3_store(source.address)
        )
        reply = obstore.get(store, key, options={"range": span} if span else None)
        if _stamp(reply.meta) != source.stamp:
            raise source.changed()
        return reply


class _BrokenOffError(OSError):
    """A reply that began well and then stopped."""


@contextmanager
def _receiving() -> Iterator[None]:
    try:
        yield
    except _FAILURES as error:
        raise _BrokenOffError from error


def _stamp(meta: "ObjectMeta") -> str:
    version = (meta["e_tag"] or "").strip('"') or int(meta["last_modified"].timestamp())
    return f"{meta['size']}-{version}"


def _s3_store(address: str) -> tuple[S3Store, str]:
    bucket, _, key = address.removeprefix("s3://").partition("/")
    settings = tuple(sorted(item for item in os.environ.items() if item[0].startswith("AWS_")))
    return _bucket(bucket, settings, os.getpid()), key


@lru_cache(maxsize=16)
def _bucket(name: str, settings: tuple[tuple[str, str], ...], process: int) -> S3Store:
    """Connections are kept for as long as the environment and the process stay the same."""
    return S3Store(name, retry_config=_RETRIES)


@lru_cache(maxsize=16)
def _http_store(url: str, process: int) -> HTTPStore:
    parts = urlsplit(url)
    options: ClientConfig = {**_CLIENT, "allow_http": True}
    if parts.username:
        secret = f"{unquote(parts.username)}:{unquote(parts.password or '')}".encode()
        options["default_headers"] = {"Authorization": f"Basic {base64.b64encode(secret).decode()}"}
    bare = parts._replace(netloc=parts.netloc.rpartition("@")[2], fragment="")
    return HTTPStore(bare.geturl(), client_options=options, retry_config=_RETRIES)


@contextmanager
def _translated(address: str, missing: type[Exception] = InputError) -> Iterator[None]:
    """The library's own words are left out: they quote the URL, secrets and all."""
    try:
        yield
    except InputError:
        raise
    except _FAILURES as error:
        said = str(error)
        if isinstance(error, FileNotFoundError) or "NoSuchBucket" in said:
            raise missing(f"{address}: the server has no such file. Check the address.") from None
        settings = " and the AWS_* environment" if address.startswith("s3:") else ""
        status = re.search(r"status code: (\d{3}[\w ]*\w)", said)
        if status:
            cause = f"the server answered {status[1]}"
        elif "Content-Length" in said:
            cause = "the server does not give the file's size"
        else:
            cause = "the server cannot be reached, or broke off"
        raise InputError(f"{address}: {cause}. Check the address{settings}.") from None
