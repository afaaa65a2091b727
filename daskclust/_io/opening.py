"""From whatever the user has to a source."""

import os
import re
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from dask.utils import natural_sort_key

from .arrays import plain_array
from .location import Location, Stamp
from .snapshot import Snapshot
from .source import Request, Source
from .stored import ZARR_MARKS, NpyArray, zarr_location, zarr_store

_CSV = re.compile(r"\.(csv|tsv|txt)(\.gz|\.zst)?$", re.IGNORECASE)
_PARQUET = re.compile(r"\.(parquet|parq|pq)(\.\w+)?$", re.IGNORECASE)


def _is(data: Any, module: str, *classes: str) -> bool:
    """`isinstance`, without importing a library that the user has not."""
    return module in sys.modules and isinstance(data, tuple(getattr(sys.modules[module], name) for name in classes))


def open_source(data: Any, request: Request, storage_options: dict[str, Any] | None = None) -> Source:
    if isinstance(data, np.ndarray):
        return plain_array(data, request, "the array")
    if isinstance(data, str | os.PathLike | Location):
        return _path(Location.of(data, storage_options), request)
    if isinstance(data, list | tuple) and data and all(isinstance(item, str | os.PathLike) for item in data):
        locations = [Location.of(item, storage_options) for item in data]
        details = {path: info for location in locations for path, info in _table_files(location).items()}
        return _files(f"{locations[0]} and {len(locations) - 1} more", locations, details, "", request)
    if _is(data, "zarr", "Array", "Group") or _is(data, "zarr.abc.store", "Store"):
        from .formats.zarr import zarr_source

        return zarr_source(data, request)
    if _is(data, "xarray", "DataArray", "Dataset"):
        from .cubes import cube_source

        origins = _existing([data.encoding.get("source")])
        return cube_source(data, request, title=f"the xarray {type(data).__name__}", origins=origins)
    if _is(data, "dask.array", "Array"):
        return plain_array(data, request, "the Dask array", origins=_zarr_inputs(data))
    if _is(data, "scipy.sparse", "spmatrix", "sparray"):
        raise TypeError("Sparse input is not supported. Make it dense, or reduce its dimension first.")
    if (table := _table_object(data)) is not None:
        return _table(table, request)
    return plain_array(np.asarray(data), request, "the array")


def _table_object(data: Any) -> Any:
    is_pandas, is_dask = _is(data, "pandas", "DataFrame"), _is(data, "dask.dataframe", "DataFrame", "Series")
    if not (is_pandas or is_dask or (hasattr(data, "__arrow_c_stream__") and not hasattr(data, "iloc"))):
        return None
    import pyarrow as pa

    from .tables import ArrowTable, DaskTable, PandasTable

    if is_dask:
        return DaskTable(data if data.ndim == 2 else data.to_frame())
    return PandasTable(data) if is_pandas else ArrowTable(pa.table(data))


def _existing(paths: Sequence[Any]) -> list[Location]:
    return [Location.of(path) for path in paths if isinstance(path, str) and os.path.exists(path)]


def _zarr_inputs(array: Any) -> list[Location]:
    """Find the Zarr arrays that a Dask array reads, so that no output is put inside one."""
    layers = getattr(array.__dask_graph__(), "layers", {})
    held = [value for name, layer in layers.items() if name.startswith("original-") for value in layer.values()]
    found = (zarr_location(value) for value in held if _is(value, "zarr", "Array"))
    return [location for location in found if location]


def _table(table: Any, request: Request) -> Source:
    request.refuse(f"a table such as {table.schema.title}", "variable", "feature_dim")
    table.nodata = request.nodata
    return table.source(request.columns or request.wanted, request.beside)


def _path(location: Location, request: Request) -> Source:
    exists = location.exists()
    is_zarr = exists and not location.is_file() and any((location / mark).exists() for mark in ZARR_MARKS)
    if is_zarr:
        from .formats.zarr import zarr_source

        return zarr_source(zarr_store(location), request)
    if exists and location.name.lower().endswith(".npy"):
        return plain_array(NpyArray(location), request, str(location), origins=[location])
    details = _table_files(location)
    if not exists:  # A pattern. Outputs must not match it, nor replace what it matched.
        return _files(str(location), [*map(location.at, details), location], details, "", request)
    return _files(str(location), [location], details, location.path, request)


def _is_pattern(location: Location) -> bool:
    return any(character in location.path for character in "*?[")


def _table_files(location: Location) -> dict[str, Stamp]:
    """List the data files at a path, in a folder or matching a pattern, in natural order."""
    if location.exists():
        if location.is_file():
            return Snapshot.of(location).stamps
        found, base = location.files(), location.path
    elif _is_pattern(location):
        found, base = {}, re.split(r"[*?\[]", location.path)[0].rpartition("/")[0]
        for path in location.fs.glob(location.path):
            found |= Snapshot.of(location.at(path)).stamps
    else:
        raise FileNotFoundError(f"{location} does not exist.")

    def is_hidden(path: str) -> bool:
        names = path.removeprefix(base).split("/")
        return path.endswith(("/", "$folder$")) or any(
            name.startswith((".", "_")) and "=" not in name for name in names
        )

    paths = sorted((path for path in found if not is_hidden(path)), key=natural_sort_key)
    parquet = [path for path in paths if _PARQUET.search(path) or "." not in path.rpartition("/")[2]]
    paths = parquet or [path for path in paths if _CSV.search(path)]
    if not paths:
        raise FileNotFoundError(f"Found no Zarr store, and no Parquet or CSV file, at {location}.")
    return {path: found[path] for path in paths}


def _files(title: str, origins: list[Location], details: dict[str, Stamp], base: str, request: Request) -> Source:
    if all(_CSV.search(path) for path in details):
        from .formats.csv import csv_table

        return _table(csv_table(title, origins, details), request)
    from .formats.parquet import ParquetTable

    return _table(ParquetTable(title, origins, details, base), request)
