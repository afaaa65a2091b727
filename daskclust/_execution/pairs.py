"""Comparing two labellings of the same rows."""

from collections.abc import Callable
from typing import Any, TypeVar

import dask
from dask.task_spec import Task, TaskRef

from .._core.errors import DataError
from .._core.statistic import merge_tree
from .._core.threads import thread_map, threads
from .._io.formats import instance_of
from .joint_graph import JointGraph
from .per_row import as_per_row
from .scheduler import current_get, local_threads
from .tasks import Computed, TaskPayload, merge_tasks, task_name

T = TypeVar("T")
_PIECE = 1 << 19


def reduce_pair(truth: Any, labels: Any, function: Callable[[Any, Any], T], merge: Callable[[T, T], T]) -> T:
    """Apply a function to aligned pieces of two arrays, lazy or not, and merge its results."""
    if instance_of("xarray", "DataArray")(labels):
        from .._io.grid import arranged

        truth = arranged(truth, dict(labels.sizes), labels.coords, "truth")
    joint = JointGraph(None, {"truth": as_per_row(truth, "truth"), "labels": as_per_row(labels, "labels")})
    pair = list(joint.arrays.values())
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
    graph, _, pieces = joint.split(lazy[-1].chunks)
    name = task_name("contingency")
    inputs = (
        [TaskRef(piece.key) if isinstance(piece, Computed) else piece for piece in both]
        for both in zip(*pieces.values())
    )
    tasks = {(name, i): Task((name, i), _on_flat, function, *both) for i, both in enumerate(inputs)}
    merges, root = merge_tasks(TaskPayload(merge=merge), list(tasks))
    return current_get()(graph | tasks | merges, [root])[0]


def _on_flat(function: Callable[[Any, Any], T], a: Any, b: Any) -> T:
    return function(a.ravel(), b.ravel())
