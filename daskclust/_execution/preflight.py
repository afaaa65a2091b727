"""A look at the workers before the first pass, so that a wrong set-up gets one line and not a hung job."""

import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

import dask

from .. import __version__
from .._io.location import Location

_log = logging.getLogger("daskclust")


class ClusterError(RuntimeError):
    """The Dask cluster cannot run the job.

    It cannot be reached or was lost, or its workers are absent, keep dying, have another version of daskclust, or
    cannot see the data.
    """


def _make_probe() -> Callable[[], str | None]:
    # A nested function is pickled by value, so it runs where this package cannot be imported.
    def installed_version() -> str | None:
        import importlib

        try:
            return str(importlib.import_module("daskclust").__version__)
        except (ImportError, AttributeError):
            return None

    installed_version.__module__ = "__main__"
    return installed_version


def _unseen(locations: Sequence[Location]) -> str | None:
    """Return the first location that cannot be reached from here."""
    return next((repr(location) for location in locations if not location.exists()), None)


def check_workers(client: Any, locations: Sequence[Location]) -> None:
    """Wait for one worker. Then make sure that all have this version of the package and see the locations."""
    if not client.nthreads():
        timeout = dask.config.get("daskclust.wait-for-workers", "30 minutes")
        _log.warning("The cluster has no workers yet. Waiting for one, for up to %s.", timeout)
        try:  # An adaptive cluster starts workers only for tasks.
            client.submit(abs, 0, pure=False).result(timeout=dask.utils.parse_timedelta(timeout))
        except TimeoutError:
            raise ClusterError(f"No worker joined the cluster within {timeout}.") from None
    # A worker that leaves just now is no fault, so errors are ignored.
    probe = _make_probe()
    versions = {f"Worker {address}": found for address, found in client.run(probe, on_error="ignore").items()}
    for who, version in (versions | {"The scheduler": client.run_on_scheduler(probe)}).items():
        if version != __version__:
            has = f"has daskclust {version}" if version else "cannot import daskclust"
            raise ClusterError(f"{who} {has}, and this client has {__version__}. Install that version on the cluster.")
    for address, unseen in client.run(_unseen, locations, on_error="ignore").items() if locations else ():
        if unseen:
            raise ClusterError(
                f"Worker {address} cannot see {unseen}. Workers need the same paths and credentials as the client."
            )


@contextmanager
def cluster_faults() -> Iterator[None]:
    """Turn Dask's ways of losing a cluster into one error that says what to do."""
    from distributed import KilledWorker
    from distributed.client import ClosedClientError
    from distributed.comm import CommClosedError

    try:
        yield
    except KilledWorker as error:
        raise ClusterError(
            f"{error.allowed_failures + 1} workers in a row died on the same task. They may lack memory for a part of "
            "the input. If they were only pre-empted, raise Dask's distributed.scheduler.allowed-failures."
        ) from None
    except (CancelledError, CommClosedError, ClosedClientError):
        raise ClusterError(
            "The Dask scheduler was lost, or it cancelled the work. With a checkpoint, running again resumes."
        ) from None
