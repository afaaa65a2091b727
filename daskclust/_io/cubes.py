"""Labelled arrays: xarray objects, and Zarr groups that xarray can open."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from .._core.errors import DataError, listing
from .arrays import ArraySource, array_source
from .cf import CFEncoding
from .source import Request

_FEATURE_DIMS = {"band", "bands", "channel", "channels", "feature", "features", "variable", "wavelength"}
_MAP_DIMS = {"x", "y", "lat", "lon", "latitude", "longitude"}
_CRS_ATTRIBUTES = (
    "crs",
    "crs_wkt",
    "_CRS",
    "transform",
    "spatial_ref",
    "proj:code",
    "proj:epsg",
    "proj:wkt2",
    "proj:transform",
)


@dataclass(frozen=True, eq=False)
class Frame:
    """Where a cube's rows lie."""

    dataset: Any
    dims: tuple[str, ...]
    coords: Any
    attributes: dict[str, Any]  # those that hold the coordinate reference system
    is_xarray: bool

    def wrap(self, array: Any, name: str) -> Any:
        if not self.is_xarray:
            return array
        dims = self.dims + ("cluster",) * (array.ndim - len(self.dims))
        return xr.DataArray(array, self.coords, dims, name, dict(self.attributes))

    def variable(self, name: str) -> Any:
        """Return another variable, decoded, with one value for each row."""
        variable = xr.decode_cf(
            self.dataset[[name]].reset_coords(drop=True) if name in self.dataset.data_vars else self.dataset
        )[name].variable
        if not set(variable.dims) <= set(self.dims):
            raise DataError(f"Variable {name!r} has dimensions {variable.dims}, but the rows have {self.dims}.")
        if not _is_in_memory(variable):
            variable = variable.chunk("auto") if variable.chunks is None else variable
        return variable.set_dims({dim: self.dataset.sizes[dim] for dim in self.dims}).data


def open_group(store: Any, path: str, zarr_format: int) -> Any:
    """Read a Zarr group's metadata, with its values left as stored."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*consolidated metadata", RuntimeWarning)
        return xr.open_zarr(store, group=path or None, chunks=None, mask_and_scale=False, zarr_format=zarr_format)


def cube_source(
    cube: Any,
    request: Request,
    stored: Callable[[str], Any] | None = None,
    **details: Any,
) -> ArraySource:
    """Describe a cube. `stored` gives a variable's array, where that is read without xarray."""
    columns, variable, feature_dim, carry = (
        request.columns,
        request.variable,
        request.feature_dim,
        request.beside,
    )
    dataset = cube.to_dataset(name="\0values") if isinstance(cube, xr.DataArray) else cube
    if columns is None and variable is None and request.wanted and set(request.wanted) <= set(dataset.data_vars):
        columns = request.wanted
    _require(carry, list(dataset.variables), "variable", details["title"])
    chosen = _variables(dataset, columns, variable, feature_dim, carry, details["title"])
    first = max((dataset[name] for name in chosen), key=lambda array: array.ndim)
    by_variable = len(chosen) > 1 or (variable is None and feature_dim is None and list(columns or ()) == chosen)
    axis, picked, names = None, None, chosen
    if not by_variable:
        axis = _feature_axis(first, feature_dim)
        picked, names = _bands(first, axis, columns, details["title"])
    variables = [dataset[name].variable for name in chosen]
    if stored and all(each.dims == first.dims for each in variables):
        arrays = [stored(name) for name in chosen]
    else:
        arrays = [_data(each, first) for each in variables]
    dims = tuple(dim for i, dim in enumerate(first.dims) if i != axis)
    if not dims:
        raise DataError(f"{details['title']} has features, but no other dimension to hold the rows.")

    def reopen(wanted: Sequence[str] | None, beside: Sequence[str]) -> ArraySource:
        if columns is not None and wanted is not None:
            _require(wanted, list(columns), "chosen column", details["title"])
        return cube_source(cube, replace(request, columns=wanted or columns, beside=beside), stored, **details)

    encodings = [CFEncoding.of(each.attrs, _as_decoded(request.nodata, each), each.dtype) for each in variables]
    frame = _frame(dataset, first, dims, is_xarray=stored is None)
    unused = {str(name): "not chosen" for name in dataset.data_vars if name not in chosen and dataset[name].ndim}
    return array_source(
        arrays,
        axis,
        encodings,
        picked=picked,
        names=names,
        frame=frame,
        reopen=reopen,
        left_out=unused,
        **details,
    )


def _as_decoded(nodata: Any, variable: Any) -> Any:
    """`nodata` is a stored number. If xarray has scaled the values already, look for the scaled number too."""
    if nodata is None or not {"scale_factor", "add_offset"} & variable.encoding.keys():
        return nodata
    scaled = np.ravel(nodata).astype(variable.dtype)
    scaled *= variable.encoding.get("scale_factor", 1)
    return scaled + variable.dtype.type(variable.encoding.get("add_offset", 0))


