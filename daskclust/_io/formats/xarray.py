"""xarray's DataArrays and Datasets."""

import os
from typing import Any

from ..location import Location
from ..source import Request, Source
from . import ObjectFormat, instance_of


def _open(cube: Any, request: Request) -> Source:
    from ..cubes import cube_source

    path = cube.encoding.get("source")
    origins = [Location.of(path)] if isinstance(path, str) and os.path.exists(path) else []
    source = cube_source(cube, request, title=f"the xarray {type(cube).__name__}", origins=origins)
    return source


FORMATS = [ObjectFormat(instance_of("xarray", "DataArray", "Dataset"), _open)]
