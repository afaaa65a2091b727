"""The folder that `fit` fills. Its summary is written last, and marks the run as finished."""

import contextlib
import json
import os
import uuid
from typing import Any

from .._estimators import persistence
from .._execution.preflight import ClusterError
from .._execution.scan import Scan
from .._execution.writing import is_table
from .._io.location import Location
from .._io.outputs.output import Output, refuse_overlap
from .._io.source import Source
from .terminal import to_json

SUMMARY_FORMAT = 1
MODEL, REPORT, SUMMARY = "model.npz", "report.html", "summary.json"
_LABELS = ("labels.parquet", "labels.zarr")


class Results:
    """Making one checks that the folder may be used, and writes nothing."""

    def __init__(self, out: str, source: Source, overwrite: bool) -> None:
        self.folder = folder = Location.of(out)
        self.checkpoint = folder / ".checkpoint"
        refuse_overlap(folder, source.origins)
        self._is_new = not folder.exists()
        if not self._is_new and folder.fs.isfile(folder.path):
            raise FileExistsError(f"{folder} is a file. Choose a folder for --out.")
        summary = folder.read(SUMMARY)
        if summary is not None and not _is_ours(summary):
            raise FileExistsError(f"{folder / SUMMARY} was not written by daskclust. Choose another --out.")
        if summary is not None and not overwrite:
            raise FileExistsError(
                f"{folder} already holds a result. Use --overwrite to replace it, or choose another --out."
            )
        # Without a summary, what is here is ours only if a run was interrupted, or if it shows itself to be.
        ours = summary is not None or self.checkpoint.exists()
        if (folder / MODEL).exists() and not (persistence.is_model(folder / MODEL) and (ours or overwrite)):
            raise FileExistsError(f"{folder / MODEL} exists, and is not from an earlier run. Choose another --out.")
        if b'content="daskclust"' not in (folder.read(REPORT) or b'content="daskclust"'):
            raise FileExistsError(f"{folder / REPORT} was not written by daskclust. Choose another --out.")
        name, other = _LABELS if is_table(source) else _LABELS[::-1]
        self.labels = Output(folder / name, source.origins, overwrite or ours)
        self._stale = Output(folder / other, source.origins, True).target if summary is not None else None

    def check_workers(self, source: Source) -> None:
        """Make sure, before the first pass, that workers see this very folder and not one of the same name."""
        with Scan(source) as scan:
            if not scan.scheduler.client:
                return
            probe = self.folder / f".probe-{uuid.uuid4().hex}"
            self.folder.write(probe.name, b"")
            try:
                scan.scheduler.check([probe])
            except ClusterError as error:
                raise ClusterError(str(error).replace("/" + probe.name, "")) from None
            finally:
                probe.remove()
                self._remove_if_unused()

    def publish(self, staged_labels: Location, model: Any, report: str, summary: dict[str, Any]) -> None:
        (self.folder / SUMMARY).remove()
        self.labels.publish(staged_labels)
        if self._stale is not None:
            self._stale.remove()
        model.save(self.folder / MODEL)
        self.folder.write(REPORT, report.encode("utf-8", "replace"))
        self.folder.write(SUMMARY, to_json(summary).encode() + b"\n")
        self.checkpoint.remove()

    def abandon(self) -> None:
        """Leave nothing of a run that cannot succeed."""
        self.checkpoint.remove()
        self._remove_if_unused()

    def _remove_if_unused(self) -> None:
        if self._is_new and self.folder.is_local:
            with contextlib.suppress(OSError):
                os.rmdir(self.folder.path)


def _is_ours(summary: bytes) -> bool:
    try:
        return "daskclust" in json.loads(summary)["versions"]
    except (ValueError, KeyError, TypeError):
        return False


def model_path(path: str) -> Location:
    """Accept a folder that `fit` filled in place of its model."""
    location = Location.of(path)
    return (
        location / MODEL
        if location.exists() and not location.fs.isfile(location.path) and (location / MODEL).exists()
        else location
    )
