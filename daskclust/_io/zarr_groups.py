"""Finding the rows and features in a Zarr store."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import zarr

from .._core.errors import DataError, listing
from .arrays import array_source, plain_array
from .cf import CFEncoding
from .credentials import redact
from .formats.zarr import is_zarr_store
from .location import Location
from .source import Request, Source
from .zarr_array import ZarrArray
from .zarr_store import zarr_location, zarr_store


def _dimension_names(array: Any) -> list[str] | None:
    names = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS")
    return list(names) if names and all(names) else None if array.ndim else []


def zarr_source(node: Any, request: Request) -> Source:
    """Describe a Zarr array, group or store."""
    if not isinstance(node, zarr.Array | zarr.Group):
        try:
            node = zarr.open(node, mode="r")
        except (ValueError, KeyError, TypeError) as error:
            raise DataError(redact(f"Cannot read the Zarr metadata of {node}: {error}")) from None
    node = _as_it_is_now(node)
    location = zarr_location(node)
    title, origins = str(location or "the Zarr store"), [location] if location else []
    if isinstance(node, zarr.Group):
        folder, _, variable = (request.variable or "").rpartition("/")
        if folder and folder in node:
            node, request = node[folder], replace(request, variable=variable)
        arrays = dict(sorted(node.arrays()))
        if arrays and all(_dimension_names(array) is not None for array in arrays.values()):
            from .cubes import cube_source

            dataset = _as_stored(node)
            stored = cache(lambda name: ZarrArray(arrays[name]))  # Each array keeps its first snapshot.
            return cube_source(dataset, request, stored, title=title, origins=origins)
        return _zarr_group(arrays, request, title, origins)
    return _zarr_array(node, request, title, origins)


def _as_it_is_now(node: Any) -> Any:
    """Read a node's own metadata again. Consolidated metadata is a copy, which appending to an array leaves stale."""
    options = {"store": node.store, "path": node.path, "mode": "r", "zarr_format": node.metadata.zarr_format}
    if isinstance(node, zarr.Array):
        return zarr.open_array(**options)
    return zarr.open_group(**options, use_consolidated=False if _can_be_listed(node) else None)


def _can_be_listed(group: Any) -> bool:
    location = zarr_location(group)
    return bool(group.store.supports_listing) and not (location and location.is_http)


def _as_stored(group: Any) -> Any:
    """Open a group with xarray, and decode nothing. Times are copied to the labels as they are, in any calendar."""
    import xarray as xr

    dataset = xr.open_zarr(
        group.store,
        group=group.path or None,
        chunks=None,
        consolidated=False if _can_be_listed(group) else None,
        mask_and_scale=False,
        decode_times=False,
        decode_timedelta=False,
        zarr_format=group.metadata.zarr_format,
    )
    # Zarr lists a group's members as their metadata happens to arrive, and the features must not change places.
    return dataset[sorted(dataset.data_vars, key=str)].assign_coords(dataset.coords)


def _attributes(array: Any) -> dict[str, Any]:
    """Return an array's attributes as xarray reads them: in version 2, it keeps `_FillValue` as Zarr's fill value."""
    attributes = dict(array.attrs)
    if array.metadata.zarr_format == 2 and "_ARRAY_DIMENSIONS" in attributes and array.fill_value is not None:
        attributes["_FillValue"] = array.fill_value
    return attributes


def _zarr_array(array: Any, request: Request, title: str, origins: list[Location]) -> Source:
    dims, attributes = _dimension_names(array), _attributes(array)
    if dims and array.ndim > 1 and (array.ndim > 2 or "_FillValue" in attributes or "_ARRAY_DIMENSIONS" in attributes):
        # One variable of a cube: its coordinates are in the group around it.
        location = zarr_location(array)
        if location and is_zarr_store(location.parent):
            group = zarr.open_group(
                array.store if array.path else zarr_store(location.parent),
                path=array.path.rpartition("/")[0],
                mode="r",
                use_consolidated=None if location.is_http else False,
            )
            if all(_dimension_names(member) is not None for _, member in group.arrays()):
                return zarr_source(group, replace(request, variable=location.name))
    axis = dims.index(request.feature_dim) if dims and request.feature_dim in dims else request.feature_dim
    if dims and axis is None:
        from .cubes import likely_feature_axis

        axis = likely_feature_axis(dims)
    request = replace(request, feature_dim=axis)
    return plain_array(ZarrArray(array), request, title, attributes, origins=origins)


def _zarr_group(
    arrays: dict[str, Any],
    request: Request,
    title: str,
    origins: list[Location],
    stored: dict[str, ZarrArray] | None = None,
) -> Source:
    """Describe arrays in a group that has no dimension names."""
    by_variable = request.variable is None and request.columns is not None
    wanted = list(request.columns or ()) if by_variable else [request.variable] if request.variable else []
    if absent := [name for name in wanted if name not in arrays]:
        raise DataError(f"{title} has no array {listing(absent)}. It has {listing(arrays, 20)}.")
    wanted = wanted or [name for name, array in arrays.items() if array.ndim > 1]
    if not by_variable:
        if len(wanted) != 1:
            raise DataError(
                f"{title} is a group of the arrays {listing(arrays, 20) or '(none)'}. Choose one with `variable`."
            )
        return _zarr_array(arrays[wanted[0]], replace(request, variable=None), title, origins)
    if len({arrays[name].shape for name in wanted}) > 1:
        raise DataError(f"The arrays {listing(wanted)} of {title} differ in shape.")

    stored = {name: ZarrArray(arrays[name]) for name in wanted} | (stored or {})

    def reopen(columns: Sequence[str] | None, carry: Sequence[str]) -> Source:
        if carry:
            raise DataError(f"{title} has no dimension names, so pass {listing(carry)} as an array.")
        return _zarr_group(arrays, Request(columns, nodata=request.nodata), title, origins, stored)

    encodings = [CFEncoding.of(_attributes(arrays[name]), request.nodata, arrays[name].dtype) for name in wanted]
    return array_source(
        [stored[name] for name in wanted], None, encodings, names=wanted, title=title, origins=origins, reopen=reopen
    )
