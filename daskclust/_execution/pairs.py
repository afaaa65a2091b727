"""Comparing two labellings of the same rows."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np

from .._core.errors import DataError
from .._io.formats import instance_of
from .._io.source import even_chunks
from .joint_graph import JointGraph
from .per_row import as_per_row
from .reader import Part
from .scheduler import Scheduler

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
    lazy = [values for values in pair if not isinstance(values, np.ndarray)]
    graph, _, pieces = joint.split(lazy[-1].chunks if lazy else (even_chunks(pair[0].size, _PIECE),))
    parts = [[Part(i, None, None, dict(zip(pieces, both)))] for i, both in enumerate(zip(*pieces.values()))]
    scheduler = Scheduler(is_in_memory=not lazy)
    with scheduler.running():
        return scheduler.reduce("contingency", partial(_on_flat, function), merge, parts, graph, lambda done: None)


def _on_flat(function: Callable[[Any, Any], T], parts: list[Part]) -> T:
    return function(*(values.ravel() for values in parts[0].extras.values()))
