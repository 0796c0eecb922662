"""Which cluster work runs on."""

import atexit
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

from dask.system import CPU_COUNT
from distributed import Client, default_client

from cytolake.engine.embedded import embedded_client
from cytolake.errors import ClusterError, UsageError

WAIT_SECONDS = 300
"""How long to wait for a cluster's first worker."""

_chosen: ContextVar[Client | None] = ContextVar("cluster", default=None)
_shared: list[Client] = []
_starting = threading.Lock()


@contextmanager
def cluster(scheduler: str | None = None, *, workers: int | None = None) -> Iterator[Client]:
    """Run the work inside a `with` block on a chosen cluster.

    Outside such a block, work runs on the Dask `Client` that you have made, if any, and
    otherwise on an embedded cluster with one thread for each core.

    Args:
        scheduler: The address of a Dask scheduler. TLS settings come from Dask's configuration.
        workers: With a scheduler, the workers to wait for; without, the threads to use.

    Example::

        with cl.cluster("tls://scheduler:8786"):
            d = cl.distances(cohort, "sinkhorn")
    """
    if workers is not None and workers < 1:
        raise UsageError(f"The number of workers must be at least 1, not {workers}.")
    with ExitStack() as stack:
        if scheduler is None:
            client = stack.enter_context(embedded_client(workers or CPU_COUNT))
        else:
            client = stack.enter_context(_connect(scheduler))
            _await_workers(client, workers or 1)
        stack.callback(_chosen.reset, _chosen.set(client))
        yield client


def current_client(*, in_process: bool = False) -> Client:
    """The client for new work; `in_process` when its data live in this process's memory."""
    client = _chosen.get() or _users_client()
    if client and client.asynchronous:
        raise UsageError("This Dask Client is asynchronous. Make it without `asynchronous=True`.")
    if client and (not in_process or client.scheduler.address.startswith("inproc://")):
        return client
    with _starting:
        if not _shared:
            stack = ExitStack()
            _shared.append(stack.enter_context(embedded_client(CPU_COUNT)))
            atexit.register(stack.close)
    return _shared[0]


def _users_client() -> Client | None:
    try:
        return default_client()
    except ValueError:
        return None


def _connect(scheduler: str) -> Client:
    try:
        return Client(scheduler, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise ClusterError(
            f"Could not connect to a Dask scheduler at {scheduler}: {error}. Check the address "
            "and, for tls://, the certificates in Dask's configuration."
        ) from error


def _await_workers(client: Client, workers: int) -> None:
    try:
        client.wait_for_workers(workers, timeout=WAIT_SECONDS)
    except TimeoutError as error:
        raise ClusterError(f"{error} Start the workers, or ask for fewer.") from error
