"""A look at the workers before the first pass, so that a wrong set-up gets one line and not a hung job."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

import dask

from .. import __version__
from .location import Location

_log = logging.getLogger("daskclust")


class ClusterError(RuntimeError):
    """The Dask cluster cannot run the job."""


def _make_probe() -> Callable[[list[str]], tuple[str | None, list[str]]]:
    # A nested function is pickled by value, so it runs where this package cannot be imported.
    def probe(paths: list[str]) -> tuple[str | None, list[str]]:
        import importlib
        import os

        try:
            version = importlib.import_module("daskclust").__version__
        except (ImportError, AttributeError):
            version = None
        return version, [path for path in paths if not os.path.exists(path)]

    probe.__module__ = "__main__"
    return probe


def check_workers(client: Any, locations: Sequence[Location]) -> None:
    """Wait for one worker. Then make sure that all have this version of the package and see the locations."""
    if not client.nthreads():
        timeout = dask.config.get("daskclust.wait-for-workers", "30 minutes")
        _log.warning("The cluster has no workers yet. Waiting for one, for up to %s.", timeout)
        # An adaptive cluster starts workers only for tasks.
        try:
            client.submit(abs, 0, pure=False).result(timeout=dask.utils.parse_timedelta(timeout))
        except TimeoutError:
            raise ClusterError(f"No worker joined the cluster within {timeout}.") from None
    probe, paths = _make_probe(), [location.path for location in locations if location.is_local]
    # A worker that leaves just now is no fault.
    answers = {f"Worker {address}": found for address, found in client.run(probe, paths, on_error="ignore").items()}
    answers["The scheduler"] = client.run_on_scheduler(probe, [])
    for who, (version, unseen) in answers.items():
        if version != __version__:
            has = f"has daskclust {version}" if version else "cannot import daskclust"
            raise ClusterError(f"{who} {has}, and this client has {__version__}. Install that version on the cluster.")
        if unseen:
            raise ClusterError(f"{who} cannot see {unseen[0]}. Use an object store, or a path that all workers share.")
