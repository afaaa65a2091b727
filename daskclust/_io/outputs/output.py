"""The one owner of outputs. It stages a result beside its place, and publishes it whole or not at all.

It deletes only what it has recorded: the objects of an earlier result, and the staging folders that it made.
"""

import fnmatch
import operator
import os
import re
import uuid
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from typing import Any, Self

from ..._core.errors import ChangedError, DataError
from ..location import SHARED, Location, remove_if_empty, written_name
from .lease import Lease
from .marks import recorded_labels
from .swap import can_swap_at_once, swap_at_once, swap_one_by_one

_RECORD = ".daskclust"
_ORIGINS_JUDGED = 100
_OTHER_FORMATS = re.compile(r"\.(tiff?|nc|nc4|csv|tsv|npy|npz|h5|hdf5|gpkg|feather|json|xlsx)$", re.IGNORECASE)


def refuse_overlap(target: Location, origins: Sequence[Location]) -> None:
    for origin in origins:
        matches = type(origin.fs) is type(target.fs) and fnmatch.fnmatchcase(target.path, origin.path)
        is_matched = matches and _same_depth(target, origin) and not origin.exists()  # What exists is no pattern.
        if origin.holds(target) or target.holds(origin) or is_matched:
            raise DataError(f"The output {target} is, holds or lies inside the input {origin}. Choose another path.")


def _same_depth(target: Location, pattern: Location) -> bool:
    return "**" in pattern.path or target.path.count("/") == pattern.path.count("/")


class Output(ABC):
    """A result at `target`, whose entries lie in `folder`. Within a `with` block, nobody else can write it.

    The lease's state lists the `stagings` that exist. Storing a `plan` there is the one step that publishes a run:
    whoever holds the lease next carries the plan out, if its maker could not. `unannounced` then says that no command
    has reported the result, so running one again needs no `overwrite`.
    """

    labels_name: str  # the entry that holds the labels, or nothing if the folder itself does
    is_run = False  # whether a model and a summary go with the labels

    def __init__(self, target: Location, folder: Location, origins: Sequence[Location], overwrite: bool) -> None:
        refuse_overlap(target, origins)
        if target.is_file():
            raise FileExistsError(f"{target} is a file, and not an earlier result. Choose another path.")
        self.target, self._folder, self._overwrite = target, folder, overwrite
        # Whoever may not read the input may not read what is made of it.
        self.mode = reduce(operator.and_, (origin.readers() for origin in origins[:_ORIGINS_JUDGED]), SHARED)
        self.lease = Lease(folder / (_RECORD if folder is target else f".{target.name}{_RECORD}"), target)
        self._staging: Location | None = None
        self._is_resumable = self._is_published = False
        self._made_folders: list[Location] = []

    @abstractmethod
    def _earlier(self) -> list[str]:
        """Return the objects of the earlier result, relative to the folder. Refuse if anything else is in the way."""

    def __enter__(self) -> Self:
        folder = self._folder
        while folder.is_local and not folder.exists():
            self._made_folders.append(folder)
            folder = folder.parent
        if folder.is_local and folder.is_file():
            raise FileExistsError(f"{folder} is a file, so nothing can be written below it. Choose another path.")
        self.mode &= (self._folder / self.labels_name).readers()  # Private labels are replaced by private ones.
        self.lease.acquire()
        try:
            if self.lease.state.get("unannounced"):
                self._carry_out_plan()
                self._overwrite = True
            if self._earlier() and not self._overwrite:
                raise FileExistsError(
                    f"{self.target} already holds a result. Use `overwrite` to replace it, or choose another path."
                )
        except BaseException as error:
            self.__exit__(type(error), error)
            raise
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object = None) -> None:
        if error is None:
            if self._is_published:
                self._update(unannounced=False)
            self.lease.release()
            return
        with suppress(OSError):  # The error that brought us here matters more, and the next run clears up.
            try:
                is_hopeless = isinstance(error, DataError) and not isinstance(error, ChangedError)
                if self._staging and not self.lease.state.get("plan") and (is_hopeless or not self._is_resumable):
                    self._discard([self._staging.name])
            finally:
                self.lease.release()
            for folder in self._made_folders:
                os.rmdir(folder.path)

    def stage_labels(self, job: str | None) -> Location:
        """Return the folder in which to build the labels. Given the digest of a `job`, an earlier try is resumed."""
        self._is_resumable = job is not None
        stagings, prefix = self.lease.state.get("stagings", []), f"{self.lease.file.name}-{(job or '')[:24]}-"
        earlier_tries = [name for name in stagings if job and name.startswith(prefix)]
        self._staging = staging = self._folder / (earlier_tries[0] if earlier_tries else prefix + uuid.uuid4().hex[:8])
        self._update(stagings=sorted({*stagings, staging.name}))
        self.lease.save()
        if staging.is_local:
            os.makedirs(staging.path, _searchable(self.mode), exist_ok=True)
        return self.staged / self.labels_name if self.labels_name else self.staged

    @property
    def staged(self) -> Location:
        """The folder that holds the entries until they are published."""
        assert self._staging is not None
        return self._staging / "new"

    def publish(self) -> None:
        """Put what was staged in the place of the earlier result."""
        staging = self._staging
        assert staging is not None
        names = self.staged.file_names()
        self.staged.delete(name for name in names if name.endswith(".partial"))  # Left by a killed writer.
        new = [name for name in names if not name.endswith(".partial")]
        if staging.is_local and self.mode != SHARED:
            _restrict(self.staged, new, self.mode)
        plan = {"staging": staging.name, "earlier": self._earlier(), "new": new, "at_once": can_swap_at_once(staging)}
        self._update(plan=plan, unannounced=True)
        try:
            self._carry_out_plan()
        except BaseException as error:  # Half-way is the worst place to stop, even for Ctrl-C.
            self._carry_out_plan()
            if not isinstance(error, Exception):
                raise
        self._is_published = True

    def _carry_out_plan(self) -> None:
        self.lease.save()
        if plan := self.lease.state.get("plan"):
            swap = swap_at_once if plan["at_once"] else swap_one_by_one
            swap(self._folder, self._folder / plan["staging"], plan["earlier"], plan["new"])
            self._update(plan=None)
            self.lease.save()
        self._discard(self.lease.state.get("stagings", []))

    def _discard(self, stagings: list[str]) -> None:
        self.lease.require_held()
        for staging in map(self._folder.__truediv__, stagings):
            # What is still under `old/` slipped into the earlier result as that was replaced, and is not ours.
            staging.delete(name for name in staging.file_names() if not name.startswith("old/"))
            if staging.is_local:
                remove_if_empty(staging.path)
        self._update(stagings=[name for name in self.lease.state.get("stagings", ()) if name not in stagings])

    def _update(self, **changes: Any) -> None:
        self.lease.state = self.lease.state | changes  # A new dictionary, since the heartbeat may be saving the old.


