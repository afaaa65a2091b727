"""Every format, in the order in which they are tried."""

import importlib
from collections.abc import Iterator
from typing import TypeVar

F = TypeVar("F")

# Where a folder holds files of several formats, the earliest is its data.
_MODULES = (
    "numpy",
    "zarr",
    "xarray",
    "dask_array",
    "pandas",
    "dask_frame",
    "arrow",
    "parquet",
    "csv",
    "npy",
    "refused",
    "array_like",
)


def formats(kind: type[F]) -> Iterator[F]:
    """Yield the formats of one kind. A module is imported only once those before it have been tried."""
    for name in _MODULES:
        module = importlib.import_module(f".formats.{name}", __package__)
        yield from (each for each in module.FORMATS if isinstance(each, kind))
