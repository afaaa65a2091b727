"""xarray's DataArrays and Datasets."""

import os
from typing import Any

from ..location import Location
from ..snapshot import of_inputs
from ..source import Request, Source
from . import ObjectFormat, instance_of


def _open(cube: Any, request: Request) -> Source:
    from ..cubes import cube_source
    from ..grid import is_in_memory

    path = cube.encoding.get("source")
    origins = [Location.of(path)] if isinstance(path, str) and os.path.exists(path) else []
    variables = cube.data_vars.variables.values() if hasattr(cube, "data_vars") else [cube.variable]
    read_by_dask = [] if all(map(is_in_memory, variables)) else of_inputs(origins)
    title = f"the xarray {type(cube).__name__}"
    return cube_source(cube, request, title=title, origins=origins, read_by_dask=read_by_dask)


FORMATS = [ObjectFormat(instance_of("xarray", "DataArray", "Dataset"), _open)]