class LabelsOutput(Output):
    """A folder of labels. It is staged beside its place, or inside where that is a whole bucket or disk."""

    def __init__(self, target: Location, origins: Sequence[Location], overwrite: bool) -> None:
        if found := _OTHER_FORMATS.search(target.name):
            raise ValueError(
                f"Labels cannot be written as {found[0]}: a table gives Parquet, and an array or a raster gives Zarr. "
                "Choose another name, such as labels.zarr."
            )
        if target.is_local and not _is_half_published(target):
            target = target.at(os.path.realpath(target.path))
        self._is_root = _has_no_usable_parent(target)
        super().__init__(target, target if self._is_root else target.parent, origins, overwrite)
        self.labels_name = "" if self._is_root else target.name

    def _earlier(self) -> list[str]:
        names = self.target.file_names()
        if self._is_root:
            return recorded_labels(self.target, [name for name in names if not _is_the_owners(name)])
        return [f"{self.target.name}/{name}" for name in recorded_labels(self.target, names)]


def _is_the_owners(name: str) -> bool:
    return written_name(name) == _RECORD or name.startswith(f"{_RECORD}-")


def _is_half_published(target: Location) -> bool:
    return os.path.islink(target.path) and os.readlink(target.path).startswith(f".{target.name}{_RECORD}-")


def _has_no_usable_parent(target: Location) -> bool:
    if not target.is_local:
        return not target.parent.path
    must_stay = os.path.ismount(target.path) or target.path == os.getcwd()
    return must_stay or (target.exists() and not os.access(target.parent.path, os.W_OK))


def _searchable(mode: int) -> int:
    """Return the mode of a folder for files of some mode."""
    return mode | (mode & 0o444) >> 2


def _restrict(folder: Location, names: list[str], mode: int) -> None:
    for name in {*names, *(name.partition("/")[0] for name in names)}:
        path = (folder / name).path
        os.chmod(path, os.stat(path).st_mode & (_searchable(mode) if os.path.isdir(path) else mode))
