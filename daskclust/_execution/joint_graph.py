"""One Dask graph for a collection of rows and the values beside them.

Dask promises no order of the rows after a shuffle, and graphs that are optimised apart each get a shuffle of their own.
A weight stays with its row only if both come out of the same one.
"""

import math
from collections.abc import Iterable
from typing import Any

import dask
import numpy as np
from dask.base import collections_to_expr
from dask.core import flatten
from dask.optimization import cull
from dask.task_spec import Task, TaskRef

from .._core.errors import DataError
from .._io.source import Chunks, regions
from .per_row import is_dask_frame, to_numpy
from .scheduler import current_get
from .tasks import Computed, Graph, task_name

# Dask's names for the tasks of those shuffles whose order depends on timing. A sort is one, among its ties.
_UNORDERED_SHUFFLES = ("diskshuffle", "shuffle-transfer", "hash-join-transfer")


class JointGraph:
    """`rows` is a Dask collection or None. Each of `metadata`, by what messages call it, is as `as_per_row` gave it."""

    def __init__(self, rows: Any, metadata: dict[str, Any]) -> None:
        self._rows = rows
        frames = {name: values for name, values in ({None: rows} | metadata).items() if is_dask_frame(values)}
        self._frame_graph, keys = _optimised_together(frames.values())
        self._frame_keys = dict(zip(frames, keys))
        self._refuse_separate_shuffles(metadata if rows is None else {None: rows} | metadata)
        self.arrays = {
            name: self._series_as_array(values, self._frame_keys[name]) if name in frames else values
            for name, values in metadata.items()
        }

    def split(self, chunks: Chunks | None) -> tuple[Graph, list[Computed] | None, dict[str, list[Any]]]:
        """Return the graph, the rows' chunks in it, and the values beside each part, once their lengths are known."""
        graph, keys = self._frame_graph, dict(self._frame_keys)
        arrays = {name: _cut_like(values, chunks, name) for name, values in self.arrays.items()} if chunks else {}
        lazy = {name: values for name, values in ({None: self._rows} | arrays).items() if _is_dask_array(values)}
        for name in lazy.keys() & self._frame_keys.keys():  # Optimising a Series again would copy its tasks.
            values = lazy.pop(name)
            graph, keys[name] = graph | dict(values.__dask_graph__()), list(flatten(values.__dask_keys__()))
        array_graph, array_keys = _optimised_together(lazy.values())
        keys |= zip(lazy, array_keys)
        computed = {name: list(map(Computed, each)) for name, each in keys.items()}
        pieces = {
            name: computed[name] if name in computed else [values[region] for region in regions(chunks or ())]
            for name, values in arrays.items()
        }
        return graph | array_graph, computed.get(None), pieces

    @property
    def is_shuffled(self) -> bool:
        return bool(self._shuffles(None, self._rows))

    def _series_as_array(self, series: Any, keys: list[Any]) -> Any:
        import dask.array as da

        from .._io.formats.dask_frame import without_rows

        name, counting = task_name("values"), task_name("lengths")
        values = {(name, i): Task((name, i), _flat_values, TaskRef(key)) for i, key in enumerate(keys)}
        counts = {(counting, i): Task((counting, i), len, TaskRef(key)) for i, key in enumerate(keys)}
        lengths = current_get()(self._frame_graph | counts, list(counts))
        meta = np.empty(0, to_numpy(without_rows(series)).dtype)
        return da.Array(self._frame_graph | values, name, (tuple(lengths),), meta=meta)

    def _refuse_separate_shuffles(self, everything: dict[Any, Any]) -> None:
        if len(everything) < 2:
            return
        (first, rows), *others = everything.items()
        ours = self._shuffles(first, rows)
        for name, values in others:
            if self._shuffles(name, values) != ours:
                raise DataError(
                    f"{name} cannot be matched with {first or 'the rows'} by position: after a merge, sort or shuffle, "
                    "Dask orders rows anew at every compute. Take both from one Dask DataFrame, or persist() it first."
                )

    def _shuffles(self, name: Any, values: Any) -> set[str]:
        """Name the unordered shuffles that some values come from."""
        if name in self._frame_keys:
            keys = cull(self._frame_graph, self._frame_keys[name])[0]
        else:
            keys = values.__dask_graph__() if dask.is_dask_collection(values) else ()
        names = {str(key[0] if isinstance(key, tuple) else key) for key in keys}
        return {name for name in names if any(shuffle in name for shuffle in _UNORDERED_SHUFFLES)}


def _optimised_together(collections: Iterable[Any]) -> tuple[Graph, list[list[Any]]]:
    """Return one graph, as `dask.compute` would run it, and the keys of each collection's chunks."""
    if not (collections := list(collections)):
        return {}, []
    expression = collections_to_expr(collections).optimize()
    return dict(expression.__dask_graph__()), [list(flatten(keys)) for keys in expression.__dask_keys__()]


def _is_dask_array(values: Any) -> bool:
    return bool(dask.is_dask_collection(values)) and not is_dask_frame(values)


def _flat_values(partition: Any) -> Any:
    return to_numpy(partition).ravel()


def _cut_like(values: Any, chunks: Chunks, name: str) -> Any:
    """Return values in the shape of the rows, and if they are lazy, in their chunks."""
    shape = tuple(map(sum, chunks))
    is_flat_or_a_column = values.size == math.prod(shape) and (values.ndim == 1 or len(shape) == 1)
    if values.shape != shape and not is_flat_or_a_column:
        raise DataError(
            f"{name} has shape {values.shape}, but the data has {' x '.join(f'{n:,}' for n in shape)} rows."
        )
    values = values if values.shape == shape else values.reshape(shape)
    return values if isinstance(values, np.ndarray) else values.rechunk(chunks)
