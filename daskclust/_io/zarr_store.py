"""Between locations and Zarr's stores."""

from typing import Any

import zarr
from zarr.storage import FsspecStore, LocalStore

from .location import Location


def zarr_store(location: Location, read_only: bool = True) -> Any:
    if location.is_local:
        return LocalStore(location.path, read_only=read_only)
    return FsspecStore.from_mapper(location.fs.get_mapper(location.path), read_only=read_only)


def store_array(array: Any, location: Location, title: str) -> None:
    """Write a regularly chunked Dask array as Zarr. Only an array of the same title is written over."""
    if location.exists() and title.encode() not in (location.read("zarr.json") or b""):
        raise FileExistsError(f"{location} exists. Choose another path.")
    store = zarr_store(location, read_only=False)
    if location.exists():
        target = zarr.open_array(store, mode="r+")
    else:
        options = {"shape": array.shape, "chunks": array.chunksize, "dtype": array.dtype}
        target = zarr.create_array(store, **options, attributes={"title": title})
    for number, block in enumerate(array.blocks):
        target.blocks[number] = block.compute()


def zarr_location(node: Any) -> Location | None:
    """Return where a Zarr array or group is kept, if that is a file system."""
    store = node.store
    if hasattr(store, "root"):
        root = Location.of(store.root)
    elif hasattr(store, "fs") and hasattr(store, "path"):
        fs = getattr(store.fs, "sync_fs", None) or type(store.fs)(**{**store.fs.storage_options, "asynchronous": False})
        root = Location(fs, fs._strip_protocol(store.path).rstrip("/"))  # noqa: SLF001 (fsspec documents it)
    else:
        return None
    return root / node.path if node.path else root
