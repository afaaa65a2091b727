"""The tile loop that all distance kernels share.

A tile is a few dozen rows, centred and transposed so that each feature is one lane vector. Scoring it
against a point then takes one broadcast and one multiply-add per feature, and nothing crosses lanes.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import intrinsic

from .jit import Array, frozen, helper, inline, kernel
from .metric import Dot, KernelMetric, add_term, finished
from .simd import OCTET, TILE_BYTES, full, item, load, load_columns, prefetch, store, strip, width

PANEL = 6  # Points scored at once. Their sums stay in registers.


class Points(NamedTuple):
    """Points laid out for scoring. Their count is padded to an even one, and their features to octets."""

    exact: Array  # (k, padded d) float64, as given
    packed: Array  # (padded k, padded d) in the rows' type, centred; negated for `Dot`
    bias: Array  # (padded k,) where each score starts
    origin: Array  # (padded d,) what tiles and `packed` are centred on


def pack(points: Array, dtype: Any, metric: KernelMetric) -> Points:
    """Lay out `points` for scoring rows of type `dtype`."""
    k, d = points.shape
    padded = (k + k % 2, -(-d // OCTET) * OCTET)
    packed, bias, origin = np.zeros(padded, dtype), np.zeros(padded[0], dtype), np.zeros(padded[1], dtype)
    exact = _pack(frozen(points.astype(np.float64, copy=False)), packed, bias, origin, isinstance(metric, Dot))
    return Points(exact, packed, bias, origin)


@kernel
def _pack(points: Array, packed: Array, bias: Array, origin: Array, dot: bool) -> Array:
    k, d = points.shape
    exact = aligned(k * len(origin), np.float64).reshape(k, len(origin))
    # The origin is the median of a few points: a mean would follow one far outlier, and cost precision.
    few = min(k, 7)
    for f in range(d):
        median = -np.inf
        for i in range(few):
            value, below = points[i * k // few, f], 0
            for j in range(few):
                below += points[j * k // few, f] < value
            if below <= few // 2:
                median = max(median, value)
        origin[f] = median
    for j in range(k):
        square = 0.0
        for f in range(d):
            exact[j, f] = points[j, f]
            value = points[j, f] - origin[f]
            packed[j, f] = -value if dot else value
            square += value * value
        bias[j] = square / 2 if dot else 0.0
    return exact


@helper
def aligned(size: int, dtype: Any) -> Array:
    """Zeros that start on a cache line. A vector that straddles two lines costs double."""
    room = np.zeros(size + 64, dtype)
    skip = (64 - np.intp(room.ctypes.data) % 64) % 64 // room.itemsize
    return room[skip : skip + size]


@helper
def scratch(like: Array, vectors: int) -> Array:
    """Room for some lane vectors."""
    return aligned(vectors * width(like), like.dtype)


@helper
def spare_rows(values: Array) -> Array:
    """Room for `tile_rows` to copy into."""
    return np.zeros((width(values) + OCTET, values.shape[1]), values.dtype)


@intrinsic
def _alias(typing: Any, array: Any, like: Any) -> Any:
    """View an array as the read-only type of `like`, without counting the reference."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        view = context.make_array(array)(context, builder, args[0])
        view.meminfo = view.meminfo.type(None)
        return view._getvalue()

    return like(array, like), lower


@inline
def tile_rows(values: Array, start: int, spare: Array, count: int) -> tuple[Array, int]:
    """Return an array and a flat position from which `count` rows, and an octet more, can be loaded.

    That is `values` itself except at its end, where the rows are copied into `spare`.
    """
    n, d = values.shape
    if start + count + OCTET <= n:
        return _alias(values, values), start * d
    for i in range(min(n - start, count)):
        for f in range(d):
            spare[i, f] = values[start + i, f]
    return _alias(spare, values), 0


@inline
def fill_tile(rows: Array, start: int, d: int, origin: Array, tile: Array) -> None:
    """Centre and transpose the rows that begin at flat position `start`."""
    w = width(tile)
    for r in range(0, w, strip(tile)):
        for f in range(0, d, 4):
            a, b, c, e = load_columns(rows, start + r * d + f, d)
            store(tile, f * w + r, a - item(origin, f))
            store(tile, (f + 1) * w + r, b - item(origin, f + 1))
            store(tile, (f + 2) * w + r, c - item(origin, f + 2))
            store(tile, (f + 3) * w + r, e - item(origin, f + 3))


@inline
def score_tile(
    tile: Array, d: int, packed: Array, bias: Array, metric: KernelMetric, scores: Array, rows: Array, ahead: int
) -> None:
    """Score every row of a tile against every point, while the rows at `ahead` come into the cache."""
    w = width(tile)
    k, stride = packed.shape
    line = w * 64 // TILE_BYTES
    last = ahead + max(w * rows.shape[-1] - 2 * line * d, 0)
    j = 0
    while j + PANEL <= k:
        s0, s1, s2 = full(tile, item(bias, j)), full(tile, item(bias, j + 1)), full(tile, item(bias, j + 2))
        s3, s4, s5 = (
            full(tile, item(bias, j + 3)),
            full(tile, item(bias, j + 4)),
            full(tile, item(bias, j + 5)),
        )
        for f in range(d):
            prefetch(rows, ahead + 2 * f * line)
            prefetch(rows, ahead + (2 * f + 1) * line)
            x, at = load(tile, f * w), j * stride + f
            s0 = add_term(metric, s0, x, item(packed, at))
            s1 = add_term(metric, s1, x, item(packed, at + stride))
            s2 = add_term(metric, s2, x, item(packed, at + 2 * stride))
            s3 = add_term(metric, s3, x, item(packed, at + 3 * stride))
            s4 = add_term(metric, s4, x, item(packed, at + 4 * stride))
            s5 = add_term(metric, s5, x, item(packed, at + 5 * stride))
        store(scores, j * w, finished(metric, s0, j))
        store(scores, (j + 1) * w, finished(metric, s1, j + 1))
        store(scores, (j + 2) * w, finished(metric, s2, j + 2))
        store(scores, (j + 3) * w, finished(metric, s3, j + 3))
        store(scores, (j + 4) * w, finished(metric, s4, j + 4))
        store(scores, (j + 5) * w, finished(metric, s5, j + 5))
        ahead = min(ahead + 2 * d * line, last)
        j += PANEL
    while j < k:
        s0, s1 = full(tile, item(bias, j)), full(tile, item(bias, j + 1))
        for f in range(d):
            prefetch(rows, ahead + 2 * f * line)
            prefetch(rows, ahead + (2 * f + 1) * line)
            x, at = load(tile, f * w), j * stride + f
            s0 = add_term(metric, s0, x, item(packed, at))
            s1 = add_term(metric, s1, x, item(packed, at + stride))
        store(scores, j * w, finished(metric, s0, j))
        store(scores, (j + 1) * w, finished(metric, s1, j + 1))
        ahead = min(ahead + 2 * d * line, last)
        j += 2
