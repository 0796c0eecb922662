import logging
import subprocess
import sys

import dask
import pytest

import cytolake as cl
from cytolake.engine import progress
from cytolake.errors import ClusterError
from tests.servers import free_port
from tests.trials import write_trial

WATCHED = """
import sys, psutil
aimed = []
sys.addaudithook(
    lambda event, args: event in ("socket.bind", "socket.connect") and aimed.append(args[1])
)
import cytolake as cl
lake = cl.Lake("lake")
lake.ingest("fcs")
print(cl.distances(lake.cohort(), "emd").sizes["sample"], aimed, psutil.Process().net_connections())
"""


def test_a_script_without_a_main_guard_opens_no_socket(tmp_path):
    write_trial(tmp_path / "fcs", 3)
    (tmp_path / "script.py").write_text(WATCHED)
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert (done.stdout, done.stderr) == ("3 [] []\n", "")


def test_a_scheduler_that_does_not_answer_is_named():
    address = f"tcp://127.0.0.1:{free_port()}"
    impatient = dask.config.set({"distributed.comm.timeouts.connect": "0.2s"})
    with impatient, pytest.raises(ClusterError, match=address), cl.cluster(address):
        pass


def test_long_work_logs_the_time_left(caplog, monkeypatch):
    clock = iter([0.0, 60.0])
    monkeypatch.setattr(progress, "time", type("Clock", (), {"monotonic": lambda: next(clock)}))
    with caplog.at_level(logging.INFO), progress.progress("Pairs", 4) as advance:
        advance(1)
    assert caplog.messages == ["Pairs: 25% done, about 0:03:00 left"]
