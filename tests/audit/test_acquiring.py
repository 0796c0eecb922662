"""Acquisition from a loopback server that breaks connections."""

import itertools
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

import cytolake as cl
from cytolake import audit
from cytolake.errors import CytolakeWarning, InputError
from cytolake.formats.fcs import write_fcs
from cytolake.formats.recording import Channel
from cytolake.store.bucket import Bucket

TOTALS = {"B": 605_000, "G": 12_768, "K": 3_618, "N": 11_773, "O": 66_775, "P": 66}
PATTERN = "{sample}_{population}"


class Flaky(BaseHTTPRequestHandler):
    """Of every ten requests, one gets no reply and one gets half of it."""

    def do_GET(self):
        server, turn = self.server, next(self.server.turns) % 10
        content = server.files[self.path]
        wanted = server.ranges and re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers["Range"] or "")
        if turn == 3:
            return
        if wanted and self.path == server.broken and int(wanted[1]) > 1:
            self.send_error(403)
            return
        self.send_response(206 if wanted else 200)
        if server.etag:
            self.send_header("ETag", '"1"')
        if wanted:
            begin, end = int(wanted[1]), min(int(wanted[2]), len(content) - 1)
            self.send_header("Content-Range", f"bytes {begin}-{end}/{len(content)}")
            content = content[begin : end + 1]
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        content = content[: len(content) // 2] if turn == 7 else content
        server.sent.append(len(content))
        self.wfile.write(content)

    def log_message(self, *message):
        pass


def write_case(folder, totals):
    rng, channels = np.random.default_rng(0), [Channel(f"FL{n}", f"CD{n}") for n in range(1, 13)]
    events = {name: rng.random((count, 12), np.float32) for name, count in totals.items()}
    for name, values in events.items():
        write_fcs(folder / f"Case1_{name}.fcs", values, channels)
    return events, channels


@pytest.fixture
def serve(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Flaky) as server:

        def start(folder, ranges=True, etag=True, broken=None):
            server.files = {f"/{file.name}": file.read_bytes() for file in folder.glob("*.fcs")}
            server.ranges, server.etag, server.broken = ranges, etag, broken
            server.turns, server.sent = itertools.count(), []
            return server, [f"http://127.0.0.1:{server.server_port}{at}" for at in server.files]

        server.handle_error = lambda *_: None  # a client may hang up once it has the header
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield start
        server.shutdown()


@pytest.mark.parametrize("etag", [True, False])
def test_under_5_percent_is_transferred_and_the_digest_is_a_local_reads(tmp_path, serve, etag):
    events, _ = write_case(tmp_path, TOTALS)
    server, urls = serve(tmp_path, etag=etag)
    lake = cl.Lake(tmp_path / "lake")
    remote = audit.acquire(lake, "remote", urls, populations=PATTERN)
    share = sum(server.sent) / sum(map(len, server.files.values()))
    print(f"{share:.2%} of the bytes in {next(server.turns)} requests")
    assert remote.extent == "20,000 of 700,000 events from 1 sample" and share < 0.05
    local = audit.acquire(lake, "local", str(tmp_path / "*.fcs"), populations=PATTERN)
    assert remote.sha256 == local.sha256
    table = remote.read("Case1")
    full = np.concatenate(list(events.values()))
    np.testing.assert_array_equal(table.iloc[:, :12], full[table["source_row"]])


def test_a_server_without_ranges_is_handled_and_named(tmp_path, serve):
    write_case(tmp_path, {"B": 9_000, "O": 2_000})
    _, urls = serve(tmp_path, ranges=False, etag=False)
    lake = cl.Lake(tmp_path / "lake")
    with pytest.warns(CytolakeWarning, match="Case1_B.fcs.*ignores byte ranges"):
        remote = audit.acquire(lake, "remote", urls, populations=PATTERN, budget=500)
    local = audit.acquire(lake, "local", str(tmp_path / "*.fcs"), populations=PATTERN, budget=500)
    assert remote.sha256 == local.sha256


def test_a_failure_leaves_no_sample(tmp_path, serve):
    write_case(tmp_path, {"B": 9_000, "O": 9_001})
    _, urls = serve(tmp_path, broken="/Case1_O.fcs")
    with pytest.raises(InputError, match=r"Case1_O.fcs: the server answered 403"):
        audit.acquire(cl.Lake(tmp_path / "lake"), "b", urls, populations=PATTERN, budget=500)
    assert not list(tmp_path.glob("lake/frozen/bounded/*.json"))


def test_the_file_of_all_events_is_left_out_and_sources_are_audited(tmp_path, cytolake):
    events, channels = write_case(tmp_path, {"B": 9_000, "N": 500, "O": 2_000})
    write_fcs(tmp_path / "Case1_A.fcs", np.concatenate(list(events.values())), channels)
    lake, options = tmp_path / "lake", ["--populations", PATTERN, "--budget", 900]
    outcome = cytolake.json("acquire", lake, "b", tmp_path / "*.fcs", *options)
    assert [row["class"] for row in outcome["counts"]] == ["B", "N", "O"]
    assert "repeats" in outcome["left_out"][0]["reason"]
    bounded = audit.load(cl.Lake(lake), "b")
    assert bounded.rebuild() == outcome["sha256"]
    assert bounded.cohort().census.usable == {"Case1": 900}

    (tmp_path / "Case1_N.fcs").rename(tmp_path / "away")
    assert cytolake.json("audit", lake)["findings"][0]["kind"] == "not audited"
    (tmp_path / "away").rename(tmp_path / "Case1_N.fcs")
    [audited] = cytolake.json("audit", lake)["bounded"]
    assert audited["honest"] and audited["events"] == 11_500


def test_without_populations_the_draw_is_blind(tmp_path):
    write_case(tmp_path, {"B": 900, "O": 0})
    with pytest.warns(CytolakeWarning, match="no events"):
        bounded = audit.acquire(cl.Lake(tmp_path / "lake"), "b", tmp_path, budget=100)
    assert bounded.manifest.sampling.blind and len(bounded.read("Case1_B")) == 100


def test_from_s3(tmp_path, s3):
    write_case(tmp_path, {"B": 9_000, "O": 2_000})
    for file in tmp_path.glob("*.fcs"):
        Bucket(s3).put(file.name, file.read_bytes())
    lake, design = cl.Lake(tmp_path / "lake"), {"populations": PATTERN, "budget": 500}
    remote = audit.acquire(lake, "remote", f"{s3}/Case*.fcs", **design)
    assert remote.sha256 == audit.acquire(lake, "local", str(tmp_path / "*.fcs"), **design).sha256
    assert audit.transport_audit(remote).honest
