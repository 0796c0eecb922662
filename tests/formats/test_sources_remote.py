"""Reading over HTTP, from a loopback server, and from S3."""

import re
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from obstore.store import from_url

from cytolake.errors import InputError, UsageError
from cytolake.formats.readers import open_recordings
from cytolake.formats.sources import find_sources, source_at
from tests.fcs_files import chain, fcs_bytes
from tests.formats.reading import events_of
from tests.formats.test_sources import zipped
from tests.servers import free_port

VALUES = np.random.default_rng(0).random((200_000, 4), np.float32)
FCS = fcs_bytes(VALUES, data=VALUES.tobytes())


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests.append((self.path, self.headers["Authorization"]))
        content = server.files.get(self.path.partition("?")[0], 404)
        if isinstance(content, int):
            return self.send_error(content)
        wanted = server.ranges and re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers["Range"] or "")
        if wanted and int(wanted[1]) >= len(content):
            return self.send_error(416)
        self.send_response(206 if wanted else 200)
        self.send_header("ETag", f'"{zlib.crc32(content)}"')
        if wanted:
            begin, end = int(wanted[1]), min(int(wanted[2]), len(content) - 1)
            self.send_header("Content-Range", f"bytes {begin}-{end}/{len(content)}")
            content = content[begin : end + 1]
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        server.sent += len(content)
        return self.wfile.write(content)

    def log_message(self, *message):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        running.files, running.requests = {"/a%20b.fcs": FCS}, []
        running.ranges, running.sent = True, 0
        running.url = f"http://127.0.0.1:{running.server_port}"
        running.handle_error = lambda *_: None  # a client may hang up once it has the header
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


def test_header_and_a_row_range_fetch_little(server):
    (source,), _ = find_sources([f"{server.url}/a%20b.fcs"])
    (recording,) = open_recordings(source)
    np.testing.assert_array_equal(recording.read(150_000, 150_010), VALUES[150_000:150_010])
    assert (source.name, source.size) == ("a b.fcs", len(FCS))
    assert len(server.requests) == 3
    assert server.sent < len(FCS) / 20


@pytest.mark.parametrize("ranges", [True, False])
@pytest.mark.parametrize("archive", [False, True])
def test_plate_is_read_whether_or_not_the_server_has_ranges(server, ranges, archive):
    plate = chain(FCS, fcs_bytes([[1, 2]]))
    server.files = {"/p.fcs": plate, "/p.zip": zipped({"p.fcs": plate}, 0)}
    server.ranges = ranges
    (source,), _ = find_sources([f"{server.url}/p.{'zip' if archive else 'fcs'}"])
    first, second = open_recordings(source)
    assert events_of(second).tolist() == [[1, 2]]
    np.testing.assert_array_equal(events_of(first, 70_000), VALUES)


def test_credentials_and_query_are_sent_but_never_shown(server):
    url = server.url.replace("//", "//user:secret@") + "/a%20b.fcs?token=secret"
    source = source_at(url)
    assert source.address == f"{server.url}/a b.fcs"
    assert open_recordings(source)[0].header.events == len(VALUES)
    assert set(server.requests) == {("/a%20b.fcs?token=secret", "Basic dXNlcjpzZWNyZXQ=")}
    server.files["/a%20b.fcs"] = 403
    with pytest.raises(InputError, match="answered 403") as refusal:
        open_recordings(source)
    assert "secret" not in f"{source!r} {refusal.value}"


def test_urls_that_differ_only_in_their_query_are_not_merged(server):
    with pytest.raises(UsageError, match="cannot be told apart"):
        find_sources([f"{server.url}/a%20b.fcs?id={n}" for n in (1, 2)])


def test_missing_empty_and_replaced_files(server):
    with pytest.raises(UsageError, match="no such file"):
        find_sources([f"{server.url}/missing.fcs"])
    server.files["/empty.fcs"] = b""
    with pytest.raises(InputError, match="it is empty"):
        open_recordings(source_at(f"{server.url}/empty.fcs"))
    (recording,) = open_recordings(source_at(f"{server.url}/a%20b.fcs"))
    server.files["/a%20b.fcs"] = FCS[:-1] + b"x"
    with pytest.raises(InputError, match="changed after it was listed"):
        recording.read(0, 1)


def test_server_that_is_down():
    with pytest.raises(InputError, match="cannot be reached"):
        find_sources([f"http://127.0.0.1:{free_port()}/a.fcs"])


def test_s3_objects_and_archives_are_read_by_range(s3):
    store = from_url(s3)
    store.put("a.fcs", FCS)
    store.put("b.zip", zipped({"b.fcs": FCS}))
    sources, _ = find_sources([f"{s3}/"])
    assert [source.address for source in sources] == [f"{s3}/a.fcs", f"{s3}/b.zip/b.fcs"]
    for source in sources:
        (recording,) = open_recordings(source)
        np.testing.assert_array_equal(events_of(recording, 70_000), VALUES)
        np.testing.assert_array_equal(recording.read(5, 9), VALUES[5:9])


def test_s3_failures_name_their_cause(s3, monkeypatch):
    with pytest.raises(UsageError, match="no such file"):
        find_sources(["s3://absent/x"])
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "another-dummy")
    with pytest.raises(InputError, match=r"answered 403.*AWS_\* environment"):
        find_sources([s3])
