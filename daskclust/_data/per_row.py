"""Values that come beside the rows: weights, labels and classes."""

import math
from typing import Any

import dask
import numpy as np

from .._core.errors import DataError
from .source import Chunks, collection_payloads, regions


def as_per_row(values: Any, name: str) -> Any:
    """Return a NumPy array, or a Dask array of known chunks."""
    if hasattr(values, "dims"):  # xarray
        values = values.data
    if hasattr(values, "store_path"):
        import dask.array as da

        values = da.from_array(values, chunks=values.chunks, name=False)
    if hasattr(values, "npartitions") and hasattr(values, "optimize") and hasattr(values, "map_partitions"):
        # Optimising first fixes the partitions, which a projection can otherwise change.
        values = values.optimize().map_partitions(_to_numpy, meta=np.empty(0, _to_numpy(values._meta).dtype))
    if dask.is_dask_collection(values):
        return values[...].copy().compute_chunk_sizes() if math.isnan(values.size) else values
    values = _to_numpy(values)
    if values.ndim == 0:
        raise DataError(f"{name} must have one value for each row.")
    return values


def _to_numpy(values: Any) -> Any:
    if hasattr(values, "iloc") and not isinstance(getattr(values, "dtype", np.dtype(int)), np.dtype):
        return values.to_numpy(object, na_value=None)  # Nullable, text and categorical columns.
    return values if isinstance(values, np.ma.MaskedArray) else np.asarray(values)


def split_like(values: Any, chunks: Chunks, name: str) -> tuple[dict[Any, Any], list[Any]]:
    """Return a Dask graph, and the values for each part of a source."""
    shape = tuple(map(sum, chunks))
    if values.shape not in (shape, (math.prod(shape),)) and (
        len(shape) > 1 or values.ndim < 2 or values.size != shape[0]
    ):
        raise DataError(
            f"{name} has shape {values.shape}, but the data has {' x '.join(f'{n:,}' for n in shape)} rows."
        )
    values = values.reshape(shape)
    if isinstance(values, np.ndarray):
        return {}, [values[region] for region in regions(chunks)]
    return collection_payloads(values.rechunk(chunks))


def fingerprint_of(values: Any) -> Any:
    """Return the values, or for a lazy array its shape and first, middle and last chunks."""
    if isinstance(values, np.ndarray):
        return np.ma.filled(values, 0)
    return [repr(values.shape), probe(values)]


def probe(collection: Any) -> list[Any]:
    """Compute the first, middle and last chunks of a Dask collection, whose name says nothing of its contents."""
    from dask.base import get_scheduler
    from dask.threaded import get

    graph, references = collection_payloads(collection)
    keys = list(dict.fromkeys(references[i].key for i in (0, len(references) // 2, -1)))
    return list((get_scheduler() or get)(graph, keys))
