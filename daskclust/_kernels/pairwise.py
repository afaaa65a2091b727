"""Distances from every row to every point, by direct differences."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .interleave import columns_to_rows
from .jit import Array, frozen, kernel
from .metric import KernelMetric
from .simd import width
from .tile import fill_tile, pack, score_tile, scratch, spare_rows, tile_rows


def measurer(points: Array, dtype: Any, metric: KernelMetric) -> Callable[[Array], Array]:
    """Return a function that gives a rows x points matrix, before any root is taken, for rows of type `dtype`."""
    packed = pack(points, dtype, metric)[1:]

    def measure(values: Array) -> Array:
        out = np.empty((len(values), len(points)), dtype)
        _pairwise(frozen(values), *packed, metric, out)
        return out

    return measure


def pairwise(values: Array, points: Array, metric: KernelMetric) -> Array:
    return measurer(points, values.dtype, metric)(values)


@kernel
def _pairwise(values: Array, packed: Array, bias: Array, origin: Array, metric: KernelMetric, out: Array) -> None:
    n, d = values.shape
    w = width(values)
    tile, scores, spare = scratch(values, len(origin)), scratch(values, len(bias)), spare_rows(values)
    addresses = np.empty(out.shape[1], np.intp)
    for j in range(len(addresses)):
        addresses[j] = np.intp(scores.ctypes.data) + j * w * scores.itemsize
    for start in range(0, n, w):
        rows, at = tile_rows(values, start, spare, w)
        fill_tile(rows, at, d, origin, tile)
        score_tile(tile, d, packed, bias, metric, scores, rows, at + w * d)
        columns_to_rows(addresses, out[start : start + w])
    scores[0] = 0  # Numba frees an array after its last use by name, and the addresses do not count.
