"""The labels of an array as a Zarr array, and those of a cube as a Zarr group that xarray opens."""

import json
import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import zarr

from ..._kernels.jit import Array
from ..arrays import ArraySource
from ..location import Location
from ..source import Region
from ..zarr_store import zarr_store
from .marks import ZARR_MARK, new_mark, read_mark
from .sink import Sink

# So that a part which is absent was never written. Zarr would also delete an empty chunk, by a pattern.
_WRITE_EVERY_CHUNK = {"write_empty_chunks": True}
_TIME_ENCODING = ("_FillValue", "missing_value", "units", "calendar")


@dataclass(frozen=True, eq=False)
class ZarrSink(Sink):
    arrays: dict[str, Any]
    n_parts: tuple[int, ...]  # along each dimension

    @classmethod
    def create(cls, folder: Location, source: ArraySource, dtypes: dict[str, Any], is_of_run: bool) -> Sink:
        """`dtypes` has the type of each result, by its name."""
        assert source.chunks is not None
        store, grid = zarr_store(folder, read_only=False), source.grid
        is_cube = grid is not None and (grid.is_xarray or len(grid.dims) > 1 or len(grid.coords) > 0)
        is_group = is_cube or len(source.shape) > 1 or len(dtypes) > 1
        if read_mark(folder) is None:
            with warnings.catch_warnings():  # Text types and consolidation are not in Zarr's specification yet.
                warnings.simplefilter("ignore", zarr.errors.ZarrUserWarning)
                warnings.simplefilter("ignore", zarr.errors.UnstableSpecificationWarning)
                _lay_out(folder, source, dtypes, grid if is_cube else None, is_group, is_of_run)
        arrays = {
            name: zarr.open_array(store, path=name if is_group else "", mode="r+").with_config(_WRITE_EVERY_CHUNK)
            for name in dtypes
        }
        return cls(folder, arrays, tuple(map(len, source.chunks)))

    def objects(self, number: int) -> list[str]:
        at = tuple(map(int, np.unravel_index(number, self.n_parts)))
        arrays = [array for array in self.arrays.values() if math.prod(array.shape)]
        return [f"{array.path}/{array.metadata.encode_chunk_key(at)}".lstrip("/") for array in arrays]

    def store(self, number: int, region: Region | None, results: dict[str, Array], kept: list[dict[str, Any]]) -> None:
        assert region is not None
        for name, values in results.items():
            self.arrays[name][region] = values.reshape([span.stop - span.start for span in region])


def _lay_out(
    folder: Location, source: ArraySource, dtypes: dict[str, Any], grid: Any, is_group: bool, is_of_run: bool
) -> None:
    """Write the metadata and coordinates. The mark comes last, so a store that has it is ready for its chunks.

    They are made in memory, since Zarr makes many small writes at once and does not stop them when one fails.
    """
    store: dict[str, Any] = {}
    large: dict[str, Any] = {}
    assert source.chunks is not None
    chunks = [max(lengths[0], 1) for lengths in source.chunks]
    dims, attributes, members = [f"dim_{i}" for i in range(len(source.shape))], {}, list(dtypes)
    if grid is not None:
        coords = _storable_coordinates(grid, dict(zip(grid.dims, chunks)), taken=members)
        coords.to_zarr(store, zarr_format=3, consolidated=False, compute=False, **_WRITE_EVERY_CHUNK)
        large = {name: variable for name, variable in coords.variables.items() if variable.chunks}
        dims, attributes = list(map(str, grid.dims)), _storable_attributes(grid.attributes)
        members += map(str, coords.variables)
        if others := [str(name) for name in coords.coords if name not in coords.dims]:
            attributes["coordinates"] = " ".join(others)
    for name, dtype in dtypes.items():
        is_label = np.issubdtype(dtype, np.integer)
        zarr.create_array(
            store,
            name=name if is_group else None,
            shape=source.shape,
            chunks=chunks,
            dtype=dtype,
            fill_value=-1 if is_label else np.nan,
            dimension_names=dims if is_group else None,
            # No _FillValue: xarray would read the labels back as floats.
            attributes=attributes | ({"nodata": -1} if is_label else {}),
        )
    if is_group:
        zarr.consolidate_metadata(store)
    crs = {key: value for key, value in attributes.items() if key not in ("coordinates", "grid_mapping")}
    zarr.open(store, mode="r+").update_attributes(crs | {ZARR_MARK: new_mark(is_of_run, members=members)})
    root = store.pop("zarr.json")
    folder.map(lambda key: folder.write(key, store[key].to_bytes()), store)
    for name, variable in large.items():
        array = zarr.open_array(zarr_store(folder, read_only=False), path=name, mode="r+")
        variable.data.store(array.with_config(_WRITE_EVERY_CHUNK), lock=False)
    folder.write("zarr.json", root.to_bytes())


def _storable_coordinates(grid: Any, chunks: dict[str, int], taken: list[str]) -> Any:
    """Return a cube's coordinates as a Dataset that Zarr can hold, less those whose names are `taken`."""
    import xarray as xr

    coords = grid.coords.to_dataset()
    stacked = [dim for dim in coords.dims if dim in coords.indexes and coords.indexes[dim].nlevels > 1]
    variables = {}
    for name, stored in coords.reset_index(stacked).variables.items():
        variable = stored.to_base_variable().copy(deep=False)
        variable.attrs, variable.encoding = _storable_attributes(stored.attrs), {}
        variable.attrs.pop("bounds", None)  # Bounds have a dimension that the labels lack.
        if getattr(variable.dtype, "tz", None):  # CF times are in UTC.
            variable = xr.Variable(variable.dims, variable.to_index().tz_convert(None), variable.attrs)
        is_time = variable.dtype.kind in "mM" or (
            variable.dtype == object and hasattr(variable.values.flat[0], "calendar")
        )
        if is_time:  # xarray encodes these itself.
            variable.attrs = {key: value for key, value in variable.attrs.items() if key not in _TIME_ENCODING}
        elif not isinstance(variable.dtype, np.dtype) or variable.dtype == object:  # Intervals, periods, categories
            variable = xr.Variable(variable.dims, np.asarray(variable.values, object).astype(str), variable.attrs)
        if variable.ndim > 1 and variable.dtype.kind in "iuf":  # It may be as large as the labels.
            variable = variable.chunk({dim: chunks[dim] for dim in variable.dims})
        else:
            variable = variable.compute()
        variables[str(name)] = variable
    return xr.Dataset(coords=variables).drop_vars(taken, errors="ignore")


def _storable_attributes(attributes: dict[Any, Any]) -> dict[str, Any]:
    def as_json(value: Any) -> Any:
        if hasattr(value, "tolist"):
            return value.tolist()
        return list(value) if isinstance(value, Sequence) and not isinstance(value, bytes) else str(value)

    return dict(json.loads(json.dumps(attributes, default=as_json)))


def written_raster(folder: Location) -> Any:
    """Return the labels of a cube as they were written, lazily and with their coordinates."""
    import xarray as xr

    return xr.open_zarr(zarr_store(folder), chunks={}, decode_times=False)["cluster"]
