"""Dask arrays."""

from typing import Any

from ..arrays import plain_array
from ..location import Location
from ..snapshot import of_inputs
from ..source import Request, Source
from . import ObjectFormat, instance_of

_is_zarr_array = instance_of("zarr", "Array")


def _open(array: Any, request: Request) -> Source:
    origins = zarr_inputs(array)
    return plain_array(array, request, "the Dask array", origins=origins, read_by_dask=of_inputs(origins))


def zarr_inputs(array: Any) -> list[Location]:
    """Find the Zarr arrays that a Dask array reads. Each is the one value of a layer of its graph."""
    layers = getattr(array.__dask_graph__(), "layers", {}).values()
    held = [value for layer in layers if layer.is_materialized() and len(layer) == 1 for value in layer.values()]
    arrays = list(filter(_is_zarr_array, map(_unwrapped, held)))
    if not arrays:
        return []
    from ..zarr_store import zarr_location

    return [location for location in map(zarr_location, arrays) if location]


def _unwrapped(value: Any) -> Any:
    """xarray wraps a stored array once for each step of decoding."""
    while type(value).__module__.startswith("xarray") and hasattr(value, "array"):
        value = value.array
    return value.get_array() if type(value).__name__ == "ZarrArrayWrapper" else value


FORMATS = [ObjectFormat(instance_of("dask.array", "Array"), _open)]
