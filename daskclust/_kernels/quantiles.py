"""Kernels for weighted medians within clusters."""

import numpy as np

from .jit import Array, item_or_one, kernel
from .simd import OCTET, full_octet, if_less, item, load_octet, lowest_bit, not_above, store
from .tile import spare_rows, tile_rows


@kernel
def quantiles(ordered: Array, order: Array, labels: Array, weights: Array, targets: Array) -> Array:
    """For each cluster and column, return the first values at which the running weight passes each target.

    `ordered` is (d, n), each column sorted, and `order` holds the rows that its values came from. `targets` is
    (k, q), and ascending. The result is (q, k, d).
    """
    (d, n), (k, q) = ordered.shape, targets.shape
    out, running, passed, next_target = np.zeros((q, k, d)), np.empty(k), np.empty(k, np.int64), np.empty(k)
    for f in range(d):
        for j in range(k):
            running[j], passed[j], next_target[j] = 0.0, 0, targets[j, 0]
        for i in range(n):
            row = item(order, f * n + i)
            j = np.uint32(item(labels, row))  # type: ignore[assignment]
            running[j] += item(weights, row)
            while running[j] > next_target[j]:
                out[passed[j], j, f] = ordered[f, i]
                passed[j] += 1
                next_target[j] = targets[j, passed[j]] if passed[j] < q else np.inf
    return out


@kernel
def bracket(
    values: Array,
    weights: Array,
    labels: Array,
    low: Array,
    high: Array,
    below: Array,
    bins: Array,
    counts: Array,
    most: int,
) -> tuple[Array, Array]:
    """Compare every value with the bracket of its cluster and column: a *cell*.

    Adds to each cell's weight `below`, its `counts` of values inside, and its `bins` (weight, minimum, maximum).
    Returns the cell and the flat position of the first `most` values inside each bracket.
    """
    (n, d), stride, n_bins = values.shape, low.shape[1], bins.shape[2]
    room = min(n * d, counts.size * most)
    cells, positions, found, spare = np.empty(room, np.int32), np.empty(room, np.int32), 0, spare_rows(values)
    for i in range(n):
        rows, at = tile_rows(values, i, spare, 1)
        j, weight = np.intp(labels[i]), item_or_one(weights, i)
        for f in range(0, d, OCTET):
            slot, x = j * stride + f, load_octet(rows, at + f)
            lows = load_octet(low, slot)
            store(below, slot, load_octet(below, slot) + if_less(x, lows, full_octet(weight), 0.0))
            bits = not_above(lows, x) & not_above(x, load_octet(high, slot))
            while bits:
                g, bits = f + lowest_bit(bits), bits & (bits - np.uint64(1))
                value, start, span = item(rows, at + g), low[j, g], high[j, g] - low[j, g]
                b = min(int((value - start) / span * n_bins), n_bins - 1) if span > 0 else 0
                bins[j, g, b, 0] += weight
                bins[j, g, b, 1], bins[j, g, b, 2] = min(bins[j, g, b, 1], value), max(bins[j, g, b, 2], value)
                counts[j, g] += 1
                if counts[j, g] <= most:
                    cells[found], positions[found], found = j * d + g, i * d + g, found + 1
    return cells[:found], positions[:found]
