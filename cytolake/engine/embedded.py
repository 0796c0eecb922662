"""A Dask cluster inside this process that opens no socket at all.

Kernels release the GIL, so threads use every core; and with no child process, a script needs
no `__main__` guard.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dask
from distributed import Client, Scheduler, SpecCluster, Worker
from distributed.comm import inproc

_QUIET: dict[str, Any] = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # Samplers and watchdogs would only take the GIL from the work.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.tick.limit": "1h",
    "distributed.scheduler.worker-ttl": None,
    "distributed.scheduler.active-memory-manager.start": False,
}


class _NoHttp:
    """Dask serves HTTP, without authentication, even when its dashboard is off."""

    def start_http_server(self, *args: object, **kwargs: object) -> None:
        pass


class _Scheduler(_NoHttp, Scheduler):
    pass


class _Worker(_NoHttp, Worker):
    pass


@contextmanager
def embedded_client(threads: int) -> Iterator[Client]:
    # Left unset, Dask learns a name for this host by aiming a socket at a public DNS server.
    manager = inproc.global_manager
    manager._ip = manager._ip or "127.0.0.1"
    local = {"protocol": "inproc://", "dashboard": False}
    worker = {**local, "nthreads": threads, "memory_limit": 0}
    with dask.config.set(_QUIET):
        cluster = SpecCluster(
            scheduler={"cls": _Scheduler, "options": local},
            workers={"embedded": {"cls": _Worker, "options": worker}},
            silence_logs=logging.CRITICAL,
        )
    with cluster, Client(cluster, set_as_default=False) as client:
        yield client