def _require(wanted: Sequence[str], known: list[Any], what: str, title: str) -> None:
    if absent := [name for name in wanted if name not in known]:
        raise DataError(f"{title} has no {what} {listing(absent)}. It has {listing(known, 20)}.")


def _variables(
    dataset: Any,
    columns: Sequence[str] | None,
    variable: str | None,
    feature_dim: Any,
    carry: Sequence[str],
    title: str,
) -> list[str]:
    """Return the one variable that holds the features, or one variable for each."""
    if variable is not None:
        _require([variable], list(dataset.data_vars), "variable", title)
        return [variable]
    numeric = {
        name: array for name, array in dataset.data_vars.items() if array.dtype.kind in "biuf" and name not in carry
    }
    if isinstance(feature_dim, str):
        _require([feature_dim], list(dataset.dims), "dimension", title)
        numeric = {name: array for name, array in numeric.items() if feature_dim in array.dims}
    rank = max((array.ndim for array in numeric.values()), default=0)
    fullest = [name for name, array in numeric.items() if array.ndim == rank > 0]
    banded = feature_dim is not None or any(
        str(dim).lower() in _FEATURE_DIMS for name in fullest for dim in dataset[name].dims
    )
    if (
        columns is not None
        and feature_dim is None
        and "\0values" not in dataset
        and (not banded or set(columns) <= set(dataset.data_vars))
    ):
        _require(columns, list(dataset.data_vars), "variable", title)
        return list(columns)
    if not fullest:
        raise DataError(f"{title} holds no numeric array.")
    if len(fullest) > 1 and (banded or len({frozenset(dataset[name].dims) for name in fullest}) > 1):
        raise DataError(
            f"{title} holds several arrays: {listing(fullest)}. Choose one with `variable`, or several with `columns`."
        )
    return fullest


def _feature_axis(array: Any, feature_dim: str | int | None) -> int:
    dims = [str(dim) for dim in array.dims]
    if isinstance(feature_dim, int) and -len(dims) <= feature_dim < len(dims):
        return feature_dim % len(dims)
    if feature_dim is not None:
        _require([str(feature_dim)], dims, "dimension", "The array")
        return dims.index(str(feature_dim))
    likely = [axis for axis, dim in enumerate(dims) if dim.lower() in _FEATURE_DIMS]
    if len(likely) == 1:
        return likely[0]
    if len(dims) == 2 and not {dim.lower() for dim in dims} <= _MAP_DIMS:
        return 1
    raise DataError(
        f"Which of the dimensions {listing(dims)} holds the features? Name it with `feature_dim`, "
        "or name one variable for each feature with `columns`."
    )


def _bands(array: Any, axis: int, columns: Sequence[str] | None, title: str) -> tuple[list[int] | None, Any]:
    """Return the positions of the chosen features (None for all), and their names if they have any."""
    dim = array.dims[axis]
    labels = [str(label) for label in array[dim].values.tolist()]
    if columns is None:
        return None, labels if dim in array.coords and len(set(labels)) == len(labels) else None
    _require(columns, labels, str(dim), title)
    return (None if list(columns) == labels else [labels.index(name) for name in columns]), columns


def _is_in_memory(variable: Any) -> bool:
    """Ask without loading: an empty slice of values in memory is a view of them, and that of a file is not."""
    if variable.chunks is not None:
        return False
    nothing = variable[(slice(0, 0),) * variable.ndim].values
    return not variable.ndim or getattr(nothing.base, "size", 0) > 0


def _data(variable: Any, like: Any) -> Any:
    if not set(variable.dims) <= set(like.dims):
        raise DataError(
            f"Variables with dimensions {variable.dims} and {like.dims} cannot be features of the same rows."
        )
    if variable.chunks is None and not _is_in_memory(variable):
        variable = variable.chunk(variable.encoding.get("preferred_chunks") or "auto")
    return variable.set_dims(dict(like.sizes)).data


def _frame(dataset: Any, array: Any, dims: tuple[str, ...], is_xarray: bool) -> Frame:
    attributes = {key: attrs[key] for attrs in (dataset.attrs, array.attrs) for key in _CRS_ATTRIBUTES if key in attrs}
    mapping = array.attrs.get("grid_mapping") or array.encoding.get("grid_mapping")
    if mapping is None:
        mapping = next((name for name in ("spatial_ref", "crs") if name in dataset.variables), None)
    located = dataset
    if mapping in dataset.variables:
        attributes["grid_mapping"], located = mapping, dataset.set_coords(mapping)
    coords = located.coords.to_dataset()
    coords = coords.drop_dims([dim for dim in coords.dims if dim not in dims]).coords
    return Frame(dataset, dims, coords, attributes, is_xarray)
