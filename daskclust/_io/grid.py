"""Where the rows of a cube lie: their dimensions, coordinates and coordinate reference system."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from .._core.errors import DataError
from .cf import PLAIN, CFEncoding

_CRS_ATTRIBUTE = re.compile(r"crs|crs_wkt|_CRS|transform|spatial_ref|zarr_conventions|(proj|spatial):.+")


@dataclass(frozen=True, eq=False)
class Grid:
    dataset: Any
    dims: tuple[str, ...]
    coords: Any
    attributes: dict[str, Any]  # those that hold the coordinate reference system
    is_xarray: bool  # whether the user gave an xarray object, and expects one back

    @classmethod
    def of(cls, dataset: Any, array: Any, dims: tuple[str, ...], is_xarray: bool) -> "Grid":
        """Return the grid of one of a dataset's arrays, along the dimensions that hold its rows."""
        attributes = {
            key: value for key, value in (dataset.attrs | array.attrs).items() if _CRS_ATTRIBUTE.fullmatch(str(key))
        }
        mapping = array.attrs.get("grid_mapping") or array.encoding.get("grid_mapping")
        mapping = mapping or next((name for name in ("spatial_ref", "crs") if name in dataset.variables), "")
        # The extended form names several systems, each with its coordinates: "osgb: x y wgs84: lat lon".
        if named := [name for name in mapping.replace(":", " ").split() if name in dataset.variables]:
            attributes["grid_mapping"] = mapping
        coords = dataset.set_coords(named).coords.to_dataset()
        coords = coords.drop_dims([dim for dim in coords.dims if dim not in dims]).coords
        return cls(dataset, dims, coords, attributes, is_xarray)

    def wrap(self, array: Any, name: str) -> Any:
        if not self.is_xarray:
            return array
        dims = self.dims + ("cluster",) * (array.ndim - len(self.dims))
        return xr.DataArray(array, self.coords, dims, name, dict(self.attributes))

    def arrange(self, values: Any, name: str) -> Any:
        return arranged(values, {dim: self.dataset.sizes[dim] for dim in self.dims}, self.coords, name)

    def variable(self, name: str) -> Any:
        """Return another variable, decoded, with one value for each row."""
        variable = self.dataset.variables[name].to_base_variable()
        if not set(variable.dims) <= set(self.dims):
            raise DataError(f"Variable {name!r} has dimensions {variable.dims}, but the rows have {self.dims}.")
        encoding = CFEncoding.of_variable(variable, None) if variable.dtype.kind in "iuf" else PLAIN
        if variable.chunks is None and not is_in_memory(variable):
            variable = variable.chunk("auto")
        if encoding != PLAIN:
            variable = xr.apply_ufunc(
                encoding.apply, variable, kwargs={"dtype": np.float64}, dask="parallelized", output_dtypes=[np.float64]
            )
        return variable.set_dims({dim: self.dataset.sizes[dim] for dim in self.dims}).data


def arranged(values: Any, sizes: dict[str, int], coords: Any, name: str) -> Any:
    """Match a DataArray to a grid by the names of its dimensions and by its coordinates, and not by position."""
    if not isinstance(values, xr.DataArray) or not set(values.dims) & set(sizes):
        return values
    values = values.squeeze([dim for dim in values.dims if dim not in sizes and values.sizes[dim] == 1], drop=True)
    if any(size != sizes.get(dim) for dim, size in values.sizes.items()):
        raise DataError(f"{name} has the dimensions {dict(values.sizes)}, but the rows have {sizes}.")
    for dim in set(values.dims) & set(values.indexes) & set(coords.indexes):
        given, wanted = values.indexes[dim], coords.indexes[dim]
        if given.dtype.kind != wanted.dtype.kind and "M" in (given.dtype.kind, wanted.dtype.kind):
            wanted = xr.decode_cf(coords.to_dataset()[[dim]]).indexes[dim]  # A store's times are left as numbers.
        values = values.isel({dim: _positions(given, wanted, f"The {dim!r} coordinates of {name}")})
    variable = values.variable if values.chunks or is_in_memory(values.variable) else values.variable.chunk("auto")
    return xr.DataArray(variable.set_dims(sizes))


def _positions(given: Any, wanted: Any, title: str) -> Any:
    """Return where each wanted coordinate is among those given. Floats may differ by rounding."""
    if given.equals(wanted):
        return slice(None)
    positions = given.argsort()[wanted.argsort().argsort()]
    if given.dtype.kind in "iuf" and wanted.dtype.kind in "iuf":
        spacing = np.diff(np.sort(wanted.to_numpy(float))).min(initial=np.inf)
        are_same = np.abs(given.to_numpy(float)[positions] - wanted.to_numpy(float)).max() < spacing / 4
    else:
        are_same = given[positions].equals(wanted)
    if not are_same:
        raise DataError(f"{title} are not those of the rows. Align them first.")
    return positions


def is_in_memory(variable: Any) -> bool:
    """Ask without loading: an empty slice of values in memory is a view of them, and that of a file is not."""
    if variable.chunks is not None:
        return False
    try:
        nothing = variable[(slice(0, 0),) * variable.ndim].values
    except (ValueError, IndexError, TypeError):  # Only the reader of a file can fail at this.
        return False
    return not variable.ndim or getattr(nothing.base, "size", 0) > 0
