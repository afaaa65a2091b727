"""Safe outputs. One is built beside its target under a hidden name, and put in place only once it is whole."""

import fnmatch
import json
import os
from collections.abc import Sequence
from typing import Any

from ..._core.errors import DataError
from ..location import Location

FORMAT = 1
PARQUET_MARK = "_daskclust.json"
# An object store cannot rename a folder. While one is being copied, this file makes Parquet readers fail.
_INCOMPLETE = "0-incomplete.parquet"


def refuse_overlap(target: Location, origins: Sequence[Location]) -> None:
    for origin in origins:
        matches = type(origin.fs) is type(target.fs) and fnmatch.fnmatchcase(target.path, origin.path)
        if origin.holds(target) or target.holds(origin) or (matches and _same_depth(target, origin)):
            raise DataError(f"The output {target} is, holds or lies inside the input {origin}. Choose another path.")


def _same_depth(target: Location, pattern: Location) -> bool:
    return "**" in pattern.path or target.path.count("/") == pattern.path.count("/")


def is_our_output(folder: Location) -> bool:
    """Whether a folder holds labels that were written here, and nothing else."""
    entries = set(folder.entries())
    if PARQUET_MARK in entries:
        return all(
            name == PARQUET_MARK or name.startswith(".") or fnmatch.fnmatch(name, "labels-*.parquet")
            for name in entries
        )
    metadata = folder.read("zarr.json") if "zarr.json" in entries else None
    mark = json.loads(metadata or "{}").get("attributes", {}).get("daskclust")
    return bool(mark) and all(name in mark["members"] or name.startswith(".") for name in entries)


class Output:
    """A folder to be written. Making one checks that it may be, and writes nothing."""

    def __init__(self, target: Location, origins: Sequence[Location], overwrite: bool) -> None:
        if target.is_local:
            target = target.at(os.path.realpath(target.path))
        self.target, self._overwrite = target, overwrite
        self._previous = target.parent / f".{target.name}.previous"
        refuse_overlap(target, origins)
        self._check()

    def _check(self) -> None:
        target = self.target
        if target.exists() and target.fs.isfile(target.path):
            raise FileExistsError(f"{target} is a file, and not earlier labels. Choose another path.")
        if _is_whole(target) and not is_our_output(target):
            raise FileExistsError(f"{target} holds files that daskclust did not write. Choose another path.")
        if not self._overwrite and (_is_whole(target) or _is_whole(self._previous)):
            raise FileExistsError(f"{target} already holds labels. Use `overwrite` to replace them.")

    def staging(self, token: str) -> Location:
        """Return the folder to build in. The same token finds what an interrupted run left there."""
        return self.target.parent / f".{self.target.name}.partial-{token[:16]}"

    def publish(self, staging: Location) -> None:
        self._check()
        try:
            if _is_whole(self.target):
                _move(self.target, self._previous)
            _move(staging, self.target)
        except BaseException:
            if not _is_whole(self.target) and _is_whole(self._previous):
                _move(self._previous, self.target)
            raise
        self._previous.remove()
        for name in self.target.parent.entries():
            if name.startswith(f".{self.target.name}.partial-"):
                (self.target.parent / name).remove()


def _is_whole(folder: Location) -> bool:
    entries = folder.entries()
    return bool(entries) and _INCOMPLETE not in entries


def _move(source: Location, target: Location) -> None:
    """Replace a folder that is not whole. Neither looks whole at any moment when it is not."""
    target.remove()
    if source.is_local:
        os.rename(source.path, target.path)
        return
    names = [path.removeprefix(source.path + "/") for path in source.files()]
    metadata = [name for name in names if name.endswith("zarr.json")]  # Without these, Zarr readers fail.
    stages = [[name for name in names if not name.endswith("zarr.json")], metadata]
    warning = b"daskclust was interrupted while it moved this folder. Run it again."
    target.write(_INCOMPLETE, warning)
    for stage in filter(None, stages):
        _copy(source.fs, [(source / name).path for name in stage], [(target / name).path for name in stage])
    target.fs.rm_file((target / _INCOMPLETE).path)
    source.write(_INCOMPLETE, warning)
    for stage in filter(None, [*stages[::-1], [_INCOMPLETE]]):
        source.fs.rm([(source / name).path for name in stage])
    source.remove()


def _copy(fs: Any, sources: list[str], targets: list[str]) -> None:
    fs.copy(sources, targets, on_error="raise")
