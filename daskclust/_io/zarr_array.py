"""Reading regions of a Zarr array."""

import itertools
import uuid
from typing import Any

import numpy as np

from .._kernels.jit import Array
from .credentials import redact
from .location import Location
from .retries import unreadable, with_retries
from .snapshot import Snapshot
from .stored import StoredArray
from .zarr_store import zarr_location

_SEEN: set[str] = set()  # The Zarr arrays that this process is known to reach.


class ZarrArray(StoredArray):
    def __init__(self, array: Any) -> None:
        from zarr.storage import LocalStore, MemoryStore

        self._array, self._token = array, uuid.uuid4().hex
        self.location = zarr_location(array)
        if type(array.store) is LocalStore and not array.store.root.is_absolute():  # Workers start in other folders.
            self._array = self._reopen(LocalStore(array.store.root.absolute(), read_only=True))
        self.shape, self.dtype, self.chunks = array.shape, array.dtype, array.chunks
        self.remote = not isinstance(array.store, LocalStore | MemoryStore)
        _SEEN.add(self._token)

    def __repr__(self) -> str:
        return str(self.location or "a Zarr array")

    def landmark(self) -> Location | None:
        return self.location and self.location / ("zarr.json" if self._array.metadata.zarr_format == 3 else ".zarray")

    def _reopen(self, store: Any) -> Any:
        import zarr

        return zarr.open_array(store, path=self._array.path, mode="r", zarr_format=self._array.metadata.zarr_format)

    def read(self, index: tuple[Any, ...]) -> Array:
        def attempt() -> Array:
            if self._token not in _SEEN:
                self._reopen(self._array.store)  # Zarr would read a store that is not there as all fill values.
                _SEEN.add(self._token)
            return self._array.get_orthogonal_selection(index)

        return with_retries(attempt, lambda error: self._blame(index, error))

    def _blame(self, index: tuple[Any, ...], error: Exception) -> str:
        """Name the first stored object in a region that cannot be read."""
        reason = self.location.explain(error) if self.location else redact(f"{type(error).__name__}: {error}")
        sizes = self._array.shards or self.chunks
        spans = [
            np.arange(length)[span] if isinstance(span, list) else span.indices(length)
            for span, length in zip(index, self.shape)
        ]
        ends = [(min(span), max(span)) if isinstance(span, np.ndarray) else (span[0], span[1] - 1) for span in spans]
        for at in itertools.product(*(range(low // size, high // size + 1) for (low, high), size in zip(ends, sizes))):
            try:
                self._array[tuple(slice(i * size, (i + 1) * size) for i, size in zip(at, sizes))]
            except Exception:
                return unreadable(f"{self}/{self._array.metadata.encode_chunk_key(at)}", reason)
        return unreadable(str(self), reason)

    def fingerprint(self) -> Any:
        if self.location is not None:
            return Snapshot.of(self.location).identity
        ends = [tuple(slice(at, at + size) for at, size in zip(starts, self.chunks)) for starts in self._corners()]
        return [self.shape, *map(self.read, ends)]

    def _corners(self) -> list[list[int]]:
        return [
            [(length - 1) // size * size * half // 2 for length, size in zip(self.shape, self.chunks)]
            for half in range(3)
        ]
