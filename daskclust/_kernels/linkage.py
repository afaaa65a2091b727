"""Agglomeration on a condensed distance matrix, with weights, by lazily updated nearest neighbours (Müllner, 2011)."""

import numpy as np

from .jit import Array, inline, kernel
from .simd import full, item, load, lowest_bit, minimum, not_above, prefetch, smallest, width

LINKAGES = ("single", "complete", "average", "weighted", "centroid", "median", "ward")


@inline
def _argmin(values: Array, start: int, stop: int) -> int:
    """Return the position of the first minimum."""
    w = width(values)
    lowest, end = full(values, np.inf), start + (stop - start) // w * w
    for i in range(start, end, w):
        lowest = minimum(load(values, i), lowest)
    least, where = smallest(lowest), -1
    for i in range(end, stop):
        if values[i] < least:
            least, where = values[i], i
    for i in range(start, end if where < 0 else start, w):
        bits = not_above(load(values, i), least)
        if bits:
            return i + lowest_bit(bits)
    return max(where, start)


@inline
def _updated(method: int, to_a: float, to_b: float, between: float, share: float, third: float) -> float:
    """Lance and Williams's update. The last three methods take squared distances.

    `share` is a's part of the merged weight, and `third` the other cluster's weight over the merged one.
    """
    if method == 0:
        return min(to_a, to_b)
    if method == 1:
        return max(to_a, to_b)
    if method == 6:
        return ((share + third) * to_a + (1 - share + third) * to_b - third * between) / (1 + third)
    mean = share * to_a + (1 - share) * to_b
    return mean if method < 4 else max(mean - share * (1 - share) * between, 0.0)


@kernel
def agglomerate(distances: Array, weights: Array, method: int) -> tuple[Array, Array]:
    """Return n - 1 merges in order: one point of each side, and the distance. Both inputs are used up."""
    n = len(weights)
    # The distance of i and j > i is at rows[i] + j. bounds[i] is at most the least of those, and nearest[i] may be it.
    rows, nearest, live, bounds = np.empty(n, np.int64), np.zeros(n, np.int64), np.empty(n + 16, np.int64), np.empty(n)
    pairs, heights = np.empty((n - 1, 2), np.int64), np.empty(n - 1)
    for i in range(n + 16):
        live[i] = min(i, n - 1)
    for i in range(n):
        rows[i], nearest[i], bounds[i] = i * (2 * n - i - 3) // 2 - 1, min(i + 1, n - 1), np.inf
        if i < n - 1:
            nearest[i] = _argmin(distances, rows[i] + i + 1, rows[i] + n) - rows[i]
            bounds[i] = distances[rows[i] + nearest[i]]
    for step in range(n - 1):
        a = _argmin(bounds, 0, n - 1)
        while distances[rows[a] + nearest[a]] != bounds[a]:
            nearest[a] = _argmin(distances, rows[a] + a + 1, rows[a] + n) - rows[a]
            bounds[a] = distances[rows[a] + nearest[a]]
            a = _argmin(bounds, 0, n - 1)
        b, between = nearest[a], bounds[a]
        pairs[step, 0], pairs[step, 1], heights[step] = a, b, between
        share = 0.5 if method == 3 or method == 5 else weights[a] / (weights[a] + weights[b])
        weights[b] += weights[a]
        bounds[a], kept = np.inf, 0
        for i in range(n - step):
            x, soon = item(live, i), item(live, i + 16)
            prefetch(distances, item(rows, min(soon, a)) + max(soon, a))
            prefetch(distances, item(rows, min(soon, b)) + max(soon, b))
            live[kept], kept = x, kept + (x != a)
            if x in (a, b):
                continue
            at_a, at_b = item(rows, min(x, a)) + max(x, a), item(rows, min(x, b)) + max(x, b)
            distance = _updated(method, distances[at_a], distances[at_b], between, share, item(weights, x) / weights[b])
            distances[at_a], distances[at_b] = np.inf, distance
            if x < b and distance <= bounds[x]:
                nearest[x], bounds[x] = b, distance
        if b < n - 1:
            nearest[b] = _argmin(distances, rows[b] + b + 1, rows[b] + n) - rows[b]
            bounds[b] = distances[rows[b] + nearest[b]]
    return pairs, heights


@kernel
def linkage_matrix(pairs: Array, heights: Array) -> Array:
    """Turn merges of points into SciPy's format."""
    n = len(pairs) + 1
    parent, out = np.empty(2 * n - 1, np.int64), np.empty((n - 1, 4))
    for i in range(2 * n - 1):
        parent[i] = i
    for step in range(n - 1):
        a, b = root(parent, pairs[step, 0]), root(parent, pairs[step, 1])
        parent[a] = parent[b] = n + step
        out[step, 0], out[step, 1], out[step, 2] = min(a, b), max(a, b), heights[step]
        out[step, 3] = (1 if a < n else out[a - n, 3]) + (1 if b < n else out[b - n, 3])
    return out


@inline
def root(parent: Array, node: int) -> int:
    while parent[node] != node:
        parent[node] = node = parent[parent[node]]
    return node


@kernel
def components(pairs: Array, n: int) -> Array:
    """Label n points 0, 1, ... by the groups that `pairs` join, in order of each group's first point."""
    parent = np.empty(n, np.int64)
    for i in range(n):
        parent[i] = i
    for i in range(len(pairs)):
        a, b = root(parent, pairs[i, 0]), root(parent, pairs[i, 1])
        parent[max(a, b)] = min(a, b)
    count = 0
    for i in range(n):
        if parent[i] == i:
            parent[i], count = count, count + 1
        else:
            parent[i] = parent[parent[i]]
    return parent
