"""The files of an input as they were when it was opened. Every read is checked against them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from .._core.errors import ChangedError
from .location import Location, Stamp


@dataclass(frozen=True, repr=False)
class Snapshot:
    root: Location  # the folder that was listed, or one of the files
    stamps: dict[str, Any]  # by path. None stands for a file that was absent, as an unwritten Zarr chunk is.

    @classmethod
    def of(cls, location: Location) -> "Snapshot":
        """Take a snapshot of a file, or of all that a folder holds."""
        return cls(
            location,
            {location.path: location.stamp()} if location.is_file() else dict(sorted(location.files().items())),
        )

    def only(self, paths: Iterable[str]) -> "Snapshot":
        return Snapshot(self.root, {path: self.stamps.get(path) for path in paths})

    @property
    def has_versions(self) -> bool:
        return all(stamp.version is not None for stamp in self.stamps.values())

    @property
    def identity(self) -> list[str] | None:
        """What proves that another snapshot is of the same data, or None if the storage's word is no proof."""
        if self.root.is_http or not self.has_versions:
            return None
        return [f"{path} {stamp.size} {stamp.version}" for path, stamp in self.stamps.items()]

    def verify_by_listing(self) -> None:
        """Check all the files of the root. On an object store this takes one request for a thousand."""
        now = Snapshot.of(self.root).stamps
        for path, stamp in self.stamps.items():
            _compare(self.root.at(path), stamp, now.get(path))


def of_inputs(origins: Iterable[Location]) -> list[Snapshot]:
    """Take snapshots of the stores that the tasks of a Dask collection read."""
    snapshots = [Snapshot.of(origin) for origin in origins if not origin.is_http]
    return [each.only(path for path in each.stamps if not _is_marker(path)) for each in snapshots]


def _is_marker(path: str) -> bool:
    return path.rpartition("/")[2].startswith("_")  # as _SUCCESS is


def verify(snapshots: Iterable[Snapshot]) -> None:
    """Raise an error that names the first file that has changed. Call it after reading them."""
    files = {path: (each.root, stamp) for each in snapshots for path, stamp in each.stamps.items()}
    if not files:
        return

    def check(path: str) -> None:
        root, stamp = files[path]
        _compare(root.at(path), stamp, root.at(path).stamp())

    root, _ = next(iter(files.values()))
    root.map(check, files)


def changed(file: object, how: str) -> ChangedError:
    return ChangedError(f"{file} {how} after the data was opened. Open it again.")


def _compare(file: Location, then: Stamp | None, now: Stamp | None) -> None:
    if now != then:
        raise changed(file, "was moved or deleted" if now is None else "was added" if then is None else "was changed")
