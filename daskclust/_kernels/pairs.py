"""Kernels over all pairs of two sets of rows, which keep no matrix of them."""

import numpy as np

from .elementary import exp, log
from .jit import Array, kernel
from .metric import KernelMetric
from .simd import fma, full, if_less, item, load, maximum, minimum, sqrt, store, width
from .tile import fill_tile, score_tile, scratch, spare_rows, tile_rows

_CHUNK = 96  # Points scored at once, and the longest sum that is taken in the rows' own precision.


@kernel
def segment_sums(
    values: Array,
    packed: Array,
    bias: Array,
    origin: Array,
    metric: KernelMetric,
    power: float,
    ends: Array,
    out: Array,
) -> None:
    """Summarise the distances from each row to each run of points: their sum, sum of squares, least and greatest.

    A distance is the metric's value to the given power. `out` is (4, segments, rows padded to whole tiles).
    """
    (n, d), w = values.shape, width(values)
    tile, scores, lanes = scratch(values, len(origin)), scratch(values, _CHUNK), scratch(values, 4)
    spare = spare_rows(values)
    for start in range(0, n, w):
        rows, at = tile_rows(values, start, spare, w)
        fill_tile(rows, at, d, origin, tile)
        segment = 0
        for first in range(0, ends[-1], _CHUNK):
            score_tile(tile, d, packed[first : first + _CHUNK], bias, metric, scores, rows, at)
            j, last = first, min(first + _CHUNK, ends[-1])
            while j < last:
                while ends[segment] <= j:
                    segment += 1
                stop = min(last, ends[segment])
                linear, square, low, high = full(tile, 0.0), full(tile, 0.0), full(tile, np.inf), full(tile, 0.0)
                for i in range(j - first, stop - first):
                    distance = load(scores, i * w)
                    if power == 0.5:
                        distance = sqrt(distance)
                    elif power != 1:
                        distance = if_less(0.0, distance, exp(log(distance) * power), 0.0)
                    linear, square = linear + distance, fma(distance, distance, square)
                    low, high = minimum(distance, low), maximum(distance, high)
                for i, vector in enumerate((linear, square, low, high)):
                    store(lanes, i * w, vector)
                sums, squares = out[0, segment, start:], out[1, segment, start:]
                lows, highs = out[2, segment, start:], out[3, segment, start:]
                for r in range(w):
                    sums[r] += item(lanes, r)
                    squares[r] += item(lanes, w + r)
                for r in range(w):
                    lows[r], highs[r] = min(lows[r], item(lanes, 2 * w + r)), max(highs[r], item(lanes, 3 * w + r))
                j = stop


@kernel
def keep_nearest(distances: Array, rows: Array, labels: Array, own: Array, nearest: Array, neighbours: Array) -> None:
    """Update each query's sorted list of `nearest` distances, with the row number and label in `neighbours`.

    `distances` is rows x queries, and `own` holds the queries' row numbers. The earlier row wins a tie.
    """
    last = nearest.shape[1] - 1
    bounds = np.empty(len(own), distances.dtype)
    for q in range(len(own)):
        bounds[q] = nearest[q, last]
    for i in range(len(rows)):
        is_near = False  # Few rows are anyone's neighbour, and this loop runs on vectors.
        for q in range(len(own)):
            is_near |= distances[i, q] <= bounds[q]
        for q in range(len(own) if is_near else 0):
            if distances[i, q] <= bounds[q] and rows[i] != own[q]:
                distance, at = distances[i, q], last + 1
                while at and (distance, rows[i]) < (nearest[q, at - 1], neighbours[q, at - 1, 0]):
                    at -= 1
                for move in range(last, at, -1):
                    nearest[q, move] = nearest[q, move - 1]
                    neighbours[q, move, 0], neighbours[q, move, 1] = neighbours[q, move - 1]
                if at <= last:
                    nearest[q, at], neighbours[q, at, 0], neighbours[q, at, 1] = distance, rows[i], labels[i]
                    bounds[q] = nearest[q, last]


@kernel
def count_pairs(a: Array, b: Array, a_first: int, b_first: int, counts: Array) -> None:
    for i in range(len(a)):
        counts[np.uint64(a[i] - a_first), np.uint64(b[i] - b_first)] += 1
