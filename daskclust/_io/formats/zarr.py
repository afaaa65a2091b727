"""Zarr arrays, groups and stores. Zarr itself is imported only when one is met."""

from typing import Any

from ..location import Location
from ..source import Request, Source
from . import FolderFormat, ObjectFormat, instance_of

_METADATA = ("zarr.json", ".zarray", ".zgroup")


def is_zarr_store(folder: Location) -> bool:
    return any(folder.map(lambda name: (folder / name).exists(), _METADATA))


def _open_object(node: Any, request: Request) -> Source:
    from ..zarr_groups import zarr_source

    return zarr_source(node, request)


def _open_folder(folder: Location, request: Request) -> Source:
    from ..zarr_store import zarr_store

    return _open_object(zarr_store(folder), request)


FORMATS = [
    ObjectFormat(instance_of("zarr", "Array", "Group"), _open_object),
    ObjectFormat(instance_of("zarr.abc.store", "Store"), _open_object),
    FolderFormat(is_zarr_store, _open_folder),
]
