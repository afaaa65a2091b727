"""Values that come beside the rows: weights, labels and classes."""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import dask
import numpy as np
from dask.task_spec import Task, TaskRef

from .._core.errors import DataError
from .._core.statistic import merge_tree
from .._core.threads import thread_map, threads
from .._io.source import Chunks, Computed, collection_payloads, regions
from .scheduler import current_get, local_threads
from .tasks import Parcel, merge_tasks, task_name

T = TypeVar("T")
_PIECE = 1 << 19


def as_per_row(values: Any, name: str) -> Any:
    """Return a NumPy array, or a Dask array of known chunks."""
    if hasattr(values, "dims"):  # xarray
        values = values.data
    if hasattr(values, "store_path"):
        import dask.array as da

        values = da.from_array(values, chunks=values.chunks, name=False)
    if hasattr(values, "npartitions") and hasattr(values, "optimize") and hasattr(values, "map_partitions"):
        from .._io.formats.dask_frame import without_rows

        # Optimising first fixes the partitions, which a projection can otherwise change.
        values = values.optimize().map_partitions(_to_numpy, meta=np.empty(0, _to_numpy(without_rows(values)).dtype))
    if dask.is_dask_collection(values):
        return values[...].copy().compute_chunk_sizes() if math.isnan(values.size) else values
    values = _to_numpy(values)
    if values.ndim == 0:
        raise DataError(f"{name} must have one value for each row.")
    return values


def _to_numpy(values: Any) -> Any:
    if hasattr(values, "iloc") and not isinstance(getattr(values, "dtype", np.dtype(int)), np.dtype):
        return values.to_numpy(object, na_value=None)  # Nullable, text and categorical columns.
    if isinstance(values, list | tuple) and any(isinstance(value, str) for value in values[:1000]):
        return np.array(values, object)  # NumPy would turn a NaN among them into text.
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
    values = values if values.shape == shape else values.reshape(shape)
    if isinstance(values, np.ndarray):
        return {}, [values[region] for region in regions(chunks)]
    return collection_payloads(values.rechunk(chunks))


def reduce_pair(truth: Any, labels: Any, function: Callable[[Any, Any], T], merge: Callable[[T, T], T]) -> T:
    """Apply a function to aligned pieces of two arrays, lazy or not, and merge its results."""
    pair = [as_per_row(truth, "truth"), as_per_row(labels, "labels")]
    if pair[0].size != pair[1].size or (pair[0].ndim == pair[1].ndim and pair[0].shape != pair[1].shape):
        raise DataError(
            f"The classes have shape {pair[0].shape} and the labels {pair[1].shape}. Their lengths must match."
        )
    lazy = [values for values in pair if dask.is_dask_collection(values)]
    if not lazy:
        flat = [values.ravel() for values in pair]
        spans = [slice(start, start + _PIECE) for start in range(0, max(flat[0].size, 1), _PIECE)]
        with threads(local_threads()):
            return merge_tree(merge, thread_map(lambda span: function(flat[0][span], flat[1][span]), spans))
    (graph, pieces), (more, others) = (split_like(values, lazy[-1].chunks, "labels") for values in pair)
    name = task_name("contingency")
    inputs = (
        [TaskRef(piece.key) if isinstance(piece, Computed) else piece for piece in both] for both in zip(pieces, others)
    )
    tasks = {(name, i): Task((name, i), _on_flat, function, *both) for i, both in enumerate(inputs)}
    merges, root = merge_tasks(Parcel(merge=merge), list(tasks))
    return current_get()(graph | more | tasks | merges, [root])[0]


def _on_flat(function: Callable[[Any, Any], T], a: Any, b: Any) -> T:
    return function(a.ravel(), b.ravel())


def thumbnail(labels: Any, most: int) -> Any:
    """Return every few pixels of the first image in an array, with -1 for gaps."""
    step = max(-(-max(labels.shape[-2:]) // most), 1)
    small = np.asarray(labels[(0,) * (len(labels.shape) - 2) + (slice(None, None, step),) * 2])
    return np.nan_to_num(small, nan=-1).astype(np.int64)
