"""The folder that `fit` fills. Its summary marks the run as finished, and records what else belongs to it."""

import contextlib
import json
import os
from typing import Any

from .._core.journal import remove_checkpoint
from .._estimators import persistence
from .._execution.preflight import ClusterError
from .._execution.scan import Scan
from .._execution.writing import is_table
from .._io.location import PRIVATE, Location
from .._io.outputs.checkpoint import CheckpointFolder
from .._io.outputs.marks import RUN_SUMMARY, read_mark, recorded_labels
from .._io.outputs.output import Output
from .._io.source import Source
from .terminal import to_json

SUMMARY_FORMAT = 1
MODEL, REPORT = "model.npz", "report.html"
_TABLE_LABELS, _ARRAY_LABELS = "labels.parquet", "labels.zarr"
_REPORT_MARK = b'content="daskclust"'


class RunOutput(Output):
    is_run = True

    def __init__(self, out: str, source: Source, overwrite: bool) -> None:
        folder = Location.of(out)
        super().__init__(folder, folder, source.origins, overwrite)
        self.checkpoint = folder / ".checkpoint"
        self.labels_name = _TABLE_LABELS if is_table(source) else _ARRAY_LABELS
        self.names = (self.labels_name, MODEL, REPORT, RUN_SUMMARY)

    def _earlier(self) -> list[str]:
        folder, summary = self.target, self._earlier_summary()
        are_ours = {
            MODEL: lambda: persistence.is_model(folder / MODEL),
            REPORT: lambda: _REPORT_MARK in (folder.read(REPORT) or b""),
            RUN_SUMMARY: lambda: True,
        }
        earlier = [name for name in are_ours if (folder / name).exists()]
        if foreign := [name for name in earlier if summary is None or not are_ours[name]()]:
            raise self._in_the_way(foreign[0])
        for name in (_TABLE_LABELS, _ARRAY_LABELS):
            labels = folder / name
            is_link = labels.is_local and os.path.islink(labels.path)  # What it leads to is another run's.
            # Marks of format 1 do not say which command wrote them, so the summary's word is taken.
            if summary and summary.get("labels") == name and (read_mark(labels) or {}).get("of_run", True):
                if is_link or labels.is_file():
                    raise self._in_the_way(name)
                earlier += [f"{name}/{each}" for each in recorded_labels(labels, labels.file_names())]
            elif name == self.labels_name and (is_link or labels.is_file() or labels.file_names()):
                raise self._in_the_way(name)
        return earlier

    def _earlier_summary(self) -> dict[str, Any] | None:
        try:
            summary = json.loads(self.target.read(RUN_SUMMARY) or "null")
            return dict(summary) if "daskclust" in summary["versions"] else None
        except (ValueError, KeyError, TypeError):
            return None

    def _in_the_way(self, name: str) -> FileExistsError:
        return FileExistsError(
            f"{self.target / name} exists, and is not from an earlier run here. Choose another --out."
        )

    def check_workers(self, source: Source) -> None:
        """Make sure, before the first pass, that workers see this very folder and not one of the same name."""
        with Scan(source) as scan:
            try:
                scan.scheduler.check([self.lease.file])
            except ClusterError as error:
                raise ClusterError(str(error).replace(str(self.lease.file), str(self.target))) from None

    def finish(self, model: Any, report: str, summary: dict[str, Any]) -> None:
        """Stage the rest beside the labels, and publish them together."""
        model.save(self.staged / MODEL)
        self.staged.write(REPORT, report.encode("utf-8", "replace"), PRIVATE)  # Its plots show sampled rows.
        self.staged.write(RUN_SUMMARY, to_json(summary).encode() + b"\n")
        self.publish()
        self.remove_checkpoint()

    def remove_checkpoint(self) -> None:
        remove_checkpoint(CheckpointFolder(self.checkpoint))
        if self.checkpoint.is_local:
            with contextlib.suppress(OSError):  # It may hold somebody's files too.
                os.rmdir(self.checkpoint.path)


def model_path(path: str) -> Location:
    """Accept a folder that `fit` filled in place of its model."""
    location = Location.of(path)
    return location / MODEL if not location.is_file() and (location / MODEL).exists() else location
