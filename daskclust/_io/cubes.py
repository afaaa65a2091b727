"""Labelled arrays: xarray objects, and Zarr groups that xarray can open."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import xarray as xr

from .._core.errors import DataError, listing
from .arrays import ArraySource, array_source
from .cf import CFEncoding
from .grid import Grid, is_in_memory
from .source import Request

_FEATURE_DIMS = {"band", "bands", "channel", "channels", "feature", "features", "variable", "wavelength"}
_MAP_DIMS = {"x", "y", "lat", "lon", "latitude", "longitude"}
_FLAG_ATTRIBUTES = {"flag_values", "flag_masks", "flag_meanings"}
_VALUES = "\0values"  # the name of a lone DataArray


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
    dataset = cube.to_dataset(name=_VALUES) if isinstance(cube, xr.DataArray) else cube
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
    is_direct = all(each.dims == first.dims for each in variables)
    arrays = [stored(name) if stored and is_direct else _data(each, first) for name, each in zip(chosen, variables)]
    dims = tuple(dim for i, dim in enumerate(first.dims) if i != axis)
    if not dims:
        raise DataError(f"{details['title']} has features, but no other dimension to hold the rows.")

    def reopen(wanted: Sequence[str] | None, beside: Sequence[str]) -> ArraySource:
        if columns is not None and wanted is not None:
            _require(wanted, list(columns), "chosen column", details["title"])
        return cube_source(cube, replace(request, columns=wanted or columns, beside=beside), stored, **details)

    encodings = [CFEncoding.of_variable(each, request.nodata) for each in variables]
    grid = Grid.of(dataset, first, dims, is_xarray=stored is None)
    unused = {
        str(name): _why_not(dataset, name) or "not chosen"
        for name in dataset.data_vars
        if name not in chosen and dataset[name].ndim
    }
    read_by_dask = details.get("read_by_dask", [])
    if stored:  # xarray reads the variables beside the rows, and those that must be broadcast.
        through_xarray = [*carry, *(() if is_direct else chosen)]
        read_by_dask = list(filter(None, (stored(name).snapshot for name in through_xarray)))
    return array_source(
        arrays,
        axis,
        encodings,
        picked=picked,
        names=names,
        grid=grid,
        reopen=reopen,
        left_out=unused,
        **details | {"read_by_dask": read_by_dask},
    )


def _require(wanted: Sequence[str], known: list[Any], what: str, title: str) -> None:
    if absent := [name for name in wanted if name not in known]:
        raise DataError(f"{title} has no {what} {listing(absent)}. It has {listing(known, 20)}.")


def _why_not(dataset: Any, name: Any) -> str | None:
    """Say why a variable is not a feature by default."""
    variable = dataset.variables[name]
    if variable.dtype.kind not in "biuf":
        return str(variable.dtype)
    if name == _VALUES:
        return None
    if " since " in str(variable.attrs.get("units")):
        return "time"
    if _FLAG_ATTRIBUTES & variable.attrs.keys():
        return "flags"
    bounds = (each.attrs.get("bounds") or each.attrs.get("climatology") for each in dataset.coords.values())
    return "bounds" if name in bounds or str(name).endswith(("_bnds", "_bounds")) else None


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
        name: array for name, array in dataset.data_vars.items() if name not in carry and not _why_not(dataset, name)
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
        and _VALUES not in dataset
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


def likely_feature_axis(dims: Sequence[str]) -> int | None:
    """Return the one dimension whose name says that it holds features."""
    likely = [axis for axis, dim in enumerate(dims) if dim.lower() in _FEATURE_DIMS]
    return likely[0] if len(likely) == 1 else None


def _feature_axis(array: Any, feature_dim: str | int | None) -> int:
    dims = [str(dim) for dim in array.dims]
    if isinstance(feature_dim, int) and -len(dims) <= feature_dim < len(dims):
        return feature_dim % len(dims)
    if feature_dim is not None:
        _require([str(feature_dim)], dims, "dimension", "The array")
        return dims.index(str(feature_dim))
    if (likely := likely_feature_axis(dims)) is not None:
        return likely
    if len(dims) == 2 and not {dim.lower() for dim in dims} <= _MAP_DIMS:
        return 1
    raise DataError(
        f"Which of the dimensions {listing(dims)} holds the features? Name it with `feature_dim`, "
        "or name one variable for each feature with `columns`."
    )


def _bands(array: Any, axis: int, columns: Sequence[str] | None, title: str) -> tuple[list[int] | None, Any]:
    """Return the positions of the chosen features (None for all), and their names if they have any."""
    dim = array.dims[axis]
    labels = [str(label) for label in _with_dates(array[dim]).values.tolist()]
    if columns is None:
        return None, labels if dim in array.coords and len(set(labels)) == len(labels) else None
    _require(columns, labels, str(dim), title)
    return (None if list(columns) == labels else [labels.index(name) for name in columns]), columns


def _with_dates(coordinate: Any) -> Any:
    """Decode times as xarray does, so that they name the features alike by path and by object."""
    try:
        return xr.decode_cf(xr.Dataset({_VALUES: coordinate.variable.to_base_variable()}), decode_timedelta=False)[
            _VALUES
        ]
    except ValueError:  # Months since a date, or a calendar that needs cftime.
        return coordinate


def _data(variable: Any, like: Any) -> Any:
    if not set(variable.dims) <= set(like.dims):
        raise DataError(
            f"Variables with dimensions {variable.dims} and {like.dims} cannot be features of the same rows."
        )
    if variable.chunks is None and not is_in_memory(variable):
        variable = variable.chunk(variable.encoding.get("preferred_chunks") or "auto")
    return variable.set_dims(dict(like.sizes)).data
