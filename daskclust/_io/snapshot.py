"""The files of an input as they were when it was opened. Every read is checked against them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from .._core.errors import ChangedError
from .location import Location, Stamp

_FEW_FILES = 5000  # An object store lists a thousand in a request, one request after another.


@dataclass(frozen=True, repr=False)
class Snapshot:
    root: Location  # the folder that was listed, or one of the files
    stamps: dict[str, Any]  # by path. None stands for a file that was absent, as an unwritten Zarr chunk is.
    is_quick_to_list: bool = False  # whether the root is a folder of few files

    @classmethod
    def of(cls, location: Location) -> "Snapshot":
        """Take a snapshot of a file, or of all that a folder holds."""
        if location.is_file():
            return cls(location, {location.path: location.stamp()})
        return cls.of_folder(location, location.files())

    @classmethod
    def of_folder(cls, folder: Location, listed: dict[str, Stamp]) -> "Snapshot":
        return cls(folder, dict(sorted(listed.items())), len(listed) <= _FEW_FILES)

    def only(self, paths: Iterable[str]) -> "Snapshot":
        return replace(self, stamps={path: self.stamps.get(path) for path in paths})

    @property
    def has_versions(self) -> bool:
        return all(stamp.version is not None for stamp in self.stamps.values())

    @property
    def identity(self) -> list[str] | None:
        """What proves that another snapshot is of the same data, or None if the storage's word is no proof."""
        if self.root.is_http or not self.has_versions:
            return None
        return [f"{path} {stamp.size} {stamp.version}" for path, stamp in self.stamps.items()]


def of_inputs(origins: Iterable[Location]) -> list[Snapshot]:
    """Take snapshots of the stores that the tasks of a Dask collection read."""
    snapshots = [Snapshot.of(origin) for origin in origins if not origin.is_http]
    return [each.only(path for path in each.stamps if not _is_marker(path)) for each in snapshots]


def _is_marker(path: str) -> bool:
    return path.rpartition("/")[2].startswith("_")  # as _SUCCESS is


def verify(snapshots: Iterable[Snapshot]) -> None:
    """Raise an error that names the first file that has changed. Call it after reading them."""
    for root, stamps in _by_root(snapshots):
        _compare(root, stamps, root.stamps(stamps))


def verify_by_listing(snapshots: Iterable[Snapshot]) -> None:
    """As `verify`, but by listing whole folders, and not by asking after each file."""
    for root, stamps in _by_root(snapshots):
        _compare(root, stamps, Snapshot.of(root).stamps)


def _by_root(snapshots: Iterable[Snapshot]) -> Iterable[tuple[Location, dict[str, Any]]]:
    merged: dict[str, tuple[Location, dict[str, Any]]] = {}
    for each in snapshots:
        merged.setdefault(each.root.path, (each.root, {}))[1].update(each.stamps)
    return merged.values()


def changed(file: object, how: str) -> ChangedError:
    return ChangedError(f"{file} {how} after the data was opened. Open it again.")


def _compare(root: Location, before: dict[str, Any], after: dict[str, Any]) -> None:
    for path, then in before.items():
        if (now := after.get(path)) != then:
            how = "was moved or deleted" if now is None else "was added" if then is None else "was changed"
            raise changed(root.at(path), how)
