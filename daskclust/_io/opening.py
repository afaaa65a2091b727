"""From whatever the user has to a source. What no format recognises is refused."""

import os
from typing import Any

from .formats import FolderFormat, ObjectFormat
from .listing import data_files
from .location import Location
from .registry import formats
from .source import Request, Source


def open_source(data: Any, request: Request, storage_options: dict[str, Any] | None = None) -> Source:
    if _is_path(data):
        return _open_paths([Location.of(data, storage_options)], request)
    if isinstance(data, list | tuple) and data and all(map(_is_path, data)):
        return _open_paths([Location.of(item, storage_options) for item in data], request)
    for candidate in formats(ObjectFormat):
        if candidate.recognises(data):
            request.refuse("data that is not CSV", "header")
            return candidate.open(data, request)
    library, name = type(data).__module__.partition(".")[0], type(data).__name__
    raise TypeError(
        f"daskclust does not read a {name} of {library}. "
        "Give it a path, or a NumPy, Dask, Zarr, Arrow, pandas or xarray object."
    )


def _is_path(data: Any) -> bool:
    return isinstance(data, str | os.PathLike | Location)


def _open_paths(locations: list[Location], request: Request) -> Source:
    first = locations[0]
    if len(locations) == 1 and not first.is_file():
        for store in formats(FolderFormat):
            if store.recognises(first):
                request.refuse("data that is not CSV", "header")
                return store.open(first, request)
    file_format, files = data_files(locations)
    if file_format.name != "CSV":
        request.refuse("data that is not CSV", "header")
    return file_format.open(files, request)
