"""Reading regions of a Zarr array. Zarr gives fill values for a chunk that is absent, whatever the reason."""

import itertools
from collections.abc import Iterator
from typing import Any

import zarr
from zarr.storage import LocalStore, MemoryStore, StorePath, WrapperStore

from .._core.errors import DataError
from .._kernels.jit import Array
from .credentials import redact
from .location import Location
from .retries import unreadable, with_retries
from .snapshot import Snapshot, changed
from .stored import Index, StoredArray
from .zarr_store import zarr_location


class _NotingAbsence(WrapperStore):
    """Notes the keys that were asked for and not found."""

    def __init__(self, store: Any) -> None:
        super().__init__(store)
        self.absent: list[str] = []

    async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Any:
        return self._noted(key, await super().get(key, prototype, byte_range))

    def get_sync(self, key: str, **options: Any) -> Any:  # Later versions of Zarr read local stores this way.
        return self._noted(key, super().get_sync(key, **options))

    def _noted(self, key: str, value: Any) -> Any:
        if value is None:
            self.absent.append(key)
        return value


class ZarrArray(StoredArray):
    def __init__(self, array: Any) -> None:
        self._store, self._path, self._metadata = array.store, array.path, array.metadata
        if type(array.store) is LocalStore:  # Workers start in other folders.
            self._store = LocalStore(array.store.root.absolute(), read_only=True)
        self.shape, self.dtype, self.chunks = array.shape, array.dtype, array.chunks
        self._object_shape = array.shards or array.chunks
        self.remote = not isinstance(array.store, LocalStore | MemoryStore)
        self.location = zarr_location(array)
        if self.location and not self.location.is_http:
            snapshot = Snapshot.of(self.location)
            self.snapshot = snapshot if snapshot.stamps and snapshot.has_versions else None

    def __repr__(self) -> str:
        return str(self.location or "a Zarr array")

    @property
    def _metadata_keys(self) -> list[str]:
        return ["zarr.json"] if self._metadata.zarr_format == 3 else [".zarray", ".zattrs"]

    def probe_path(self) -> Location | None:
        return self.location and self.location / self._metadata_keys[0]

    def snapshot_of(self, index: Index) -> Snapshot | None:
        if self.snapshot is None:
            return None
        keys = [*self._metadata_keys, *map(self._metadata.encode_chunk_key, self._objects_in(index))]
        return self.snapshot.only(f"{self.snapshot.root.path}/{key}" for key in keys)

    def _objects_in(self, index: Index) -> Iterator[tuple[int, ...]]:
        """Yield the coordinates of the chunks, or the shards, that hold a region."""

        def along(span: Any, length: int, size: int) -> Any:
            if isinstance(span, list):
                return sorted({position // size for position in span})
            start, stop, _ = span.indices(length)
            return range(start // size, -(-stop // size))

        return itertools.product(*map(along, index, self.shape, self._object_shape))

    def _on(self, store: Any) -> Any:
        return zarr.Array(zarr.AsyncArray(self._metadata, StorePath(store, self._path)))

    def read(self, index: Index, expected: Snapshot | None) -> Array:
        def attempt() -> Array:
            store = _NotingAbsence(self._store)
            values = self._on(store).get_orthogonal_selection(index)
            if store.absent:
                self._check_absent([key.removeprefix(self._path).lstrip("/") for key in store.absent], expected)
            return values

        return with_retries(attempt, lambda error: self._blame(index, error))

    def _check_absent(self, keys: list[str], expected: Snapshot | None) -> None:
        """A chunk may be absent only if it never was written, and the array says what it then holds."""
        if expected is None:
            try:
                zarr.open_array(self._store, path=self._path, mode="r", zarr_format=self._metadata.zarr_format)
            except FileNotFoundError:
                raise changed(self, "was moved or deleted") from None
        elif lost := [key for key in keys if expected.stamps.get(f"{expected.root.path}/{key}")]:
            raise changed(f"{self}/{lost[0]}", "was moved or deleted")
        if self._metadata.fill_value is None:
            raise DataError(
                f"The chunk {self}/{keys[0]} is missing, and the array has no fill_value to stand for it. "
                "If it was left out for holding only zeros, open the store with xarray or Dask, and pass that."
            )

    def _blame(self, index: Index, error: Exception) -> str:
        """Name the first stored object in a region that cannot be read."""
        reason = self.location.explain(error) if self.location else redact(f"{type(error).__name__}: {error}")
        for at in self._objects_in(index):
            try:
                self._on(self._store)[tuple(slice(i * size, (i + 1) * size) for i, size in zip(at, self._object_shape))]
            except Exception:
                return unreadable(f"{self}/{self._metadata.encode_chunk_key(at)}", reason)
        return unreadable(self, reason)
