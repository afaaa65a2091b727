"""Starting a local cluster, and connecting to one that runs."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import dask

from .._io.credentials import redact
from .preflight import ClusterError

# Dask's own setting makes glibc return every buffer to the system, and fault it in again for the next block.
_ALLOCATOR = {"MALLOC_TRIM_THRESHOLD_": 64 << 20, "MALLOC_MMAP_THRESHOLD_": 32 << 20}


@contextmanager
def local_cluster(**options: Any) -> Iterator[Any]:
    """Run a `LocalCluster` that listens on 127.0.0.1 and is tuned for streaming, for the length of a `with` block.

    Parameters
    ----------
    **options : dict
        Passed to `distributed.LocalCluster`, such as `n_workers`, `threads_per_worker` and `memory_limit`.

    Yields
    ------
    distributed.Client
        The cluster's client. It is the current scheduler within the block.
    """
    from distributed import Client, LocalCluster

    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": logging.CRITICAL}
    key = "distributed.nanny.pre-spawn-environ"
    with (
        dask.config.set({key: dask.config.get(key) | _ALLOCATOR}),
        LocalCluster(**settings | options) as cluster,
        Client(cluster) as client,
    ):
        yield client


@contextmanager
def scheduler_named(name: str | None) -> Iterator[None]:
    """Make `threads`, `local` or an address the current scheduler. None means Dask's configured address, if any."""
    name = name or dask.config.get("scheduler-address", None) or "threads"
    if name == "threads":
        with dask.config.set(scheduler="threads"):
            yield
    elif name == "local":
        with local_cluster():
            yield
    elif ":" in name:
        with _connected(name):
            yield
    else:
        raise ValueError(f"--scheduler must be threads, local or an address such as tcp://host:8786, not {name!r}.")


@contextmanager
def _connected(address: str) -> Iterator[None]:
    from distributed import Client

    with ExitStack() as stack:
        log = logging.getLogger("distributed.client")  # It would repeat our errors, with tracebacks.
        stack.callback(log.setLevel, log.level)
        log.setLevel(logging.CRITICAL)
        try:
            client = Client(address)
        except (OSError, TypeError, ValueError) as error:
            reason = str(error).splitlines()[0]
            raise ClusterError(redact(f"Cannot connect to the scheduler at {address}: {reason}")) from None
        try:
            yield
        finally:
            with suppress(OSError):
                client.close(timeout=3)
