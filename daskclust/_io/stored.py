"""Arrays that are read a region at a time."""

from abc import ABC, abstractmethod
from typing import Any

from .._kernels.jit import Array
from .location import Location

Index = tuple[Any, ...]  # a slice for each axis, or on one of them a list of positions


class StoredArray(ABC):
    shape: tuple[int, ...]
    dtype: Any
    chunks: tuple[int, ...]  # what is decoded at once
    remote = False  # whether reads wait on a network
    is_portable = True  # whether another process can read it

    @abstractmethod
    def read(self, index: Index) -> Array: ...

    def landmark(self) -> Location | None:
        """Return a file that any worker which can read the array must see."""
        return None

    def fingerprint(self) -> Any:
        return self.read(tuple(slice(None) for _ in self.shape))
