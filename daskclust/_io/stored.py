"""Arrays that are read a region at a time."""

from abc import ABC, abstractmethod
from typing import Any

from .._kernels.jit import Array
from .location import Location
from .snapshot import Snapshot

Index = tuple[Any, ...]  # a slice for each axis, or on one of them a list of positions


class StoredArray(ABC):
    shape: tuple[int, ...]
    dtype: Any
    chunks: tuple[int, ...]  # what is decoded at once
    remote = False  # whether reads wait on a network
    is_portable = True  # whether another process can read it
    snapshot: Snapshot | None = None  # all its files, where they can be listed

    @abstractmethod
    def read(self, index: Index, expected: Snapshot | None) -> Array:
        """Read a region, whose files should be as `snapshot_of` gave them."""

    def snapshot_of(self, index: Index) -> Snapshot | None:
        """Return the files that a region is read from, as they were when the array was opened."""
        return self.snapshot

    def probe_path(self) -> Location | None:
        """Return a file that any worker which can read the array must see."""
        return None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"snapshot": None}  # A task is sent only the stamps of its own files.
