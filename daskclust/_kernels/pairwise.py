"""Distances from every row to every point, by direct differences."""

import numpy as np

from .jit import Array, frozen, kernel
from .metric import Metric
from .simd import item, width
from .tile import fill_tile, pack, score_tile, scratch, spare_rows, tile_rows


def pairwise(values: Array, points: Array, metric: Metric) -> Array:
    """Return a rows x points matrix in the rows' type, before any root is taken."""
    out = np.empty((len(values), len(points)), values.dtype)
    _pairwise(frozen(values), *pack(points, values.dtype, metric)[1:], metric, out)
    return out


@kernel
def _pairwise(values: Array, packed: Array, bias: Array, origin: Array, metric: Metric, out: Array) -> None:
    n, d = values.shape
    w = width(values)
    tile, scores, spare = scratch(values, len(origin)), scratch(values, len(bias)), spare_rows(values)
    for start in range(0, n, w):
        rows, at = tile_rows(values, start, spare, w)
        fill_tile(rows, at, d, origin, tile)
        score_tile(tile, d, packed, bias, metric, scores, rows, at + w * d)
        for r in range(min(w, n - start)):
            row = out[start + r]
            for j in range(len(row)):
                row[j] = item(scores, j * w + r)
