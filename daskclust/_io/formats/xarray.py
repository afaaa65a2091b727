"""xarray's DataArrays and Datasets."""

import os
from typing import Any

from ..location import Location
from ..snapshot import of_inputs
from ..source import Request, Source
from . import ObjectFormat, instance_of
from .dask_array import zarr_inputs


def _open(cube: Any, request: Request) -> Source:
    from ..cubes import cube_source
    from ..grid import is_in_memory

    path = cube.encoding.get("source")
    origins = [Location.of(path)] if isinstance(path, str) and os.path.exists(path) else []
    variables = cube.data_vars.variables.values() if hasattr(cube, "data_vars") else [cube.variable]
    lazy = [each for each in variables if not is_in_memory(each)]
    if not origins:  # One variable of a Zarr store, or anything computed from one, has no `source`.
        origins = list({each.path: each for variable in lazy for each in zarr_inputs(variable.chunk().data)}.values())
    read_by_dask = of_inputs(origins) if lazy else []
    title = f"the xarray {type(cube).__name__}"
    return cube_source(cube, request, title=title, origins=origins, read_by_dask=read_by_dask)


FORMATS = [ObjectFormat(instance_of("xarray", "DataArray", "Dataset"), _open)]
