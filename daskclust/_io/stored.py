"""Arrays in storage: Zarr and `.npy`."""

import itertools
import math
import uuid
from typing import Any

import numpy as np

from .._core.errors import DataError
from .._kernels.jit import Array
from .credentials import redact
from .location import Location
from .retries import unreadable, with_retries
from .snapshot import Snapshot

ZARR_MARKS = ("zarr.json", ".zarray", ".zgroup")
_SEEN: set[str] = set()  # The Zarr arrays that this process is known to reach.


def zarr_store(location: Location, read_only: bool = True) -> Any:
    from zarr.storage import FsspecStore, LocalStore

    if location.is_local:
        return LocalStore(location.path, read_only=read_only)
    return FsspecStore.from_mapper(location.fs.get_mapper(location.path), read_only=read_only)


def store_array(array: Any, location: Location, title: str) -> None:
    """Write a regularly chunked Dask array as Zarr. Only an array of the same title is replaced."""
    import zarr

    if location.exists() and title.encode() not in (location.read("zarr.json") or b""):
        raise FileExistsError(f"{location} exists. Choose another path.")
    store = zarr_store(location, read_only=False)
    target = zarr.create_array(
        store,
        shape=array.shape,
        chunks=array.chunksize,
        dtype=array.dtype,
        attributes={"title": title},
        overwrite=True,
    )
    for number, block in enumerate(array.blocks):
        target.blocks[number] = block.compute()


def zarr_location(node: Any) -> Location | None:
    """Return where a Zarr array or group is kept, if that is a file system."""
    store = node.store
    if hasattr(store, "root"):
        root = Location.of(store.root)
    elif hasattr(store, "fs") and hasattr(store, "path"):
        fs = getattr(store.fs, "sync_fs", None) or type(store.fs)(**{**store.fs.storage_options, "asynchronous": False})
        root = Location(fs, fs._strip_protocol(store.path).rstrip("/"))
    else:
        return None
    return root / node.path if node.path else root


class ZarrArray:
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


class NpyArray:
    """Read by byte ranges, which works on any file system and leaves no mapped pages behind."""

    def __init__(self, location: Location) -> None:
        self.location, self.remote = location, not location.is_local
        try:
            with location.fs.open(location.path, "rb") as file:
                old = np.lib.format.read_magic(file) == (1, 0)
                header = (np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0)(file)
                self._start = file.tell()
        except ValueError as error:
            raise DataError(unreadable(location, location.explain(error))) from None
        self.shape, self._fortran, self.dtype = header
        if (
            self.dtype.kind != "O"
            and location.fs.size(location.path) < self._start + math.prod(self.shape) * self.dtype.itemsize
        ):
            raise DataError(unreadable(location, "the file is shorter than its header says."))
        self.chunks = (1,) * len(self.shape)

    def read(self, index: tuple[Any, ...]) -> Array:
        return with_retries(lambda: self._read(index), self.location.unreadable)

    def landmark(self) -> Location:
        return self.location

    def _read(self, index: tuple[Any, ...]) -> Array:
        shape, index = (self.shape[::-1], index[::-1]) if self._fortran else (self.shape, index)
        picks = [
            range(length)[span] if isinstance(span, slice) else range(length) for span, length in zip(index, shape)
        ]
        # The last axis that is read in part, and all after it, make one run of bytes.
        axis = max((i for i, pick in enumerate(picks) if len(pick) < shape[i]), default=0)
        out = np.empty([len(pick) for pick in picks], self.dtype)
        with self.location.fs.open(self.location.path, "rb", cache_type="none") as file:
            for run, outer in zip(out.reshape(math.prod(out.shape[:axis]), -1), itertools.product(*picks[:axis])):
                first = np.ravel_multi_index((*outer, *(pick.start for pick in picks[axis:])), shape)
                file.seek(self._start + int(first) * self.dtype.itemsize)
                if file.readinto(run.view(np.uint8)) != run.nbytes:
                    raise EOFError("the file ends early")
        out = out[tuple(span if isinstance(span, list) else slice(None) for span in index)]
        return out.T if self._fortran else out

    def fingerprint(self) -> Any:
        return Snapshot.of(self.location).identity
