"""Putting staged files in the place of earlier ones. Either way can be stopped at any point, and run again.

A staging folder has the new files under `new/`, by the names that they are to get in the output's folder.
"""

import ctypes
import os
import sys
from contextlib import suppress
from pathlib import Path

from ..location import Location, remove_if_empty
from .marks import PARQUET_MARK, RUN_SUMMARY

# While an object store is given a folder of Parquet, this file makes its readers fail.
_INCOMPLETE = "0-incomplete.parquet"
_WARNING = b"daskclust was interrupted while it replaced these labels. Run it again."
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


def can_swap_at_once(staging: Location) -> bool:
    """Whether the disk has links, and exchanges two names in one step. Linux's local file systems do."""
    if not staging.is_local or sys.platform != "linux":
        return False
    first, second = Path(staging.path, "first"), Path(staging.path, "second")
    try:
        _link(first, "new")
        _link(second, "old")
        _exchange(first, second)
    except (OSError, AttributeError):
        return False
    return True


def swap_at_once(folder: Location, staging: Location, earlier: list[str], new: list[str]) -> None:
    """At every moment, the folder shows all of the earlier entries or all of the new.

    Each entry is first made a link through `current`, which leads to the earlier one. Then `current` is turned to the
    new entries, and lastly each of those takes the place of its link.
    """
    root, work = Path(folder.path), Path(staging.path)
    links = {name: f"{staging.name}/current/{name}" for name in sorted({each.split("/")[0] for each in earlier + new})}
    if not _leads_to(work / "current", "new"):
        (work / "old").mkdir(exist_ok=True)
        _link(work / "current", "old")
        for name, link in links.items():
            if not os.path.lexists(root / name):
                _link(root / name, link)  # It leads nowhere yet, so the entry still looks absent.
            elif not _leads_to(root / name, link):
                _link(work / "old" / name, link)
                _exchange(work / "old" / name, root / name)
        _link(work / "next", "new")
        os.replace(work / "next", work / "current")
    for name, link in links.items():
        if _leads_to(root / name, link) and os.path.lexists(work / "new" / name):
            _exchange(work / "new" / name, root / name)
        elif _leads_to(root / name, link):
            os.unlink(root / name)
    (staging / "old").delete(earlier)


def swap_one_by_one(folder: Location, staging: Location, earlier: list[str], new: list[str]) -> None:
    """Meanwhile there is no summary, and readers of the labels fail. No mixture of two runs can be read as one."""
    staged = set((staging / "new").file_names())
    obsolete = set(earlier) - set(new)
    summaries = [name for name in {*earlier, *new} if name == RUN_SUMMARY]
    metadata = sorted((name for name in {*earlier, *new} if name.rpartition("/")[2] == "zarr.json"), key=len)
    guards = [name.replace(PARQUET_MARK, _INCOMPLETE) for name in {*earlier, *new} if name.endswith(PARQUET_MARK)]

    def put(names: list[str]) -> None:
        folder.map(lambda name: (staging / "new" / name).put_at(folder / name), staged.intersection(names))

    for name in (*summaries, *metadata):
        if name in staged or name in obsolete:
            folder.delete([name])
    for guard in guards:
        with suppress(FileExistsError):
            (folder / guard).create(_WARNING)
    folder.delete(obsolete)
    put(list(set(new) - {*summaries, *metadata}))
    for name in reversed(metadata):  # A group's comes after its arrays'.
        put([name])
    folder.delete(guards)
    for entry in {name.partition("/")[0] for name in obsolete} if folder.is_local else ():
        remove_if_empty((folder / entry).path)
    put(summaries)


def _leads_to(path: Path, target: str) -> bool:
    return path.is_symlink() and os.readlink(path) == target


def _link(path: Path, target: str) -> None:
    with suppress(FileExistsError):
        os.symlink(target, path)


def _exchange(first: Path, second: Path) -> None:
    """Python has no call for this: `os.replace` cannot put a link in the place of a folder."""
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.renameat2(_AT_FDCWD, os.fsencode(first), _AT_FDCWD, os.fsencode(second), _RENAME_EXCHANGE):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), str(second))
