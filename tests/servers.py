"""Real servers on loopback, with dummy keys."""

import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
import uuid

import pytest


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(ready, what, seconds=60):
    deadline = time.monotonic() + seconds
    while not ready():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)


def answers(url):
    try:
        return urllib.request.urlopen(url, timeout=1).status == 200
    except OSError:
        return False


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    """The endpoint of a MinIO server that has one bucket, `test`."""
    if not shutil.which("minio"):
        pytest.skip("needs the minio server on PATH")
    folder = tmp_path_factory.mktemp("minio")
    (folder / "data" / "test").mkdir(parents=True)
    address = f"127.0.0.1:{free_port()}"
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "MINIO_ROOT_USER": "dummy-key",
        "MINIO_ROOT_PASSWORD": "dummy-secret",
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
        "MINIO_CALLHOME_ENABLE": "off",
    }
    command = ["minio", "server", folder / "data", "--address", address, "--quiet"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as server:
        try:
            wait_until(lambda: answers(f"http://{address}/minio/health/cluster"), "MinIO")
            yield f"http://{address}"
        finally:
            server.kill()


@pytest.fixture(scope="session")
def scheduler(tmp_path_factory):
    """The address of a Dask scheduler with two workers, each a process of its own."""
    address = f"tcp://127.0.0.1:{free_port()}"
    dask = [sys.executable, "-m", "dask"]
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    commands = [[*dask, "scheduler", *local, "--port", address.rpartition(":")[2]]]
    commands += 2 * [[*dask, "worker", address, *local, "--no-nanny", "--nthreads", "1"]]
    folder = tmp_path_factory.mktemp("cluster")
    processes = [subprocess.Popen(c, cwd=folder, stderr=subprocess.DEVNULL) for c in commands]
    yield address
    for process in processes:
        process.kill()
        process.wait()


@pytest.fixture
def s3(minio, monkeypatch):
    """An empty `s3://` prefix, with the environment pointing every client at MinIO."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "dummy-key")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy-secret")
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    monkeypatch.setenv("AWS_ENDPOINT_URL", minio)
    monkeypatch.setenv("AWS_ALLOW_HTTP", "true")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    return f"s3://test/{uuid.uuid4().hex}"
