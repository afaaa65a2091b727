"""Values that come beside the rows: weights, labels and classes."""

import math
from typing import Any

import dask
import numpy as np

from .._core.errors import DataError


def is_dask_frame(values: Any) -> bool:
    """Whether something is a Dask DataFrame or Series."""
    return bool(dask.is_dask_collection(values)) and hasattr(type(values), "map_partitions")


def as_per_row(values: Any, name: str) -> Any:
    """Return a NumPy array, a Dask array of known chunks, or a Dask Series."""
    if is_dask_frame(values):
        if values.ndim > 1 and len(values.columns) > 1:
            raise DataError(f"{name} must have one value for each row, and has {len(values.columns)} columns.")
        return values
    if hasattr(values, "dims") and not hasattr(values, "iloc"):  # xarray
        values = values.data
    if hasattr(values, "store_path"):  # Zarr
        import dask.array as da

        values = da.from_array(values, chunks=values.chunks, name=False)
    if dask.is_dask_collection(values):
        return values[...].copy().compute_chunk_sizes() if math.isnan(values.size) else values
    values = to_numpy(values)
    if values.ndim == 0:
        raise DataError(f"{name} must have one value for each row.")
    return values


def to_numpy(values: Any) -> Any:
    if hasattr(values, "iloc") and not isinstance(getattr(values, "dtype", np.dtype(int)), np.dtype):
        return values.to_numpy(object, na_value=None)  # Nullable, text and categorical columns.
    if isinstance(values, list | tuple) and any(isinstance(value, str) for value in values[:1000]):
        return np.array(values, object)  # NumPy would turn a NaN among them into text.
    return values if isinstance(values, np.ma.MaskedArray) else np.asarray(values)


def thumbnail(labels: Any, most: int) -> Any:
    """Return every few pixels of the first image in an array, with -1 for gaps."""
    step = max(-(-max(labels.shape[-2:]) // most), 1)
    small = np.asarray(labels[(0,) * (len(labels.shape) - 2) + (slice(None, None, step),) * 2])
    return np.nan_to_num(small, nan=-1).astype(np.int64)
